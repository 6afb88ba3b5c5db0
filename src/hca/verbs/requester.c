/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns send requests into packets, and completes them in order. */
#include "base/clock.h"
#include "hca/control.h"
#include "hca/verbs/datagram.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/direct.h"
#include "hca/verbs/link.h"
#include "hca/verbs/qp.h"

enum {
	/* Each loss resends all that followed it, so a faulty path has fewer packets in flight. */
	SLOW_PATH_WINDOW = 128,
	STREAM_REQUEST_MIN = 16 << 10,
};

void requester_fail(struct qp *qp, enum ibv_wc_status status)
{
	struct requester *requester = &qp->requester;

	send_queue_complete(qp, status);
	if (qp->type == IBV_QPT_RC) {
		qp_enter_error(qp);
		return;
	}
	/* The unreliable transports keep receiving, and can be brought back to RTS. */
	qp_set_state(qp, IBV_QPS_SQE);
	send_queue_flush(qp);
	requester->acked = requester->psn = requester->unassigned;
	requester->next_member = 0;
}

void requester_retire(struct qp *qp)
{
	struct send_queue *queue = &qp->sends;

	while (queue->head != queue->started) {
		const struct send *send = send_queue_at(queue, queue->head);

		if (unlikely(send->status)) {
			requester_fail(qp, send->status);
			return;
		}
		if (psn_before(qp->requester.acked, send->first_psn + send->psn_count))
			return;
		qp->requester.fetches -= operations[send->opcode].fetches;
		send_queue_complete(qp, IBV_WC_SUCCESS);
	}
	if (unlikely(qp->announce_drained)) {
		qp->announce_drained = false;
		object_raise(&qp->object, IBV_EVENT_SQ_DRAINED);
	}
}

static bool may_start(const struct qp *qp, const struct send *send)
{
	unsigned fetches = qp->requester.fetches;

	if (unlikely(qp->state != IBV_QPS_RTS))
		return false;
	if (likely(!fetches))
		return true;
	return !(send->flags & IBV_SEND_FENCE) &&
	       (!operations[send->opcode].fetches || fetches < qp->read_depth);
}

static enum ibv_wc_status run_locally(const struct qp *qp, const struct send *send)
{
	struct window_binding binding = {
		.start = send->remote_address,
		.size = send->bind.size,
		.window_key = send->bind.window_key,
		.region_key = send->bind.region_key,
		.new_key = send->key,
		.rights = send->bind.rights,
		.domain = qp->domain_handle,
		.qpn = qp->qpn,
	};
	bool done = send->opcode == IBV_WR_BIND_MW
			    ? window_bind(&binding)
			    : window_invalidate(send->immediate, qp->domain_handle, qp->qpn);

	return done ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR;
}

static enum ibv_wc_status check_size(const struct qp *qp, const struct send *send)
{
	const struct operation *operation = &operations[send->opcode];
	bool atomic = operation->packet == PACKET_COMPARE_SWAP ||
		      operation->packet == PACKET_FETCH_ADD || send->opcode == IBV_WR_ATOMIC_WRITE;
	uint32_t most =
		qp->type == IBV_QPT_UD ? ib_mtu_bytes(port_at(qp->port)->mtu) : DEVICE_MESSAGE_MAX;

	if (likely(atomic ? send->size == sizeof(uint64_t) : send->size <= most))
		return IBV_WC_SUCCESS;
	if (atomic)
		hca_explain("QP %#x: %s takes 8 bytes, not %u", qp->qpn, operation->name,
			    send->size);
	else
		hca_explain("QP %#x: %s of %u bytes is over the %s of %u", qp->qpn, operation->name,
			    send->size, qp->type == IBV_QPT_UD ? "port's MTU" : "largest message",
			    most);
	return IBV_WC_LOC_LEN_ERR;
}

/* Gives the request its sequence numbers, or runs it if it needs none. */
static void start(struct qp *qp, struct send *send)
{
	const struct operation *operation = &operations[send->opcode];
	struct iovec pieces[DEVICE_SGES_MAX];

	qp->sends.started++;
	send->first_psn = qp->requester.unassigned;
	send->psn_count = 0;
	send->status = (uint8_t)(unlikely(operation->local) ? run_locally(qp, send)
							    : check_size(qp, send));
	if (unlikely(operation->local || send->status))
		return;
	/* A bad buffer must fail before anything is sent. A single packet checks its own. */
	if ((operation->fetches || send->size > ib_mtu_bytes(qp->mtu)) && qp->type != IBV_QPT_UD &&
	    send_resolve(qp, send, 0, send->size, pieces) < 0) {
		send->status = IBV_WC_LOC_PROT_ERR;
		return;
	}
	send->psn_count = qp->type == IBV_QPT_UD ? 1 : packets_for(send->size, qp->mtu);
	qp->requester.unassigned += send->psn_count;
	qp->requester.fetches += operation->fetches;
}

static bool window_is_open(const struct qp *qp)
{
	uint32_t in_flight = qp->requester.psn - qp->requester.acked;

	if (likely(qp->path.fast))
		return true;
	/* With nobody at the other end, one packet for each timeout says as much as many. */
	return in_flight < (qp->path.arrives && qp->path.peer ? SLOW_PATH_WINDOW : 1);
}

