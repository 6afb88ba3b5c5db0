/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who moves the data, and when. */
#include "dat/mcm/engine.h"

#include "base/clock.h"
#include "base/thread.h"
#include "mix/socket.h"
#include "rdma/cq.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	BUSY_POLLS = 3, /* so many show that the consumer is polling, not about to sleep */
	NAP_LEAST_US = 50,
	NAP_MAX_US = 2000,
	DRAIN_TURNS = 4096,
};

static void announce_notices(struct mcm_engine *engine)
{
	uint32_t written =
		atomic_load_explicit(&engine->rings.board->notices.written, memory_order_relaxed);

	if (written == engine->notices_seen)
		return;
	engine->notices_seen = written;
	eventfd_write(engine->notice_fd, 1);
}

bool mcm_engine_turn(struct mcm_engine *engine)
{
	bool worked = mcm_paths_collect(engine);
	struct mcm_qp *qp;

	while ((qp = list_first(&engine->restless, struct mcm_qp, restless))) {
		list_remove(&qp->restless);
		mcm_qp_advance(qp);
	}
	if (engine->rings.board)
		announce_notices(engine);
	return worked;
}

bool mcm_engine_arm(struct mcm_engine *engine)
{
	if (engine->cq && !engine->cq_armed)
		engine->cq_armed = !ibv_req_notify_cq(engine->cq, 0);
	if (engine->rings.board) {
		atomic_store(&engine->rings.board->client_asleep, 1);
		atomic_thread_fence(memory_order_seq_cst);
	}
	return !mcm_engine_turn(engine);
}

void mcm_engine_drain(struct mcm_engine *engine)
{
	DAPL_HOLD(&engine->lock);

	for (int turn = 0; turn < DRAIN_TURNS && mcm_engine_turn(engine); turn++)
		;
}

/* For ever if `nap_us` is 0. */
static void await(struct mcm_engine *engine, int *bell, uint64_t nap_us)
{
	struct pollfd fds[] = { { *bell, POLLIN, 0 },
				{ engine->cq ? engine->cq->channel->fd : -1, POLLIN, 0 },
				{ engine->stop_fd, POLLIN, 0 } };
	struct timespec nap = clock_timespec(nap_us * NS_PER_US);

	dapl_unlock(&engine->lock);
	ppoll(fds, ARRAY_SIZE(fds), nap_us ? &nap : NULL, NULL);
	if (fds[0].revents && !mix_bell_clear(*bell))
		*bell = -1;
	dapl_lock(&engine->lock);
	if (fds[1].revents && rdma_cq_take_event(engine->cq->channel))
		engine->cq_armed = false;
}

/* The lock is not fair, and the proxy may need this core. */
static void give_way(struct mcm_engine *engine, bool is_idle)
{
	bool yields = engine->lock.word == DAPL_LOCK_WANTED ||
		      (is_idle && ++engine->idle_polls % MCM_POLLS_PER_YIELD == 0);

	dapl_unlock(&engine->lock);
	if (yields)
		sched_yield();
	dapl_lock(&engine->lock);
}

/*
 * While the consumer polls, the thread only naps, unarmed, so that no message costs a system
 * call. The naps grow, until it finds that the consumer has stopped and left work undone.
 */
static void *run(void *argument)
{
	struct mcm_engine *engine = argument;
	uint64_t nap_us = NAP_LEAST_US, active_ns = 0;
	int bell = engine->bell;
	DAPL_HOLD(&engine->lock);

	while (!engine->stopping) {
		if (engine->polls >= BUSY_POLLS) {
			engine->polls = 0;
			await(engine, &bell, nap_us);
			nap_us = MIN(2 * nap_us, NAP_MAX_US);
		} else if (mcm_engine_turn(engine)) {
			active_ns = clock_now_ns();
			nap_us = NAP_LEAST_US;
			engine->idle_polls = 0;
			give_way(engine, false);
		} else if (clock_now_ns() - active_ns < engine->spin_ns) {
			give_way(engine, true);
		} else if (mcm_engine_arm(engine)) {
			await(engine, &bell, 0);
		}
	}
	return NULL;
}

int mcm_engine_start(struct mcm_engine *engine)
{
	int rc;

	engine->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (engine->stop_fd < 0)
		return -errno;
	rc = thread_start(&engine->thread, "dapl-mcm", run, engine);
	if (rc)
		close(engine->stop_fd);
	engine->running = !rc;
	return rc;
}

void mcm_engine_stop(struct mcm_engine *engine)
{
	if (!engine->running)
		return;
	dapl_lock(&engine->lock);
	engine->stopping = true;
	dapl_unlock(&engine->lock);
	eventfd_write(engine->stop_fd, 1);
	pthread_join(engine->thread, NULL);
	close(engine->stop_fd);
	engine->running = false;
}
