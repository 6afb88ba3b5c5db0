/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The completion threads. One at a time is the poller, which waits for the drivers and checks the
 * timeouts; the others run handlers, or sleep.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "lnet/core/node.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	CHECK_GAP_MIN_MS = 5,
	CHECK_GAP_MAX_MS = 1000,
	READY_BATCH = 64,
	HANDLER_BATCH = 64, /* between two looks at the wire */
};

int watch_start(struct lnet *node, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	watch->events = events;
	return epoll_ctl(node->epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

void watch_change(struct lnet *node, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (events != watch->events)
		epoll_ctl(node->epoll_fd, EPOLL_CTL_MOD, watch->fd, &event);
	watch->events = events;
}

void watch_stop(struct lnet *node, struct watch *watch)
{
	/* A child that has not yet run exec() may keep the descriptor open. */
	epoll_ctl(node->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->ready = NULL;
}

void node_wake(struct lnet *node)
{
	if (node->asleep)
		eventfd_write(node->alarm.fd, 1);
	node->asleep = false;
}

static void alarm_rang(struct watch *watch, uint32_t events UNUSED)
{
	eventfd_t count;

	eventfd_read(watch->fd, &count);
}

void node_check_by(struct lnet *node, uint64_t deadline_ms)
{
	if (likely(deadline_ms >= node->check_at_ms))
		return;
	node->check_at_ms = deadline_ms;
	node_wake(node);
}

void node_settle(struct lnet *node)
{
	for (;;) {
		struct conn *failed = list_first(&node->failed_conns, struct conn, chore);
		struct peer *peer = list_first(&node->stirred_peers, struct peer, chore);
		struct conn *conn = list_first(&node->stirred_conns, struct conn, chore);

		if (failed) {
			conn_close(failed);
		} else if (node->buffer_freed) {
			router_retry_parked(node);
		} else if (peer) {
			list_remove(&peer->chore);
			peer_pump(peer);
		} else if (conn) {
			list_remove(&conn->chore);
			conn->interface->driver->flush(conn);
		} else {
			return;
		}
	}
}

void node_reap(struct lnet *node)
{
	list_for_each_safe (struct conn, conn, &node->dead_conns, in_node)
		free(conn);
	list_init(&node->dead_conns);
}

void node_enter(struct lnet *node)
{
	pthread_mutex_lock(&node->lock);
	node->now_ms = clock_now_ms();
}

void node_leave(struct lnet *node)
{
	node_settle(node);
	if (!list_empty(&node->deliveries)) {
		if (node->thread_count > 1)
			pthread_cond_signal(&node->work);
		node_wake(node);
	}
	pthread_mutex_unlock(&node->lock);
}

static void check_timeouts(struct lnet *node)
{
	node->check_at_ms = node->now_ms + CHECK_GAP_MAX_MS;
	conns_check(node);
	node_settle(node);
	messages_check(node);
	mds_check(node);
	peers_check(node);
	routers_check(node);
	node->check_at_ms = MAX(node->check_at_ms, node->now_ms + CHECK_GAP_MIN_MS);
}

static bool poll_stations(struct lnet *node, bool arm)
{
	bool found = false;

	list_for_each (struct station, station, &node->stations, link)
		found |= station->driver->poll(station, arm);
	node_settle(node);
	return found;
}

/* Returns whether it found anything. */
static bool poll_once(struct lnet *node, bool may_sleep)
{
	struct epoll_event events[READY_BATCH];
	bool found = may_sleep && poll_stations(node, true);
	int count, timeout_ms = 0;

	if (may_sleep && delivery_next(node))
		return true;
	if (may_sleep && !found && node->check_at_ms > node->now_ms)
		timeout_ms = (int)(node->check_at_ms - node->now_ms);
	node->asleep = timeout_ms;
	pthread_mutex_unlock(&node->lock);
	count = epoll_wait(node->epoll_fd, events, READY_BATCH, timeout_ms);
	node_enter(node);
	node->asleep = false;
	for (int i = 0; i < count && !node->closing; i++) {
		struct watch *watch = events[i].data.ptr;

		if (watch->ready)
			watch->ready(watch, events[i].events);
	}
	if (node->closing)
		return true;
	if (node->now_ms >= node->check_at_ms)
		check_timeouts(node);
	found |= poll_stations(node, false);
	node_reap(node);
	return found || count > 0;
}

static void *run(void *argument)
{
	struct lnet *node = argument;
	int empty_polls = 0;

	node_enter(node);
	for (;;) {
		unsigned handled = 0;

		while (handled < HANDLER_BATCH && delivery_run_next(node))
			handled++;
		if (node->closing && !node->mds.count)
			break;
		if (!node->has_poller && !node->closing) {
			bool may_sleep = handled < HANDLER_BATCH && empty_polls >= node->polling;

			node->has_poller = true;
			empty_polls = poll_once(node, may_sleep) ? 0 : empty_polls + !may_sleep;
			node->has_poller = false;
			if (node->thread_count > 1 && !list_empty(&node->deliveries))
				pthread_cond_signal(&node->work);
		} else if (!handled) {
			pthread_cond_wait(&node->work, &node->lock);
			node->now_ms = clock_now_ms();
		}
	}
	pthread_cond_broadcast(&node->work);
	node_wake(node);
	pthread_mutex_unlock(&node->lock);
	return NULL;
}

int loop_open(struct lnet *node, struct error *error)
{
	node->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	node->alarm.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	node->alarm.ready = alarm_rang;
	if (node->epoll_fd < 0 || node->alarm.fd < 0 || watch_start(node, &node->alarm, EPOLLIN))
		return error_set(error, -errno, "cannot make an event loop: %m");
	return 0;
}

int loop_start(struct lnet *node, unsigned threads, struct error *error)
{
	int rc = 0;

	node_enter(node);
	while (!rc && node->thread_count < threads) {
		rc = thread_start(&node->threads[node->thread_count], "lnet", run, node);
		node->thread_count += !rc;
	}
	node_leave(node);
	return rc ? error_set(error, rc, "cannot start a thread: %s", strerror(-rc)) : 0;
}

void loop_join(struct lnet *node)
{
	if (!node->thread_count)
		run(node);
	for (unsigned i = 0; i < node->thread_count; i++)
		pthread_join(node->threads[i], NULL);
}

void loop_close(struct lnet *node)
{
	if (node->alarm.fd >= 0)
		close(node->alarm.fd);
	if (node->epoll_fd >= 0)
		close(node->epoll_fd);
}
