/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who runs the engine, and when. A program that polls runs it itself, and peers need not wake
 * anybody. The thread then only ticks: to run timers, and to notice when the polling stops. With
 * no polling and no work in flight it sleeps until a peer or the daemon wakes it.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "hca/control.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/device.h"
#include "hca/verbs/link.h"
#include "hca/verbs/proc.h"
#include "hca/verbs/qp.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

#define TICK_NS NS_PER_MS
/* Waiting this long for the next piece of a stream is cheaper than being woken for it. */
#define LINGER_NS (30 * NS_PER_US)
/* A yield that takes longer has let somebody else run. */
#define CROWDED_YIELD_NS (20 * NS_PER_US)
#define NAP_NS		 (200 * NS_PER_US)

enum {
	POLLS_TO_TRUST = 32,  /* since the last rest, before we count on the next poll */
	POLLS_TO_YIELD = 256, /* empty ones in a row, before the core is offered to others */
	POLLS_PER_YIELD = 64,
	POLLS_PER_NUDGE = 4096,
	NAPS_PER_YIELD = 64,  /* which tests whether the core is still shared */
	STREAM_BYTES = 16384, /* a batch this large is probably not the last */
};

static uint32_t load(const _Atomic uint32_t *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

/* Not atomic as a whole: these counts are hints, and a locked instruction would cost each poll. */
static uint32_t count(_Atomic uint32_t *counter)
{
	uint32_t value = load(counter) + 1;

	atomic_store_explicit(counter, value, memory_order_relaxed);
	return value;
}

static void swap_attention(uint32_t from, uint32_t to)
{
	atomic_compare_exchange_strong(&engine.segment->attention, &from, to);
}

static void begin_polling(void)
{
	engine_lock();
	if (engine.segment) {
		engine.polling = true;
		swap_attention(ATTENTION_ASLEEP, ATTENTION_POLLING);
		progress_need_ticks();
	}
	engine_unlock();
}

static void end_polling(void)
{
	engine.polling = false;
	atomic_store_explicit(&engine.polls_at_rest, load(&engine.polls), memory_order_relaxed);
}

/* Until a peer has something for us. The limit is for whatever else the program is polling. */
static void nap(void)
{
	struct segment *segment;
	bool has_work;

	engine_lock();
	segment = engine.segment;
	if (segment)
		segment->napping = true;
	has_work = !segment || engine.debtor || link_has_packet() || link_can_resume();
	engine_unlock();
	if (!has_work)
		syscall(SYS_futex, &segment->napping, FUTEX_WAIT, true,
			&(struct timespec){ .tv_nsec = NAP_NS }, NULL, 0);
}

/*
 * A yield costs nothing on a free core. On a shared one the scheduler charges it a whole time
 * slice, and gives the core back at its leisure. A thread that sleeps gets it back when woken.
 */
static void lend_core(void)
{
	static __thread unsigned naps_left;
	int saved_errno = errno;
	uint64_t start_ns;

	if (naps_left) {
		naps_left--;
		nap();
	} else {
		start_ns = clock_now_ns();
		sched_yield();
		if (clock_now_ns() - start_ns > CROWDED_YIELD_NS)
			naps_left = NAPS_PER_YIELD;
	}
	errno = saved_errno;
}

static void spin_politely(uint32_t empty_polls)
{
	/* A peer that has stopped polling would otherwise answer only at its next tick. */
	if (empty_polls == POLLS_TO_YIELD || empty_polls % POLLS_PER_NUDGE == 0) {
		engine_lock();
		debts_collect();
		if (empty_polls != POLLS_TO_YIELD)
			peers_nudge();
		engine_finish();
		engine_unlock();
	}
	lend_core();
}

void progress_note_poll(bool found)
{
	uint32_t polls = count(&engine.polls), empty_polls;

	if (unlikely(!atomic_load_explicit(&engine.polling, memory_order_relaxed)) &&
	    polls - load(&engine.polls_at_rest) > POLLS_TO_TRUST)
		begin_polling();
	if (found) {
		atomic_store_explicit(&engine.empty_polls, 0, memory_order_relaxed);
		return;
	}
	empty_polls = count(&engine.empty_polls);
	if (unlikely(empty_polls >= POLLS_TO_YIELD && empty_polls % POLLS_PER_YIELD == 0))
		spin_politely(empty_polls);
}

void progress_expect_sleep(void)
{
	bool was_polling = engine.polling;

	end_polling();
	if (!was_polling)
		return;
	swap_attention(ATTENTION_POLLING, ATTENTION_ASLEEP);
	debt_pay();
	debts_collect();
	engine_finish();
	/* Nobody rang for whatever came before that. */
	if (link_has_packet() || link_can_resume())
		segment_wake(engine.segment, true);
}

void progress_wake_by(uint64_t when_ns)
{
	engine.scan_at_ns = MIN(engine.scan_at_ns, when_ns);
	if (when_ns < engine.wake_at_ns) {
		engine.wake_at_ns = when_ns;
		segment_wake(engine.segment, true);
	}
}

struct thread {
	uint64_t tick_at_ns;
	uint64_t watch_at_ns; /* for the ends that send no notice */
	uint32_t polls;	      /* at the last tick */
	uint32_t notices;
	bool rung;
};

static void tick(struct thread *thread, uint64_t now_ns)
{
	uint32_t polls = load(&engine.polls);

	if (polls == thread->polls)
		end_polling();
	thread->polls = polls;
	debt_pay();
	if (engine.posted)
		engine.scan_at_ns = MIN(engine.scan_at_ns, qps_next_scan_ns());
	engine.ticking = engine.polling || engine.posted;
	engine.posted = false;
	thread->tick_at_ns = now_ns + TICK_NS;
}

static void watch(void)
{
	if (hca_is_cut_off())
		contexts_check_ports();
	/* After pthread_exit() in main(), our thread must not keep the process alive. */
	if (proc_is_last_thread()) {
		sigset_t none;

		engine_unlock();
		/* The program's exit handlers run on it, and signals must reach those. */
		sigemptyset(&none);
		pthread_sigmask(SIG_SETMASK, &none, NULL);
		exit(EXIT_SUCCESS);
	}
}

static void keep_house(struct thread *thread, uint64_t now_ns)
{
	uint32_t notices = engine.segment->notices;

	if (notices != thread->notices) {
		thread->notices = notices;
		link_reap();
		contexts_check_ports();
	}
	if (now_ns >= thread->watch_at_ns) {
		thread->watch_at_ns = now_ns + NS_PER_S;
		watch();
	}
	if (now_ns >= thread->tick_at_ns)
		tick(thread, now_ns);
	if (now_ns >= engine.scan_at_ns) {
		engine.scan_at_ns = UINT64_MAX;
		link_release_held(now_ns);
		qps_check_timers(now_ns);
	}
	engine_finish();
}

/* The mutex is not fair, and a stream of packets must not starve the program's own calls. */
static void give_way(bool linger)
{
	uint64_t until_ns = linger ? clock_now_ns() + LINGER_NS : 0;

	engine_unlock();
	while (engine.contenders)
		sched_yield();
	while (until_ns && !engine_has_work() && clock_now_ns() < until_ns)
		cpu_relax();
	pthread_mutex_lock(&engine.lock);
}

static void sleep_until_needed(struct thread *thread, bool left_to_program)
{
	uint32_t attention = engine.polling ? ATTENTION_POLLING : ATTENTION_ASLEEP;
	struct segment *segment = engine.segment;
	uint64_t wake_at_ns =
		MIN(engine.scan_at_ns, engine.ticking ? thread->tick_at_ns : thread->watch_at_ns);
	struct timespec deadline = clock_timespec(wake_at_ns);
	uint32_t was = atomic_exchange(&segment->attention, attention);

	/* Peers that found us awake did not ring, so what they sent is ours to handle. */
	thread->rung = was == ATTENTION_AWAKE;
	if (segment->notices != thread->notices || (left_to_program && thread->rung))
		return;
	if (!left_to_program && (link_has_packet() || link_can_resume())) {
		segment->attention = ATTENTION_AWAKE;
		thread->rung = true;
		return;
	}
	engine.wake_at_ns = wake_at_ns;
	engine_unlock();
	syscall(SYS_futex, &segment->attention, FUTEX_WAIT_BITSET, attention, &deadline, NULL,
		FUTEX_BITSET_MATCH_ANY);
	pthread_mutex_lock(&engine.lock);
	thread->rung = segment->attention == ATTENTION_AWAKE;
}

static void *run(void *started)
{
	static struct segment_life life;
	struct thread thread = { 0 };

	segment_show_life(engine.segment, &life);
	sem_post(started);
	pthread_mutex_lock(&engine.lock);
	for (;;) {
		bool left_to_program;
		size_t handled;

		keep_house(&thread, clock_now_ns());
		/* Running ahead of a program that polls would use up its posted receives. */
		left_to_program = engine.polling && !thread.rung;
		handled = left_to_program ? 0 : engine_progress();
		if (handled && !engine.polling) {
			engine.segment->attention = ATTENTION_AWAKE;
			give_way(handled >= STREAM_BYTES);
			continue;
		}
		if (handled)
			give_way(false);
		sleep_until_needed(&thread, left_to_program && engine.polling);
	}
	return NULL;
}

int progress_start(void)
{
	pthread_t thread;
	sem_t started;
	int rc;

	sem_init(&started, 0, 0);
	rc = thread_start(&thread, "weft-adapter", run, &started);
	if (!rc) {
		pthread_detach(thread);
		while (sem_wait(&started) && errno == EINTR)
			;
	}
	sem_destroy(&started);
	return rc;
}
