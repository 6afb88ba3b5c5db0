/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Queue pairs. Between connected ones runs InfiniBand's own transport protocol, with sequence
 * numbers, acknowledgements and retries, so that a lost packet or a missing receive has the
 * effect that it has on hardware. Sequence numbers have 32 bits here, of which 24 show.
 */
#pragma once

#include "hca/verbs/device.h"
#include "hca/verbs/receive_queue.h"
#include "hca/verbs/route.h"
#include "hca/verbs/send_queue.h"
#include "hca/verbs/stream.h"

struct requester {
	uint32_t acked;	     /* the first sequence number not yet acknowledged */
	uint32_t psn;	     /* the next to transmit */
	uint32_t unassigned; /* the first that no request has */
	uint8_t fetches;     /* reads and atomics that are started and not complete */
	uint8_t retries, not_ready_retries; /* used since the last progress */
	bool paused;			    /* until the deadline, after receiver-not-ready */
	bool recovering;		    /* it has gone back for a lost response */
	bool probing;			    /* the deadline has passed; see peer_is_behind() */
	uint32_t probe;
	uint32_t next_member; /* of the group to which a datagram is half sent */
	uint64_t deadline_ns; /* 0 until the next look at the timers sets it */
};

/* A read or an atomic whose response is still to be sent, or may be asked for again. */
struct fetch {
	uint64_t address; /* or the atomic's result */
	uint32_t psn, key, remaining;
	bool atomic, begun;
};

struct responder {
	uint32_t offset;  /* into the message in progress */
	uint32_t nak_psn; /* with `nak_sent`: packets after it are dropped in silence */
	uint8_t opcode;	  /* of the message in progress */
	bool in_message;
	bool holds_receive; /* `held_receive` is taken and not complete */
	bool nak_sent;
	uint8_t owed; /* the syndrome of an acknowledgement still to send, or 0 */
	uint8_t fetch_head, fetch_tail, atomics_done;
	bool established; /* a packet has come, or the state is past RTR */
};

struct qp {
	struct object object;
	struct list run_link; /* on engine.ready, or stalled on a peer */
	struct segment_qp *shared;

	uint32_t qpn, peer_qpn, port, domain_handle;
	uint8_t type, state, mtu, pkey_index;
	uint8_t read_depth; /* max_rd_atomic */
	bool overran;	    /* a completion was lost, so it must fail */
	struct cq *send_cq, *recv_cq;
	struct receive_queue *receives; /* its own, or its shared queue's */

	struct send_queue sends;
	struct requester requester;
	struct responder responder;
	struct list timer_link; /* on engine.waiting */
	struct path path;
	struct receive_queue own_receives;
	struct address address;
	struct stream stream;

	uint32_t qkey;
	uint8_t timeout, retry_count, not_ready_retry_count, not_ready_timer;
	bool announce_drained;
	unsigned attachments; /* multicast groups */
	struct object *domain;
	struct srq *srq;
	struct receive *held_receive;
	struct batch *batch;   /* where ibv_wr_*() builds requests */
	struct fetch *fetches; /* DEVICE_READS_MAX pending, then as many past atomics */
};

struct qp *qp_refuse_inherited(const struct qp *qp);

/* Needs no lock. */
static inline struct qp *qp_unless_inherited(struct qp *qp)
{
	return unlikely(object_inherited(&qp->object)) ? qp_refuse_inherited(qp) : qp;
}

/* NULL unless the handle names a queue pair that this process can use. */
static inline struct qp *qp_find(const struct context *context, uint32_t handle)
{
	struct qp *qp = object_find(context, handle, OBJECT_QP);

	return qp ? qp_unless_inherited(qp) : NULL;
}

static inline bool psn_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline uint16_t qp_pkey(const struct qp *qp)
{
	return port_at(qp->port)->pkeys[qp->pkey_index];
}

static inline bool qp_can_receive(const struct qp *qp)
{
	return qp->state >= IBV_QPS_RTR && qp->state != IBV_QPS_ERR;
}

/* Has engine_finish() run it. */
static inline void qp_make_ready(struct qp *qp)
{
	list_append_once(&engine.ready, &qp->run_link);
}

bool qp_resolve_path(struct qp *qp);

/* A connected queue pair's path, brought up to date. NULL if out of memory. */
static inline const struct path *qp_path(struct qp *qp)
{
	return likely(path_is_current(&qp->path)) || qp_resolve_path(qp) ? &qp->path : NULL;
}

static inline void qp_address_packet(const struct qp *qp, struct packet *header)
{
	header->mtu = qp->mtu;
	header->sl = qp->address.sl;
	header->qpn = qp->peer_qpn;
	header->slid = qp->path.slid;
	header->dlid = qp->path.route->dlid;
	header->pkey = qp->path.route->pkey;
}

/* Addresses a connected queue pair's reserved packet, and sends it. */
void qp_transmit(struct qp *qp, struct packet *header, const void *payload);

/* Sends whatever it owes and can. */
void qp_run(struct qp *qp);

/* Sets to work on the requests just posted. */
void qp_ring_doorbell(struct qp *qp);

/* NULL unless the number is of a queue pair of this process. */
struct qp *qp_by_number(uint32_t qpn);

/* Hands a packet from a ring to its queue pair. */
void qp_receive(const struct packet *packet, const void *payload);

/* Whether a packet's P_Key may reach it. Counts a violation if not. */
bool qp_admits_pkey(const struct qp *qp, const struct packet *packet);
void qp_report_violation(const struct qp *qp, const struct packet *packet, bool q_key);

void qp_complete(struct qp *qp, struct cq *cq, const struct ibv_wc *completion, bool solicited);

/* Shows the state to peers. On return from closing it to them, none still touches its memory. */
void qp_set_state(struct qp *qp, enum ibv_qp_state state);
void qp_enter_error(struct qp *qp);
void qp_flush_receives(struct qp *qp);
void qp_reset(struct qp *qp);
void qp_destroy(struct qp *qp);

const char *qp_state_name(unsigned state);
const char *qp_type_name(unsigned type);

void qps_drop_peer(const struct peer *peer);
void qps_fail_all(void);
void qps_forget(void);

/* Whether to log a dropped packet, which a peer can cause without end. */
bool qp_may_explain_drop(void);

/* The rest is the transport: requester.c, recovery.c and responder.c. */

enum send_step {
	SEND_DONE,
	SEND_BLOCKED,
	SEND_FAILED
};

void requester_run(struct qp *qp);

/* Completes what has been acknowledged, or has failed locally, at the head of the queue. */
void requester_retire(struct qp *qp);

/* Fails the request at the head, and the queue pair with it. */
void requester_fail(struct qp *qp, enum ibv_wc_status status);

/* Takes an acknowledgement that came in no packet of its own. */
void requester_acknowledged(struct qp *qp, uint32_t psn);

/* Handles an answer. */
void requester_receive(struct qp *qp, const struct packet *packet, const void *payload);

/* Sets its timer going, unless it is. */
static inline void requester_watch(struct qp *qp)
{
	list_append_once(&engine.waiting, &qp->timer_link);
	progress_need_ticks();
}

void qps_check_timers(uint64_t now_ns);

/* The earliest time at which a look at all the timers is worth its cost. */
uint64_t qps_next_scan_ns(void);

void responder_receive(struct qp *qp, const struct packet *packet, const void *payload);
void responder_run(struct qp *qp);

/* Sends the acknowledgement that it owes, if there is room. */
void responder_send_owed(struct qp *qp);

/* Has engine_finish() acknowledge all that it has received. */
void responder_acknowledge(struct qp *qp);
