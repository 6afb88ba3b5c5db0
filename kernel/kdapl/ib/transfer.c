// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The data path: posting, completions, and the queue pair that carries them. */

#include "kdapl_ib.h"

#define POLL_BATCH		8
/* Not every driver says when a queue pair has let go of its shared receive queue. */
#define LAST_WQE_TIMEOUT	(HZ / 10)

static enum dat_dto_completion_status dto_status(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_SUCCESS:
		return DAT_DTO_SUCCESS;
	case IB_WC_WR_FLUSH_ERR:
		return DAT_DTO_ERR_FLUSHED;
	case IB_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IB_WC_LOC_QP_OP_ERR:
		return DAT_DTO_ERR_LOCAL_EP;
	case IB_WC_LOC_PROT_ERR:
	case IB_WC_LOC_ACCESS_ERR:
		return DAT_DTO_ERR_LOCAL_PROTECTION;
	case IB_WC_BAD_RESP_ERR:
		return DAT_DTO_ERR_BAD_RESPONSE;
	case IB_WC_REM_ACCESS_ERR:
		return DAT_DTO_ERR_REMOTE_ACCESS;
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
		return DAT_DTO_ERR_REMOTE_RESPONDER;
	case IB_WC_RNR_RETRY_EXC_ERR:
		return DAT_DTO_ERR_RECEIVER_NOT_READY;
	default:
		return DAT_DTO_ERR_TRANSPORT;
	}
}

static void report(struct kdapl_queue *queue, const struct kdapl_slot *slot,
		   enum dat_dto_completion_status status)
{
	struct dat_event event = {
		.event_number = DAT_DTO_COMPLETION_EVENT,
		.event_data.dto_completion_event_data = {
			.ep_handle = dat_handle(&queue->ep->obj),
			.user_cookie = slot->cookie,
			.status = status,
			.transfered_length = status ? 0 : slot->length,
		},
	};

	if (slot->region)
		kdapl_lmr_settle(slot->region, status);
	if (status || !(slot->flags & DAT_COMPLETION_SUPPRESS_FLAG))
		dat_evd_deliver(queue->evd, &event,
				status || !(slot->flags & DAT_COMPLETION_UNSIGNALLED_FLAG));
}

static struct kdapl_slot *ring_slot(const struct kdapl_ring *ring, u32 position)
{
	return &ring->slots[position & (ring->size - 1)];
}

static struct ib_sge *ring_sges(const struct kdapl_ring *ring, u32 position)
{
	return &ring->sges[(position & (ring->size - 1)) * ring->width];
}

static void flush_until(struct kdapl_queue *queue, u32 position)
{
	while (queue->ring.head != position)
		report(queue, ring_slot(&queue->ring, queue->ring.head++), DAT_DTO_ERR_FLUSHED);
}

void kdapl_ep_flush(struct kdapl_ep *ep)
{
	flush_until(&ep->request, ep->request.ring.tail);
	flush_until(&ep->recv, ep->recv.ring.tail);
}

/* A work request's ID is its position in the ring, or on a shared queue its cookie. */
static void complete_one(struct kdapl_queue *queue, const struct ib_wc *wc)
{
	struct kdapl_ring *ring = &queue->ring;
	struct kdapl_ep *ep = queue->ep;
	struct kdapl_slot slot = { .cookie.as_64 = wc->wr_id };
	u32 position = wc->wr_id;

	if (queue == &ep->recv && ep->srq) {
		kdapl_srq_consumed(ep->srq);
	} else {
		if (position - ring->head >= kdapl_ring_count(ring))
			return;
		flush_until(queue, position);
		slot = *ring_slot(ring, ring->head++);
	}
	if (queue == &ep->recv)
		slot.length = wc->byte_len;
	report(queue, &slot, dto_status(wc->status));

	if (wc->status != IB_WC_SUCCESS) {
		ep->faulted |= wc->status != IB_WC_WR_FLUSH_ERR;
		kdapl_link_raise(ep->link, KDAPL_FAULT);
	} else if (ep->state == DAT_EP_STATE_DISCONNECT_PENDING &&
		   !kdapl_ring_count(&ep->request.ring)) {
		kdapl_link_raise(ep->link, KDAPL_DRAINED);
	}
}

