/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A queue pair's life, and the packets that reach it. */
#include "hca/verbs/qp.h"

#include "base/clock.h"
#include "base/log.h"
#include "hca/control.h"
#include "hca/verbs/capture.h"
#include "hca/verbs/command.h"
#include "hca/verbs/cq.h"
#include "hca/verbs/datagram.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/direct.h"
#include "hca/verbs/group.h"
#include "hca/verbs/hooks.h"
#include "hca/verbs/link.h"
#include "hca/verbs/pool.h"
#include "ib/packet.h"

#include <stdlib.h>
#include <string.h>

static struct pool indexes = { .limit = SEGMENT_QPS };
static struct qp **qp_by_index;
static uint32_t first_qpns[SEGMENT_QPS / FABRIC_QPN_BLOCK]; /* of each block; 0 until taken */
static uint32_t block_count;

const char *qp_state_name(unsigned state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "unknown";
}

const char *qp_type_name(unsigned type)
{
	if (type == IBV_QPT_RC)
		return "RC";
	return type == IBV_QPT_UC ? "UC" : "UD";
}

bool qp_may_explain_drop(void)
{
	static struct log_limit limit;

	return log_limit_allows(&limit, clock_now_ms());
}

struct qp *qp_refuse_inherited(const struct qp *qp)
{
	return refuse(NULL, "QP %#x: was made before fork(), so only the parent can use it",
		      qp->qpn);
}

bool qp_resolve_path(struct qp *qp)
{
	if (!path_resolve(&qp->path, qp->port, qp_pkey(qp), &qp->address, qp->peer_qpn, qp->mtu))
		return false;
	path_resolve_back(&qp->path);
	return true;
}

void qp_transmit(struct qp *qp, struct packet *header, const void *payload)
{
	const struct path *path = &qp->path;

	qp_address_packet(qp, header);
	if (unlikely(!path->fast) && capture_is_on())
		capture_packet(header, payload, header->length, qp->port, &qp->address);
	link_count(path->route, header->length, qp->mtu);
	link_commit(path, header);
}

void qp_run(struct qp *qp)
{
	if (unlikely(qp->overran) && qp->state != IBV_QPS_ERR) {
		hca_explain("QP %#x: fails, because its completion queue overran", qp->qpn);
		object_raise(&qp->object, IBV_EVENT_QP_FATAL);
		qp_enter_error(qp);
	}
	if (qp->responder.owed || qp->responder.fetch_head != qp->responder.fetch_tail)
		responder_run(qp);
	if (qp->sends.head != qp->sends.tail)
		requester_run(qp);
}

void qp_ring_doorbell(struct qp *qp)
{
	if (unlikely(qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE))
		send_queue_flush(qp);
	else if (list_empty(&qp->run_link)) /* Otherwise it is waiting for room. */
		requester_run(qp);
	engine_finish();
}

void qp_complete(struct qp *qp, struct cq *cq, const struct ibv_wc *completion, bool solicited)
{
	if (likely(cq_push(cq, completion, solicited)) || qp->state == IBV_QPS_ERR)
		return;
	qp->overran = true;
	list_remove(&qp->run_link);
	qp_make_ready(qp);
}

void qp_report_violation(const struct qp *qp, const struct packet *packet, bool q_key)
{
	struct verbs_violation violation = {
		.port = qp->port,
		.key = q_key ? packet->datagram.qkey : packet->pkey,
		.source_qpn = qp->type == IBV_QPT_UD ? packet->datagram.source_qpn : qp->peer_qpn,
		.qpn = qp->qpn,
		.slid = packet->slid,
		.dlid = packet->dlid,
		.sl = packet->sl,
		.q_key = q_key,
	};

	hca_post(FABRIC_VERBS, VERBS_REPORT_VIOLATION, &violation, sizeof(violation));
	if (qp_may_explain_drop())
		hca_explain(
			"QP %#x: dropped a packet from LID %u, whose %s %#x does not match our %#x",
			qp->qpn, packet->slid, q_key ? "Q_Key" : "P_Key", violation.key,
			q_key ? qp->qkey : qp_pkey(qp));
}

