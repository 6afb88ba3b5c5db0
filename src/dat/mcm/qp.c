/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A queue pair's life, and its flow control. A frame needs a free slot at the peer, and a message
 * a posted receive; every frame says how many of both its sender has made ready. So a frame that
 * arrives can always be taken at once, and nothing waits behind it.
 */
#include "dat/mcm/engine.h"

#include <endian.h>
#include <stdlib.h>

enum {
	NEWS_RESERVE = 2 /* slots at the peer that only news may take */
};

static void discard(struct mcm_qp *qp)
{
	free(qp->requests);
	free(qp->receives);
	free(qp);
}

/* Each queue is one block: its entries, and then their segments. */
static bool make_queues(struct mcm_qp *qp)
{
	const struct ibv_qp_cap *cap = &qp->cap;
	struct ibv_sge *segments;

	qp->requests = calloc(cap->max_send_wr,
			      sizeof(*qp->requests) + cap->max_send_sge * sizeof(*segments));
	qp->receives = calloc(cap->max_recv_wr,
			      sizeof(*qp->receives) + cap->max_recv_sge * sizeof(*segments));
	if (!qp->requests || !qp->receives)
		return false;
	segments = (struct ibv_sge *)(qp->requests + cap->max_send_wr);
	for (size_t index = 0; index < cap->max_send_wr; index++)
		qp->requests[index].segments = segments + index * cap->max_send_sge;
	segments = (struct ibv_sge *)(qp->receives + cap->max_recv_wr);
	for (size_t index = 0; index < cap->max_recv_wr; index++)
		qp->receives[index].segments = segments + index * cap->max_recv_sge;
	return true;
}

struct ibv_qp *mcm_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct mcm_engine *engine = mcm_engine_of(pd->context);
	struct mcm_qp *qp;

	/* A request may have to wait, so its data cannot be taken as it is posted. */
	errno = EINVAL;
	if (attr->cap.max_inline_data || !(qp = calloc(1, sizeof(*qp))))
		return NULL;
	qp->engine = engine;
	qp->cap = attr->cap;
	list_init(&qp->restless);
	if (!make_queues(qp)) {
		discard(qp);
		return NULL;
	}
	qp->base.context = pd->context;
	qp->base.pd = pd;
	qp->base.send_cq = attr->send_cq;
	qp->base.recv_cq = attr->recv_cq;
	qp->base.qp_num = ++engine->last_qpn;
	return &qp->base;
}

int mcm_qp_destroy(struct ibv_qp *base)
{
	struct mcm_qp *qp = mcm_qp_of(base);
	DAPL_HOLD(&qp->engine->lock);

	mcm_path_close(qp);
	discard(qp);
	return 0;
}

static void flush(struct mcm_qp *qp)
{
	qp->state = MCM_DEAD;
	mcm_path_cut(qp);
	mcm_requests_flush(qp);
	mcm_receives_flush(qp);
}

int mcm_qp_flush(struct ibv_qp *base)
{
	DAPL_HOLD(&mcm_qp_of(base)->engine->lock);

	flush(mcm_qp_of(base));
	return 0;
}

void mcm_qp_fail(struct mcm_qp *qp)
{
	if (qp->ep && qp->state != MCM_DEAD)
		dapl_ep_alarm(qp->ep, DAPL_ALARM_FAILED);
	flush(qp);
}

static uint32_t credits(const struct mcm_qp *qp)
{
	return qp->peer_slots - (qp->frames_sent - qp->peer_freed);
}

bool mcm_qp_can_frame(const struct mcm_qp *qp)
{
	return qp->state == MCM_OPEN && mcm_path_has_slot(qp) && credits(qp) > NEWS_RESERVE;
}

void mcm_qp_frame(struct mcm_qp *qp, struct mcm_frame *frame, uint32_t length,
		  const struct mcm_span *span, struct mcm_load load)
{
	qp->told_freed = qp->freed;
	qp->told_receives = qp->receives_posted;
	qp->told_done = qp->done;
	frame->freed = htobe32(qp->told_freed);
	frame->receives = htobe32(qp->told_receives);
	frame->done = htobe32(qp->told_done);
	memcpy(mcm_slot(&qp->out, qp->slots_taken), frame, sizeof(*frame));
	qp->frames_sent++;
	mcm_path_send(qp, length, span, load);
}

/* The last credit goes only with many in return, or both ends could be left with none. */
static bool has_news(const struct mcm_qp *qp)
{
	uint32_t ready = qp->receives_posted - qp->receives_used;
	uint32_t known = qp->told_receives - (uint32_t)qp->receives_used;

	if (qp->freed - qp->told_freed >= qp->in.count / 2)
		return credits(qp) > 0;
	return credits(qp) > 1 && (qp->done != qp->told_done || (ready && known <= ready / 2));
}

void mcm_qp_advance(struct mcm_qp *qp)
{
	if (qp->state == MCM_DEAD) {
		flush(qp);
		return;
	}
	mcm_requests_retire(qp);
	mcm_responses_send(qp);
	mcm_requests_send(qp);
	if (qp->state == MCM_OPEN && mcm_path_has_slot(qp) && has_news(qp))
		mcm_qp_frame(qp, &(struct mcm_frame){ .op = MCM_NEWS }, 0, NULL,
			     (struct mcm_load){ 0 });
	if (qp->engine->eager)
		mcm_requests_retire(qp);
}