/* With the endpoint's spinlock. Returns whether there may be more. */
static bool poll_batch(struct kdapl_queue *queue)
{
	struct ib_wc wcs[POLL_BATCH];
	int count = ib_poll_cq(queue->cq, POLL_BATCH, wcs);
	int i;

	for (i = 0; i < count; i++)
		complete_one(queue, &wcs[i]);
	return count == POLL_BATCH;
}

static bool poll_and_arm(struct kdapl_queue *queue)
{
	enum ib_cq_notify_flags wanted = IB_CQ_NEXT_COMP;
	struct kdapl_ep *ep = queue->ep;

	if (queue == &ep->recv &&
	    (ep->attr.recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG))
		wanted = IB_CQ_SOLICITED;
	return poll_batch(queue) ||
	       ib_req_notify_cq(queue->cq, wanted | IB_CQ_REPORT_MISSED_EVENTS) > 0;
}

/* One batch at a time, so that a busy endpoint does not starve the others. */
static void poll_work(struct work_struct *work)
{
	struct kdapl_queue *queue = container_of(work, struct kdapl_queue, work);
	struct kdapl_ep *ep = queue->ep;

	spin_lock_irq(&ep->lock);
	if (ep->polling && poll_and_arm(queue))
		queue_work(kdapl_wq, work);
	spin_unlock_irq(&ep->lock);
}

static void cq_notified(struct ib_cq *cq, void *context)
{
	struct kdapl_queue *queue = context;

	queue_work(kdapl_wq, &queue->work);
}

void kdapl_queue_init(struct kdapl_queue *queue, struct kdapl_ep *ep)
{
	queue->ep = ep;
	INIT_WORK(&queue->work, poll_work);
}

void kdapl_ep_start_polling(struct kdapl_ep *ep)
{
	ep->polling = true;
	queue_work(kdapl_wq, &ep->recv.work);
	queue_work(kdapl_wq, &ep->request.work);
}

static int post_recv(struct kdapl_ep *ep, u32 position)
{
	struct ib_recv_wr wr = {
		.wr_id = position,
		.sg_list = ring_sges(&ep->recv.ring, position),
		.num_sge = ring_slot(&ep->recv.ring, position)->segments,
	};

	return ib_post_recv(ep->qp, &wr, NULL);
}

