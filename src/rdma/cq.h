/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion events. */
#pragma once

#include <infiniband/verbs.h>

/* Takes an event off a channel and acknowledges it. Returns its queue, or NULL if none waits. */
static inline struct ibv_cq *rdma_cq_take_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(channel, &cq, &context))
		return NULL;
	ibv_ack_cq_events(cq, 1);
	return cq;
}
