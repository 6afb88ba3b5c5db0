/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The peer's requests that come in frames. None touches memory before its whole range is checked.
 */
#include "dat/mcm/engine.h"

#include <endian.h>

/* A frame, in host order. */
struct piece {
	const struct mcm_frame *frame;
	uint32_t request, key, offset, total, length;
	uint64_t address;
	const char *payload;
};

static void refuse(struct mcm_qp *qp, uint32_t request, enum ibv_wc_status fault)
{
	dapl_log(DAPL_LOG_FAILED_WORK, "queue pair %#x has refused a request of its peer: %s",
		 qp->base.qp_num, ibv_wc_status_str(fault));
	qp->done = request;
	qp->fault = fault;
	mcm_qp_fail(qp);
}

static struct mcm_receive *oldest_receive(const struct mcm_qp *qp)
{
	return &qp->receives[qp->receives_used % qp->cap.max_recv_wr];
}

static void complete(struct mcm_qp *qp, struct ibv_wc completion, bool solicited)
{
	completion.wr_id = oldest_receive(qp)->id;
	completion.qp_num = qp->base.qp_num;
	qp->receives_used++;
	mcm_cq_push(qp->base.recv_cq, &completion, solicited);
}

void mcm_receives_flush(struct mcm_qp *qp)
{
	while (qp->receives_used < qp->receives_posted)
		complete(qp, (struct ibv_wc){ .status = IBV_WC_WR_FLUSH_ERR }, false);
}

static bool is_last(const struct piece *piece)
{
	return piece->offset + piece->length == piece->total;
}

static bool take_message(struct mcm_qp *qp, const struct piece *piece)
{
	const struct mcm_receive *receive = oldest_receive(qp);
	struct mcm_span span;

	if (qp->receives_used == qp->receives_posted || piece->offset != qp->arrived_bytes)
		return false;
	if (piece->total > receive->length) {
		complete(qp, (struct ibv_wc){ .status = IBV_WC_LOC_LEN_ERR }, false);
		refuse(qp, piece->request, IBV_WC_REM_INV_REQ_ERR);
		return true;
	}
	if (!mcm_span_find(&span, qp,
			   (struct mcm_list){ receive->segments, receive->segment_count },
			   piece->offset, piece->length, IBV_ACCESS_LOCAL_WRITE)) {
		complete(qp, (struct ibv_wc){ .status = IBV_WC_LOC_PROT_ERR }, false);
		refuse(qp, piece->request, IBV_WC_REM_OP_ERR);
		return true;
	}
	mcm_span_scatter(&span, piece->payload);
	qp->arrived_bytes = is_last(piece) ? 0 : piece->offset + piece->length;
	if (is_last(piece)) {
		qp->done = piece->request + 1;
		complete(qp, (struct ibv_wc){ .opcode = IBV_WC_RECV, .byte_len = piece->total },
			 piece->frame->flags & MCM_SOLICITED);
	}
	return true;
}

/* Programs watch the last byte, and memcpy() writes in any order. */
static void place(char *to, const char *from, uint32_t length)
{
	memcpy(to, from, length - 1);
	atomic_thread_fence(memory_order_seq_cst);
	__atomic_store_n(&to[length - 1], from[length - 1], __ATOMIC_RELEASE);
}

/* NULL once it has refused the request. */
static char *reach(struct mcm_qp *qp, const struct piece *piece, unsigned access)
{
	char *memory = mcm_find_memory(qp, piece->key, piece->address, piece->total, access);

	if (!memory)
		refuse(qp, piece->request, IBV_WC_REM_ACCESS_ERR);
	return memory;
}

