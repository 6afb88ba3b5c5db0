/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* ibv_modify_qp() and ibv_query_qp(), with the state rules of the specification's section 11.2.4.
 */
#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/datagram.h"
#include "hca/verbs/qp.h"
#include "ib/packet.h"

#include <stdio.h>
#include <string.h>

enum {
	READ_DEPTHS = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC,
	RETRIES = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
	MIGRATION = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
	KEYS = IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY,
	WHILE_SENDING = IBV_QP_CUR_STATE | KEYS | MIGRATION | IBV_QP_MIN_RNR_TIMER,

	RC_ONLY = READ_DEPTHS | RETRIES | IBV_QP_MIN_RNR_TIMER,
	CONNECTED_ONLY = IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			 IBV_QP_RQ_PSN | MIGRATION,

	TIMER_MAX = 31,
	RETRY_MAX = 7,
};

/* The attributes of all transports together; each has only those that apply to it. */
static const struct transition {
	enum ibv_qp_state from, to;
	uint32_t required, optional;
} transitions[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | KEYS, 0 },
	{ IBV_QPS_INIT, IBV_QPS_INIT, 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | KEYS },
	{ IBV_QPS_INIT, IBV_QPS_RTR,
	  IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	  IBV_QP_ALT_PATH | IBV_QP_PKEY_INDEX | KEYS },
	{ IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | RETRIES | IBV_QP_MAX_QP_RD_ATOMIC,
	  WHILE_SENDING },
	{ IBV_QPS_RTS, IBV_QPS_RTS, 0, WHILE_SENDING },
	{ IBV_QPS_RTS, IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	{ IBV_QPS_SQD, IBV_QPS_RTS, 0, WHILE_SENDING },
	{ IBV_QPS_SQD, IBV_QPS_SQD, 0, IBV_QP_PKEY_INDEX | IBV_QP_AV | KEYS | MIGRATION | RC_ONLY },
	{ IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | KEYS },
};

static const char *attribute_names(uint32_t mask, char *out, size_t size)
{
	static const char *const names[] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
	};
	size_t used = 0;

	for (unsigned bit = 0; bit < 32 && used < size; bit++) {
		if (mask & 1U << bit)
			used += (size_t)snprintf(
				out + used, size - used, "%sIBV_QP_%s", used ? ", " : "",
				bit < ARRAY_SIZE(names) ? names[bit] : "(unknown)");
	}
	return out;
}

static uint32_t applicable(const struct qp *qp)
{
	if (qp->type == IBV_QPT_UD)
		return ~(uint32_t)(RC_ONLY | CONNECTED_ONLY);
	return ~(uint32_t)(IBV_QP_QKEY | (qp->type == IBV_QPT_UC ? RC_ONLY : 0));
}

static int check_transition(const struct qp *qp, unsigned to, uint32_t mask)
{
	static const struct transition bare = { 0 };
	const char *from_name = qp_state_name(qp->state), *to_name = qp_state_name(to);
	const struct transition *rule = to == IBV_QPS_RESET || to == IBV_QPS_ERR ? &bare : NULL;
	uint32_t missing, extra;
	char names[400];

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
		if (transitions[i].from == qp->state && transitions[i].to == to)
			rule = &transitions[i];
	}
	if (!rule)
		return refuse(-EINVAL, "QP %#x: ibv_modify_qp cannot go from %s to %s", qp->qpn,
			      from_name, to_name);
	missing = rule->required & applicable(qp) & ~mask;
	extra = mask & ~(((rule->required | rule->optional) & applicable(qp)) | IBV_QP_STATE);
	if (missing || extra)
		return refuse(-EINVAL, "QP %#x: ibv_modify_qp from %s to %s on %s %s %s", qp->qpn,
			      from_name, to_name, qp_type_name(qp->type),
			      missing ? "also needs" : "does not take",
			      attribute_names(missing ? missing : extra, names, sizeof(names)));
	return 0;
}

