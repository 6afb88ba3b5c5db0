// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Shared receive queues. */

#include "kdapl_ib.h"

static void srq_event(struct ib_event *event, void *context)
{
	struct kdapl_srq *srq = context;

	if (event->event == IB_EVENT_SRQ_ERR)
		dat_async_deliver(&srq->obj, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
				  DAT_SRQ_OTHER_ERROR);
}

static void srq_stop(struct dat_object *obj)
{
	struct kdapl_srq *srq = to_srq(obj);
	struct ib_srq *queue = srq->srq;

	spin_lock_irq(&srq->lock);
	srq->srq = NULL;
	spin_unlock_irq(&srq->lock);
	if (queue)
		ib_destroy_srq(queue);
}

static const struct dat_object_ops srq_ops = {
	.stop = srq_stop,
};

u32 kdapl_srq_create(struct dat_object *pz, const struct dat_srq_attr *attr,
		     struct dat_object **result)
{
	const struct dat_ia_attr *max = &pz->ia->attr;
	struct ib_srq_init_attr init = {
		.event_handler = srq_event,
		.attr = { .max_wr = attr->max_recv_dtos, .max_sge = attr->max_recv_iov },
		.srq_type = IB_SRQT_BASIC,
	};
	struct kdapl_srq *srq;
	struct ib_srq *queue;

	if (!max->max_srqs)
		return DAT_UNSUPPORTED;
	/* A watermark on a queue that starts empty would fire at once. */
	if (attr->max_recv_dtos < 1 || attr->max_recv_dtos > max->max_recv_per_srq ||
	    attr->max_recv_iov < 1 || attr->max_recv_iov > max->max_iov_segments_per_dto ||
	    attr->low_watermark != DAT_SRQ_LW_DEFAULT)
		return DAT_BAD_ARG(3);

	srq = kdapl_object_new(pz->ia, sizeof(*srq), &srq_ops);
	if (!srq)
		return DAT_OUT_OF(MEMORY);
	spin_lock_init(&srq->lock);
	dat_object_use(&srq->obj, DAT_ROLE_PZ, pz);
	srq->attr = *attr;
	srq->capacity = attr->max_recv_dtos;
	init.srq_context = srq;
	queue = ib_create_srq(to_pz(pz)->pd, &init);
	if (!IS_ERR(queue))
		srq->srq = queue;
	return kdapl_object_finish(&srq->obj, DAT_HANDLE_TYPE_SRQ,
				   srq->srq ? DAT_SUCCESS : DAT_OUT_OF(SRQ), result);
}

void kdapl_srq_query(struct dat_object *obj, struct dat_srq_param *param)
{
	struct kdapl_srq *srq = to_srq(obj);

	spin_lock_irq(&srq->lock);
	param->srq_state = srq->srq ? DAT_SRQ_STATE_OPERATIONAL : DAT_SRQ_STATE_ERROR;
	param->max_recv_dtos = srq->attr.max_recv_dtos;
	param->max_recv_iov = srq->attr.max_recv_iov;
	param->low_watermark = srq->attr.low_watermark;
	param->available_dto_count = DAT_VALUE_UNKNOWN;
	param->outstanding_dto_count = srq->outstanding;
	spin_unlock_irq(&srq->lock);
}

static u32 grow(struct kdapl_srq *srq, int size)
{
	struct ib_srq_attr attr = { .max_wr = size };

	if (!(srq->srq->device->attrs.device_cap_flags & IB_DEVICE_SRQ_RESIZE))
		return DAT_UNIMPLEMENTED;
	/* The endpoints' completion queues were made for the present size. */
	if (srq->obj.users)
		return DAT_BAD_STATE(SRQ_IN_USE);
	if (ib_modify_srq(srq->srq, &attr, IB_SRQ_MAX_WR))
		return DAT_OUT_OF(SRQ);
	srq->capacity = size;
	return DAT_SUCCESS;
}

u32 kdapl_srq_resize(struct dat_object *obj, int size)
{
	struct kdapl_srq *srq = to_srq(obj);
	u32 ret;

	if (size < 1 || size > obj->ia->attr.max_recv_per_srq)
		return DAT_BAD_ARG(2);
	ret = size > srq->capacity ? grow(srq, size) : DAT_SUCCESS;
	if (ret)
		return ret;

	spin_lock_irq(&srq->lock);
	if (size < srq->outstanding || size < srq->attr.low_watermark)
		ret = DAT_BAD_STATE(SRQ_IN_USE);
	else
		srq->attr.max_recv_dtos = size;
	spin_unlock_irq(&srq->lock);
	return ret;
}

/* A watermark fires once. DAT 1.2 gives it a reason but no event number of its own. */
static void check_watermark(struct kdapl_srq *srq)
{
	if (srq->outstanding >= srq->attr.low_watermark)
		return;
	srq->attr.low_watermark = DAT_SRQ_LW_DEFAULT;
	dat_async_deliver(&srq->obj, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
			  DAT_SRQ_LOW_WATERMARK_EVENT);
}

u32 kdapl_srq_set_lw(struct dat_object *obj, int low_watermark)
{
	struct kdapl_srq *srq = to_srq(obj);

	if (low_watermark < 0 || low_watermark > srq->attr.max_recv_dtos)
		return DAT_BAD_ARG(2);
	spin_lock_irq(&srq->lock);
	srq->attr.low_watermark = low_watermark;
	check_watermark(srq);
	spin_unlock_irq(&srq->lock);
	return DAT_SUCCESS;
}

void kdapl_srq_consumed(struct kdapl_srq *srq)
{
	unsigned long flags;

	spin_lock_irqsave(&srq->lock, flags);
	srq->outstanding--;
	check_watermark(srq);
	spin_unlock_irqrestore(&srq->lock, flags);
}

static u32 post_locked(struct kdapl_srq *srq, const struct dat_dto *dto)
{
	struct ib_recv_wr wr = { .wr_id = dto->cookie.as_64 };
	struct kdapl_iov iov;
	u32 ret;

	if (!srq->srq)
		return DAT_BAD_STATE(SRQ_ERROR);
	if (dto->count > srq->attr.max_recv_iov)
		return DAT_BAD_ARG(2);
	if (srq->outstanding == srq->attr.max_recv_dtos)
		return DAT_OUT_OF(SRQ);
	ret = kdapl_translate(to_pz(srq->obj.uses[DAT_ROLE_PZ]), dto, &iov);
	if (ret)
		return ret;

	wr.sg_list = iov.sges;
	wr.num_sge = iov.count;
	if (ib_post_srq_recv(srq->srq, &wr, NULL))
		return DAT_OUT_OF(DEVICE);
	srq->outstanding++;
	return DAT_SUCCESS;
}

u32 kdapl_srq_post(struct dat_object *obj, const struct dat_dto *dto)
{
	struct kdapl_srq *srq = to_srq(obj);
	unsigned long flags;
	u32 ret;

	spin_lock_irqsave(&srq->lock, flags);
	ret = post_locked(srq, dto);
	spin_unlock_irqrestore(&srq->lock, flags);
	return ret;
}
