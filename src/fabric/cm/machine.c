/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/machine.h"

#include <errno.h>
#include <string.h>

static void start_message(struct ib_cm_mad *mad, uint16_t attribute, __be64 tid)
{
	memset(mad, 0, sizeof(*mad));
	mad->header = (struct umad_hdr){ .base_version = UMAD_BASE_VERSION,
					 .mgmt_class = UMAD_CLASS_CM,
					 .class_version = IB_CM_CLASS_VERSION,
					 .method = UMAD_METHOD_SEND,
					 .tid = tid,
					 .attr_id = htobe16(attribute) };
}

static struct ib_cm_ids own_ids(const struct cm_machine *machine)
{
	return (struct ib_cm_ids){ htobe32(machine->local_id), htobe32(machine->remote_id) };
}

static struct ib_cm_mad *compose(struct cm_machine *machine, uint16_t attribute)
{
	start_message(&machine->message, attribute, machine->tid);
	machine->message.ids = own_ids(machine);
	machine->must_send = true;
	return &machine->message;
}

static bool last_sent(const struct cm_machine *machine, uint16_t attribute)
{
	return machine->message.header.attr_id == htobe16(attribute);
}

static void begin_exchange(struct cm_machine *machine)
{
	machine->tid = htobe64((uint64_t)machine->tid_high << 32 | machine->local_id);
}

static void rest_in(struct cm_machine *machine, enum cm_state state)
{
	machine->state = state;
	machine->deadline_ms = 0;
}

static void await_answer(struct cm_machine *machine, enum cm_state state, uint64_t now_ms)
{
	machine->state = state;
	machine->retries_left = machine->max_retries;
	machine->deadline_ms = now_ms + machine->timeout_ms;
}

static void enter_timewait(struct cm_machine *machine, uint64_t now_ms)
{
	machine->state = CM_TIMEWAIT;
	machine->deadline_ms = now_ms + machine->round_trip_ms;
}

/* Stays long enough to see the peer's next try, and the one after. */
static void close_down(struct cm_machine *machine, uint64_t now_ms)
{
	machine->state = CM_CLOSED;
	machine->deadline_ms = now_ms + 2 * (uint64_t)machine->timeout_ms + machine->round_trip_ms;
}

static void take_timing(struct cm_machine *machine, const struct ib_cm_req *req,
			uint8_t peer_response_time)
{
	machine->round_trip_ms = ib_cm_time_ms(ib_get(&req->primary, IB_CM_PATH_ACK_TIMEOUT));
	machine->timeout_ms = ib_cm_time_ms(peer_response_time) + machine->round_trip_ms;
	machine->max_retries = ib_get(req, IB_CM_REQ_CM_RETRIES);
}

static void take_sidr_timing(struct cm_machine *machine)
{
	machine->timeout_ms = ib_cm_time_ms(CM_RESPONSE_TIME);
	machine->max_retries = CM_RETRIES;
}

int cm_machine_request(struct cm_machine *machine, const struct ib_cm_req *req, uint64_t now_ms)
{
	if (machine->state != CM_IDLE)
		return -EINVAL;
	begin_exchange(machine);
	compose(machine, UMAD_CM_ATTR_REQ)->req = *req;
	machine->message.req.local_id = htobe32(machine->local_id);
	machine->message.req.ca_guid = htobe64(machine->local_guid);
	machine->local_qpn = ib_cm_get24(req->qpn);
	take_timing(machine, req, ib_get(req, IB_CM_REQ_REMOTE_TIMEOUT));
	await_answer(machine, CM_REQ_SENT, now_ms);
	return 0;
}

int cm_machine_reply(struct cm_machine *machine, const struct ib_cm_rep *rep, uint64_t now_ms)
{
	if (machine->state != CM_REQ_RECEIVED)
		return -EINVAL;
	compose(machine, UMAD_CM_ATTR_REP)->rep = *rep;
	machine->message.ids = own_ids(machine);
	machine->message.rep.ca_guid = htobe64(machine->local_guid);
	machine->local_qpn = ib_cm_get24(rep->qpn);
	await_answer(machine, CM_REP_SENT, now_ms);
	return 0;
}

