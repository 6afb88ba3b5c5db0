/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An SA on one switch, with a clock, a wire, a manager and a database that the test plays. Host 0
 * is the manager's. Hosts have 4xEDR links, and GUIDs and LIDs in their order.
 */
#pragma once

#include "harness/unit.h"
#include "sm/sa/sa.h"

enum {
	RIG_HOSTS = 100,
	RIG_MULTICAST_CAPACITY = 1024,
	RIG_NO_ANSWER = -1,
};

struct rig_options {
	const char *partitions; /* rules on top of the default */
	struct sm_override option;
	uint8_t lmc;
};

struct rig {
	struct sa *sa;
	struct sa_time time;
	uint8_t lmc;

	/* The wire */
	size_t answers[RIG_HOSTS], reports[RIG_HOSTS];
	struct umad_sa_packet answer, report; /* the latest, cut to one MAD */
	size_t answer_size;
	bool confirms[RIG_HOSTS]; /* the host answers its Reports */

	/* The manager and the database, which are done at once unless they are stalled */
	size_t tree_sizes[RIG_MULTICAST_CAPACITY];
	uint64_t tree_ticket, store_ticket;
	bool trees_stalled, store_stalled, store_fails;
	struct smdb_change *stored; /* the sum of all batches */
	size_t stored_count, stored_capacity;

	struct sm_snapshot *snapshot;
	struct umad_sa_packet confirmations[RIG_HOSTS];
	bool batch_lost, incomplete;
};

/* Its SA is master. */
struct rig *rig_create(struct rig_options options);
void rig_destroy(struct rig *rig);

/* Replaces the SA by one that has only what was stored. */
void rig_restart(struct rig *rig);

static inline uint64_t rig_guid(unsigned host)
{
	return 0x100 + host;
}

static inline uint16_t rig_lid(const struct rig *rig, unsigned host)
{
	return (uint16_t)((host + 1) << rig->lmc);
}

static inline void rig_gid(unsigned host, uint8_t gid[IB_GID_SIZE])
{
	ib_gid_make(gid, IB_SUBNET_PREFIX_DEFAULT, rig_guid(host));
}

struct umad_sa_packet rig_packet(uint8_t method, uint16_t attribute, uint64_t components,
				 const void *record, size_t size);

/* Queues a MAD. */
void rig_send(struct rig *rig, unsigned host, const void *mad, size_t size);

/* Runs the SA until it is idle. */
void rig_run(struct rig *rig);
void rig_wait(struct rig *rig, uint64_t ms);

/* Sends and runs. Returns the answer's status, or RIG_NO_ANSWER. */
int rig_ask(struct rig *rig, unsigned host, struct umad_sa_packet packet);

struct sa_stats rig_stats(const struct rig *rig);

/* Requests that a host makes for itself. Groups are named by number, and joins may create them. */
struct umad_sa_packet rig_membership(uint8_t method, unsigned host, uint32_t group, uint8_t state);
struct umad_sa_packet rig_service(uint8_t method, unsigned host, uint64_t id, uint32_t lease_s);
struct umad_sa_packet rig_subscription(uint16_t trap, bool subscribe);
