/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One rdma_cm connection, and the greetings on it. */
#include "mix/agent_private.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	SENT = MIX_CALL_WORDS, /* in a wr_id, in place of a receive's index */
	INDEX_BITS = 8,
	SENDS_MAX = MIX_CALL_WORDS + 1, /* with a probe */
	PATIENCE_TICKS = 5,		/* for a first word to come, or a last one to go */
	RETRIES = 7,
	BATCH = 16,
};

static struct mix_call *create(struct mix_agent *agent)
{
	size_t count = agent->calls.count;
	struct mix_call *call;

	errno = EDQUOT;
	if (count - agent->leaving >= agent->config.calls_max ||
	    count >= 2 * (size_t)agent->config.calls_max)
		return NULL;
	errno = ENOMEM;
	if (mix_cq_reserve(agent->cq, 2 * (count + 1) * (MIX_CALL_WORDS + SENDS_MAX)) ||
	    !(call = calloc(1, sizeof(*call))))
		return NULL;
	do
		call->number = ++agent->last_call;
	while (!call->number || map_get_pointer(&agent->calls, call->number));
	if (map_put_pointer(&agent->calls, call->number, call)) {
		free(call);
		return NULL;
	}
	call->agent = agent;
	list_init(&call->failure);
	list_append(&agent->order, &call->link);
	if (!count)
		mix_agent_set_timer(agent, false);
	return call;
}

static void hang_up(struct mix_call *call)
{
	if (call->id && call->id->qp)
		rdma_destroy_qp(call->id);
	if (call->id)
		rdma_destroy_id(call->id);
	if (call->mr)
		ibv_dereg_mr(call->mr);
	call->id = NULL;
	call->mr = NULL;
	call->connected = false;
}

void mix_call_destroy(struct mix_call *call)
{
	hang_up(call);
	call->agent->leaving -= call->leaving;
	map_remove(&call->agent->calls, call->number);
	list_remove(&call->link);
	list_remove(&call->failure);
	free(call);
}

static void tell(struct mix_call *call, const struct mix_greeting *greeting)
{
	const struct mix_agent_config *config = &call->agent->config;
	struct mix_notice notice = { call->number, call->remote, call->route, *greeting };

	call->owned = true;
	config->heard(config->context, &notice);
}

/* The call may be gone afterwards. */
static void fail(struct mix_call *call, enum mix_word word)
{
	bool is_news = call->stage != MIX_OVER;

	if (!call->owned || call->leaving) {
		mix_call_destroy(call);
		return;
	}
	hang_up(call);
	list_remove(&call->failure);
	call->stage = MIX_OVER;
	if (is_news)
		tell(call, &(struct mix_greeting){ .word = word });
}

void mix_calls_report_failures(struct mix_agent *agent)
{
	struct mix_call *call;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a call leaves the list before it is freed */
	while ((call = list_first(&agent->failed, struct mix_call, failure)))
		fail(call, call->connected ? MIX_ABORT : MIX_UNREACHABLE);
}

static void fail_later(struct mix_call *call)
{
	list_append_once(&call->agent->failed, &call->failure);
	mix_agent_set_timer(call->agent, true);
}

static uint64_t work_id(const struct mix_call *call, unsigned index)
{
	return (uint64_t)call->number << INDEX_BITS | index;
}