void mcm_qp_sent(struct mcm_qp *qp, enum ibv_wc_status status)
{
	struct mcm_load load;

	if (qp->slots_returned == qp->slots_taken)
		return;
	load = qp->loads[qp->slots_returned++ % qp->out.count];
	if (status)
		mcm_requests_blame(qp, load.of_request ? load.request : qp->oldest, status);
	else if (load.is_last)
		qp->carried = load.request + 1;
}

static bool hear_news(struct mcm_qp *qp, const struct mcm_frame *frame)
{
	uint32_t freed = be32toh(frame->freed);

	if (freed - qp->peer_freed > qp->frames_sent - qp->peer_freed)
		return false;
	qp->peer_freed = freed;
	qp->peer_receives = be32toh(frame->receives);
	return mcm_requests_hear_done(qp, be32toh(frame->done));
}

static bool take_frame(struct mcm_qp *qp, const char *slot, uint32_t size)
{
	struct mcm_frame frame;
	uint32_t length = size - sizeof(frame);

	if (mcm_frame_parse(&frame, slot, size) || length > qp->in.segment_bytes ||
	    !hear_news(qp, &frame))
		return false;
	if (frame.op == MCM_RESPONSE)
		return mcm_requests_hear_response(qp, &frame, slot + sizeof(frame), length);
	return frame.op == MCM_NEWS || mcm_serve(qp, &frame, slot + sizeof(frame), length);
}

void mcm_qp_arrived(struct mcm_qp *qp, enum ibv_wc_status status, uint32_t size)
{
	if (status || qp->state == MCM_IDLE) {
		mcm_qp_fail(qp);
		return;
	}
	qp->state = MCM_OPEN;
	if (!take_frame(qp, mcm_slot(&qp->in, qp->freed), size)) {
		dapl_log(DAPL_LOG_ERROR, "queue pair %#x: the peer has broken the protocol",
			 qp->base.qp_num);
		mcm_qp_fail(qp);
	} else if (qp->state == MCM_OPEN && mcm_path_restock(qp, qp->freed++ % qp->in.count)) {
		mcm_qp_fail(qp);
	}
}

static uint64_t copy_segments(struct ibv_sge *to, const struct ibv_sge *from, int count)
{
	uint64_t length = 0;

	for (int index = 0; index < count; index++) {
		to[index] = from[index];
		length += from[index].length;
	}
	return length;
}

static bool translate(struct mcm_request *request, const struct ibv_send_wr *work)
{
	request->flags = work->send_flags & IBV_SEND_SOLICITED ? MCM_SOLICITED : 0;
	request->address = work->wr.rdma.remote_addr;
	request->key = work->wr.rdma.rkey;
	switch (work->opcode) {
	case IBV_WR_SEND:
		request->op = MCM_SEND;
		request->address = request->key = 0;
		return true;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		request->flags |= MCM_IMMEDIATE;
		request->immediate = work->imm_data;
		/* fall through */
	case IBV_WR_RDMA_WRITE:
		request->op = MCM_WRITE;
		return true;
	case IBV_WR_RDMA_READ:
		request->op = MCM_READ;
		return true;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		request->op = work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? MCM_COMPARE_SWAP
									: MCM_FETCH_ADD;
		request->key = work->wr.atomic.rkey;
		request->operand = work->wr.atomic.compare_add;
		request->swap = work->wr.atomic.swap;
		return true;
	default:
		return false;
	}
}

/* The core posts one at a time, and never more than it made room for. */
int mcm_post_send(struct ibv_qp *base, struct ibv_send_wr *work, struct ibv_send_wr **bad UNUSED)
{
	struct mcm_qp *qp = mcm_qp_of(base);
	DAPL_HOLD(&qp->engine->lock);
	struct mcm_request *request = &qp->requests[qp->posted % qp->cap.max_send_wr];

	assert(qp->posted - qp->oldest < qp->cap.max_send_wr);
	*request = (struct mcm_request){ .id = work->wr_id,
					 .signaled = work->send_flags & IBV_SEND_SIGNALED,
					 .fenced = work->send_flags & IBV_SEND_FENCE,
					 .segment_count = work->num_sge,
					 .segments = request->segments };
	if (!translate(request, work))
		return EOPNOTSUPP;
	request->length = copy_segments(request->segments, work->sg_list, work->num_sge);
	qp->posted++;
	mcm_qp_advance(qp);
	return 0;
}

int mcm_post_receive(struct ibv_qp *base, struct ibv_recv_wr *work, struct ibv_recv_wr **bad UNUSED)
{
	struct mcm_qp *qp = mcm_qp_of(base);
	DAPL_HOLD(&qp->engine->lock);
	struct mcm_receive *receive = &qp->receives[qp->receives_posted % qp->cap.max_recv_wr];

	assert(qp->receives_posted - qp->receives_used < qp->cap.max_recv_wr);
	receive->id = work->wr_id;
	receive->segment_count = work->num_sge;
	receive->length = copy_segments(receive->segments, work->sg_list, work->num_sge);
	qp->receives_posted++;
	mcm_qp_advance(qp);
	return 0;
}
