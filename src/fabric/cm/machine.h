/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One end of a connection, or of a service ID resolution (SIDR), as the CM protocol sees it. It
 * does no I/O and reads no clock. After any call, its driver sends `message` if `must_send` is
 * set, and calls cm_machine_expire() at `deadline_ms` unless that is 0.
 */
#pragma once

#include "ib/cm.h"

/* The values that Linux's rdma_cm uses. The two times are exponents; see ib_cm_time_ms(). */
enum {
	CM_RESPONSE_TIME = 20,
	CM_MRA_SERVICE_TIME = 24,
	CM_RETRIES = 15,
};

enum cm_state {
	CM_IDLE, /* not yet begun, or over */
	CM_REQ_SENT,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_REP_RECEIVED,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RECEIVED,
	CM_TIMEWAIT,
	CM_SIDR_SENT,
	CM_SIDR_RECEIVED,
	CM_CLOSED, /* over, but still repeats its last answer to a peer that missed it */
};

/* What the owner of the connection must be told. */
enum cm_news {
	CM_NO_NEWS,
	CM_NEWS_REQUEST, /* a REQ or a SIDR_REQ */
	CM_NEWS_REPLY,	 /* a REP or a SIDR_REP */
	CM_NEWS_REJECTED,
	CM_NEWS_ESTABLISHED,
	CM_NEWS_DISCONNECTED,
	CM_NEWS_UNREACHABLE,
	CM_NEWS_DISCONNECT_TIMED_OUT,
	CM_NEWS_TIMEWAIT_OVER,
};

/* Set the first three members and zero the rest. */
struct cm_machine {
	uint32_t local_id;
	uint64_t local_guid;
	uint32_t tid_high;

	enum cm_state state;
	uint32_t remote_id;
	uint32_t local_qpn, remote_qpn;
	__be64 tid; /* of the exchange in progress */
	uint32_t timeout_ms;
	uint32_t round_trip_ms;
	uint8_t max_retries, retries_left;
	uint64_t deadline_ms;
	bool must_send;
	struct ib_cm_mad message; /* the last one sent */
};

/*
 * The owner's moves. Each returns 0, or -EINVAL in a state that does not allow it. The machine
 * fills in the ids of the messages that it is given.
 */
int cm_machine_request(struct cm_machine *machine, const struct ib_cm_req *req, uint64_t now_ms);
int cm_machine_reply(struct cm_machine *machine, const struct ib_cm_rep *rep, uint64_t now_ms);
int cm_machine_confirm(struct cm_machine *machine);
int cm_machine_reject(struct cm_machine *machine, enum ib_cm_reason reason, const void *data,
		      size_t size, uint64_t now_ms);

/* Sends a DREQ, or the DREP that the peer is waiting for. */
int cm_machine_disconnect(struct cm_machine *machine, uint64_t now_ms);

/* Data has overtaken the RTU. Returns -EISCONN if the RTU has come after all. */
int cm_machine_establish(struct cm_machine *machine);

int cm_machine_sidr_request(struct cm_machine *machine, const struct ib_cm_sidr_req *req,
			    uint64_t now_ms);
int cm_machine_sidr_reply(struct cm_machine *machine, const struct ib_cm_sidr_rep *rep,
			  uint64_t now_ms);

/* The owner is gone: tells the peer, in whatever way suits the state. */
void cm_machine_abandon(struct cm_machine *machine, uint64_t now_ms);

enum cm_news cm_machine_receive(struct cm_machine *machine, const struct ib_cm_mad *mad,
				uint64_t now_ms);
enum cm_news cm_machine_expire(struct cm_machine *machine, uint64_t now_ms);

/* The answer to a message for which there is no machine. False if it deserves none. */
bool cm_answer_stray(const struct ib_cm_mad *mad, struct ib_cm_mad *answer);
