/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An endpoint's queue pair, and the rings that follow its work. */
#include "dat/core/link.h"
#include "ib/link.h"

#include <stdlib.h>

void dapl_queue_set_open(struct dapl_queue *queue, bool open)
{
	const struct dapl_ep *ep = queue->ep;
	DAPL_HOLD(&queue->lock);
	bool plain = !ep->datagram && (queue == &ep->requests || !dapl_ep_has_watermarks(ep));

	queue->open = open && queue->qp;
	queue->limit = queue->open && plain ? queue->depth : 0;
}

/* The consumer's, and ours. */
static uint32_t slots_of(const struct dapl_queue *queue)
{
	return queue->depth + (queue == &queue->ep->requests ? DAPL_HIDDEN_MAX : 0);
}

static bool prepare(struct dapl_queue *queue, struct dapl_evd *evd, uint32_t depth,
		    uint32_t segments)
{
	struct dapl_ep *ep = queue->ep;
	struct dapl_ia *ia = ep->object.ia;
	DAPL_HOLD(&queue->lock);

	if (!evd && !ia->spare_evd)
		dapl_evd_make(ia, 1, DAT_EVD_DTO_FLAG, &ia->spare_evd);
	queue->depth = evd ? depth : 0;
	queue->max_segments = MIN(MAX(segments, 1), (uint32_t)ia->port.limits.max_sge);
	queue->max_bytes = queue == &ep->receives ? UINT32_MAX
			   : ep->datagram	  ? ib_mtu_bytes(ia->port.attr.active_mtu)
						  : ia->port.attr.max_msg_sz;
	queue->signal_mask = power_of_two_from(queue->depth / 2 + 1) / 2;
	queue->signal_mask -= queue->signal_mask > 0;
	queue->mask = power_of_two_from(slots_of(queue)) - 1;
	queue->head = 0;
	queue->tail = 0;
	queue->hidden = 0;
	queue->hidden_done = 0;
	queue->evd = evd ? evd : ia->spare_evd;
	queue->ring = queue->evd ? calloc(queue->mask + 1, sizeof(*queue->ring)) : NULL;
	if (!queue->ring)
		return false;
	for (struct dapl_work *work = queue->ring; work <= queue->ring + queue->mask; work++) {
		work->queue = queue;
		work->result.ep_handle = ep->object.handle;
	}
	dapl_evd_expect(queue->evd, slots_of(queue));
	return true;
}

static struct ibv_qp *create(struct dapl_ep *ep, uint32_t *inline_bytes)
{
	struct dapl_ia *ia = ep->object.ia;
	struct ibv_qp_init_attr attr = {
		.send_cq = ep->requests.evd->cq,
		.recv_cq = ep->receives.evd->cq,
		.srq = ep->srq ? ep->srq->queue : NULL,
		.cap = { .max_send_wr = slots_of(&ep->requests),
			 .max_recv_wr = ep->srq ? 0 : MAX(ep->receives.depth, 1),
			 .max_send_sge = ep->requests.max_segments,
			 .max_recv_sge = ep->srq ? 0 : ep->receives.max_segments,
			 .max_inline_data = *inline_bytes },
		.qp_type = ep->datagram ? IBV_QPT_UD : IBV_QPT_RC,
	};
	struct ibv_qp *qp = ia->device->create_qp(ep->pz->pd, &attr);

	/* No query gives an adapter's limit on inline data. */
	if (qp || !*inline_bytes)
		return qp;
	*inline_bytes = 0;
	return create(ep, inline_bytes);
}

static void attach(struct dapl_queue *queue, struct ibv_qp *qp, int64_t inline_bytes)
{
	DAPL_HOLD(&queue->lock);

	queue->qp = qp;
	queue->inline_bytes = inline_bytes;
	queue->open = false;
	queue->limit = 0;
}