bool qp_admits_pkey(const struct qp *qp, const struct packet *packet)
{
	if (likely(ib_pkey_match(packet->pkey, qp_pkey(qp))))
		return true;
	qp_report_violation(qp, packet, false);
	return false;
}

static bool is_of_transport(const struct qp *qp, const struct packet *packet)
{
	if (packet->opcode == PACKET_DATAGRAM)
		return qp->type == IBV_QPT_UD;
	return qp->type == (packet->flags & PACKET_UNRELIABLE ? IBV_QPT_UC : IBV_QPT_RC);
}

struct qp *qp_by_number(uint32_t qpn)
{
	uint32_t index;

	return likely(fabric_find_qp(engine.fabric, qpn, &index) == engine.process)
		       ? qp_by_index[index]
		       : NULL;
}

void qp_receive(const struct packet *packet, const void *payload)
{
	struct qp *qp;

	if (unlikely(packet->qpn == IB_QPN_MULTICAST)) {
		groups_receive(packet, payload);
		return;
	}
	qp = qp_by_number(packet->qpn);
	if (unlikely(!qp || !qp_can_receive(qp) || !is_of_transport(qp, packet) ||
		     !port_has_lid(port_at(qp->port), packet->dlid)))
		return;
	if (packet->opcode == PACKET_DATAGRAM) {
		datagram_receive(qp, packet, payload);
		return;
	}
	if (unlikely(packet->slid != qp->address.dlid || !qp_admits_pkey(qp, packet)))
		return;
	if (packet_is_answer(packet->opcode)) {
		requester_receive(qp, packet, payload);
		return;
	}
	if (packet->flags & PACKET_ACKNOWLEDGES)
		requester_acknowledged(qp, packet->immediate);
	if (likely(qp->state != IBV_QPS_ERR))
		responder_receive(qp, packet, payload);
}

void qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
	struct segment_qp *shared = qp->shared;
	bool was_open = shared->open;

	qp->state = shared->state = (uint8_t)state;
	qp->responder.established |= state == IBV_QPS_RTS;
	shared->open = qp_can_receive(qp) && qp->responder.established && qp->type != IBV_QPT_UD
			       ? qp->qpn
			       : 0;
	if (was_open && !shared->open)
		direct_revoke(0, qp->qpn);
}

static void flush_receive(struct qp *qp, const struct receive *receive)
{
	struct ibv_wc completion = {
		.wr_id = receive->wr_id,
		.status = IBV_WC_WR_FLUSH_ERR,
		.opcode = IBV_WC_RECV,
		.qp_num = qp->qpn,
	};

	qp_complete(qp, qp->recv_cq, &completion, false);
}

void qp_flush_receives(struct qp *qp)
{
	const struct receive *receive;

	if (qp->responder.holds_receive)
		flush_receive(qp, qp->held_receive);
	qp->responder.holds_receive = false;
	while ((receive = receive_queue_take(&qp->own_receives)))
		flush_receive(qp, receive);
}

static void halt(struct qp *qp, enum ibv_qp_state state)
{
	if (qp == engine.debtor)
		debt_pay();
	/* What it has carried out is acknowledged, as it would long have been on hardware. */
	if (qp->responder.owed == SYNDROME_ACK &&
	    qp->responder.fetch_head == qp->responder.fetch_tail)
		responder_send_owed(qp);
	qp_set_state(qp, state);
	list_remove(&qp->run_link);
	list_remove(&qp->timer_link);
	qp->responder.owed = 0;
	qp->responder.fetch_head = qp->responder.fetch_tail;
}

