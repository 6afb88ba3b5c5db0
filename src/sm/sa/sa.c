/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/array.h"
#include "sm/sa/groups.h"
#include "sm/sa/queue.h"
#include "sm/sa/reports.h"
#include "sm/sa/services.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

struct sa *sa_create(const struct sa_io *io, struct sm_policy *policy, struct sa_time time)
{
	struct sa *sa = calloc(1, sizeof(*sa));

	if (!sa)
		return NULL;
	sa->io = *io;
	sa->time = time;
	sa->policy = sm_policy_hold(policy);
	list_init(&sa->turns);
	list_init(&sa->held);
	sa->groups = sa_groups_create();
	sa->services = sa_services_create();
	sa->reports = sa_reports_create();
	if (sa->groups && sa->services && sa->reports)
		return sa;
	sa_destroy(sa);
	return NULL;
}

void sa_destroy(struct sa *sa)
{
	if (!sa)
		return;
	sa_queue_clear(sa);
	while (sa->spare_count)
		free(sa->spares[--sa->spare_count]);
	sa_groups_destroy(sa->groups);
	sa_services_destroy(sa->services);
	sa_reports_destroy(sa->reports);
	map_for_each (entry, &sa->clients)
		free((void *)entry->value);
	map_clear(&sa->clients);
	free(sa->changes.changes);
	free(sa->exits);
	sm_snapshot_release(sa->snapshot);
	sm_policy_release(sa->policy);
	free(sa);
}

struct sa_client *sa_client(struct sa *sa, uint64_t guid)
{
	struct sa_client *client = map_get_pointer(&sa->clients, guid);

	if (client)
		return client;
	client = calloc(1, sizeof(*client));
	if (!client || map_put_pointer(&sa->clients, guid, client)) {
		free(client);
		return NULL;
	}
	client->guid = guid;
	list_init(&client->requests);
	list_init(&client->turn);
	list_init(&client->memberships);
	list_init(&client->subscriptions);
	return client;
}

int sa_batch_add(struct smdb_batch *batch, const struct smdb_change *change)
{
	if (array_reserve(batch->changes, batch->capacity, batch->count + 1))
		return -ENOMEM;
	batch->changes[batch->count++] = *change;
	return 0;
}

/* Single changes are of no use to a database that has missed one. It gets everything, later. */
static void fall_behind(struct sa *sa)
{
	free(sa->changes.changes);
	sa->changes = (struct smdb_batch){ 0 };
	sa->stats.unsaved = true;
	sa->store_retry_ms = sa->time.now_ms + SA_STORE_RETRY_MS;
}

void sa_record_change(struct sa *sa, const struct smdb_change *change)
{
	if (!sa->store_retry_ms && sa_batch_add(&sa->changes, change))
		fall_behind(sa);
}

void sa_stored(struct sa *sa, uint64_t ticket, bool failed)
{
	sa->stored_ticket = ticket;
	if (failed)
		fall_behind(sa);
	else if (!sa->store_retry_ms && ticket == sa->store_ticket)
		sa->stats.unsaved = false;
}

int sa_export(const struct sa *sa, enum smdb_kind kind, struct smdb_batch *batch)
{
	if (kind == SMDB_SERVICE)
		return sa_services_export(sa, batch);
	if (kind == SMDB_SUBSCRIPTION)
		return sa_reports_export(sa, batch);
	return sa_groups_export(sa, kind, batch);
}

static void store_changes(struct sa *sa)
{
	int64_t rc = 0;

	if (sa->store_retry_ms && sa->store_retry_ms <= sa->time.now_ms) {
		sa->store_retry_ms = 0;
		sa->changes.complete = true;
		for (int kind = 0; kind < SMDB_KIND_COUNT && !rc; kind++)
			rc = sa_export(sa, kind, &sa->changes);
	}
	if (!rc && (sa->changes.count || sa->changes.complete))
		rc = sa->io.store(sa->io.context, &sa->changes);
	if (rc < 0)
		fall_behind(sa);
	else if (rc)
		sa->store_ticket = (uint64_t)rc;
}