/* Sends the piece of the request that the next sequence number stands for. */
static enum send_step transmit_piece(struct qp *qp, struct send *send)
{
	const struct operation *operation = &operations[send->opcode];
	struct requester *requester = &qp->requester;
	uint32_t offset = (requester->psn - send->first_psn) * ib_mtu_bytes(qp->mtu);
	uint32_t remaining = send->size - offset;
	struct packet header = {
		.opcode = operation->packet,
		.flags = (uint8_t)((offset ? 0 : PACKET_FIRST) |
				   (qp->type == IBV_QPT_UC ? PACKET_UNRELIABLE : 0)),
		.psn = requester->psn,
		.length = operation->fetches ? 0
					     : MIN(remaining, link_payload_max(&qp->path, qp->mtu)),
		.immediate = send->immediate,
		.rdma = { send->remote_address + offset, send->key, remaining,
			  send->atomic.swap_add, send->atomic.compare },
	};
	bool last = operation->fetches || header.length == remaining;
	struct iovec pieces[DEVICE_SGES_MAX];
	int count = send_resolve(qp, send, offset, header.length, pieces);
	void *payload;

	if (unlikely(count < 0)) {
		send->status = IBV_WC_LOC_PROT_ERR;
		return SEND_FAILED;
	}
	payload = link_reserve(&qp->path, header.opcode, header.length);
	if (unlikely(!payload)) {
		if (qp->type == IBV_QPT_UC && link_is_deaf(qp->path.peer)) {
			requester->acked = requester->psn = send->first_psn + send->psn_count;
			return SEND_DONE;
		}
		link_stall(qp->path.peer, &qp->run_link);
		return SEND_BLOCKED;
	}
	pieces_gather(payload, pieces, count);
	if (last)
		header.flags |=
			(uint8_t)(PACKET_LAST | operation->packet_flags |
				  (send->flags & IBV_SEND_SOLICITED ? PACKET_SOLICITED : 0));
	if (qp == engine.debtor && !(header.flags & (PACKET_IMMEDIATE | PACKET_INVALIDATE)) &&
	    qp->path.fast)
		debt_pay_with(&header);
	qp_transmit(qp, &header, payload);
	requester->psn = last ? send->first_psn + send->psn_count
			      : requester->psn + packets_for(header.length, qp->mtu);
	if (qp->type == IBV_QPT_UC)
		requester->acked = requester->psn;
	/* The target may be watching its memory. With a direct path it would not be, or we would
	 * have used that. */
	if (header.opcode == PACKET_WRITE && !operation->packet_flags && qp->path.fast &&
	    !qp->path.back)
		qp->path.peer->urgent = true;
	if (!last)
		link_flush();
	return SEND_DONE;
}

static bool is_one_sided(const struct send *send)
{
	return send->opcode == IBV_WR_RDMA_WRITE || send->opcode == IBV_WR_RDMA_READ;
}

/* Whether every earlier request is acknowledged, or is known to have been carried out. */
static bool is_first_in_line(const struct qp *qp, const struct send *send)
{
	const struct requester *requester = &qp->requester;

	return requester->acked == requester->psn ||
	       (requester->fetches == operations[send->opcode].fetches && direct_has_caught_up(qp));
}

static enum send_step transmit_directly(struct qp *qp, struct send *send)
{
	bool is_long = unlikely(send->size >= STREAM_REQUEST_MIN) && qp->type == IBV_QPT_RC;
	enum send_step step;

	if (is_long && stream_takes_ring(&qp->stream, send->size,
					 qp->requester.acked != qp->requester.psn, clock_now_ns()))
		return SEND_BLOCKED;
	step = is_first_in_line(qp, send) ? direct_transfer(qp, send) : SEND_BLOCKED;
	if (is_long && step == SEND_DONE && !direct_is_mapped(qp, send))
		stream_went_directly(&qp->stream, send->size, clock_now_ns());
	return step;
}

static enum send_step transmit(struct qp *qp, struct send *send)
{
	struct requester *requester = &qp->requester;
	uint32_t end = send->first_psn + send->psn_count;

	if (unlikely(!qp_path(qp))) {
		send->status = IBV_WC_GENERAL_ERR;
		return SEND_FAILED;
	}
	if (is_one_sided(send) && qp->path.back && !(send->flags & SEND_WENT_BY_RING)) {
		enum send_step step = transmit_directly(qp, send);

		if (step == SEND_DONE) {
			requester->acked = requester->psn = end;
			requester->deadline_ns = 0;
		}
		if (step != SEND_BLOCKED)
			return step;
		/* Otherwise one that went by the ring would draw all the rest after it. */
		if (requester->acked != requester->psn && !qp->stream.by_ring &&
		    is_one_sided(send_queue_at(&qp->sends, qp->sends.next - 1)))
			return SEND_BLOCKED;
	}
	send->flags |= SEND_WENT_BY_RING;
	while (requester->psn != end) {
		enum send_step step = window_is_open(qp) ? transmit_piece(qp, send) : SEND_BLOCKED;

		if (step != SEND_DONE)
			return step;
	}
	return SEND_DONE;
}

void requester_run(struct qp *qp)
{
	struct send_queue *queue = &qp->sends;

	while (queue->next != queue->tail && !qp->requester.paused) {
		struct send *send = send_queue_at(queue, queue->next);

		if (queue->next == queue->started) {
			if (!may_start(qp, send))
				break;
			start(qp, send);
		}
		if (unlikely(send->status))
			break;
		if (send->psn_count && (qp->type == IBV_QPT_UD ? datagram_transmit(qp, send)
							       : transmit(qp, send)) != SEND_DONE)
			break;
		queue->next++;
		if (qp->requester.acked == qp->requester.psn)
			requester_retire(qp);
	}
	if (queue->head == queue->started)
		return;
	requester_retire(qp);
	if (queue->head != queue->started)
		requester_watch(qp);
}
