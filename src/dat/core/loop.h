/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An adapter's thread: it watches descriptors and runs timers, with the adapter's lock held. Call
 * these with that lock held too, except where noted. A watch can be called with nothing to do.
 */
#pragma once

#include "base/map.h"
#include "dat/core/lock.h"

#include <pthread.h>
#include <sys/epoll.h>

struct dapl_watch {
	int fd;
	void (*ready)(struct dapl_watch *watch);
};

/* Starts as zeros, with `expired` set. */
struct dapl_timer {
	void (*expired)(struct dapl_timer *timer);
	uint64_t deadline_ns;			       /* 0 when it is not running */
	struct dapl_timer *child, *sibling, *previous; /* a pairing heap */
};

struct dapl_loop {
	struct dapl_lock *lock;
	void (*alerted)(struct dapl_loop *loop);
	pthread_t thread;
	int epoll_fd, wake_fd;
	struct map watches; /* by descriptor */
	struct dapl_timer *timers;
	uint64_t asleep_until_ns; /* 0 while it is awake */
	atomic_bool alert;
	bool running, stopping;
};

int dapl_loop_open(struct dapl_loop *loop, struct dapl_lock *lock,
		   void (*alerted)(struct dapl_loop *loop));
int dapl_loop_start(struct dapl_loop *loop);

/* Lets go of the lock while it waits for the thread to end. Harmless if it never started. */
void dapl_loop_stop(struct dapl_loop *loop);
void dapl_loop_close(struct dapl_loop *loop);

/* Has the thread call `alerted`. Needs no lock. */
void dapl_loop_alert(struct dapl_loop *loop);

/* Starts watching, or changes the events. */
int dapl_watch_start(struct dapl_loop *loop, struct dapl_watch *watch, uint32_t events);
void dapl_watch_stop(struct dapl_loop *loop, struct dapl_watch *watch);

/* Starts or restarts. A timer runs once, up to a millisecond late on an idle machine. */
void dapl_timer_start(struct dapl_loop *loop, struct dapl_timer *timer, uint64_t delay_ns);
void dapl_timer_stop(struct dapl_loop *loop, struct dapl_timer *timer);
