/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The consumer's requests: cutting them up, keeping their order, and knowing when each is over. */
#include "dat/mcm/engine.h"

#include <endian.h>

enum {
	COPY_MAX =
		1024 /* a host copies a payload up to this size, and has its adapter gather more */
};

static struct mcm_request *request_at(const struct mcm_qp *qp, uint64_t number)
{
	return &qp->requests[number % qp->cap.max_send_wr];
}

static bool fetches(const struct mcm_request *request)
{
	return request->op >= MCM_READ;
}

static bool needs_receive(const struct mcm_request *request)
{
	return request->op == MCM_SEND || request->flags & MCM_IMMEDIATE;
}

static bool is_host(const struct mcm_qp *qp)
{
	return !mix_sends_by_proxy(qp->engine->kind);
}

void mcm_requests_blame(struct mcm_qp *qp, uint64_t request, enum ibv_wc_status status)
{
	qp->blamed = request;
	qp->blame = status;
	mcm_qp_fail(qp);
}

static bool find_span(struct mcm_qp *qp, uint64_t number, uint32_t offset, uint32_t length,
		      struct mcm_span *span)
{
	const struct mcm_request *request = request_at(qp, number);

	if (mcm_span_find(span, qp, (struct mcm_list){ request->segments, request->segment_count },
			  offset, length, fetches(request) ? IBV_ACCESS_LOCAL_WRITE : 0))
		return true;
	mcm_requests_blame(qp, number, IBV_WC_LOC_PROT_ERR);
	return false;
}

/* Frames wait for the peer's process. What its adapter does must not overtake them. */
static bool frames_are_over(const struct mcm_qp *qp)
{
	return qp->peer_done >= qp->framed_end && qp->answering >= qp->framed_end;
}

/* A bad local key fails a request before any of it has gone, and after all those before it. */
static bool is_sound(struct mcm_qp *qp, const struct mcm_request *request)
{
	struct mcm_span span;

	if (qp->oldest == qp->next)
		return find_span(qp, qp->next, 0, request->length, &span);
	return mcm_span_find(&span, qp,
			     (struct mcm_list){ request->segments, request->segment_count }, 0,
			     request->length, fetches(request) ? IBV_ACCESS_LOCAL_WRITE : 0);
}

static bool start(struct mcm_qp *qp, struct mcm_request *request)
{
	request->native = qp->peer_is_direct && request->length &&
			  (request->op == MCM_WRITE || (request->op == MCM_READ && is_host(qp)));
	if ((request->fenced && qp->fetches) ||
	    (fetches(request) && qp->fetches == MCM_FETCHES_MAX) ||
	    (needs_receive(request) && qp->peer_receives == qp->receives_claimed) ||
	    (request->native && !frames_are_over(qp)) || !is_sound(qp, request))
		return false;
	qp->fetches += fetches(request);
	qp->receives_claimed += needs_receive(request);
	qp->next_offset = 0;
	qp->next_started = true;
	return true;
}

static struct mcm_load advance(struct mcm_qp *qp, uint32_t length, bool is_last)
{
	struct mcm_load load = { qp->next, true, is_last };

	qp->next_offset += length;
	qp->next += is_last;
	qp->next_started = !is_last;
	return load;
}

static bool send_native(struct mcm_qp *qp, const struct mcm_request *request)
{
	uint32_t offset = qp->next_offset, left = request->length - offset;
	uint32_t length = is_host(qp) ? left : MIN(left, qp->out.segment_bytes);
	struct mcm_span span;

	if (!mcm_path_has_slot(qp) || !find_span(qp, qp->next, offset, length, &span))
		return false;
	if (!is_host(qp))
		mcm_span_gather(&span, mcm_slot(&qp->out, qp->slots_taken) + MIX_FRAME_HEADER);
	mcm_path_access(qp, request, offset, length, is_host(qp) ? &span : NULL,
			advance(qp, length, length == left && !needs_receive(request)));
	return true;
}

static bool send_frame(struct mcm_qp *qp, const struct mcm_request *request)
{
	uint32_t left = fetches(request) ? 0 : request->length - qp->next_offset;
	uint32_t length = MIN(left, qp->frame_bytes);
	bool copies = !is_host(qp) || length <= COPY_MAX;
	struct mcm_frame frame = { .op = request->op,
				   .flags = request->flags,
				   .request = htobe32(qp->next),
				   .key = htobe32(request->key),
				   .address = htobe64(request->address),
				   .offset = htobe32(qp->next_offset),
				   .total = htobe32(request->length),
				   .immediate = request->immediate,
				   .operand = htobe64(request->operand),
				   .swap = htobe64(request->swap) };
	struct mcm_span span;

	if (!mcm_qp_can_frame(qp) || !find_span(qp, qp->next, qp->next_offset, length, &span))
		return false;
	if (copies)
		mcm_span_gather(&span, mcm_slot(&qp->out, qp->slots_taken) + MIX_FRAME_HEADER);
	if (length == left)
		qp->framed_end = qp->next + 1;
	mcm_qp_frame(qp, &frame, length, copies ? NULL : &span,
		     advance(qp, length, length == left));
	return true;
}

