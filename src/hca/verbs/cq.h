/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues. */
#pragma once

#include "hca/verbs/events.h"

enum cq_arming {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED
};

struct cq {
	struct object object;
	struct ibv_wc *entries;
	/* A poller compares these without the lock. */
	_Atomic uint32_t head, tail;
	uint32_t mask; /* also the most entries that it holds */
	uint8_t arming;
	bool overrun, ignore_overrun;
	struct event_file *channel;
	uint32_t completion_events_read;
	/* For the extended calls: the entry being read, and who is reading it. */
	struct ibv_wc current;
	pthread_mutex_t reader;
};

static inline uint32_t cq_count(const struct cq *cq)
{
	return atomic_load_explicit(&cq->tail, memory_order_relaxed) -
	       atomic_load_explicit(&cq->head, memory_order_relaxed);
}

/* Adds a completion. Returns false if the queue has overrun, which is fatal to its user. */
bool cq_push(struct cq *cq, const struct ibv_wc *completion, bool solicited);

/* Without the lock. Runs the engine if need be, and returns how many completions it took. */
int cq_poll(struct cq *cq, int room, struct ibv_wc *completions);

void cq_arm(struct cq *cq, bool solicited_only);

/* Removes a queue pair's completions, as adapters do when it is reset or destroyed. */
void cq_purge(struct cq *cq, uint32_t qpn);
void cq_destroy(struct cq *cq);
