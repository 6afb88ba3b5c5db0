/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Shared receive queues. Their buffers complete in any order, so work comes from a free list. */
#include "dat/core/ep.h"

#include <errno.h>
#include <stdlib.h>

struct dapl_srq_block {
	struct dapl_srq_block *next;
	struct dapl_work work[];
};

/* With the queue's lock. */
static bool reserve_work(struct dapl_srq *srq, uint32_t depth)
{
	uint32_t count = depth > srq->allocated ? depth - srq->allocated : 0;
	struct dapl_srq_block *block;

	if (!count)
		return true;
	block = calloc(1, sizeof(*block) + count * sizeof(*block->work));
	if (!block)
		return false;
	for (struct dapl_work *work = block->work; work < block->work + count; work++) {
		work->srq = srq;
		work->kind = DAPL_WORK_SHARED;
		work->next = srq->free;
		srq->free = work;
	}
	block->next = srq->blocks;
	srq->blocks = block;
	srq->allocated = depth;
	return true;
}

static void free_work(struct dapl_srq *srq, struct dapl_work *work)
{
	work->next = srq->free;
	srq->free = work;
	srq->posted--;
}

struct dapl_ep *dapl_srq_retire(struct dapl_work *work, uint32_t qpn)
{
	struct dapl_srq *srq = work->srq;
	DAPL_HOLD(&srq->lock);

	free_work(srq, work);
	return map_get_pointer(&srq->eps, qpn);
}

/* A dispatcher may have to hold every buffer, however many of the endpoints use it. */
static int count_user(struct dapl_srq *srq, struct dapl_evd *evd, int change)
{
	uintptr_t before = 0;

	map_get(&srq->evds, (uintptr_t)evd, &before);
	if (!(before + change))
		map_remove(&srq->evds, (uintptr_t)evd);
	else if (map_put(&srq->evds, (uintptr_t)evd, before + change))
		return -ENOMEM;
	if (!before || !(before + change))
		dapl_evd_expect(evd, change * (int64_t)srq->capacity);
	return 0;
}

int dapl_srq_join(struct dapl_ep *ep)
{
	struct dapl_srq *srq = ep->srq;
	int rc = count_user(srq, ep->receives.evd, 1);

	if (rc)
		return rc;
	dapl_lock(&srq->lock);
	rc = map_put_pointer(&srq->eps, ep->qp->qp_num, ep);
	dapl_unlock(&srq->lock);
	if (rc)
		count_user(srq, ep->receives.evd, -1);
	return rc;
}

void dapl_srq_leave(struct dapl_ep *ep, uint32_t qpn)
{
	struct dapl_evd *evd = ep->receives.evd;
	bool joined;

	dapl_lock(&evd->lock);
	dapl_evd_collect_locked(evd, UINT32_MAX);
	dapl_evd_forget_holder(evd, ep);
	dapl_lock(&ep->srq->lock);
	joined = map_remove(&ep->srq->eps, qpn);
	dapl_unlock(&ep->srq->lock);
	dapl_unlock(&evd->lock);
	if (joined)
		count_user(ep->srq, evd, -1);
}

void dapl_srq_destroy(struct dapl_srq *srq)
{
	if (srq->queue)
		srq->object.ia->device->destroy_srq(srq->queue);
	while (srq->blocks) {
		struct dapl_srq_block *block = srq->blocks;

		srq->blocks = block->next;
		free(block);
	}
	map_clear(&srq->eps);
	map_clear(&srq->evds);
	srq->pz->users--;
	dapl_object_destroy(&srq->object);
}

static int arm(struct dapl_srq *srq, uint32_t limit)
{
	struct ibv_srq_attr attr = { .srq_limit = limit };

	return srq->object.ia->device->modify_srq(srq->queue, &attr, IBV_SRQ_LIMIT);
}

static bool create_queue(struct dapl_srq *srq, const DAT_SRQ_ATTR *attr)
{
	struct ibv_srq_init_attr init = { .attr = { attr->max_recv_dtos, MAX(attr->max_recv_iov, 1),
						    0 } };

	srq->state = DAT_SRQ_STATE_OPERATIONAL;
	srq->max_iov = (DAT_COUNT)init.attr.max_sge;
	srq->low_watermark = attr->low_watermark;
	srq->depth = srq->capacity = attr->max_recv_dtos;
	return reserve_work(srq, srq->depth) &&
	       (srq->queue = srq->object.ia->device->create_srq(srq->pz->pd, &init)) &&
	       (!attr->low_watermark || !arm(srq, attr->low_watermark));
}