static bool awaits_response(const struct mcm_request *request)
{
	return fetches(request) && !request->native && !request->answered;
}

static void find_next_to_answer(struct mcm_qp *qp)
{
	qp->answering = MAX(qp->answering, qp->oldest);
	while (qp->answering < qp->next && !awaits_response(request_at(qp, qp->answering)))
		qp->answering++;
}

void mcm_requests_send(struct mcm_qp *qp)
{
	while (qp->state == MCM_OPEN && qp->next < qp->posted) {
		struct mcm_request *request = request_at(qp, qp->next);

		find_next_to_answer(qp);
		if (!qp->next_started && !start(qp, request))
			return;
		/* Immediate data follows a native write, in a frame with no payload. */
		if (request->native && qp->next_offset < request->length ? !send_native(qp, request)
									 : !send_frame(qp, request))
			return;
	}
}

/* A count on the wire is the low half of a request's number, and no later than `limit`. */
static uint64_t widen(uint32_t count, uint64_t limit)
{
	return limit - (uint32_t)(limit - count);
}

bool mcm_requests_hear_done(struct mcm_qp *qp, uint32_t done)
{
	uint64_t number = widen(done, qp->framed_end);

	if (done == (uint32_t)qp->peer_done)
		return true;
	if (number > qp->framed_end || number < qp->peer_done)
		return false;
	qp->peer_done = number;
	return true;
}

bool mcm_requests_hear_response(struct mcm_qp *qp, const struct mcm_frame *frame,
				const char *payload, uint32_t length)
{
	struct mcm_request *request;
	struct mcm_span span;
	uint64_t value;

	find_next_to_answer(qp);
	request = request_at(qp, qp->answering);
	if (qp->answering == qp->next || be32toh(frame->request) != (uint32_t)qp->answering ||
	    be32toh(frame->offset) != qp->answered_bytes ||
	    be32toh(frame->total) != request->length ||
	    (request->op != MCM_READ && length != sizeof(value)))
		return false;
	if (!find_span(qp, qp->answering, qp->answered_bytes, length, &span))
		return true;
	if (request->op != MCM_READ) {
		memcpy(&value, payload, sizeof(value));
		value = be64toh(value);
		payload = (const char *)&value;
	}
	mcm_span_scatter(&span, payload);
	request->answered = qp->answered_bytes + length == request->length;
	qp->answered_bytes = request->answered ? 0 : qp->answered_bytes + length;
	return true;
}

void mcm_requests_hear_last_word(struct mcm_qp *qp, const struct mix_greeting *greeting)
{
	uint64_t number = widen(be32toh(greeting->done), qp->next);

	if (!greeting->fault) {
		/* An agent that speaks for a dead peer says 0, which must not count. */
		if (greeting->done)
			mcm_requests_hear_done(qp, be32toh(greeting->done));
	} else if (number <= qp->next) {
		qp->peer_done = number;
		qp->blamed = number;
		qp->blame = greeting->fault;
	}
}

static bool is_delivered(const struct mcm_qp *qp, uint64_t number)
{
	const struct mcm_request *request = request_at(qp, number);

	if (fetches(request))
		return request->native ? number < qp->carried : request->answered;
	return number < qp->peer_done ||
	       (request->native && !needs_receive(request) && number < qp->carried);
}

static void complete(struct mcm_qp *qp, enum ibv_wc_status status)
{
	const struct mcm_request *request = request_at(qp, qp->oldest++);

	if (request->signaled || status)
		mcm_cq_push(qp->base.send_cq,
			    &(struct ibv_wc){ .wr_id = request->id,
					      .status = status,
					      .qp_num = qp->base.qp_num },
			    false);
}

void mcm_requests_retire(struct mcm_qp *qp)
{
	while (qp->oldest < qp->next) {
		const struct mcm_request *request = request_at(qp, qp->oldest);
		bool is_fetch = fetches(request);

		/* Until the channel is done, a host's adapter may read the memory again. */
		if ((is_fetch || !qp->engine->eager) &&
		    (qp->oldest >= qp->carried || !is_delivered(qp, qp->oldest)))
			return;
		qp->fetches -= is_fetch;
		if (request->native && !needs_receive(request))
			qp->promised_native = qp->oldest + 1;
		else if (!is_fetch)
			qp->promised_framed = qp->oldest + 1;
		complete(qp, IBV_WC_SUCCESS);
	}
}

bool mcm_requests_are_owed(const struct mcm_qp *qp)
{
	return qp->peer_done < qp->promised_framed ||
	       MAX(qp->carried, qp->peer_done) < qp->promised_native;
}

void mcm_requests_flush(struct mcm_qp *qp)
{
	while (qp->oldest < qp->next && is_delivered(qp, qp->oldest))
		complete(qp, IBV_WC_SUCCESS);
	while (qp->oldest < qp->posted) {
		bool is_blamed = qp->blame && qp->oldest == qp->blamed;

		complete(qp, is_blamed ? qp->blame : IBV_WC_WR_FLUSH_ERR);
	}
	qp->blame = IBV_WC_SUCCESS;
}
