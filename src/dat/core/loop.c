/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/loop.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	BATCH = 64
};

int dapl_loop_open(struct dapl_loop *loop, struct dapl_lock *lock,
		   void (*alerted)(struct dapl_loop *loop))
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = -1 };

	*loop = (struct dapl_loop){ .lock = lock, .alerted = alerted, .wake_fd = -1 };
	if ((loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    (loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, loop->wake_fd, &event))
		return -errno;
	return 0;
}

void dapl_loop_close(struct dapl_loop *loop)
{
	if (!loop->lock)
		return;
	if (loop->wake_fd >= 0)
		close(loop->wake_fd);
	if (loop->epoll_fd >= 0)
		close(loop->epoll_fd);
	map_clear(&loop->watches);
}

/* The descriptor is edge-triggered, so nobody need read it. */
static void wake(struct dapl_loop *loop)
{
	eventfd_write(loop->wake_fd, 1);
}

void dapl_loop_alert(struct dapl_loop *loop)
{
	if (!atomic_exchange(&loop->alert, true))
		wake(loop);
}

int dapl_watch_start(struct dapl_loop *loop, struct dapl_watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = watch->fd };
	bool known = map_get_pointer(&loop->watches, watch->fd);
	int rc;

	if (!known && map_put_pointer(&loop->watches, watch->fd, watch))
		return -ENOMEM;
	if (!epoll_ctl(loop->epoll_fd, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, watch->fd, &event))
		return 0;
	rc = -errno;
	dapl_watch_stop(loop, watch);
	return rc;
}

void dapl_watch_stop(struct dapl_loop *loop, struct dapl_watch *watch)
{
	if (map_get_pointer(&loop->watches, watch->fd) != watch)
		return;
	map_remove(&loop->watches, watch->fd);
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

/* Joins two heaps, either of which may be NULL. */
static struct dapl_timer *meld(struct dapl_timer *one, struct dapl_timer *other)
{
	struct dapl_timer *first, *later;

	if (!one || !other)
		return one ? one : other;
	first = other->deadline_ns < one->deadline_ns ? other : one;
	later = first == one ? other : one;
	later->previous = first;
	later->sibling = first->child;
	if (first->child)
		first->child->previous = later;
	first->child = later;
	return first;
}

/* Takes the first timer off a chain of siblings. */
static struct dapl_timer *detach(struct dapl_timer **chain)
{
	struct dapl_timer *timer = *chain;

	if (timer) {
		*chain = timer->sibling;
		timer->sibling = timer->previous = NULL;
	}
	return timer;
}

static struct dapl_timer *meld_siblings(struct dapl_timer *chain)
{
	struct dapl_timer *pairs = NULL, *heap = NULL;

	while (chain) {
		struct dapl_timer *pair = detach(&chain);

		pair = meld(pair, detach(&chain));
		pair->sibling = pairs;
		pairs = pair;
	}
	while (pairs)
		heap = meld(heap, detach(&pairs));
	return heap;
}

void dapl_timer_stop(struct dapl_loop *loop, struct dapl_timer *timer)
{
	struct dapl_timer *previous = timer->previous;

	if (!timer->deadline_ns)
		return;
	if (!previous)
		loop->timers = NULL;
	else if (previous->child == timer)
		previous->child = timer->sibling;
	else
		previous->sibling = timer->sibling;
	if (timer->sibling)
		timer->sibling->previous = previous;
	loop->timers = meld(loop->timers, meld_siblings(timer->child));
	*timer = (struct dapl_timer){ .expired = timer->expired };
}

void dapl_timer_start(struct dapl_loop *loop, struct dapl_timer *timer, uint64_t delay_ns)
{
	dapl_timer_stop(loop, timer);
	timer->deadline_ns = clock_now_ns() + delay_ns;
	loop->timers = meld(loop->timers, timer);
	if (timer->deadline_ns < loop->asleep_until_ns) {
		loop->asleep_until_ns = 0;
		wake(loop);
	}
}

/* Returns how long to sleep, as epoll_wait() takes it. */
static int run_timers(struct dapl_loop *loop)
{
	uint64_t now_ns = loop->timers ? clock_now_ns() : 0;

	while (loop->timers && loop->timers->deadline_ns <= now_ns) {
		struct dapl_timer *timer = loop->timers;

		dapl_timer_stop(loop, timer);
		timer->expired(timer);
	}
	loop->asleep_until_ns = loop->timers ? loop->timers->deadline_ns : UINT64_MAX;
	if (!loop->timers)
		return -1;
	return (int)MIN(DIV_ROUND_UP(loop->asleep_until_ns - now_ns, NS_PER_MS), INT_MAX);
}

static void *run(void *argument)
{
	struct dapl_loop *loop = argument;
	struct epoll_event events[BATCH];

	dapl_lock(loop->lock);
	while (!loop->stopping) {
		int timeout_ms = run_timers(loop), count;

		dapl_unlock(loop->lock);
		count = epoll_wait(loop->epoll_fd, events, BATCH, timeout_ms);
		dapl_lock(loop->lock);
		loop->asleep_until_ns = 0;
		for (int index = 0; index < count; index++) {
			struct dapl_watch *watch =
				map_get_pointer(&loop->watches, events[index].data.fd);

			if (watch)
				watch->ready(watch);
		}
		if (atomic_exchange(&loop->alert, false))
			loop->alerted(loop);
	}
	dapl_unlock(loop->lock);
	return NULL;
}

int dapl_loop_start(struct dapl_loop *loop)
{
	int rc = thread_start(&loop->thread, "dapl", run, loop);

	loop->running = !rc;
	return rc;
}

void dapl_loop_stop(struct dapl_loop *loop)
{
	if (!loop->running)
		return;
	loop->stopping = true;
	wake(loop);
	dapl_unlock(loop->lock);
	pthread_join(loop->thread, NULL);
	dapl_lock(loop->lock);
	loop->running = false;
	loop->asleep_until_ns = 0;
}