int cm_machine_confirm(struct cm_machine *machine)
{
	if (machine->state != CM_REP_RECEIVED)
		return -EINVAL;
	compose(machine, UMAD_CM_ATTR_RTU);
	rest_in(machine, CM_ESTABLISHED);
	return 0;
}

static enum ib_cm_subject subject_of(enum cm_state state)
{
	if (state == CM_REQ_RECEIVED)
		return IB_CM_ABOUT_REQ;
	return state == CM_REP_RECEIVED ? IB_CM_ABOUT_REP : IB_CM_ABOUT_OTHER;
}

static bool is_connecting(enum cm_state state)
{
	return state == CM_REQ_SENT || state == CM_REQ_RECEIVED || state == CM_REP_SENT ||
	       state == CM_REP_RECEIVED;
}

int cm_machine_reject(struct cm_machine *machine, enum ib_cm_reason reason, const void *data,
		      size_t size, uint64_t now_ms)
{
	struct ib_cm_rej *rej = &machine->message.rej;

	if (!is_connecting(machine->state) || size > sizeof(rej->private_data))
		return -EINVAL;
	compose(machine, UMAD_CM_ATTR_REJ);
	ib_set(rej, IB_CM_SUBJECT, subject_of(machine->state));
	rej->reason = htobe16(reason);
	if (size)
		memcpy(rej->private_data, data, size);
	if (reason == IB_CM_REJ_TIMEOUT) {
		/* The peer may not have told us its id, so it finds the connection by ours. */
		__be64 guid = htobe64(machine->local_guid);

		memcpy(rej->info, &guid, sizeof(guid));
		ib_set(rej, IB_CM_REJ_INFO_LENGTH, sizeof(guid));
	}
	close_down(machine, now_ms);
	return 0;
}

int cm_machine_disconnect(struct cm_machine *machine, uint64_t now_ms)
{
	if (machine->state == CM_DREQ_RECEIVED) {
		compose(machine, UMAD_CM_ATTR_DREP);
		enter_timewait(machine, now_ms);
		return 0;
	}
	if (machine->state != CM_ESTABLISHED)
		return -EINVAL;
	begin_exchange(machine);
	ib_cm_set24(compose(machine, UMAD_CM_ATTR_DREQ)->dreq.remote_qpn, machine->remote_qpn);
	await_answer(machine, CM_DREQ_SENT, now_ms);
	return 0;
}

int cm_machine_establish(struct cm_machine *machine)
{
	if (machine->state != CM_REP_SENT)
		return machine->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	rest_in(machine, CM_ESTABLISHED);
	return 0;
}

int cm_machine_sidr_request(struct cm_machine *machine, const struct ib_cm_sidr_req *req,
			    uint64_t now_ms)
{
	if (machine->state != CM_IDLE)
		return -EINVAL;
	begin_exchange(machine);
	compose(machine, UMAD_CM_ATTR_SIDR_REQ)->sidr_req = *req;
	machine->message.sidr_req.request_id = htobe32(machine->local_id);
	take_sidr_timing(machine);
	await_answer(machine, CM_SIDR_SENT, now_ms);
	return 0;
}

int cm_machine_sidr_reply(struct cm_machine *machine, const struct ib_cm_sidr_rep *rep,
			  uint64_t now_ms)
{
	if (machine->state != CM_SIDR_RECEIVED)
		return -EINVAL;
	compose(machine, UMAD_CM_ATTR_SIDR_REP)->sidr_rep = *rep;
	machine->message.sidr_rep.request_id = htobe32(machine->remote_id);
	close_down(machine, now_ms);
	return 0;
}

void cm_machine_abandon(struct cm_machine *machine, uint64_t now_ms)
{
	const struct ib_cm_sidr_rep refusal = { .status = IB_CM_SIDR_REJECTED };

	if (machine->state == CM_REQ_SENT)
		cm_machine_reject(machine, IB_CM_REJ_TIMEOUT, NULL, 0, now_ms);
	else if (is_connecting(machine->state))
		cm_machine_reject(machine, IB_CM_REJ_CONSUMER, NULL, 0, now_ms);
	else if (machine->state == CM_SIDR_SENT)
		rest_in(machine, CM_IDLE);
	else if (machine->state == CM_SIDR_RECEIVED)
		cm_machine_sidr_reply(machine, &refusal, now_ms);
	else
		cm_machine_disconnect(machine, now_ms);
}

