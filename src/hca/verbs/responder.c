/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Carries out the requests that reach a connected queue pair, and answers them. */
#include "hca/control.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/link.h"
#include "hca/verbs/qp.h"

#include <inttypes.h>
#include <string.h>

/* How a request ended. Any other value is the syndrome that refuses it. */
enum {
	EXECUTED = 0,
	DROPPED = 0xff
};

static uint32_t expected_psn(const struct qp *qp)
{
	return atomic_load_explicit(&qp->shared->expected_psn, memory_order_relaxed);
}

static struct fetch *fetch_at(const struct qp *qp, unsigned index)
{
	return &qp->fetches[index % DEVICE_READS_MAX];
}

static struct fetch *past_atomic_at(const struct qp *qp, unsigned index)
{
	return &qp->fetches[DEVICE_READS_MAX + index % DEVICE_READS_MAX];
}

/* Reserves an answer, or stalls the queue pair. */
static void *reserve(struct qp *qp, const struct packet *header)
{
	void *payload = link_reserve(&qp->path, header->opcode, header->length);

	if (unlikely(!payload))
		link_stall(qp->path.peer, &qp->run_link);
	return payload;
}

static bool send_acknowledgement(struct qp *qp, unsigned syndrome, uint32_t psn)
{
	struct packet header = { .opcode = PACKET_ACKNOWLEDGE,
				 .syndrome = (uint8_t)syndrome,
				 .psn = psn };

	if (!reserve(qp, &header))
		return false;
	qp_transmit(qp, &header, NULL);
	return true;
}

/* Refuses a request for good. Unless a completion has told the program, an event does. */
static void fail(struct qp *qp, unsigned syndrome, uint32_t psn, bool told)
{
	if (qp->type == IBV_QPT_RC && qp_path(qp))
		send_acknowledgement(qp, syndrome, psn);
	if (!told)
		object_raise(&qp->object, syndrome == SYNDROME_ACCESS ? IBV_EVENT_QP_ACCESS_ERR
								      : IBV_EVENT_QP_REQ_ERR);
	qp_enter_error(qp);
}

static void *resolve(const struct qp *qp, uint32_t key, uint64_t start, uint32_t size,
		     uint32_t right, const char *operation)
{
	struct access access = { start, size, key, qp->domain_handle, qp->qpn, right };

	return memory_resolve(&access, (struct purpose){ operation, qp->qpn });
}

/* Sends the next piece of a response. False if there is no room, or the queue pair fails. */
static bool respond(struct qp *qp, struct fetch *fetch)
{
	struct packet header = {
		.opcode = fetch->atomic ? PACKET_ATOMIC_RESPONSE : PACKET_READ_RESPONSE,
		.syndrome = SYNDROME_ACK,
		.psn = fetch->psn,
		.length = MIN(fetch->remaining, link_payload_max(&qp->path, qp->mtu)),
		.original = fetch->address,
	};
	void *payload, *from = NULL;

	if (header.length) {
		from = resolve(qp, fetch->key, fetch->address, header.length,
			       IBV_ACCESS_REMOTE_READ, "incoming RDMA read");
		if (!from) {
			fail(qp, SYNDROME_ACCESS, fetch->psn, false);
			return false;
		}
	}
	payload = reserve(qp, &header);
	if (!payload)
		return false;
	if (from)
		dma_copy(payload, from, header.length);
	fetch->remaining -= header.length;
	header.flags = (fetch->begun ? 0 : PACKET_FIRST) | (fetch->remaining ? 0 : PACKET_LAST);
	qp_transmit(qp, &header, payload);
	fetch->begun = true;
	fetch->address += header.length;
	fetch->psn += packets_for(header.length, qp->mtu);
	if (fetch->remaining)
		link_flush();
	else
		qp->responder.fetch_head++;
	return true;
}

void responder_send_owed(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	uint32_t psn = expected_psn(qp) - (responder->owed == SYNDROME_ACK);

	if (qp_path(qp) && send_acknowledgement(qp, responder->owed, psn))
		responder->owed = 0;
}

void responder_run(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (unlikely(!qp_path(qp)))
		return;
	while (responder->fetch_head != responder->fetch_tail) {
		if (!respond(qp, fetch_at(qp, responder->fetch_head)))
			return;
	}
	if (responder->owed == SYNDROME_ACK && debt_incur(qp, expected_psn(qp) - 1))
		responder->owed = 0;
	if (responder->owed)
		responder_send_owed(qp);
}

