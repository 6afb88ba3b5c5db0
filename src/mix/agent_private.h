/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What agent.c, which keeps the listeners, shares with call.c. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "mix/agent.h"

#include <rdma/rdma_cma.h>

enum {
	MIX_CALL_WORDS = 3, /* that one end can say */
	MIX_TICK_S = 2,
};

struct mix_agent {
	struct mix_agent_config config;
	struct rdma_event_channel *events;
	struct rdma_cm_id *anchor; /* bound to our address */
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	int epoll_fd, timer_fd;

	struct map listeners; /* rdma_cm ids by qualifier */
	struct map calls;     /* by number */
	struct list order;    /* the same, oldest first */
	struct list failed;   /* those whose owner is yet to hear of it */
	uint32_t last_call, leaving;
};

struct mix_call {
	struct mix_agent *agent;
	struct list link, failure;
	uint32_t number;
	enum mix_stage stage;
	bool active, connected;
	bool owned, leaving; /* the owner knows of it; has let go of it */
	unsigned said, unfinished, ticks;
	uint64_t qualifier;
	union rdma_address remote;
	struct mix_route route;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct {
		struct mix_greeting out[MIX_CALL_WORDS], in[MIX_CALL_WORDS];
	} words;
};

/* Has mix_agent_work() called at once, or else at the next tick if there are calls. */
void mix_agent_set_timer(struct mix_agent *agent, bool at_once);

/* Consumes `id`. */
void mix_call_answer(struct mix_agent *agent, struct rdma_cm_id *id, uint64_t qualifier);
void mix_call_event(struct mix_call *call, enum rdma_cm_event_type event);
void mix_call_destroy(struct mix_call *call);

void mix_calls_poll(struct mix_agent *agent);
void mix_calls_report_failures(struct mix_agent *agent);
void mix_calls_tick(struct mix_agent *agent);
