/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What passes between the manager's thread and others: requests and commands in, the snapshot and
 * the statistics out. The lock is held only to swap pointers and copy a few words.
 */
#pragma once

#include "sm/manager.h"

#include <pthread.h>

struct group_change {
	uint64_t *guids;
	size_t count;
	uint16_t mlid;
};

struct mode_change {
	uint64_t node_guid;
	uint8_t number;
	enum sm_port_mode mode;
};

/* Starts as zeros. */
struct commands {
	struct group_change *groups; /* at most one for each multicast LID */
	size_t group_count, group_capacity;
	struct map group_by_mlid;
	struct mode_change *modes;
	size_t mode_count, mode_capacity;
};

struct mailbox {
	_Atomic unsigned requests;
	pthread_mutex_t lock;
	struct commands commands;
	uint64_t ticket;
	struct sm_policy *next_policy;
	struct sm_snapshot *snapshot;
	struct sm_stats stats;

	pthread_mutex_t reload_lock; /* guards the rest, and is held while files are read */
	char *extra_partitions;
	bool has_partition_file;
};

void mailbox_init(struct mailbox *mailbox, const struct sm_policy *policy);
void mailbox_free(struct mailbox *mailbox);

/* Moves the waiting commands to `commands`. Returns the ticket of the last multicast request. */
uint64_t mailbox_take_commands(struct mailbox *mailbox, struct commands *commands);
void commands_free(struct commands *commands);

/* The reference to a policy that has been loaded since the last call, or NULL. */
struct sm_policy *mailbox_take_policy(struct mailbox *mailbox);