/* Answers go out when the batch ends, so that one acknowledgement covers many requests. */
static void owe(struct qp *qp, unsigned syndrome)
{
	qp->responder.owed = (uint8_t)syndrome;
	/* A queue pair whose own requests are stalled can still answer, in the reserved cells. */
	list_remove(&qp->run_link);
	list_append(&engine.ready, &qp->run_link);
}

void responder_acknowledge(struct qp *qp)
{
	owe(qp, qp->responder.owed ? qp->responder.owed : SYNDROME_ACK);
}

static bool allows(const struct qp *qp, uint32_t right, const char *operation)
{
	bool fetches = right != IBV_ACCESS_REMOTE_WRITE;

	if (likely((qp->shared->access & right) && (!fetches || qp->shared->read_depth)))
		return true;
	hca_explain("QP %#x: refused an %s, because %s", qp->qpn, operation,
		    qp->shared->access & right ? "its max_dest_rd_atomic is 0"
					       : "its qp_access_flags do not allow it");
	return false;
}

static const struct receive *take_receive(struct qp *qp)
{
	return qp->responder.holds_receive ? qp->held_receive : receive_queue_take(qp->receives);
}

/* Keeps a receive for later packets; its place in the queue may be posted to meanwhile. */
static void hold_receive(struct qp *qp, const struct receive *receive)
{
	if (!qp->responder.holds_receive)
		memcpy(qp->held_receive, receive, qp->receives->stride);
	qp->responder.holds_receive = true;
}

static void complete_receive(struct qp *qp, const struct receive *receive,
			     const struct packet *packet, enum ibv_wc_status status)
{
	struct ibv_wc completion = {
		.wr_id = receive->wr_id,
		.status = status,
		.opcode = packet->opcode == PACKET_SEND ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
		.byte_len = status ? 0 : qp->responder.offset + packet->length,
		.imm_data = packet->flags & (PACKET_IMMEDIATE | PACKET_INVALIDATE)
				    ? packet->immediate
				    : 0,
		.qp_num = qp->qpn,
		.src_qp = qp->peer_qpn,
		.wc_flags = (packet->flags & PACKET_IMMEDIATE ? IBV_WC_WITH_IMM : 0U) |
			    (packet->flags & PACKET_INVALIDATE ? IBV_WC_WITH_INV : 0U),
		.pkey_index = qp->pkey_index,
		.slid = packet->slid,
		.sl = packet->sl,
	};

	qp->responder.holds_receive = false;
	qp_complete(qp, qp->recv_cq, &completion, packet->flags & PACKET_SOLICITED);
}

static unsigned fail_receive(struct qp *qp, const struct receive *receive,
			     const struct packet *packet, enum ibv_wc_status status,
			     unsigned syndrome)
{
	complete_receive(qp, receive, packet, status);
	responder_run(qp);
	fail(qp, syndrome, packet->psn, true);
	return DROPPED;
}

static unsigned execute_send(struct qp *qp, const struct packet *packet, const void *payload)
{
	const struct receive *receive = take_receive(qp);
	uint32_t offset = qp->responder.offset;
	struct buffers buffers;

	if (unlikely(!receive))
		return SYNDROME_NOT_READY | qp->not_ready_timer;
	if (unlikely(packet->length > receive->size - offset)) {
		hca_explain("QP %#x: an incoming send of %s%u bytes does not fit the receive of %u "
			    "bytes",
			    qp->qpn, packet->flags & PACKET_LAST ? "" : "more than ",
			    offset + packet->length, receive->size);
		return fail_receive(qp, receive, packet, IBV_WC_LOC_LEN_ERR,
				    SYNDROME_INVALID_REQUEST);
	}
	buffers = (struct buffers){
		receive->sges, receive->sge_count, qp->receives->domain, { "receive", qp->qpn }
	};
	if (unlikely(!buffers_scatter(&buffers, offset, payload, packet->length)))
		return fail_receive(qp, receive, packet, IBV_WC_LOC_PROT_ERR, SYNDROME_OPERATION);
	if (unlikely(packet->flags & PACKET_INVALIDATE) &&
	    !window_invalidate(packet->immediate, qp->domain_handle, qp->qpn))
		return fail_receive(qp, receive, packet, IBV_WC_LOC_ACCESS_ERR, SYNDROME_ACCESS);
	if (likely(packet->flags & PACKET_LAST))
		complete_receive(qp, receive, packet, IBV_WC_SUCCESS);
	else
		hold_receive(qp, receive);
	return EXECUTED;
}

