/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls of manager.h that any thread may make. */
#include "sm/control/state.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void mailbox_init(struct mailbox *mailbox, const struct sm_policy *policy)
{
	*mailbox = (struct mailbox){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.reload_lock = PTHREAD_MUTEX_INITIALIZER,
		.has_partition_file = policy->has_partition_file,
	};
}

void commands_free(struct commands *commands)
{
	for (size_t i = 0; i < commands->group_count; i++)
		free(commands->groups[i].guids);
	map_clear(&commands->group_by_mlid);
	free(commands->groups);
	free(commands->modes);
}

void mailbox_free(struct mailbox *mailbox)
{
	commands_free(&mailbox->commands);
	sm_policy_release(mailbox->next_policy);
	sm_snapshot_release(mailbox->snapshot);
	free(mailbox->extra_partitions);
}

uint64_t mailbox_take_commands(struct mailbox *mailbox, struct commands *commands)
{
	uint64_t ticket;

	pthread_mutex_lock(&mailbox->lock);
	*commands = mailbox->commands;
	mailbox->commands = (struct commands){ 0 };
	ticket = mailbox->ticket;
	pthread_mutex_unlock(&mailbox->lock);
	return ticket;
}

static struct sm_policy *swap_policy(struct mailbox *mailbox, struct sm_policy *policy)
{
	struct sm_policy *earlier;

	pthread_mutex_lock(&mailbox->lock);
	earlier = mailbox->next_policy;
	mailbox->next_policy = policy;
	pthread_mutex_unlock(&mailbox->lock);
	return earlier;
}

struct sm_policy *mailbox_take_policy(struct mailbox *mailbox)
{
	return swap_policy(mailbox, NULL);
}

struct sm_snapshot *sm_get_snapshot(struct sm *sm)
{
	struct sm_snapshot *snapshot;

	pthread_mutex_lock(&sm->mailbox.lock);
	snapshot = sm->mailbox.snapshot ? sm_snapshot_hold(sm->mailbox.snapshot) : NULL;
	pthread_mutex_unlock(&sm->mailbox.lock);
	return snapshot;
}

void sm_get_stats(struct sm *sm, struct sm_stats *stats)
{
	pthread_mutex_lock(&sm->mailbox.lock);
	*stats = sm->mailbox.stats;
	pthread_mutex_unlock(&sm->mailbox.lock);
}

void sm_request(struct sm *sm, enum sm_request request)
{
	sm->mailbox.requests |= request;
	mad_port_wake(sm->port);
}

static int reload_locked(struct sm *sm, const char *extra_partitions, struct error *error)
{
	struct mailbox *mailbox = &sm->mailbox;
	struct sm_policy_source source = sm->options.source;
	const char *extra = extra_partitions ? extra_partitions : mailbox->extra_partitions;
	char *copy = extra ? strdup(extra) : NULL;
	struct sm_policy *policy = NULL;
	int rc = extra && !copy ? error_set(error, -ENOMEM, "out of memory") : 0;

	if (extra)
		source.extra_partitions = copy;
	if (!rc)
		rc = sm_policy_load(&source, &policy, error);
	if (!rc && mailbox->has_partition_file && !policy->has_partition_file)
		rc = error_set(
			error, -ENOENT,
			"the partition file is gone; to make every port a full member, leave "
			"an empty one");
	if (rc) {
		sm_policy_release(policy);
		free(copy);
		return rc;
	}
	free(mailbox->extra_partitions);
	mailbox->extra_partitions = copy;
	mailbox->has_partition_file = policy->has_partition_file;
	sm_policy_release(swap_policy(mailbox, policy));
	return 0;
}

int sm_reload(struct sm *sm, const char *extra_partitions, struct error *error)
{
	int rc;

	pthread_mutex_lock(&sm->mailbox.reload_lock);
	rc = reload_locked(sm, extra_partitions, error);
	pthread_mutex_unlock(&sm->mailbox.reload_lock);
	mad_port_wake(sm->port);
	return rc;
}

/* Swaps `change` with the one that was waiting for its LID, or with zeros. */
static int queue_group(struct commands *commands, struct group_change *change)
{
	uintptr_t index = commands->group_count;
	struct group_change earlier;

	if (!map_get(&commands->group_by_mlid, change->mlid, &index)) {
		if (array_reserve(commands->groups, commands->group_capacity, index + 1) ||
		    map_put(&commands->group_by_mlid, change->mlid, index))
			return -ENOMEM;
		commands->group_count++;
	}
	earlier = commands->groups[index];
	commands->groups[index] = *change;
	*change = earlier;
	return 0;
}

int64_t sm_set_multicast(struct sm *sm, uint16_t mlid, const uint64_t *port_guids, size_t count)
{
	struct group_change change = { .count = count, .mlid = mlid };
	int64_t ticket;

	assert(ib_lid_is_multicast(mlid));
	if (count) {
		change.guids = malloc(count * sizeof(*port_guids));
		if (!change.guids)
			return -ENOMEM;
		memcpy(change.guids, port_guids, count * sizeof(*port_guids));
	}
	pthread_mutex_lock(&sm->mailbox.lock);
	ticket = queue_group(&sm->mailbox.commands, &change);
	if (!ticket)
		ticket = (int64_t)++sm->mailbox.ticket;
	pthread_mutex_unlock(&sm->mailbox.lock);
	free(change.guids);
	mad_port_wake(sm->port);
	return ticket;
}

int sm_set_port_mode(struct sm *sm, uint64_t node_guid, uint8_t number, enum sm_port_mode mode)
{
	struct commands *commands = &sm->mailbox.commands;
	int rc;

	pthread_mutex_lock(&sm->mailbox.lock);
	rc = array_reserve(commands->modes, commands->mode_capacity, commands->mode_count + 1);
	if (!rc)
		commands->modes[commands->mode_count++] =
			(struct mode_change){ node_guid, number, mode };
	pthread_mutex_unlock(&sm->mailbox.lock);
	mad_port_wake(sm->port);
	return rc;
}