void qp_enter_error(struct qp *qp)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	halt(qp, IBV_QPS_ERR);
	send_queue_flush(qp);
	qp_flush_receives(qp);
	if (qp->srq)
		object_raise(&qp->object, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void qp_reset(struct qp *qp)
{
	struct send_queue *sends = &qp->sends;

	halt(qp, IBV_QPS_RESET);
	cq_purge(qp->send_cq, qp->qpn);
	cq_purge(qp->recv_cq, qp->qpn);
	sends->head = sends->next = sends->started = sends->tail = sends->unreported = 0;
	qp->own_receives.head = qp->own_receives.tail;
	qp->requester = (struct requester){ 0 };
	qp->responder = (struct responder){ 0 };
	qp->path = (struct path){ 0 };
	qp->stream = (struct stream){ 0 };
	qp->overran = false;
	qp->announce_drained = false;
}

static int take_number(struct qp *qp)
{
	uint32_t index;

	if (!qp_by_index)
		qp_by_index = calloc(SEGMENT_QPS, sizeof(struct qp *));
	index = qp_by_index ? pool_take(&indexes) : 0;
	if (!index)
		return refuse(-ENOMEM, "ibv_create_qp: a process can have %d queue pairs",
			      SEGMENT_QPS - 1);
	while (index / FABRIC_QPN_BLOCK >= block_count) {
		struct hca_call call = {
			.service = FABRIC_VERBS,
			.op = VERBS_TAKE_QPNS,
			.reply = &first_qpns[block_count],
			.reply_size = sizeof(*first_qpns),
		};
		int rc = hca_call(&call);

		if (rc) {
			pool_give_back(&indexes, index);
			return rc;
		}
		block_count++;
	}
	qp->qpn = first_qpns[index / FABRIC_QPN_BLOCK] + index % FABRIC_QPN_BLOCK;
	qp->shared = &engine.segment->qps[index];
	*qp->shared = (struct segment_qp){ .qpn = qp->qpn,
					   .domain = qp->domain_handle,
					   .type = qp->type };
	qp_by_index[index] = qp;
	return 0;
}

static void free_qp(struct qp *qp)
{
	extended_qp_release(qp);
	free(qp->fetches);
	free(qp->held_receive);
	free(qp->own_receives.entries);
	free(qp->sends.entries);
	object_free(&qp->object);
}

static void count_uses(struct qp *qp, int change)
{
	qp->domain->users += (uint32_t)change;
	qp->send_cq->object.users += (uint32_t)change;
	qp->recv_cq->object.users += (uint32_t)change;
	if (qp->srq)
		qp->srq->object.users += (uint32_t)change;
}

static int set_up(struct qp *qp, const struct ib_uverbs_ex_create_qp *in)
{
	struct context *context = qp->object.context;
	int rc;

	qp->domain = object_find(context, in->pd_handle, OBJECT_DOMAIN);
	qp->send_cq = object_find(context, in->send_cq_handle, OBJECT_CQ);
	qp->recv_cq = object_find(context, in->recv_cq_handle, OBJECT_CQ);
	qp->srq = in->is_srq ? object_find(context, in->srq_handle, OBJECT_SRQ) : NULL;
	if (!qp->domain || !qp->send_cq || !qp->recv_cq || (in->is_srq && !qp->srq))
		return refuse(
			-EINVAL,
			"ibv_create_qp: its domain and queues must all be of one open device");
	qp->object.user_handle = in->user_handle;
	qp->domain_handle = in->pd_handle;
	qp->type = in->qp_type;
	qp->port = context->node->first_port + 1;
	qp->receives = qp->srq ? &qp->srq->queue : &qp->own_receives;
	list_init(&qp->run_link);
	list_init(&qp->timer_link);
	rc = send_queue_init(&qp->sends, in->max_send_wr, in->max_send_sge, in->max_inline_data,
			     qp->type == IBV_QPT_UD);
	if (!rc && !qp->srq)
		rc = receive_queue_init(qp->receives, in->max_recv_wr, in->max_recv_sge,
					in->pd_handle);
	if (rc)
		return rc;
	qp->sends.signal_all = in->sq_sig_all;
	qp->held_receive = malloc(qp->receives->stride);
	qp->fetches = calloc(2, DEVICE_READS_MAX * sizeof(*qp->fetches));
	return qp->held_receive && qp->fetches && !extended_qp_take(qp) ? take_number(qp) : -ENOMEM;
}

int command_create_qp(struct command *command)
{
	/* The plain command is a response address and then the start of the extended one. */
	const struct ib_uverbs_ex_create_qp *in =
		(const void *)((const uint64_t *)command->in + !command->extended);
	struct ib_uverbs_ex_create_qp_resp *out = command->out;
	struct qp *qp;
	int rc;

	if (in->qp_type != IBV_QPT_RC && in->qp_type != IBV_QPT_UC && in->qp_type != IBV_QPT_UD)
		return refuse(-EOPNOTSUPP,
			      "ibv_create_qp: type %u is not supported; RC, UC and UD are",
			      in->qp_type);
	if (command->extended && (in->comp_mask || in->create_flags))
		return refuse(
			-EOPNOTSUPP,
			"ibv_create_qp_ex: creation flags and receive hashing are not supported");
	rc = engine_start();
	if (rc)
		return rc;
	qp = object_create(command->context, OBJECT_QP, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	rc = set_up(qp, in);
	if (rc) {
		free_qp(qp);
		return rc;
	}
	count_uses(qp, 1);
	extended_cq_take(qp->send_cq);
	extended_cq_take(qp->recv_cq);
	*(struct rxe_create_qp_resp *)command->driver_out =
		(struct rxe_create_qp_resp){ UNUSED_QUEUE, UNUSED_QUEUE };
	out->base = (struct ib_uverbs_create_qp_resp){
		.qp_handle = qp->object.handle,
		.qpn = qp->qpn,
		.max_send_wr = qp->sends.capacity,
		.max_recv_wr = qp->own_receives.capacity,
		.max_send_sge = qp->sends.sge_max,
		.max_recv_sge = qp->own_receives.sge_max,
		.max_inline_data = qp->sends.inline_max,
	};
	if (command->extended)
		out->response_length = sizeof(*out);
	return 0;
}

void qp_destroy(struct qp *qp)
{
	if (!object_inherited(&qp->object)) {
		uint32_t index = (uint32_t)(qp->shared - engine.segment->qps);

		groups_leave_all(qp);
		qp_reset(qp);
		windows_leave_qp(qp->qpn);
		qp->shared->qpn = 0;
		qp_by_index[index] = NULL;
		pool_give_back(&indexes, index);
	}
	object_withdraw_events(&qp->object);
	count_uses(qp, -1);
	free_qp(qp);
}

int command_destroy_qp(struct command *command)
{
	const struct ib_uverbs_destroy_qp *in = command->in;
	struct ib_uverbs_destroy_qp_resp *out = command->out;
	struct qp *qp = object_find(command->context, in->qp_handle, OBJECT_QP);

	if (!qp)
		return -EINVAL;
	if (qp->attachments && !object_inherited(&qp->object))
		return refuse(-EBUSY,
			      "QP %#x: cannot be destroyed while attached to a multicast group",
			      qp->qpn);
	/* On hardware, whatever has reached the port by now has been handled and acknowledged. */
	engine_progress();
	out->events_reported = qp->object.events_read;
	qp_destroy(qp);
	return 0;
}

void qps_drop_peer(const struct peer *peer)
{
	for (uint32_t index = 1; index <= indexes.highest; index++) {
		struct qp *qp = qp_by_index[index];

		if (qp && qp->path.peer == peer) {
			qp->path = (struct path){ 0 };
			qp->requester.probing = false;
		}
	}
}

void qps_fail_all(void)
{
	for (uint32_t index = 1; index <= indexes.highest; index++) {
		if (qp_by_index[index] && qp_by_index[index]->state != IBV_QPS_RESET)
			qp_enter_error(qp_by_index[index]);
	}
}

void qps_forget(void)
{
	pool_reset(&indexes);
	free(qp_by_index);
	qp_by_index = NULL;
	block_count = 0;
}