static int post_send(struct kdapl_ep *ep, const struct dat_dto *dto, struct ib_send_wr *wr)
{
	wr->wr_id = ep->request.ring.tail;
	wr->send_flags = IB_SEND_SIGNALED;
	if (dto->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		wr->send_flags |= IB_SEND_SOLICITED;
	if (dto->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG)
		wr->send_flags |= IB_SEND_FENCE;
	return ib_post_send(ep->qp, wr, NULL);
}

static int post_request(struct kdapl_ep *ep, const struct dat_dto *dto, struct kdapl_iov *iov)
{
	struct ib_rdma_wr wr = {
		.wr.sg_list = iov->sges,
		.wr.num_sge = iov->count,
		.wr.opcode = IB_WR_SEND,
	};

	if (dto->op != DAT_OP_SEND) {
		wr.wr.opcode = dto->op == DAT_OP_RDMA_READ ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
		wr.remote_addr = dto->remote->target_address;
		wr.rkey = dto->remote->rmr_context;
	}
	return post_send(ep, dto, &wr.wr);
}

static u32 check_recv(const struct kdapl_ep *ep, const struct dat_dto *dto)
{
	if (dto->count > ep->attr.max_recv_iov)
		return DAT_BAD_ARG(2);
	if (dto->flags & ~(ep->attr.recv_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG))
		return DAT_BAD_ARG(5);
	if (ep->srq)
		return DAT_BAD_STATE(SRQ_IN_USE);
	if (!ep->recv.evd)
		return DAT_BAD_STATE(EP_EVD_RECV);
	if (kdapl_ring_count(&ep->recv.ring) == ep->attr.max_recv_dtos)
		return DAT_OUT_OF(TEP);
	return DAT_SUCCESS;
}

static u32 check_request(const struct kdapl_ep *ep, const struct dat_dto *dto, u32 bad_flags)
{
	u32 flags = DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG |
		    ep->attr.request_completion_flags;
	int max_iov = ep->attr.max_request_iov;

	if (dto->op == DAT_OP_SEND)
		flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	else if (dto->op == DAT_OP_RDMA_READ)
		max_iov = ep->attr.max_rdma_read_iov;
	else
		max_iov = ep->attr.max_rdma_write_iov;

	if (dto->count > max_iov)
		return DAT_BAD_ARG(2);
	if (dto->flags & ~flags)
		return bad_flags;
	if (ep->state != DAT_EP_STATE_CONNECTED && ep->state != DAT_EP_STATE_DISCONNECTED)
		return kdapl_ep_state_error(ep);
	if (!ep->request.evd)
		return DAT_BAD_STATE(EP_EVD_REQUEST);
	if (kdapl_ring_count(&ep->request.ring) == ep->attr.max_request_dtos)
		return DAT_OUT_OF(TEP);
	/* A read would wait for ever where the two sides agreed on none. */
	if (dto->op == DAT_OP_RDMA_READ && ep->qp && !ep->may_read)
		return DAT_OUT_OF(TEP);
	return DAT_SUCCESS;
}

static void truncate_iov(struct kdapl_iov *iov, u64 length)
{
	iov->length = length;
	for (iov->count = 0; length; iov->count++) {
		struct ib_sge *sge = &iov->sges[iov->count];

		sge->length = min_t(u64, sge->length, length);
		length -= sge->length;
	}
}

/* The source of an RDMA gives its length, and its target must be at least as long. */
static bool settle_length(const struct kdapl_ep *ep, const struct dat_dto *dto,
			  struct kdapl_iov *iov)
{
	switch (dto->op) {
	case DAT_OP_SEND:
		return iov->length <= ep->attr.max_message_size;
	case DAT_OP_RDMA_WRITE:
		return iov->length <= min(dto->remote->segment_length, ep->attr.max_rdma_size);
	case DAT_OP_RDMA_READ:
		if (dto->remote->segment_length > min(iov->length, ep->attr.max_rdma_size))
			return false;
		truncate_iov(iov, dto->remote->segment_length);
		return true;
	default:
		return true;
	}
}

static void commit_slot(struct kdapl_queue *queue)
{
	queue->ring.tail++;
	if (queue->ep->state == DAT_EP_STATE_DISCONNECTED)
		kdapl_ep_flush(queue->ep);
}

static u32 post_locked(struct kdapl_ep *ep, const struct dat_dto *dto)
{
	bool recv = dto->op == DAT_OP_RECV;
	struct kdapl_queue *queue = recv ? &ep->recv : &ep->request;
	struct kdapl_ring *ring = &queue->ring;
	struct kdapl_iov iov;
	u32 ret;

	if (ep->released)
		return DAT_BAD_HANDLE(EP);
	if (!ep->pz)
		return DAT_BAD_STATE(EP_PZ);
	ret = recv ? check_recv(ep, dto) :
		     check_request(ep, dto, dto->remote ? DAT_BAD_ARG(6) : DAT_BAD_ARG(5));
	if (!ret)
		ret = kdapl_translate(ep->pz, dto, &iov);
	if (ret)
		return ret;
	if (!settle_length(ep, dto, &iov))
		return DAT_ERROR(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);

	*ring_slot(ring, ring->tail) = (struct kdapl_slot) {
		.cookie = dto->cookie,
		.length = iov.length,
		.flags = dto->flags,
		.segments = iov.count,
	};
	if (recv)
		memcpy(ring_sges(ring, ring->tail), iov.sges, iov.count * sizeof(*iov.sges));
	/* With no queue pair it waits in the ring, for the next one or to be flushed. */
	if (ep->qp && (recv ? post_recv(ep, ring->tail) : post_request(ep, dto, &iov)))
		return DAT_OUT_OF(DEVICE);
	commit_slot(queue);
	return DAT_SUCCESS;
}

u32 kdapl_ep_post(struct dat_object *obj, const struct dat_dto *dto)
{
	struct kdapl_ep *ep = to_ep(obj);
	unsigned long flags;
	u32 ret;

	spin_lock_irqsave(&ep->lock, flags);
	ret = post_locked(ep, dto);
	spin_unlock_irqrestore(&ep->lock, flags);
	return ret;
}

u32 kdapl_ep_post_region(struct kdapl_ep *ep, const struct dat_dto *dto, struct dat_object *region,
			 struct ib_send_wr *wr)
{
	struct kdapl_ring *ring = &ep->request.ring;
	u32 ret;

	spin_lock_irq(&ep->lock);
	ret = check_request(ep, dto, wr->opcode == IB_WR_REG_MR ? DAT_BAD_ARG(8) : DAT_BAD_ARG(4));
	if (!ret && ep->qp && post_send(ep, dto, wr))
		ret = DAT_OUT_OF(DEVICE);
	if (!ret) {
		*ring_slot(ring, ring->tail) = (struct kdapl_slot) {
			.cookie = dto->cookie,
			.region = region,
			.flags = dto->flags,
		};
		atomic_inc(&region->posted);
		commit_slot(&ep->request);
	}
	spin_unlock_irq(&ep->lock);
	return ret;
}

/* Drivers call this with their own locks held, so it must not take the endpoint's. */
static void qp_event(struct ib_event *event, void *context)
{
	struct kdapl_link *link = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		rdma_notify(link->id, event->event);
		break;
	case IB_EVENT_QP_LAST_WQE_REACHED:
		complete(&link->last_wqe);
		fallthrough;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		kdapl_link_raise(link, KDAPL_FAULT);
		break;
	default:
		break;
	}
}

