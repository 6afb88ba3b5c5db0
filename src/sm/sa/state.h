/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the SA's files share. */
#pragma once

#include "base/list.h"
#include "base/log.h"
#include "sm/sa/sa.h"

/* A port that has sent a request, or that the database names. It lasts as long as the SA. */
struct sa_client {
	uint64_t guid;
	struct list requests;
	struct list turn;			   /* in sa->turns while it has requests */
	uint64_t table_bytes_spent;		   /* of an allowance that grows with the clock */
	size_t waiting, groups, members, services; /* what counts against its limits */
	struct list memberships;		   /* the port's own, whoever asked for them */
	struct list subscriptions;
};

struct sa {
	struct sa_io io;
	struct sa_time time;
	struct sm_policy *policy;
	struct sm_snapshot *snapshot; /* or NULL */
	bool master;
	bool awaits_snapshot;	/* the first since it became master */
	uint64_t grace_ends_ms; /* or 0 */
	struct sa_stats stats;
	struct log_limit complaints;

	struct map clients; /* by port GUID */
	struct list turns;
	struct list held; /* answered requests that wait for the database or the switches */
	size_t table_bytes;
	struct sa_request *spares[256]; /* memory for the next requests */
	size_t spare_count;

	struct smdb_batch changes;
	uint64_t store_ticket, stored_ticket, store_retry_ms;
	uint64_t tree_ticket, programmed_ticket;

	struct sa_exit *exits; /* path.c's, by port */
	size_t exit_capacity;

	struct sa_groups *groups;
	struct sa_services *services;
	struct sa_reports *reports;
};

/* Finds or creates. NULL without memory. */
struct sa_client *sa_client(struct sa *sa, uint64_t guid);

/* Notes a change for the database. No Set or Delete is acknowledged before it is stored. */
void sa_record_change(struct sa *sa, const struct smdb_change *change);

int sa_batch_add(struct smdb_batch *batch, const struct smdb_change *change);

/* The earlier of two times, either of which may be 0 for never. */
static inline uint64_t sa_sooner(uint64_t a_ms, uint64_t b_ms)
{
	return a_ms && (!b_ms || a_ms < b_ms) ? a_ms : b_ms;
}
