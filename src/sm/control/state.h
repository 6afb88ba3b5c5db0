/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the manager's own thread share. */
#pragma once

#include "sm/control/mailbox.h"
#include "sm/sweep/subnet.h"

#include <limits.h>

#define SM_NEVER UINT64_MAX

struct election {
	uint64_t due_ms;       /* of the next discovery or poll */
	uint64_t followed;     /* a standby polls the manager with this port GUID */
	uint64_t wait_ends_ms; /* patience with a silent or a rival manager; 0 if none is needed */
	uint64_t nudged_ms;
	unsigned misses, polls_without_master;
	bool handed_to_us;
	bool review; /* a master is to ask the others how they are */
	bool link_down;
};

struct schedule {
	uint64_t light_ms, retry_ms;
	uint64_t trap_ns; /* when the first trap that awaits a sweep came; 0 if none does */
	unsigned retries;
	bool full, light;
	bool routed;	 /* since this manager became master */
	bool up_is_owed; /* a sweep has made changes that SUBNET UP has not yet covered */
};

struct sm {
	struct sm_options options;
	char state_dir[PATH_MAX];
	struct mad_device device;
	struct mad_port *port;
	int issm_fd;
	void **service_states;
	size_t service_count; /* that have started */

	struct mailbox mailbox; /* the only part that other threads touch */
	struct subnet subnet;
	struct election election;
	struct schedule schedule;
	struct sm_stats stats;
	struct log_limit trap_limit;
	uint64_t ticket, ticket_announced;

	bool finished;
	int result;
	struct error *error;
};

static inline enum ib_sm_state sm_state(const struct sm *sm)
{
	return sm->subnet.managers[0].state;
}

/* manager.c */
void sm_emit(struct sm *sm, const struct sm_event *event);
void sm_publish(struct sm *sm);
void sm_publish_stats(struct sm *sm);

/* traps.c */
void traps_receive(struct sm *sm, const struct mad_received *received);

/* master.c: does what is due, and returns when more will be. */
uint64_t master_step(struct sm *sm);

/* Becomes master of the subnet that a discovery as a guest has just found. */
void master_begin(struct sm *sm);
