/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The subnet manager, and the seam to the services that run beside it: the SA, the database, the
 * counter poller and the console. One thread, the one in sm_run(), owns the subnet. A service has
 * threads and MAD ports of its own, reads snapshots, hears events and makes requests. None of that
 * waits for a sweep.
 */
#pragma once

#include "sm/mad/port.h"
#include "sm/snapshot.h"

struct sm;

enum sm_event_kind {
	/* For services alone, with no text */
	SM_EVENT_SNAPSHOT,  /* a new `snapshot`; it comes before the notices that it explains */
	SM_EVENT_MULTICAST, /* the switches have every multicast request up to `ticket` */
	SM_EVENT_NOTICE, /* `notice`: trap 64 or 65 from the manager, or another trap from a port */

	/* For people too */
	SM_EVENT_STATE, /* `state` has changed */
	SM_EVENT_SUBNET_UP,
	SM_EVENT_ROUTES,
	SM_EVENT_POLICY,
	SM_EVENT_NODE_UP,
	SM_EVENT_NODE_DOWN,
	SM_EVENT_LINK_UP,
	SM_EVENT_LINK_DOWN,
	SM_EVENT_FLAPPING,
	SM_EVENT_DUPLICATE_GUID,
	SM_EVENT_TRAP,
	SM_EVENT_PROBLEM,
	SM_EVENT_KIND_COUNT,
};

/* Such as "link-down". These names are stored and published, so they stay. */
const char *sm_event_name(enum sm_event_kind kind);

/* Valid only during the call that delivers it. */
struct sm_event {
	enum sm_event_kind kind;
	const char *text;   /* one line, which may quote anybody's text; or NULL */
	uint64_t node_guid; /* what it concerns, or 0 */
	uint64_t port_guid; /* for traps 64 and 65, the port that came or went */
	uint8_t port_number;
	enum ib_sm_state state;
	uint64_t ticket;
	struct sm_snapshot *snapshot; /* borrowed */
	const struct ib_notice *notice;
	uint64_t issuer_guid; /* the port GUID of the notice's issuer */
};

/*
 * All three run on the manager's thread. start() comes before the port announces a manager and
 * before any snapshot; its failure ends the program with its message. event() must not block: it
 * queues what it needs and wakes the service's own thread. stop() joins that thread and releases
 * its snapshots. Services start in the order given and stop in reverse.
 */
struct sm_service {
	int (*start)(struct sm *sm, void **state, struct error *error);
	void (*event)(void *state, const struct sm_event *event); /* may be NULL */
	void (*stop)(void *state);
};

struct sm_options {
	struct sm_policy_source source;
	const struct sm_service *const *services; /* up to a NULL */
	const char *state_dir;			  /* NULL for the default; it may not exist yet */
	bool once;				  /* return once the subnet is up */
	const void *settings;			  /* for a service that needs some of its own */
};

/* Takes its own reference to `policy`. What `options` points to must outlive the manager. */
int sm_create(const struct sm_options *options, struct sm_policy *policy, struct sm **sm,
	      struct error *error);
void sm_destroy(struct sm *sm);

/* Manages the subnet until sm_request(SM_REQUEST_STOP). */
int sm_run(struct sm *sm, struct error *error);

/* For a service's start(). */

/* With `state_dir` filled in. */
const struct sm_options *sm_get_options(const struct sm *sm);
const struct mad_device *sm_get_device(const struct sm *sm);

/* The policy at start-up, borrowed. Later ones come with the snapshots. */
const struct sm_policy *sm_get_policy(const struct sm *sm);

/* The state of a service that started earlier, or NULL. */
void *sm_get_service(const struct sm *sm, const struct sm_service *service);

/*
 * Says that a port had this base LID, so that it gets the same again if it has lost it, and no
 * other port gets it while there are others. To save LIDs, read them from each snapshot's graph.
 */
int sm_remember_lid(struct sm *sm, uint64_t port_guid, uint16_t lid, uint8_t lmc);

/* Any thread may call the rest. */

/*
 * A reference to the newest snapshot, or NULL before the first. Only a master should answer from
 * it. A master publishes one before it activates a host's port, and asks clients to register again
 * only after that.
 */
struct sm_snapshot *sm_get_snapshot(struct sm *sm);

enum sm_request {
	SM_REQUEST_STOP = 1 << 0,
	SM_REQUEST_SWEEP = 1 << 1,  /* a full one */
	SM_REQUEST_RELOAD = 1 << 2, /* a policy with a fault is reported, and the old one stays */
	SM_REQUEST_REOPEN_LOG = 1 << 3,
};

/*
 * Reads the policy's files now, on the caller's thread, with `extra_partitions` (rules as in
 * partitions.conf) in place of the earlier extra ones, or with those if it is NULL. After a fault
 * nothing has changed. Otherwise the next sweep, which starts at once, applies the result.
 */
int sm_reload(struct sm *sm, const char *extra_partitions, struct error *error);

/* Also safe in a signal handler. */
void sm_request(struct sm *sm, enum sm_request request);

/*
 * Replaces the members of a multicast LID, by port GUID; none frees it. The manager keeps the tree
 * right as ports and cables come and go. Returns -ENOMEM, or a ticket that grows with each call.
 * SM_EVENT_MULTICAST follows at once if the manager is idle, and otherwise after the sweep.
 *
 * Groups that a service restores in start(), or on hearing that the manager is master, are in place
 * before the tables of an adopted subnet are touched.
 */
int64_t sm_set_multicast(struct sm *sm, uint16_t mlid, const uint64_t *port_guids, size_t count);

enum sm_port_mode {
	SM_MODE_NORMAL,
	SM_MODE_DRAINED,  /* the link stays up, and carries no routes if there is another way */
	SM_MODE_DISABLED, /* a switch's port only */
};

/* Takes effect in a sweep that starts at once. Returns 0 or -ENOMEM. */
int sm_set_port_mode(struct sm *sm, uint64_t node_guid, uint8_t number, enum sm_port_mode mode);

/* Counts are since the start. */
struct sm_stats {
	enum ib_sm_state state;
	uint32_t activity; /* SMInfo's ActCount */
	bool sweeping;
	bool subnet_up; /* the last sweep left nothing undone */
	uint64_t sweeps, full_sweeps, repairs;
	uint64_t smps_sent, sets_sent, smps_repeated, smps_failed, traps, malformed;
	double sweep_seconds;  /* of the last one */
	double repair_seconds; /* of the last one, from its trap to its last block */
	double total_sweep_seconds, total_repair_seconds;
	uint64_t repair_smps, repair_entries;
	const char *engine; /* a static string; NULL before any routes */
};

void sm_get_stats(struct sm *sm, struct sm_stats *stats);
