/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posted receives: a queue pair's own, or a shared receive queue. */
#pragma once

#include "hca/verbs/object.h"

struct receive {
	uint64_t wr_id;
	uint32_t size; /* of all its buffers */
	uint32_t sge_count;
	struct ibv_sge sges[];
};

struct receive_queue {
	char *entries;
	uint32_t head, tail;
	uint32_t capacity; /* 0 or a power of two */
	uint32_t stride;
	uint32_t sge_max;
	uint32_t domain;
	uint32_t limit; /* a shared queue raises an event once fewer than this remain */
};

struct srq {
	struct object object;
	struct object *domain;
	struct receive_queue queue;
};

int receive_queue_init(struct receive_queue *queue, uint32_t wanted, uint32_t sge_max,
		       uint32_t domain);

/* Posts a list. Returns 0, or a negative errno with `*bad` at the first one not posted. */
int receive_queue_post(struct receive_queue *queue, struct ibv_recv_wr *request,
		       struct ibv_recv_wr **bad);

static inline struct receive *receive_queue_at(const struct receive_queue *queue, uint32_t index)
{
	return (struct receive *)(queue->entries +
				  (size_t)(index & (queue->capacity - 1)) * queue->stride);
}

void srq_reach_limit(struct receive_queue *queue);

/* The oldest receive, valid until the next post, or NULL. */
static inline const struct receive *receive_queue_take(struct receive_queue *queue)
{
	if (unlikely(queue->head == queue->tail))
		return NULL;
	if (unlikely(queue->tail - queue->head <= queue->limit))
		srq_reach_limit(queue);
	return receive_queue_at(queue, queue->head++);
}

void srq_destroy(struct srq *srq);