static int cq_create(struct kdapl_queue *queue, int depth)
{
	struct ib_device *device = queue->ep->link->id->device;
	struct ib_cq_init_attr attr = {
		.cqe = max(depth, 1),
		.comp_vector = queue->ep->obj.id % max(device->num_comp_vectors, 1),
	};
	struct ib_cq *cq = ib_create_cq(device, cq_notified, NULL, queue, &attr);

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	queue->cq = cq;
	return 0;
}

static void cq_destroy(struct kdapl_queue *queue)
{
	if (queue->cq)
		ib_destroy_cq(queue->cq);
	queue->cq = NULL;
	cancel_work_sync(&queue->work);
}

static int post_waiting_receives(struct kdapl_ep *ep)
{
	u32 position;
	int ret = 0;

	spin_lock_irq(&ep->lock);
	ep->qp = ep->link->id->qp;
	ep->faulted = false;
	for (position = ep->recv.ring.head; position != ep->recv.ring.tail && !ret; position++)
		ret = post_recv(ep, position);
	spin_unlock_irq(&ep->lock);
	return ret;
}

/* After a failure, kdapl_qp_destroy() takes away what was made. */
int kdapl_qp_create(struct kdapl_ep *ep)
{
	const struct dat_ep_attr *attr = &ep->attr;
	int send_iov = max3(attr->max_request_iov, attr->max_rdma_read_iov,
			    attr->max_rdma_write_iov);
	struct ib_qp_init_attr init = {
		.event_handler = qp_event,
		.qp_context = ep->link,
		.cap.max_send_wr = max(attr->max_request_dtos, 1),
		.cap.max_send_sge = max(send_iov, 1),
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};
	int ret;

	if (ep->srq) {
		init.srq = ep->srq->srq;
	} else {
		init.cap.max_recv_wr = max(attr->max_recv_dtos, 1);
		init.cap.max_recv_sge = max(attr->max_recv_iov, 1);
	}
	ret = cq_create(&ep->request, attr->max_request_dtos) ?:
	      cq_create(&ep->recv, ep->srq ? ep->srq->capacity : attr->max_recv_dtos);
	if (ret)
		return ret;
	init.send_cq = ep->request.cq;
	init.recv_cq = ep->recv.cq;
	return rdma_create_qp(ep->link->id, ep->pz->pd, &init) ?: post_waiting_receives(ep);
}

static bool poll_last(struct kdapl_queue *queue)
{
	bool more;

	spin_lock_irq(&queue->ep->lock);
	more = poll_batch(queue);
	spin_unlock_irq(&queue->ep->lock);
	return more;
}

/* Reports what did complete. On return the device no longer touches any posted buffer. */
void kdapl_qp_destroy(struct kdapl_ep *ep)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ib_qp *qp = ep->qp;

	spin_lock_irq(&ep->lock);
	ep->qp = NULL;
	ep->polling = false;
	spin_unlock_irq(&ep->lock);

	if (qp) {
		if (!ib_modify_qp(qp, &attr, IB_QP_STATE) && ep->srq)
			wait_for_completion_timeout(&ep->link->last_wqe, LAST_WQE_TIMEOUT);
		while (poll_last(&ep->request) || poll_last(&ep->recv))
			cond_resched();
		rdma_destroy_qp(ep->link->id);
		kdapl_finish_notifications(ep->link->ia);
	}
	cq_destroy(&ep->request);
	cq_destroy(&ep->recv);
}