static void choose_notification(struct dapl_ep *ep)
{
	struct dapl_evd *evd = ep->receives.evd;
	DAPL_HOLD(&evd->lock);

	if (ep->attr.recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		evd->solicited_only = true;
}

DAT_RETURN dapl_ep_create_qp(struct dapl_ep *ep)
{
	struct dapl_ia *ia = ep->object.ia;
	const DAT_EP_ATTR *attr = &ep->attr;
	DAT_COUNT segments =
		MAX(attr->max_request_iov, MAX(attr->max_rdma_read_iov, attr->max_rdma_write_iov));
	uint32_t inline_bytes = ia->settings.inline_bytes;
	DAT_RETURN status;

	if (!ep->pz)
		return DAT_SUCCESS;
	if (!prepare(&ep->requests, ep->request_evd, attr->max_request_dtos, segments) ||
	    !prepare(&ep->receives, ep->receive_evd, ep->srq ? 0 : attr->max_recv_dtos,
		     attr->max_recv_iov) ||
	    !(ep->qp = create(ep, &inline_bytes)) || ia->device->start_qp(ep->qp, &ia->port) ||
	    (ep->srq && dapl_srq_join(ep)) || dapl_ep_watch_buffers(ep)) {
		status = dapl_resource_failed(ia, OUT_OF(TEP), "create a queue pair");
		dapl_ep_destroy_qp(ep);
		return status;
	}
	attach(&ep->requests, ep->qp,
	       ep->pz->zero_based || !inline_bytes ? -1 : (int64_t)inline_bytes);
	attach(&ep->receives, ep->qp, -1);
	choose_notification(ep);
	dapl_queue_set_open(&ep->receives, true);
	dapl_ep_set_state(ep, ep->state);
	return DAT_SUCCESS;
}

void dapl_ep_flush(struct dapl_ep *ep)
{
	ep->object.ia->device->flush_qp(ep->qp);
}

void dapl_ep_forbid_inline(struct dapl_ep *ep)
{
	DAPL_HOLD(&ep->requests.lock);

	ep->requests.inline_bytes = -1;
}

/* Completes what the adapter did not, now that it never will. */
static void complete_the_rest(struct dapl_queue *queue)
{
	bool may_have_succeeded = true;
	DAPL_HOLD(&queue->evd->lock);

	dapl_evd_collect_locked(queue->evd, UINT32_MAX);
	for (uint32_t position = queue->tail; position != queue->head; position++) {
		struct dapl_work *work = &queue->ring[position & queue->mask];
		struct ibv_wc completion = { .wr_id = (uintptr_t)work,
					     .status = IBV_WC_WR_FLUSH_ERR };

		may_have_succeeded &= work->kind == DAPL_WORK_SUPPRESSED;
		if (!may_have_succeeded)
			dapl_evd_take(queue->evd, &completion);
	}
	queue->tail = queue->head;
}

static void dismantle(struct dapl_queue *queue)
{
	DAPL_HOLD(&queue->lock);

	if (!queue->ring)
		return;
	if (dapl_queue_outstanding(queue))
		complete_the_rest(queue);
	dapl_evd_expect(queue->evd, -(int64_t)slots_of(queue));
	free(queue->ring);
	queue->ring = NULL;
}

void dapl_ep_destroy_qp(struct dapl_ep *ep)
{
	struct ibv_qp *qp = ep->qp;

	attach(&ep->requests, NULL, -1);
	attach(&ep->receives, NULL, -1);
	if (qp) {
		uint32_t qpn = qp->qp_num;

		/* Some adapters discard the completions of a queue pair that is destroyed. */
		if (ep->srq && ep->state != DAT_EP_STATE_DISCONNECTED)
			dapl_ep_flush(ep);
		dapl_queue_pending(&ep->requests);
		dapl_queue_pending(&ep->receives);
		ep->object.ia->device->destroy_qp(qp);
		ep->qp = NULL;
		if (ep->srq)
			dapl_srq_leave(ep, qpn);
		dapl_ep_watch_buffers(ep);
	}
	dismantle(&ep->requests);
	dismantle(&ep->receives);
	ep->alarms = 0;
}

uint32_t dapl_queue_pending(struct dapl_queue *queue)
{
	DAPL_HOLD(&queue->lock);

	if (queue->ring && (dapl_queue_outstanding(queue) || queue->ep->srq))
		dapl_evd_collect(queue->evd, UINT32_MAX);
	return dapl_queue_outstanding(queue);
}

uint32_t dapl_ep_pending_requests(struct dapl_ep *ep)
{
	struct dapl_queue *queue = &ep->requests;
	uint32_t pending = dapl_queue_pending(queue);
	bool silent;

	dapl_lock(&queue->lock);
	silent = pending &&
		 queue->ring[(queue->head - 1) & queue->mask].kind == DAPL_WORK_SUPPRESSED;
	dapl_unlock(&queue->lock);
	if (silent && !ep->datagram)
		dapl_ep_probe(ep);
	return pending;
}

bool dapl_ep_has_requests(struct dapl_ep *ep)
{
	struct dapl_queue *queue = &ep->requests;

	if (!dapl_ep_pending_requests(ep))
		return false;
	DAPL_HOLD(&queue->lock);
	for (uint32_t position = queue->tail; position != queue->head; position++)
		if (queue->ring[position & queue->mask].kind != DAPL_WORK_HIDDEN)
			return true;
	return false;
}
