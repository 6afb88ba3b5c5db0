/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues and their channels, in software. */
#include "dat/mcm/engine.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mcm_cq {
	struct ibv_cq base;
	struct ibv_wc *entries; /* as many as `cqe` */
	uint32_t first, count;
	enum {
		QUIET,
		ON_SOLICITED,
		ON_ANY
	} armed;
};

static struct mcm_cq *cq_of(struct ibv_cq *base)
{
	return container_of(base, struct mcm_cq, base);
}

struct ibv_comp_channel *mcm_channel_create(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		return NULL;
	channel->context = context;
	channel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (channel->fd >= 0)
		return channel;
	free(channel);
	return NULL;
}

int mcm_channel_destroy(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	free(channel);
	return 0;
}

static struct ibv_wc *entry_at(const struct mcm_cq *cq, uint32_t position)
{
	uint32_t index = cq->first + position, size = cq->base.cqe;

	return &cq->entries[index < size ? index : index - size];
}

static int grow(struct mcm_cq *cq, int size)
{
	struct ibv_wc *entries = malloc(size * sizeof(*entries));

	if (!entries)
		return ENOMEM;
	for (uint32_t position = 0; position < cq->count; position++)
		entries[position] = *entry_at(cq, position);
	free(cq->entries);
	cq->entries = entries;
	cq->first = 0;
	cq->base.cqe = size;
	return 0;
}

struct ibv_cq *mcm_cq_create(struct ibv_context *context, int size, void *owner UNUSED,
			     struct ibv_comp_channel *channel, int vector UNUSED)
{
	struct mcm_cq *cq = calloc(1, sizeof(*cq));

	if (!cq || grow(cq, size)) {
		free(cq);
		return NULL;
	}
	cq->base.context = context;
	cq->base.channel = channel;
	return &cq->base;
}

int mcm_cq_resize(struct ibv_cq *cq, int size)
{
	DAPL_HOLD(&mcm_engine_of(cq->context)->lock);

	return size > cq->cqe ? grow(cq_of(cq), size) : 0;
}

int mcm_cq_destroy(struct ibv_cq *cq)
{
	free(cq_of(cq)->entries);
	free(cq_of(cq));
	return 0;
}

void mcm_cq_push(struct ibv_cq *base, const struct ibv_wc *completion, bool solicited)
{
	struct mcm_cq *cq = cq_of(base);

	/* The core makes room for all outstanding work, unless it ran out of memory. */
	if (cq->count == (uint32_t)base->cqe) {
		dapl_log(DAPL_LOG_ERROR, "a completion is lost for lack of memory");
		return;
	}
	*entry_at(cq, cq->count++) = *completion;
	if (cq->armed == ON_ANY || (cq->armed && (solicited || completion->status))) {
		cq->armed = QUIET;
		eventfd_write(base->channel->fd, 1);
	}
}

int mcm_cq_poll(struct ibv_cq *base, int most, struct ibv_wc *out)
{
	struct mcm_engine *engine = mcm_engine_of(base->context);
	struct mcm_cq *cq = cq_of(base);
	bool yields = false;
	int count = 0;

	dapl_lock(&engine->lock);
	engine->polls++;
	if (cq->count || mcm_engine_turn(engine))
		engine->idle_polls = 0;
	else
		yields = ++engine->idle_polls % MCM_POLLS_PER_YIELD == 0;
	for (; count < most && cq->count; cq->count--) {
		out[count++] = *entry_at(cq, 0);
		cq->first = entry_at(cq, 1) - cq->entries;
	}
	dapl_unlock(&engine->lock);
	if (yields)
		sched_yield();
	return count;
}

int mcm_cq_arm(struct ibv_cq *base, int solicited_only)
{
	struct mcm_engine *engine = mcm_engine_of(base->context);
	DAPL_HOLD(&engine->lock);

	cq_of(base)->armed = solicited_only ? ON_SOLICITED : ON_ANY;
	engine->polls = 0;
	mcm_engine_arm(engine);
	return 0;
}
