/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The engine stands in for the adapter's processor: one for each process, serving all of its
 * devices. It runs in whichever thread posts or polls, and in a progress thread of its own while
 * the program does neither.
 *
 * One lock covers everything in this folder. Unless a comment says otherwise, hold it.
 */
#pragma once

#include "base/list.h"
#include "fabric/shared/segment.h"

#include <pthread.h>

struct qp;

struct engine {
	pthread_mutex_t lock;
	_Atomic unsigned contenders; /* program threads waiting for the lock */
	const struct fabric_state *fabric;
	struct segment *segment; /* NULL until started, and again after fork() */
	uint32_t process;
	uint32_t generation; /* counts forks; an object of an earlier one is the parent's */
	bool cross_memory;   /* whether this process takes part in cross-memory calls */

	struct list ready;   /* queue pairs with something to do now */
	struct list waiting; /* queue pairs with a timer */

	bool may_defer; /* the program is polling, and will soon call again; see debt.h */

	/* Pollers read these without the lock, to decide whether to take it. */
	struct qp *_Atomic debtor;
	_Atomic bool backlog; /* something waits for room or for its turn */
	_Atomic bool polling; /* the program polls often enough to need no wake-ups */
	_Atomic uint32_t polls, polls_at_rest, empty_polls;

	bool ticking;	     /* the thread will look again within a tick */
	bool posted;	     /* since its last tick */
	uint64_t wake_at_ns; /* when it will look again at the latest */
	uint64_t scan_at_ns; /* when the timers of `waiting` are next due for a look */
};

extern struct engine engine;

/* Without the lock, before its first use: arranges for fork(). */
void engine_prepare(void);

/* Joins the fabric and starts the thread, unless that is done. */
int engine_start(void);

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

void engine_lock_contended(void);

static inline void engine_lock(void)
{
	if (unlikely(pthread_mutex_trylock(&engine.lock)))
		engine_lock_contended();
}

static inline void engine_unlock(void)
{
	pthread_mutex_unlock(&engine.lock);
}

/* Handles a bounded batch of packets and ready work. Returns the payload bytes plus the packets. */
size_t engine_progress(void);

/* Runs what is ready and rings the doorbells that are due. Ends every call that made work. */
void engine_finish(void);

/* Needs no lock, and may be wrong without it. */
bool engine_has_work(void);

/* From here on these are in progress.c, which decides who runs the engine and when. */

/* Starts the thread, and returns once peers can tell from it that this process lives. */
int progress_start(void);

/* Without the lock, at each poll: `found` says whether it met a completion or a packet. */
void progress_note_poll(bool found);

/* The program is about to sleep until a completion, so peers must wake the thread. */
void progress_expect_sleep(void);

/* Makes the thread look at the timers by `when_ns`. */
void progress_wake_by(uint64_t when_ns);

/* Makes the thread tick, which starts the timers of new work without a look at the clock. */
static inline void progress_need_ticks(void)
{
	engine.posted = true;
	if (unlikely(!engine.ticking)) {
		engine.ticking = true;
		segment_wake(engine.segment, true);
	}
}

/* libc's own memcpy. A sanitizer cannot see an adapter's transfers, and must not see ours. */
extern void *(*dma_copy)(void *to, const void *from, size_t size);