static int check_values(const struct qp *qp, const struct ib_uverbs_modify_qp *in)
{
	const struct {
		uint32_t attribute;
		const char *name;
		uint32_t value, least, most;
	} ranges[] = {
		{ IBV_QP_PORT, "port_num", in->port_num, 1, qp->object.context->node->port_count },
		{ IBV_QP_PKEY_INDEX, "pkey_index", in->pkey_index, 0, FABRIC_PKEYS - 1 },
		{ IBV_QP_PATH_MTU, "path_mtu", in->path_mtu, IBV_MTU_256, FABRIC_MTU },
		{ IBV_QP_DEST_QPN, "dest_qp_num", in->dest_qp_num, 0, IB_24_BITS },
		{ IBV_QP_TIMEOUT, "timeout", in->timeout, 0, TIMER_MAX },
		{ IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", in->min_rnr_timer, 0, TIMER_MAX },
		{ IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", in->max_rd_atomic, 0,
		  DEVICE_READS_MAX },
		{ IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", in->max_dest_rd_atomic, 0,
		  DEVICE_READS_MAX },
		{ IBV_QP_CUR_STATE, "cur_qp_state", in->cur_qp_state, qp->state, qp->state },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		if ((in->attr_mask & ranges[i].attribute) &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return refuse(-EINVAL,
				      "QP %#x: ibv_modify_qp: %s is %u, and must be from %u to %u",
				      qp->qpn, ranges[i].name, ranges[i].value, ranges[i].least,
				      ranges[i].most);
	}
	if ((in->attr_mask & IBV_QP_ALT_PATH) ||
	    ((in->attr_mask & IBV_QP_PATH_MIG_STATE) && in->path_mig_state != IBV_MIG_MIGRATED))
		return refuse(-EOPNOTSUPP, "QP %#x: automatic path migration is not supported",
			      qp->qpn);
	return 0;
}

static struct address address_of(const struct ib_uverbs_qp_dest *in)
{
	struct address address = {
		.flow_label = in->flow_label,
		.dlid = in->dlid,
		.sl = in->sl,
		.path_bits = in->src_path_bits,
		.static_rate = in->static_rate,
		.port_number = in->port_num,
		.sgid_index = in->sgid_index,
		.hop_limit = in->hop_limit,
		.traffic_class = in->traffic_class,
		.global = in->is_global,
	};

	memcpy(&address.dgid, in->dgid, sizeof(address.dgid));
	return address;
}

static void apply_requester(struct qp *qp, const struct ib_uverbs_modify_qp *in)
{
	struct requester *requester = &qp->requester;
	uint32_t mask = in->attr_mask;

	if (mask & IBV_QP_SQ_PSN)
		requester->acked = requester->psn = requester->unassigned = in->sq_psn & IB_24_BITS;
	if (mask & IBV_QP_TIMEOUT)
		qp->timeout = in->timeout;
	/* Adapters keep the three bits that they have room for, and programs rely on it. */
	if (mask & IBV_QP_RETRY_CNT)
		qp->retry_count = in->retry_cnt & RETRY_MAX;
	if (mask & IBV_QP_RNR_RETRY)
		qp->not_ready_retry_count = in->rnr_retry & RETRY_MAX;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		qp->read_depth = in->max_rd_atomic;
}

static void apply(struct qp *qp, const struct ib_uverbs_modify_qp *in)
{
	struct segment_qp *shared = qp->shared;
	uint32_t mask = in->attr_mask;

	if (mask & IBV_QP_PORT)
		qp->port = shared->port = qp->object.context->node->first_port + in->port_num;
	if (mask & IBV_QP_PKEY_INDEX)
		qp->pkey_index = shared->pkey_index = (uint8_t)in->pkey_index;
	if (mask & IBV_QP_QKEY)
		qp->qkey = in->qkey;
	if (mask & IBV_QP_ACCESS_FLAGS)
		shared->access =
			(uint8_t)(in->qp_access_flags & (ACCESS_REMOTE | IBV_ACCESS_LOCAL_WRITE));
	if (mask & IBV_QP_AV) {
		qp->address = address_of(&in->dest);
		shared->peer_lid = qp->address.dlid;
	}
	if (mask & IBV_QP_PATH_MTU)
		qp->mtu = shared->mtu = in->path_mtu;
	if (mask & IBV_QP_DEST_QPN)
		qp->peer_qpn = shared->peer_qpn = in->dest_qp_num;
	if (mask & IBV_QP_RQ_PSN)
		shared->expected_psn = in->rq_psn & IB_24_BITS;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		qp->not_ready_timer = in->min_rnr_timer;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		shared->read_depth = in->max_dest_rd_atomic;
	if (mask & (IBV_QP_AV | IBV_QP_PKEY_INDEX | IBV_QP_PORT))
		qp->path = (struct path){ 0 };
	apply_requester(qp, in);
}

static void enter(struct qp *qp, enum ibv_qp_state state, bool announce_drained)
{
	if (state == IBV_QPS_RESET) {
		qp_reset(qp);
	} else if (state == IBV_QPS_ERR) {
		qp_enter_error(qp);
	} else {
		if (qp->state != state)
			qp->announce_drained = state == IBV_QPS_SQD && announce_drained;
		qp_set_state(qp, state);
		requester_retire(qp);
		qp_make_ready(qp);
	}
}

int command_modify_qp(struct command *command)
{
	const struct ib_uverbs_modify_qp *in = command->in;
	struct qp *qp = qp_find(command->context, in->qp_handle);
	struct address address = address_of(&in->dest);
	unsigned state;
	int rc;

	if (!qp)
		return -EINVAL;
	if (in->attr_mask & IBV_QP_RATE_LIMIT)
		return refuse(-EOPNOTSUPP, "QP %#x: rate limits are not supported", qp->qpn);
	/* Whatever reached the port before this call meets the queue pair as it was. */
	engine_progress();
	state = in->attr_mask & IBV_QP_STATE ? in->qp_state : qp->state;
	rc = check_transition(qp, state, in->attr_mask);
	if (!rc)
		rc = check_values(qp, in);
	if (!rc && (in->attr_mask & IBV_QP_AV))
		rc = address_check(command->context, &address, "ibv_modify_qp");
	if (rc)
		return rc;
	apply(qp, in);
	enter(qp, state, (in->attr_mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && in->en_sqd_async_notify);
	if (command->extended)
		((struct ib_uverbs_ex_modify_qp_resp *)command->out)->response_length =
			(uint32_t)command->out_size;
	return 0;
}

static void describe_address(const struct address *address, struct ib_uverbs_qp_dest *out)
{
	*out = (struct ib_uverbs_qp_dest){
		.flow_label = address->flow_label,
		.dlid = address->dlid,
		.sgid_index = address->sgid_index,
		.hop_limit = address->hop_limit,
		.traffic_class = address->traffic_class,
		.sl = address->sl,
		.src_path_bits = address->path_bits,
		.static_rate = address->static_rate,
		.is_global = address->global,
		.port_num = address->port_number,
	};
	memcpy(out->dgid, &address->dgid, sizeof(out->dgid));
}

int command_query_qp(struct command *command)
{
	const struct ib_uverbs_query_qp *in = command->in;
	struct ib_uverbs_query_qp_resp *out = command->out;
	const struct qp *qp = qp_find(command->context, in->qp_handle);

	if (!qp)
		return -EINVAL;
	engine_progress();
	*out = (struct ib_uverbs_query_qp_resp){
		.max_send_wr = qp->sends.capacity,
		.max_recv_wr = qp->own_receives.capacity,
		.max_send_sge = qp->sends.sge_max,
		.max_recv_sge = qp->own_receives.sge_max,
		.max_inline_data = qp->sends.inline_max,
		.qkey = qp->qkey,
		.rq_psn = qp->shared->expected_psn & IB_24_BITS,
		.sq_psn = qp->requester.psn & IB_24_BITS,
		.dest_qp_num = qp->peer_qpn,
		.qp_access_flags = qp->shared->access,
		.pkey_index = qp->pkey_index,
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.path_mtu = qp->type == IBV_QPT_UD ? port_at(qp->port)->mtu : qp->mtu,
		.sq_draining = qp->state == IBV_QPS_SQD && qp->sends.head != qp->sends.started,
		.max_rd_atomic = qp->read_depth,
		.max_dest_rd_atomic = qp->shared->read_depth,
		.min_rnr_timer = qp->not_ready_timer,
		.port_num = port_at(qp->port)->number,
		.timeout = qp->timeout,
		.retry_cnt = qp->retry_count,
		.rnr_retry = qp->not_ready_retry_count,
		.sq_sig_all = qp->sends.signal_all,
	};
	describe_address(&qp->address, &out->dest);
	return 0;
}