static int create_qp(struct mix_call *call)
{
	struct mix_agent *agent = call->agent;
	struct ibv_qp_init_attr attr = { .send_cq = agent->cq,
					 .recv_cq = agent->cq,
					 .cap = { SENDS_MAX, MIX_CALL_WORDS, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	call->mr = ibv_reg_mr(agent->pd, &call->words, sizeof(call->words), IBV_ACCESS_LOCAL_WRITE);
	if (!call->mr || rdma_create_qp(call->id, agent->pd, &attr))
		return -ENOMEM;
	for (unsigned index = 0; index < MIX_CALL_WORDS; index++) {
		struct ibv_sge piece = { (uintptr_t)&call->words.in[index],
					 sizeof(struct mix_greeting), call->mr->lkey };
		struct ibv_recv_wr *bad, request = { work_id(call, index), NULL, &piece, 1 };

		if (ibv_post_recv(call->id->qp, &request, &bad))
			return -ENOMEM;
	}
	return 0;
}

/* With no greeting, an empty write, which fails if the peer cannot be reached. */
static int transmit(struct mix_call *call, const struct mix_greeting *greeting)
{
	struct ibv_sge piece = { (uintptr_t)greeting, greeting ? mix_greeting_size(greeting) : 0,
				 call->mr->lkey };
	struct ibv_send_wr *bad, request = { .wr_id = work_id(call, SENT),
					     .sg_list = &piece,
					     .num_sge = !!greeting,
					     .opcode = greeting ? IBV_WR_SEND : IBV_WR_RDMA_WRITE };
	int rc = ibv_post_send(call->id->qp, &request, &bad);

	call->unfinished += !rc;
	return -rc;
}

static int learn_route(struct mix_call *call)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attr;

	if (ibv_query_qp(call->id->qp, &attr, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_PKEY_INDEX,
			 &unused))
		return -EIO;
	call->route = (struct mix_route){ .lid = attr.ah_attr.dlid,
					  .pkey_index = attr.pkey_index,
					  .service_level = attr.ah_attr.sl,
					  .mtu = attr.path_mtu,
					  .global = attr.ah_attr.is_global,
					  .gid_index = attr.ah_attr.grh.sgid_index,
					  .hop_limit = attr.ah_attr.grh.hop_limit,
					  .traffic_class = attr.ah_attr.grh.traffic_class };
	memcpy(call->route.gid, &attr.ah_attr.grh.dgid, sizeof(call->route.gid));
	call->connected = true;
	return 0;
}

/* rdma_cm grants remote writes, which probes need, only to a peer that may read. */
static const struct rdma_conn_param terms = { .responder_resources = 1,
					      .initiator_depth = 1,
					      .retry_count = RETRIES,
					      .rnr_retry_count = RETRIES };

void mix_call_answer(struct mix_agent *agent, struct rdma_cm_id *id, uint64_t qualifier)
{
	struct mix_call *call = create(agent);
	struct rdma_conn_param param = terms;

	if (!call) {
		rdma_reject(id, NULL, 0);
		rdma_destroy_id(id);
		return;
	}
	id->context = call;
	call->id = id;
	call->qualifier = qualifier;
	call->remote.in = id->route.addr.dst_sin;
	if (create_qp(call) || rdma_accept(id, &param) || learn_route(call))
		mix_call_destroy(call);
}

static int request(struct mix_call *call)
{
	const __be32 magic = htobe32(MIX_WIRE_MAGIC);
	struct rdma_conn_param param = terms;

	param.private_data = &magic;
	param.private_data_len = sizeof(magic);
	return create_qp(call) || rdma_connect(call->id, &param);
}

static void disconnected(struct mix_call *call)
{
	struct mix_agent *agent = call->agent;
	uint32_t number = call->number;

	/* A last word came first, if there was one. */
	mix_calls_poll(agent);
	call = map_get_pointer(&agent->calls, number);
	if (call)
		fail(call, MIX_ABORT);
}

void mix_call_event(struct mix_call *call, enum rdma_cm_event_type event)
{
	switch (event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (rdma_resolve_route(call->id, (int)call->agent->config.resolve_ms))
			fail(call, MIX_UNREACHABLE);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (request(call))
			fail(call, MIX_ABORT);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (call->active && (learn_route(call) || transmit(call, &call->words.out[0])))
			fail(call, MIX_ABORT);
		break;
	case RDMA_CM_EVENT_REJECTED:
		fail(call, call->connected ? MIX_ABORT : MIX_REFUSE);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		fail(call, call->connected ? MIX_ABORT : MIX_UNREACHABLE);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		disconnected(call);
		break;
	default:
		break;
	}
}

static void hear(struct mix_call *call, const void *bytes, size_t size)
{
	struct mix_greeting greeting;

	if (call->stage == MIX_OVER)
		return;
	if (mix_greeting_parse(&greeting, bytes, size) ||
	    !mix_stage_advance(&call->stage, greeting.word, !call->active))
		fail(call, MIX_ABORT);
	else if (greeting.word == MIX_REQUEST && be64toh(greeting.qualifier) != call->qualifier)
		mix_agent_say(call->agent, call->number,
			      &(struct mix_greeting){ .word = MIX_REFUSE });
	else
		tell(call, &greeting);
}

static void complete(struct mix_agent *agent, const struct ibv_wc *completion)
{
	struct mix_call *call = map_get_pointer(&agent->calls, completion->wr_id >> INDEX_BITS);
	unsigned index = completion->wr_id & ((1U << INDEX_BITS) - 1);

	if (!call || !call->id)
		return;
	if (completion->status)
		fail(call, MIX_ABORT);
	else if (index != SENT)
		hear(call, &call->words.in[index], completion->byte_len);
	else if (!--call->unfinished && call->leaving)
		mix_call_destroy(call);
}

void mix_calls_poll(struct mix_agent *agent)
{
	struct ibv_wc completions[BATCH];
	int count;

	while ((count = ibv_poll_cq(agent->cq, BATCH, completions)) > 0)
		for (int index = 0; index < count; index++)
			complete(agent, &completions[index]);
}

/* Nothing else would tell an idle end that its peer's machine has gone. */
void mix_calls_tick(struct mix_agent *agent)
{
	list_for_each_safe (struct mix_call, call, &agent->order, link) {
		if (!call->owned || call->leaving) {
			if (++call->ticks >= PATIENCE_TICKS)
				mix_call_destroy(call);
		} else if (call->connected && !call->unfinished && call->stage != MIX_OVER &&
			   transmit(call, NULL)) {
			fail_later(call);
		}
	}
}

int mix_agent_prepare(struct mix_agent *agent, const union rdma_address *remote, uint32_t *number)
{
	struct mix_call *call;

	if (remote->any.sa_family != AF_INET)
		return -EAFNOSUPPORT;
	call = create(agent);
	if (!call)
		return -errno;
	call->active = call->owned = true;
	call->remote.in = remote->in;
	*number = call->number;
	return 0;
}

static int dial(struct mix_call *call, uint64_t qualifier)
{
	struct mix_agent *agent = call->agent;
	union rdma_address source = mix_agent_address(agent);

	call->remote = rdma_address_with_port(call->remote, mix_port_of(qualifier));
	return rdma_create_id(agent->events, &call->id, call, RDMA_PS_TCP) ||
	       rdma_resolve_addr(call->id, &source.any, &call->remote.any,
				 (int)agent->config.resolve_ms);
}

static struct mix_greeting *stamp(struct mix_call *call, const struct mix_greeting *greeting)
{
	struct mix_greeting *copy = &call->words.out[call->said++];

	*copy = *greeting;
	copy->magic = htobe32(MIX_WIRE_MAGIC);
	copy->version = MIX_WIRE_VERSION;
	return copy;
}

int mix_agent_say(struct mix_agent *agent, uint32_t number, const struct mix_greeting *greeting)
{
	struct mix_call *call = map_get_pointer(&agent->calls, number);
	bool in_turn;

	if (!call || call->leaving || be16toh(greeting->data_size) > MIX_PRIVATE_MAX)
		return -EPROTO;
	in_turn = mix_stage_advance(&call->stage, greeting->word, call->active);
	if (mix_is_last_word(greeting->word)) {
		call->leaving = true;
		call->ticks = 0;
		agent->leaving++;
		if (!in_turn || !call->connected || transmit(call, stamp(call, greeting)))
			mix_call_destroy(call);
		return 0;
	}
	if (!in_turn)
		return call->stage == MIX_OVER ? 0 : -EPROTO;
	greeting = stamp(call, greeting);
	if (greeting->word == MIX_REQUEST ? dial(call, be64toh(greeting->qualifier))
					  : transmit(call, greeting))
		fail_later(call);
	return 0;
}