/* The peer has asked twice, so our owner is slow: asks the peer to be patient. */
static void send_mra(struct cm_machine *machine)
{
	struct ib_cm_mra *mra = &compose(machine, UMAD_CM_ATTR_MRA)->mra;

	ib_set(mra, IB_CM_SUBJECT, subject_of(machine->state));
	ib_set(mra, IB_CM_MRA_TIMEOUT, CM_MRA_SERVICE_TIME);
}

static void repeat_if_last(struct cm_machine *machine, uint16_t attribute)
{
	machine->must_send |= last_sent(machine, attribute);
}

static enum cm_news receive_req(struct cm_machine *machine, const struct ib_cm_mad *mad)
{
	if (machine->state == CM_IDLE) {
		machine->tid = mad->header.tid;
		machine->remote_id = be32toh(mad->req.local_id);
		machine->remote_qpn = ib_cm_get24(mad->req.qpn);
		take_timing(machine, &mad->req, ib_get(&mad->req, IB_CM_REQ_LOCAL_TIMEOUT));
		rest_in(machine, CM_REQ_RECEIVED);
		return CM_NEWS_REQUEST;
	}
	if (machine->state == CM_REQ_RECEIVED)
		send_mra(machine);
	else if (machine->state == CM_REP_SENT)
		repeat_if_last(machine, UMAD_CM_ATTR_REP);
	else
		repeat_if_last(machine, UMAD_CM_ATTR_REJ);
	return CM_NO_NEWS;
}

static enum cm_news receive_rep(struct cm_machine *machine, const struct ib_cm_rep *rep)
{
	if (machine->state == CM_REQ_SENT) {
		machine->remote_id = be32toh(rep->ids.local);
		machine->remote_qpn = ib_cm_get24(rep->qpn);
		rest_in(machine, CM_REP_RECEIVED);
		return CM_NEWS_REPLY;
	}
	if (machine->state == CM_REP_RECEIVED)
		send_mra(machine);
	repeat_if_last(machine, UMAD_CM_ATTR_RTU);
	repeat_if_last(machine, UMAD_CM_ATTR_REJ);
	return CM_NO_NEWS;
}

static void receive_mra(struct cm_machine *machine, const struct ib_cm_mra *mra, uint64_t now_ms)
{
	enum ib_cm_subject subject = ib_get(mra, IB_CM_SUBJECT);

	if ((machine->state == CM_REQ_SENT && subject == IB_CM_ABOUT_REQ) ||
	    (machine->state == CM_REP_SENT && subject == IB_CM_ABOUT_REP))
		machine->deadline_ms = now_ms + ib_cm_time_ms(ib_get(mra, IB_CM_MRA_TIMEOUT)) +
				       machine->round_trip_ms;
}

static enum cm_news receive_rej(struct cm_machine *machine, uint64_t now_ms)
{
	if (machine->state == CM_DREQ_SENT) {
		enter_timewait(machine, now_ms);
		return CM_NEWS_DISCONNECTED;
	}
	if (machine->state == CM_REQ_SENT)
		rest_in(machine, CM_IDLE);
	else if (is_connecting(machine->state) || machine->state == CM_ESTABLISHED)
		close_down(machine, now_ms);
	else
		return CM_NO_NEWS;
	return CM_NEWS_REJECTED;
}

static enum cm_news receive_dreq(struct cm_machine *machine, const struct ib_cm_mad *mad,
				 uint64_t now_ms)
{
	enum cm_state state = machine->state;

	if (ib_cm_get24(mad->dreq.remote_qpn) != machine->local_qpn)
		return CM_NO_NEWS;
	if (state == CM_TIMEWAIT || state == CM_CLOSED) {
		machine->tid = mad->header.tid;
		compose(machine, UMAD_CM_ATTR_DREP);
		return CM_NO_NEWS;
	}
	if (state != CM_ESTABLISHED && state != CM_REP_SENT && state != CM_DREQ_SENT)
		return CM_NO_NEWS;
	machine->tid = mad->header.tid;
	rest_in(machine, CM_DREQ_RECEIVED);
	/* When two DREQs cross, our owner has already agreed. */
	if (state == CM_DREQ_SENT)
		cm_machine_disconnect(machine, now_ms);
	return CM_NEWS_DISCONNECTED;
}