static unsigned execute_write(struct qp *qp, const struct packet *packet, const void *payload)
{
	static const char operation[] = "incoming RDMA write";
	const struct receive *receive = NULL;
	void *to = NULL;

	if (!allows(qp, IBV_ACCESS_REMOTE_WRITE, operation))
		return SYNDROME_ACCESS;
	/* The first packet is judged by the whole message. An empty one needs no key. */
	if (packet->length) {
		to = resolve(qp, packet->rdma.key, packet->rdma.address,
			     packet->flags & PACKET_FIRST ? packet->rdma.size : packet->length,
			     IBV_ACCESS_REMOTE_WRITE, operation);
		if (!to)
			return SYNDROME_ACCESS;
	}
	if (packet->flags & PACKET_IMMEDIATE) {
		receive = take_receive(qp);
		if (!receive)
			return SYNDROME_NOT_READY | qp->not_ready_timer;
	}
	if (to)
		memory_store_in_order(to, payload, packet->length);
	if (receive)
		complete_receive(qp, receive, packet, IBV_WC_SUCCESS);
	return EXECUTED;
}

static bool has_room_for_fetch(const struct qp *qp)
{
	return (uint8_t)(qp->responder.fetch_tail - qp->responder.fetch_head) < DEVICE_READS_MAX;
}

static unsigned execute_read(struct qp *qp, const struct packet *packet)
{
	static const char operation[] = "incoming RDMA read";

	if (!allows(qp, IBV_ACCESS_REMOTE_READ, operation) ||
	    (packet->rdma.size && !resolve(qp, packet->rdma.key, packet->rdma.address,
					   packet->rdma.size, IBV_ACCESS_REMOTE_READ, operation)))
		return SYNDROME_ACCESS;
	if (!has_room_for_fetch(qp))
		return DROPPED;
	*fetch_at(qp, qp->responder.fetch_tail++) = (struct fetch){
		.address = packet->rdma.address,
		.psn = packet->psn,
		.key = packet->rdma.key,
		.remaining = packet->rdma.size,
	};
	return EXECUTED;
}

