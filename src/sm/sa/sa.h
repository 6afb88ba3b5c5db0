/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The subnet administrator as a state machine. It does no I/O and reads no clock, and one thread
 * owns it: see service.c. Requests wait in a queue for each port, and the ports take turns.
 */
#pragma once

#include "sm/db/change.h"
#include "sm/mad/port.h"
#include "sm/snapshot.h"

/* "Port" is the port that sent the request. docs/sa.md says what happens at each limit. */
enum {
	SA_PORT_WAITING_MAX = 4096, /* requests, counted in MADs */
	SA_WAITING_MAX = 65536,
	SA_PORT_WAITING_ASSURED = 4, /* even beyond SA_WAITING_MAX */

	SA_TABLE_BYTES_MAX = 64 << 20,
	SA_TABLES_BYTES_MAX = 256 << 20, /* of all that are being built */
	SA_PORT_TABLE_BYTES_BURST = 128 << 20,
	SA_PORT_TABLE_BYTES_PER_MS = 32 << 10,
	SA_REQUEST_WORK_MAX = 1 << 24, /* records considered */

	SA_PORT_GROUPS_MAX = 4096, /* and half of the multicast LIDs */
	SA_GROUPS_MAX = 65536,
	SA_PORT_MEMBERS_MAX = 16384,
	SA_MEMBERS_MAX = 1 << 20,
	SA_PORT_SERVICES_MAX = 1024,
	SA_SERVICES_MAX = 1 << 18,
	SA_PORT_SUBSCRIPTIONS_MAX = 64,
	SA_SUBSCRIPTIONS_MAX = 1 << 18,
	SA_NOTICES_MAX = 16384, /* how far a subscriber may fall behind */
};

enum {
	SA_TREE_WAIT_MS = 100,	  /* how long a join's answer waits for the switches */
	SA_STORE_RETRY_MS = 2000, /* after the database has failed */
	SA_REPORT_TIMEOUT_MS = 1000,
	SA_REPORT_TRIES = 4,
	SA_GRACE_MS = 60000, /* for ports to appear, and to join again, under a new master */
};

struct sa_io {
	void *context;
	void (*send)(void *context, const ib_mad_addr_t *to, const void *mad, size_t size);
	/* As sm_set_multicast(). sa_trees_programmed() answers. */
	int64_t (*set_multicast)(void *context, uint16_t mlid, const uint64_t *guids, size_t count);
	/* As smdb_submit(). sa_stored() answers. */
	int64_t (*store)(void *context, struct smdb_batch *batch);
};

struct sa_time {
	uint64_t now_ms; /* monotonic */
	int64_t wall_ms; /* since 1970 */
};

/* Counts are since the start. */
struct sa_stats {
	uint64_t requests, path_requests;
	uint64_t refused;   /* answered with an error other than "no records" */
	uint64_t malformed; /* dropped */
	uint64_t wrong_keys;
	uint64_t overflows; /* dropped from a full queue */
	uint64_t reports, reports_lost;
	size_t waiting, groups, members, services, subscriptions;
	bool unsaved; /* the database has failed, and lacks changes that were acknowledged */
};

struct sa;

/* Takes its own reference to `policy`. NULL without memory. */
struct sa *sa_create(const struct sa_io *io, struct sm_policy *policy, struct sa_time time);
void sa_destroy(struct sa *sa);

/* Takes back what the database holds, groups before members. sa_start() comes after the last. */
int sa_restore(struct sa *sa, const struct smdb_change *change);
void sa_start(struct sa *sa);

/* The time for the calls that follow. */
void sa_set_time(struct sa *sa, struct sa_time time);

/* What the manager says. sa_set_snapshot() consumes the reference. */
void sa_set_state(struct sa *sa, enum ib_sm_state state);
void sa_set_snapshot(struct sa *sa, struct sm_snapshot *snapshot);
void sa_trees_programmed(struct sa *sa, uint64_t ticket);

struct sa_notice {
	struct ib_notice notice;
	uint64_t issuer_guid;
	uint64_t node_guid; /* with port_number, the port that came or went in traps 64 and 65 */
	uint8_t port_number;
};

void sa_notify(struct sa *sa, const struct sa_notice *notice);

/* The database is done with every batch up to `ticket`. `failed` if it lost any since last time. */
void sa_stored(struct sa *sa, uint64_t ticket, bool failed);

/* Queues a MAD from the wire. NULL counts one that the transport could not deliver whole. */
void sa_receive(struct sa *sa, const struct mad_received *received);

/* Works for about a millisecond at most. Returns the ms until there is more to do, or -1. */
int sa_run(struct sa *sa);

void sa_get_stats(const struct sa *sa, struct sa_stats *stats);

/*
 * Appends every entry of one kind to `batch`, with the lease that is left in a service's record.
 * Returns 0 or -ENOMEM.
 */
int sa_export(const struct sa *sa, enum smdb_kind kind, struct smdb_batch *batch);