DAT_RETURN dapl_srq_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz_handle, DAT_SRQ_ATTR *attr,
			   DAT_SRQ_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_pz *pz = dapl_find_in(ia, PZ, pz_handle);
	struct dapl_srq *srq;

	if (!ia || !pz)
		return ia ? BAD_HANDLE(PZ) : BAD_HANDLE(IA);
	if (!ia->port.limits.max_srq)
		return NOT_SUPPORTED;
	if (!attr || attr->max_recv_dtos < 1 || attr->max_recv_dtos > ia->port.limits.max_srq_wr ||
	    attr->max_recv_iov < 0 || attr->max_recv_iov > ia->port.limits.max_srq_sge ||
	    attr->low_watermark < 0 || attr->low_watermark > attr->max_recv_dtos)
		return BAD_ARGUMENT(3);
	if (!handle)
		return BAD_ARGUMENT(4);
	DAPL_HOLD(&ia->lock);
	srq = dapl_object_create(ia, DAT_HANDLE_TYPE_SRQ, sizeof(*srq));
	if (!srq)
		return OUT_OF(MEMORY);
	srq->pz = pz;
	pz->users++;
	if (!create_queue(srq, attr)) {
		DAT_RETURN status = dapl_resource_failed(ia, OUT_OF(SRQ), "create a shared queue");

		dapl_srq_destroy(srq);
		return status;
	}
	dapl_count(ia, SRQ_CREATE);
	*handle = srq->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_srq_free(DAT_SRQ_HANDLE handle)
{
	struct dapl_srq *srq = dapl_find(SRQ, handle);

	if (!srq)
		return BAD_HANDLE(SRQ);
	DAPL_HOLD_IA(srq);
	if (srq->users)
		return BAD_STATE(SRQ_IN_USE);
	dapl_count(srq->object.ia, SRQ_FREE);
	dapl_srq_destroy(srq);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			      DAT_DTO_COOKIE cookie)
{
	struct ibv_recv_wr *bad, request = { .sg_list = (struct ibv_sge *)local, .num_sge = count };
	struct dapl_srq *srq = dapl_handle_object(handle);
	struct dapl_work *work;
	int error;

	if (!dapl_handle_is(handle, DAT_HANDLE_TYPE_SRQ))
		return BAD_HANDLE(SRQ);
	if (count < 0 || count > srq->max_iov)
		return BAD_ARGUMENT(2);
	if (count && !local)
		return BAD_ARGUMENT(3);
	DAPL_HOLD(&srq->lock);
	if (srq->posted >= srq->depth)
		return OUT_OF(CREDITS);
	work = srq->free;
	srq->free = work->next;
	srq->posted++;
	work->result.user_cookie = cookie;
	atomic_store_explicit(&work->end, 0, memory_order_release);
	request.wr_id = (uintptr_t)work;
	error = ibv_post_srq_recv(srq->queue, &request, &bad);
	if (error)
		free_work(srq, work);
	return error ? dapl_post_failure(error) : DAT_SUCCESS;
}

/* How many buffers no message has filled. */
static uint32_t available(struct dapl_srq *srq)
{
	map_for_each (entry, &srq->evds)
		dapl_evd_collect((struct dapl_evd *)(uintptr_t)entry->key, UINT32_MAX);
	DAPL_HOLD(&srq->lock);
	return srq->posted;
}

DAT_RETURN dapl_srq_query(DAT_SRQ_HANDLE handle, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM *param)
{
	struct dapl_srq *srq = dapl_find(SRQ, handle);

	if (!srq)
		return BAD_HANDLE(SRQ);
	if (mask & ~DAT_SRQ_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD_IA(srq);
	*param = (DAT_SRQ_PARAM){
		.ia_handle = dapl_ia_number(srq->object.ia),
		.srq_state = srq->state,
		.pz_handle = srq->pz->object.handle,
		.max_recv_dtos = (DAT_COUNT)srq->depth,
		.max_recv_iov = srq->max_iov,
		.low_watermark = srq->low_watermark,
		.available_dto_count = (DAT_COUNT)available(srq),
	};
	param->outstanding_dto_count = param->available_dto_count + (DAT_COUNT)srq->held;
	return DAT_SUCCESS;
}

static bool enlarge(struct dapl_srq *srq, uint32_t depth)
{
	struct ibv_srq_attr attr = { .max_wr = depth };
	bool enlarged;

	dapl_lock(&srq->lock);
	enlarged = reserve_work(srq, depth) &&
		   !srq->object.ia->device->modify_srq(srq->queue, &attr, IBV_SRQ_MAX_WR);
	dapl_unlock(&srq->lock);
	if (!enlarged)
		return false;
	map_for_each (entry, &srq->evds)
		dapl_evd_expect((struct dapl_evd *)(uintptr_t)entry->key, depth - srq->capacity);
	srq->capacity = depth;
	return true;
}

DAT_RETURN dapl_srq_resize(DAT_SRQ_HANDLE handle, DAT_COUNT depth)
{
	struct dapl_srq *srq = dapl_find(SRQ, handle);

	if (!srq)
		return BAD_HANDLE(SRQ);
	if (depth < 1 || depth > srq->object.ia->port.limits.max_srq_wr)
		return BAD_ARGUMENT(2);
	DAPL_HOLD_IA(srq);
	if (depth < srq->low_watermark || (uint32_t)depth < available(srq) + srq->held)
		return BAD_STATE(SRQ_IN_USE);
	if ((uint32_t)depth > srq->capacity && !enlarge(srq, depth))
		return OUT_OF(SRQ);
	dapl_lock(&srq->lock);
	srq->depth = depth;
	dapl_unlock(&srq->lock);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_srq_set_lw(DAT_SRQ_HANDLE handle, DAT_COUNT watermark)
{
	struct dapl_srq *srq = dapl_find(SRQ, handle);
	bool low;

	if (!srq)
		return BAD_HANDLE(SRQ);
	DAPL_HOLD_IA(srq);
	if (watermark < 0 || (uint32_t)watermark > srq->depth)
		return BAD_ARGUMENT(2);
	/* An adapter looks only when a message comes. */
	low = available(srq) < (uint32_t)watermark;
	if (arm(srq, low ? 0 : watermark))
		return NOT_SUPPORTED;
	srq->low_watermark = watermark;
	if (low)
		dapl_async_post(srq->object.ia, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle,
				DAT_SRQ_LOW_WATERMARK_EVENT);
	return DAT_SUCCESS;
}
