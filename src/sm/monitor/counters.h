/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The counter poller: a service with a thread and a MAD port of its own. While the manager is
 * master it reads every cabled port in rounds, if the option perfmgr or a listener asks for that.
 */
#pragma once

#include "sm/manager.h"
#include "sm/monitor/tally.h"

/* Its state, from sm_get_service(), is a struct sm_poller. */
extern const struct sm_service sm_counter_service;
struct sm_poller;

/* The result of a round. It never changes, so any thread that holds a reference may read it. */
struct sm_counter_round {
	_Atomic unsigned references;
	uint64_t serial;
	uint64_t finished_ms; /* by clock_now_ms() */
	double seconds;	      /* that it took */
	uint32_t unanswered;
	uint32_t port_count;		 /* a later snapshot may have more */
	struct sm_port_counters ports[]; /* by the snapshots' port indexes */
};

/* Any thread. A reference to the newest round, or NULL before the first. Release accepts NULL. */
struct sm_counter_round *sm_poller_latest(struct sm_poller *poller);
void sm_counter_round_release(struct sm_counter_round *round);

/*
 * Any thread. Has rounds start at least every `interval_ms`, and `finished`, which must not block,
 * called on the poller's thread after each. An interval of 0 ends both, and no call follows that.
 */
void sm_poller_listen(struct sm_poller *poller, unsigned interval_ms,
		      void (*finished)(void *context), void *context);
