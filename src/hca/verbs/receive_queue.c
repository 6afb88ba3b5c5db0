/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/receive_queue.h"

#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/hooks.h"

#include <stdlib.h>
#include <string.h>

int receive_queue_init(struct receive_queue *queue, uint32_t wanted, uint32_t sge_max,
		       uint32_t domain)
{
	if (wanted > DEVICE_WORK_REQUESTS_MAX || sge_max > DEVICE_SGES_MAX)
		return refuse(-EINVAL,
			      "a receive queue holds up to %d requests of %d buffers, not %u of %u",
			      DEVICE_WORK_REQUESTS_MAX, DEVICE_SGES_MAX, wanted, sge_max);
	*queue = (struct receive_queue){
		.capacity = round_up_to_power_of_2(wanted),
		.sge_max = MAX(sge_max, 1),
		.domain = domain,
	};
	queue->stride =
		(uint32_t)(sizeof(struct receive) + queue->sge_max * sizeof(struct ibv_sge));
	queue->entries = malloc((size_t)MAX(queue->capacity, 1) * queue->stride);
	return queue->entries ? 0 : -ENOMEM;
}

int receive_queue_post(struct receive_queue *queue, struct ibv_recv_wr *request,
		       struct ibv_recv_wr **bad)
{
	for (; request; request = request->next) {
		struct receive *receive = receive_queue_at(queue, queue->tail);
		uint32_t count = (uint32_t)request->num_sge;
		uint64_t size = 0;

		if (unlikely(count > queue->sge_max ||
			     queue->tail - queue->head == queue->capacity)) {
			*bad = request;
			if (count > queue->sge_max)
				return refuse(-EINVAL,
					      "a receive has %d buffers, and its queue takes %u",
					      request->num_sge, queue->sge_max);
			return -ENOMEM;
		}
		for (uint32_t i = 0; i < count; i++) {
			receive->sges[i] = request->sg_list[i];
			size += request->sg_list[i].length;
		}
		receive->wr_id = request->wr_id;
		receive->sge_count = count;
		receive->size = (uint32_t)MIN(size, UINT32_MAX);
		queue->tail++;
	}
	return 0;
}

void srq_reach_limit(struct receive_queue *queue)
{
	queue->limit = 0;
	object_raise(&container_of(queue, struct srq, queue)->object, IBV_EVENT_SRQ_LIMIT_REACHED);
}

int command_create_srq(struct command *command)
{
	const struct ib_uverbs_create_srq *in = command->in;
	struct ib_uverbs_create_srq_resp *out = command->out;
	struct object *domain = object_find(command->context, in->pd_handle, OBJECT_DOMAIN);
	struct srq *srq;
	int rc;

	if (!domain || !in->max_wr)
		return -EINVAL;
	srq = object_create(command->context, OBJECT_SRQ, sizeof(*srq));
	if (!srq)
		return -ENOMEM;
	rc = receive_queue_init(&srq->queue, in->max_wr, in->max_sge, domain->handle);
	if (rc) {
		object_free(&srq->object);
		return rc;
	}
	srq->object.user_handle = in->user_handle;
	hooks_take_context(((struct ibv_srq *)(uintptr_t)in->user_handle)->context);
	srq->domain = domain;
	domain->users++;
	out->srq_handle = srq->object.handle;
	out->max_wr = srq->queue.capacity;
	out->max_sge = srq->queue.sge_max;
	((struct rxe_create_srq_resp *)command->driver_out)->mi = UNUSED_QUEUE;
	return 0;
}

static int resize(struct receive_queue *queue, uint32_t wanted, uint32_t limit)
{
	struct receive_queue resized;
	int rc;

	if (!wanted || wanted < queue->tail - queue->head || wanted < limit)
		return refuse(-EINVAL,
			      "ibv_modify_srq: %u entries are fewer than the posted receives or "
			      "the limit",
			      wanted);
	rc = receive_queue_init(&resized, wanted, queue->sge_max, queue->domain);
	if (rc)
		return rc;
	for (; queue->head != queue->tail; queue->head++)
		memcpy(receive_queue_at(&resized, resized.tail++),
		       receive_queue_at(queue, queue->head), queue->stride);
	free(queue->entries);
	*queue = resized;
	return 0;
}

int command_modify_srq(struct command *command)
{
	const struct ib_uverbs_modify_srq *in = command->in;
	const struct rxe_modify_srq_cmd *driver = (const void *)in->driver_data;
	struct srq *srq = object_find(command->context, in->srq_handle, OBJECT_SRQ);
	uint32_t limit;

	if (!srq || (in->attr_mask & ~(uint32_t)(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)))
		return -EINVAL;
	limit = in->attr_mask & IBV_SRQ_LIMIT ? in->srq_limit : srq->queue.limit;
	if (in->attr_mask & IBV_SRQ_MAX_WR) {
		int rc = resize(&srq->queue, in->max_wr, limit);

		if (rc)
			return rc;
		*(struct mminfo *)(uintptr_t)driver->mmap_info_addr = UNUSED_QUEUE;
	} else if (limit > srq->queue.capacity) {
		return refuse(-EINVAL, "ibv_modify_srq: a limit of %u is above the queue's size",
			      limit);
	}
	srq->queue.limit = limit;
	return 0;
}

int command_query_srq(struct command *command)
{
	const struct ib_uverbs_query_srq *in = command->in;
	struct ib_uverbs_query_srq_resp *out = command->out;
	struct srq *srq = object_find(command->context, in->srq_handle, OBJECT_SRQ);

	if (!srq)
		return -EINVAL;
	out->max_wr = srq->queue.capacity;
	out->max_sge = srq->queue.sge_max;
	out->srq_limit = srq->queue.limit;
	return 0;
}

void srq_destroy(struct srq *srq)
{
	object_withdraw_events(&srq->object);
	srq->domain->users--;
	free(srq->queue.entries);
	object_free(&srq->object);
}

int command_destroy_srq(struct command *command)
{
	const struct ib_uverbs_destroy_srq *in = command->in;
	struct ib_uverbs_destroy_srq_resp *out = command->out;
	struct srq *srq = object_find(command->context, in->srq_handle, OBJECT_SRQ);

	if (!srq)
		return -EINVAL;
	if (srq->object.users)
		return refuse(-EBUSY,
			      "ibv_destroy_srq: a queue pair still uses the shared receive queue");
	out->events_reported = srq->object.events_read;
	srq_destroy(srq);
	return 0;
}