static unsigned execute_atomic(struct qp *qp, const struct packet *packet)
{
	static const char operation[] = "incoming atomic operation";
	struct fetch result = { .address = packet->rdma.compare,
				.psn = packet->psn,
				.atomic = true };
	uint64_t *word;

	if (packet->rdma.address % sizeof(*word)) {
		hca_explain("QP %#x: the address of an %s, %#" PRIx64 ", is not a multiple of 8",
			    qp->qpn, operation, packet->rdma.address);
		return SYNDROME_INVALID_REQUEST;
	}
	if (!allows(qp, IBV_ACCESS_REMOTE_ATOMIC, operation))
		return SYNDROME_ACCESS;
	word = resolve(qp, packet->rdma.key, packet->rdma.address, sizeof(*word),
		       IBV_ACCESS_REMOTE_ATOMIC, operation);
	if (!word)
		return SYNDROME_ACCESS;
	if (!has_room_for_fetch(qp))
		return DROPPED;
	if (packet->opcode == PACKET_FETCH_ADD)
		result.address = __atomic_fetch_add(word, packet->rdma.swap_add, __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n(word, &result.address, packet->rdma.swap_add, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	*fetch_at(qp, qp->responder.fetch_tail++) = result;
	*past_atomic_at(qp, qp->responder.atomics_done++) = result;
	return EXECUTED;
}

static unsigned execute(struct qp *qp, const struct packet *packet, const void *payload)
{
	const struct responder *responder = &qp->responder;
	uint32_t size = packet->opcode == PACKET_READ ? packet->rdma.size : packet->length;

	if (unlikely(packet->mtu != qp->mtu) &&
	    (size > ib_mtu_bytes(MIN(packet->mtu, qp->mtu)) || !(packet->flags & PACKET_LAST))) {
		hca_explain("QP %#x: its path MTU is %u and its peer's %u, so a long message "
			    "cannot pass",
			    qp->qpn, ib_mtu_bytes(qp->mtu), ib_mtu_bytes(packet->mtu));
		return SYNDROME_INVALID_REQUEST;
	}
	/* Only a retried read may start in the middle. */
	if (unlikely(responder->in_message
			     ? (packet->flags & PACKET_FIRST) || packet->opcode != responder->opcode
			     : !(packet->flags & PACKET_FIRST) && packet->opcode != PACKET_READ)) {
		hca_explain("QP %#x: got part of a message out of turn", qp->qpn);
		return SYNDROME_INVALID_REQUEST;
	}
	switch (packet->opcode) {
	case PACKET_SEND:
		return execute_send(qp, packet, payload);
	case PACKET_WRITE:
		return execute_write(qp, packet, payload);
	case PACKET_READ:
		return execute_read(qp, packet);
	default:
		return execute_atomic(qp, packet);
	}
}

static void note_executed(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	uint32_t size = packet->opcode == PACKET_READ ? packet->rdma.size : packet->length;

	responder->in_message = !(packet->flags & PACKET_LAST);
	responder->opcode = packet->opcode;
	responder->offset = responder->in_message ? responder->offset + packet->length : 0;
	responder->nak_sent = false;
	/* The peer may go on directly as soon as it sees this. */
	atomic_store_explicit(&qp->shared->expected_psn, packet->psn + packets_for(size, qp->mtu),
			      memory_order_release);
}

static void refuse_for_now(struct qp *qp, unsigned syndrome)
{
	qp->responder.nak_sent = true;
	qp->responder.nak_psn = expected_psn(qp);
	owe(qp, syndrome);
}

static void refuse_for_good(struct qp *qp, unsigned syndrome, uint32_t psn)
{
	/* Earlier requests get their answers first. */
	responder_run(qp);
	if (qp->state != IBV_QPS_ERR)
		fail(qp, syndrome, psn, false);
}

/* The requester has gone back. A read is run again; anything else must not be. */
static void repeat(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	if (packet->opcode == PACKET_SEND || packet->opcode == PACKET_WRITE) {
		responder_acknowledge(qp);
		return;
	}
	while (responder->fetch_tail != responder->fetch_head &&
	       !psn_before(fetch_at(qp, responder->fetch_tail - 1U)->psn, packet->psn))
		responder->fetch_tail--;
	if (packet->opcode == PACKET_READ && execute_read(qp, packet) == SYNDROME_ACCESS) {
		refuse_for_good(qp, SYNDROME_ACCESS, packet->psn);
		return;
	}
	for (unsigned i = 0; packet->opcode != PACKET_READ && i < DEVICE_READS_MAX; i++) {
		const struct fetch *past = past_atomic_at(qp, responder->atomics_done - 1U - i);

		if (past->atomic && past->psn == packet->psn && has_room_for_fetch(qp)) {
			*fetch_at(qp, responder->fetch_tail++) = *past;
			break;
		}
	}
	responder_run(qp);
}

static void receive_reliable(struct qp *qp, const struct packet *packet, const void *payload)
{
	struct responder *responder = &qp->responder;
	uint32_t expected = expected_psn(qp);
	unsigned outcome;

	if (unlikely(packet->psn != expected)) {
		if (psn_before(packet->psn, expected))
			repeat(qp, packet);
		else if (!responder->nak_sent || responder->nak_psn != expected)
			refuse_for_now(qp, SYNDROME_SEQUENCE);
		return;
	}
	outcome = execute(qp, packet, payload);
	if (likely(outcome == EXECUTED)) {
		note_executed(qp, packet);
		if (likely(packet->opcode <= PACKET_WRITE)) {
			owe(qp, SYNDROME_ACK);
			return;
		}
		/* A response acknowledges what came before it. */
		responder->owed = 0;
		responder_run(qp);
	} else if (outcome < SYNDROME_SEQUENCE) {
		refuse_for_now(qp, outcome);
	} else if (outcome != DROPPED) {
		refuse_for_good(qp, outcome, packet->psn);
	}
}

/* With no way to ask again, a gap or a refusal loses the whole message. */
static void receive_unreliable(struct qp *qp, const struct packet *packet, const void *payload)
{
	struct responder *responder = &qp->responder;
	unsigned outcome = DROPPED;

	if (packet->flags & PACKET_FIRST) {
		responder->in_message = false;
		responder->offset = 0;
	}
	if ((packet->flags & PACKET_FIRST) ||
	    (responder->in_message && packet->psn == expected_psn(qp)))
		outcome = execute(qp, packet, payload);
	if (outcome == EXECUTED) {
		note_executed(qp, packet);
		return;
	}
	responder->in_message = false;
	if (outcome < SYNDROME_SEQUENCE && qp_may_explain_drop())
		hca_explain("QP %#x: dropped a message, because no receive was posted", qp->qpn);
}

void responder_receive(struct qp *qp, const struct packet *packet, const void *payload)
{
	if (unlikely(!qp->responder.established)) {
		qp->responder.established = true;
		qp_set_state(qp, qp->state);
		object_raise(&qp->object, IBV_EVENT_COMM_EST);
	}
	if (likely(qp->type == IBV_QPT_RC))
		receive_reliable(qp, packet, payload);
	else
		receive_unreliable(qp, packet, payload);
}
