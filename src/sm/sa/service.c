/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/service.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "sm/db/smdb.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
	/* More than sa_run() answers, so that a flood piles up in its sender's queue, not the
	 * kernel's. */
	RECEIVES_PER_RUN = 256,
	INBOX_TRAPS_MAX = 4096, /* from ports; the manager's own notices are never dropped */
	RMPP_RETRIES = 3,
	DEVICE_PAUSE_MS = 100,
};

/* What the manager has said since the SA's thread last looked. */
struct inbox {
	struct sm_snapshot *snapshot; /* or NULL */
	enum ib_sm_state state;
	bool was_standby;
	uint64_t tree_ticket;
	struct sa_notice *notices;
	size_t notice_count, notice_capacity;
};

struct sa_server {
	struct sm *sm;
	struct smdb *db;
	struct mad_port *port;
	pthread_t thread;
	atomic_bool stopping, has_news;

	pthread_mutex_t inbox_lock;
	struct inbox inbox;

	pthread_mutex_t lock; /* for other threads' looks at `sa` */
	struct sa *sa;
};

static struct sa_time read_clocks(void)
{
	return (struct sa_time){ clock_now_ms(), clock_wall_ms() };
}

static void send_mad(void *context, const ib_mad_addr_t *to, const void *mad, size_t size)
{
	struct sa_server *server = context;

	if (((const struct umad_hdr *)mad)->method == UMAD_METHOD_REPORT)
		mad_port_send(server->port, to, mad, size, SA_REPORT_TIMEOUT_MS,
			      SA_REPORT_TRIES - 1);
	else
		mad_port_send(server->port, to, mad, size, 0, RMPP_RETRIES);
}

static int64_t set_multicast(void *context, uint16_t mlid, const uint64_t *guids, size_t count)
{
	return sm_set_multicast(((struct sa_server *)context)->sm, mlid, guids, count);
}

static int64_t store(void *context, struct smdb_batch *batch)
{
	return smdb_submit(((struct sa_server *)context)->db, batch);
}

static void wake(void *context)
{
	struct sa_server *server = context;

	if (!atomic_exchange(&server->has_news, true))
		mad_port_wake(server->port);
}

static void post_notice(struct sa_server *server, const struct sm_event *event)
{
	struct inbox *inbox = &server->inbox;
	bool own = event->issuer_guid == sm_get_device(server->sm)->guid;

	if ((!own && inbox->notice_count >= INBOX_TRAPS_MAX) ||
	    array_reserve(inbox->notices, inbox->notice_capacity, inbox->notice_count + 1))
		return;
	inbox->notices[inbox->notice_count++] =
		(struct sa_notice){ *event->notice, event->issuer_guid, event->node_guid,
				    event->port_number };
}

static void on_event(void *state, const struct sm_event *event)
{
	struct sa_server *server = state;
	struct inbox *inbox = &server->inbox;

	if (event->kind > SM_EVENT_STATE)
		return;
	pthread_mutex_lock(&server->inbox_lock);
	if (event->kind == SM_EVENT_SNAPSHOT) {
		sm_snapshot_release(inbox->snapshot);
		inbox->snapshot = sm_snapshot_hold(event->snapshot);
	} else if (event->kind == SM_EVENT_MULTICAST) {
		inbox->tree_ticket = event->ticket;
	} else if (event->kind == SM_EVENT_NOTICE) {
		post_notice(server, event);
	} else {
		inbox->state = event->state;
		inbox->was_standby |= event->state == IB_SM_STANDBY;
	}
	pthread_mutex_unlock(&server->inbox_lock);
	wake(server);
}

static void take_news(struct sa_server *server)
{
	struct inbox news;
	uint64_t ticket;
	bool lost;

	if (!server->has_news || !atomic_exchange(&server->has_news, false))
		return;
	pthread_mutex_lock(&server->inbox_lock);
	news = server->inbox;
	server->inbox = (struct inbox){ .state = news.state, .tree_ticket = news.tree_ticket };
	pthread_mutex_unlock(&server->inbox_lock);

	if (news.was_standby)
		sa_set_state(server->sa, IB_SM_STANDBY);
	sa_set_state(server->sa, news.state);
	if (news.snapshot)
		sa_set_snapshot(server->sa, news.snapshot);
	for (size_t i = 0; i < news.notice_count; i++)
		sa_notify(server->sa, &news.notices[i]);
	free(news.notices);
	sa_trees_programmed(server->sa, news.tree_ticket);
	lost = smdb_progress(server->db, &ticket);
	sa_stored(server->sa, ticket, lost);
}