static enum cm_news receive_sidr_req(struct cm_machine *machine, const struct ib_cm_mad *mad)
{
	if (machine->state != CM_IDLE) {
		repeat_if_last(machine, UMAD_CM_ATTR_SIDR_REP);
		return CM_NO_NEWS;
	}
	machine->tid = mad->header.tid;
	machine->remote_id = be32toh(mad->sidr_req.request_id);
	take_sidr_timing(machine);
	rest_in(machine, CM_SIDR_RECEIVED);
	return CM_NEWS_REQUEST;
}

enum cm_news cm_machine_receive(struct cm_machine *machine, const struct ib_cm_mad *mad,
				uint64_t now_ms)
{
	uint16_t attribute = be16toh(mad->header.attr_id);

	if (machine->remote_id && be32toh(mad->ids.local) != machine->remote_id)
		return CM_NO_NEWS;
	switch (attribute) {
	case UMAD_CM_ATTR_REQ:
		return receive_req(machine, mad);
	case UMAD_CM_ATTR_REP:
		return receive_rep(machine, &mad->rep);
	case UMAD_CM_ATTR_MRA:
		receive_mra(machine, &mad->mra, now_ms);
		return CM_NO_NEWS;
	case UMAD_CM_ATTR_REJ:
		return receive_rej(machine, now_ms);
	case UMAD_CM_ATTR_RTU:
		return cm_machine_establish(machine) ? CM_NO_NEWS : CM_NEWS_ESTABLISHED;
	case UMAD_CM_ATTR_DREQ:
		return receive_dreq(machine, mad, now_ms);
	case UMAD_CM_ATTR_DREP:
		if (machine->state != CM_DREQ_SENT)
			return CM_NO_NEWS;
		enter_timewait(machine, now_ms);
		return CM_NEWS_DISCONNECTED;
	case UMAD_CM_ATTR_SIDR_REQ:
		return receive_sidr_req(machine, mad);
	case UMAD_CM_ATTR_SIDR_REP:
		if (machine->state != CM_SIDR_SENT)
			return CM_NO_NEWS;
		rest_in(machine, CM_IDLE);
		return CM_NEWS_REPLY;
	default:
		return CM_NO_NEWS;
	}
}

enum cm_news cm_machine_expire(struct cm_machine *machine, uint64_t now_ms)
{
	enum cm_state state = machine->state;

	if (!machine->deadline_ms || now_ms < machine->deadline_ms)
		return CM_NO_NEWS;
	if (state == CM_TIMEWAIT || state == CM_CLOSED) {
		rest_in(machine, CM_IDLE);
		return state == CM_TIMEWAIT ? CM_NEWS_TIMEWAIT_OVER : CM_NO_NEWS;
	}
	if (machine->retries_left) {
		machine->retries_left--;
		machine->deadline_ms = now_ms + machine->timeout_ms;
		machine->must_send = true;
		return CM_NO_NEWS;
	}
	if (state == CM_DREQ_SENT) {
		enter_timewait(machine, now_ms);
		return CM_NEWS_DISCONNECT_TIMED_OUT;
	}
	if (state == CM_SIDR_SENT)
		rest_in(machine, CM_IDLE);
	else
		cm_machine_reject(machine, IB_CM_REJ_TIMEOUT, NULL, 0, now_ms);
	return CM_NEWS_UNREACHABLE;
}

bool cm_answer_stray(const struct ib_cm_mad *mad, struct ib_cm_mad *answer)
{
	if (mad->header.attr_id == htobe16(UMAD_CM_ATTR_DREQ)) {
		start_message(answer, UMAD_CM_ATTR_DREP, mad->header.tid);
	} else if (mad->header.attr_id == htobe16(UMAD_CM_ATTR_REP)) {
		start_message(answer, UMAD_CM_ATTR_REJ, mad->header.tid);
		ib_set(&answer->rej, IB_CM_SUBJECT, IB_CM_ABOUT_REP);
		answer->rej.reason = htobe16(IB_CM_REJ_INVALID_COMM_ID);
	} else {
		return false;
	}
	answer->ids = (struct ib_cm_ids){ mad->ids.remote, mad->ids.local };
	return true;
}