int sa_restore(struct sa *sa, const struct smdb_change *change)
{
	int rc;

	if (change->kind == SMDB_SERVICE)
		rc = sa_services_restore(sa, &change->service);
	else if (change->kind == SMDB_SUBSCRIPTION)
		rc = sa_reports_restore(sa, &change->subscription);
	else
		rc = sa_groups_restore(sa, change);
	/* The database has these already. */
	sa->changes.count = 0;
	return rc;
}

void sa_start(struct sa *sa)
{
	sa_groups_apply_policy(sa);
	sa_groups_program(sa);
}

void sa_set_time(struct sa *sa, struct sa_time time)
{
	sa->time = time;
}

void sa_set_state(struct sa *sa, enum ib_sm_state state)
{
	bool master = state == IB_SM_MASTER;

	if (state == IB_SM_STANDBY)
		sa_groups_doubt_members(sa);
	if (master == sa->master)
		return;
	sa->master = sa->awaits_snapshot = master;
	sa->grace_ends_ms = master ? sa->time.now_ms + SA_GRACE_MS : 0;
	sa_queue_clear(sa);
}

void sa_set_snapshot(struct sa *sa, struct sm_snapshot *snapshot)
{
	sm_snapshot_release(sa->snapshot);
	sa->snapshot = snapshot;
	if (!snapshot)
		return;
	/* Clients are asked to register again only now, however long the first sweep has taken. */
	if (sa->awaits_snapshot)
		sa->grace_ends_ms = sa->time.now_ms + SA_GRACE_MS;
	sa->awaits_snapshot = false;
	if (snapshot->policy == sa->policy)
		return;
	sm_policy_release(sa->policy);
	sa->policy = sm_policy_hold(snapshot->policy);
	sa_groups_apply_policy(sa);
	sa_groups_drop_outsiders(sa);
}

void sa_trees_programmed(struct sa *sa, uint64_t ticket)
{
	sa->programmed_ticket = ticket;
}

/* Its services stay until their leases end: few programs would register them again. */
static void forget_port(struct sa *sa, struct sa_client *client)
{
	sa_groups_drop_port(sa, client);
	if (sa->policy->config.drop_event_subscriptions)
		sa_reports_drop_port(sa, client);
}

void sa_notify(struct sa *sa, const struct sa_notice *event)
{
	const struct ib_notice *notice = &event->notice;
	struct sa_client *client;

	if (!sa->master || !sa->snapshot)
		return;
	sa_reports_post(sa, event);
	if (!ib_get(notice, IB_NOTICE_GENERIC) ||
	    be16toh(notice->trap) != UMAD_SM_GID_OUT_OF_SERVICE_TRAP ||
	    event->issuer_guid != sa->snapshot->topo->ports[sa->snapshot->local_port].guid)
		return;
	client = map_get_pointer(&sa->clients, ib_gid_guid(notice->gid.gid));
	if (client)
		forget_port(sa, client);
}

/* Catches up with what happened while this manager was dead, or another was master. */
static void end_grace(struct sa *sa)
{
	sa->grace_ends_ms = 0;
	if (!sa->snapshot)
		return;
	map_for_each (entry, &sa->clients) {
		if (sm_snapshot_find_guid(sa->snapshot, entry->key) == TOPO_NONE)
			forget_port(sa, (struct sa_client *)entry->value);
	}
	sa_groups_drop_outsiders(sa);
	if (!sa->policy->config.no_clients_rereg)
		sa_groups_drop_doubted(sa);
}

int sa_run(struct sa *sa)
{
	uint64_t next_ms;

	if (sa->grace_ends_ms && sa->grace_ends_ms <= sa->time.now_ms)
		end_grace(sa);
	sa_queue_serve(sa);
	next_ms = sa_services_expire(sa);
	sa_groups_program(sa);
	store_changes(sa);
	next_ms = sa_sooner(next_ms, sa_queue_acknowledge(sa));
	if (sa->master && sa->snapshot)
		next_ms = sa_sooner(next_ms, sa_reports_send(sa));
	next_ms = sa_sooner(next_ms, sa_sooner(sa->grace_ends_ms, sa->store_retry_ms));
	if (!list_empty(&sa->turns) || (next_ms && next_ms <= sa->time.now_ms))
		return 0;
	return next_ms ? (int)MIN(next_ms - sa->time.now_ms, INT_MAX) : -1;
}

void sa_get_stats(const struct sa *sa, struct sa_stats *stats)
{
	*stats = sa->stats;
}