/* News comes before each MAD: its sender may owe its LID to a snapshot that has just come. */
static int take_turn(struct sa_server *server, int rc, struct mad_received *received)
{
	sa_set_time(server->sa, read_clocks());
	for (int count = 1;; count++) {
		take_news(server);
		if (rc && rc != -EBADMSG)
			break;
		sa_receive(server->sa, rc ? NULL : received);
		if (count == RECEIVES_PER_RUN)
			break;
		rc = mad_port_receive(server->port, received, 0);
	}
	return sa_run(server->sa);
}

static void *run(void *argument)
{
	struct sa_server *server = argument;
	int wait_ms = 0;

	while (!server->stopping) {
		struct mad_received received;
		int rc = mad_port_receive(server->port, &received, wait_ms);

		pthread_mutex_lock(&server->lock);
		wait_ms = take_turn(server, rc, &received);
		pthread_mutex_unlock(&server->lock);
		/* The manager has lost the same device, and is about to stop. */
		if (rc == -EIO)
			nanosleep(&(struct timespec){ .tv_nsec = DEVICE_PAUSE_MS * NS_PER_MS },
				  NULL);
	}
	return NULL;
}

static void free_server(struct sa_server *server)
{
	smdb_listen(server->db, NULL, NULL);
	sa_destroy(server->sa);
	mad_port_close(server->port);
	sm_snapshot_release(server->inbox.snapshot);
	free(server->inbox.notices);
	free(server);
}

static int restore(void *sa, const struct smdb_change *change)
{
	return sa_restore(sa, change);
}

static int start_server(struct sa_server *server, struct error *error)
{
	static const struct mad_class class = {
		.number = UMAD_CLASS_SUBN_ADM,
		.version = UMAD_SA_CLASS_VERSION,
		.rmpp = true,
		.methods = { UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_SA_METHOD_GET_TABLE,
			     UMAD_SA_METHOD_GET_TRACE_TABLE, UMAD_SA_METHOD_GET_MULTI,
			     UMAD_SA_METHOD_DELETE },
	};
	const struct sa_io io = { server, send_mad, set_multicast, store };
	int rc;

	server->sa = sa_create(&io, (struct sm_policy *)sm_get_policy(server->sm), read_clocks());
	if (!server->sa)
		return error_set(error, -ENOMEM, "out of memory");
	rc = smdb_load(server->db, restore, server->sa, error);
	if (!rc)
		rc = mad_port_open(sm_get_device(server->sm), &class, 1, &server->port, error);
	if (rc)
		return rc;
	smdb_listen(server->db, wake, server);
	sa_start(server->sa);
	rc = thread_start(&server->thread, "sa", run, server);
	return rc ? error_set(error, rc, "cannot start the SA's thread: %s", strerror(-rc)) : 0;
}

static int start(struct sm *sm, void **state, struct error *error)
{
	struct sa_server *server = calloc(1, sizeof(*server));
	int rc;

	if (!server)
		return error_set(error, -ENOMEM, "out of memory");
	server->sm = sm;
	server->db = sm_get_service(sm, &smdb_service);
	assert(server->db);
	pthread_mutex_init(&server->inbox_lock, NULL);
	pthread_mutex_init(&server->lock, NULL);
	rc = start_server(server, error);
	if (rc)
		free_server(server);
	else
		*state = server;
	return rc;
}

static void log_totals(const struct sa *sa)
{
	struct sa_stats stats;

	sa_get_stats(sa, &stats);
	if (stats.requests || stats.malformed || stats.wrong_keys)
		log_info("the SA took %" PRIu64 " requests, and refused %" PRIu64
			 "; it dropped %" PRIu64 " as malformed, %" PRIu64
			 " for a wrong key and %" PRIu64 " from full queues",
			 stats.requests, stats.refused, stats.malformed, stats.wrong_keys,
			 stats.overflows);
}

static void stop(void *state)
{
	struct sa_server *server = state;

	server->stopping = true;
	mad_port_wake(server->port);
	pthread_join(server->thread, NULL);
	log_totals(server->sa);
	free_server(server);
}

const struct sm_service sa_service = { start, on_event, stop };

void sa_server_get_stats(struct sa_server *server, struct sa_stats *stats)
{
	pthread_mutex_lock(&server->lock);
	sa_get_stats(server->sa, stats);
	pthread_mutex_unlock(&server->lock);
}

int sa_server_list(struct sa_server *server, enum smdb_kind kind, struct smdb_batch *batch)
{
	size_t first = batch->count;
	int rc;

	pthread_mutex_lock(&server->lock);
	sa_set_time(server->sa, read_clocks());
	rc = sa_export(server->sa, kind, batch);
	pthread_mutex_unlock(&server->lock);
	for (size_t i = first; kind == SMDB_SERVICE && i < batch->count; i++) {
		struct ib_service_record *record = &batch->changes[i].service.record;

		memset(record->key, 0, sizeof(record->key));
	}
	return rc;
}