static bool take_write(struct mcm_qp *qp, const struct piece *piece)
{
	bool notifies = is_last(piece) && piece->frame->flags & MCM_IMMEDIATE;

	if (notifies && qp->receives_used == qp->receives_posted)
		return false;
	if (piece->length) {
		char *memory = reach(qp, piece, IBV_ACCESS_REMOTE_WRITE);

		if (!memory)
			return true;
		place(memory + piece->offset, piece->payload, piece->length);
	}
	if (is_last(piece))
		qp->done = piece->request + 1;
	if (notifies)
		complete(qp,
			 (struct ibv_wc){ .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
					  .byte_len = piece->total,
					  .imm_data = piece->frame->immediate,
					  .wc_flags = IBV_WC_WITH_IMM },
			 piece->frame->flags & MCM_SOLICITED);
	return true;
}

static void do_atomic(struct mcm_qp *qp, const struct piece *piece, struct mcm_response *response)
{
	char *memory = reach(qp, piece, IBV_ACCESS_REMOTE_ATOMIC);
	uint64_t value = be64toh(piece->frame->operand);

	if (!memory)
		return;
	if ((uintptr_t)memory % sizeof(value))
		refuse(qp, piece->request, IBV_WC_REM_INV_REQ_ERR);
	else if (piece->frame->op == MCM_FETCH_ADD)
		value = __atomic_fetch_add((uint64_t *)memory, value, __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n((uint64_t *)memory, &value, be64toh(piece->frame->swap),
					    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	response->value = htobe64(value);
}

static bool take_fetch(struct mcm_qp *qp, const struct piece *piece)
{
	struct mcm_response *response = &qp->responses[qp->responses_due % MCM_FETCHES_MAX];

	if (qp->responses_due - qp->responses_sent == MCM_FETCHES_MAX)
		return false;
	*response = (struct mcm_response){ .is_read = piece->frame->op == MCM_READ,
					   .request = piece->request,
					   .key = piece->key,
					   .total = piece->total,
					   .address = piece->address };
	if (!response->is_read)
		do_atomic(qp, piece, response);
	else if (piece->total)
		reach(qp, piece, IBV_ACCESS_REMOTE_READ);
	if (qp->state == MCM_OPEN) {
		qp->responses_due++;
		qp->done = piece->request + 1;
	}
	return true;
}

bool mcm_serve(struct mcm_qp *qp, const struct mcm_frame *frame, const char *payload,
	       uint32_t length)
{
	const struct piece piece = { .frame = frame,
				     .request = be32toh(frame->request),
				     .key = be32toh(frame->key),
				     .offset = be32toh(frame->offset),
				     .total = be32toh(frame->total),
				     .length = length,
				     .address = be64toh(frame->address),
				     .payload = payload };

	if (frame->op == MCM_SEND)
		return take_message(qp, &piece);
	return frame->op == MCM_WRITE ? take_write(qp, &piece) : take_fetch(qp, &piece);
}

void mcm_responses_send(struct mcm_qp *qp)
{
	while (qp->responses_sent != qp->responses_due && mcm_qp_can_frame(qp)) {
		struct mcm_response *response =
			&qp->responses[qp->responses_sent % MCM_FETCHES_MAX];
		uint32_t length = MIN(response->total - response->offset, qp->frame_bytes);
		struct mcm_frame frame = { .op = MCM_RESPONSE,
					   .request = htobe32(response->request),
					   .offset = htobe32(response->offset),
					   .total = htobe32(response->total) };
		const void *source = &response->value;

		/* The region may have gone since the read was accepted. */
		if (response->is_read && length)
			source = mcm_find_memory(qp, response->key,
						 response->address + response->offset, length,
						 IBV_ACCESS_REMOTE_READ);
		if (!source) {
			refuse(qp, response->request, IBV_WC_REM_ACCESS_ERR);
			return;
		}
		memcpy(mcm_slot(&qp->out, qp->slots_taken) + MIX_FRAME_HEADER, source, length);
		response->offset += length;
		qp->responses_sent += response->offset == response->total;
		mcm_qp_frame(qp, &frame, length, NULL, (struct mcm_load){ 0 });
	}
}
