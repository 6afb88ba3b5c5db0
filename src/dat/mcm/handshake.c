/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making and ending connections, by greetings that an agent carries, here or in the proxy. */
#include "dat/mcm/mcm.h"

#include <endian.h>
#include <stdlib.h>

struct call {
	uint32_t number;
	struct dapl_link *link;
	struct mcm_qp *qp; /* NULL while a request awaits the consumer */
	struct mix_offer peer;
	struct mix_route route;
};

static void say(struct mcm *mcm, uint32_t call, const struct mix_greeting *greeting)
{
	if (mcm->agent)
		mix_agent_say(mcm->agent, call, greeting);
	else
		mcm_tether_say(mcm, call, greeting);
}

static struct mix_greeting with_data(enum mix_word word, const struct dapl_link *link)
{
	struct mix_greeting greeting = { .word = word, .data_size = htobe16(link->sent.size) };

	memcpy(greeting.data, link->sent.bytes, link->sent.size);
	return greeting;
}

/* Frees the call. A last word tells the peer which of its requests took effect. */
static void end_call(struct mcm *mcm, struct call *call, struct mix_greeting *last_word)
{
	if (call->qp) {
		DAPL_HOLD(&mcm->engine.lock);

		last_word->done = htobe32(call->qp->done);
		last_word->fault = call->qp->fault;
		mcm_path_close(call->qp);
	}
	if (call->number)
		say(mcm, call->number, last_word);
	map_remove(&mcm->calls, call->number);
	free(call);
}

/* Gives the call its channels, and its number if it has none. Describes them in `offer`. */
static int equip(struct mcm *mcm, struct call *call, struct mix_offer *offer, struct error *error)
{
	struct dapl_link *link = call->link;
	struct mix_window window;
	char *buffer = NULL;
	int rc = 0;

	if (!mcm->agent)
		rc = mcm_tether_window(mcm, &call->number, &link->remote, &buffer, &window, error);
	else if (!call->number)
		rc = mix_agent_prepare(mcm->agent, &link->remote, &call->number);
	if (rc)
		return rc;
	DAPL_HOLD(&mcm->engine.lock);
	call->qp = mcm_qp_of(link->ep->qp);
	call->qp->ep = link->ep;
	rc = mcm_path_open(call->qp, call->number, buffer, &window, error);
	if (!rc)
		mcm_path_describe(call->qp, offer);
	return rc;
}

static int join(struct mcm *mcm, struct call *call)
{
	DAPL_HOLD(&mcm->engine.lock);

	dapl_log(DAPL_LOG_CM, "queue pair %#x sends %s and receives %s", call->qp->base.qp_num,
		 mix_path_name(mcm->engine.kind, call->peer.kind),
		 mix_path_name(call->peer.kind, mcm->engine.kind));
	return mcm_path_join(call->qp, &call->route, &call->peer);
}

static void establish(struct mcm *mcm, struct call *call)
{
	dapl_lock(&mcm->engine.lock);
	if (call->qp->state == MCM_JOINED)
		call->qp->state = MCM_OPEN;
	mcm_qp_advance(call->qp);
	dapl_unlock(&mcm->engine.lock);
	dapl_link_established(call->link);
}

int mcm_connect(struct dapl_link *link)
{
	struct mix_greeting request = with_data(MIX_REQUEST, link);
	struct mcm *mcm = link->ia->state;
	struct error error = { "out of memory" };
	struct call *call;
	int rc;

	if (link->remote.any.sa_family != AF_INET)
		return -EAFNOSUPPORT;
	call = calloc(1, sizeof(*call));
	if (!call)
		return -ENOMEM;
	call->link = link;
	rc = equip(mcm, call, &request.offer, &error);
	if (!rc)
		rc = map_put_pointer(&mcm->calls, call->number, call);
	if (rc) {
		dapl_log(DAPL_LOG_ERROR, "%s", error.message);
		end_call(mcm, call, &(struct mix_greeting){ .word = MIX_ABORT });
		return rc;
	}
	link->state = call;
	request.qualifier = htobe64(link->remote_port);
	dapl_count(link->ia, CM_REQ_TX);
	say(mcm, call->number, &request);
	return 0;
}

int mcm_accept(struct dapl_link *link)
{
	struct mix_greeting reply = with_data(MIX_REPLY, link);
	struct error error = { "cannot connect a queue pair" };
	struct mcm *mcm = link->ia->state;
	struct call *call = link->state;
	int rc = equip(mcm, call, &reply.offer, &error);

	if (rc || (rc = join(mcm, call))) {
		dapl_log(DAPL_LOG_ERROR, "%s", error.message);
		return rc;
	}
	dapl_count(link->ia, CM_REP_TX);
	say(mcm, call->number, &reply);
	return 0;
}

void mcm_reject(struct dapl_link *link)
{
	struct mix_greeting rejection = with_data(MIX_REJECT, link);

	end_call(link->ia->state, link->state, &rejection);
}

void mcm_release(struct dapl_link *link)
{
	struct mix_greeting last_word = { .word = MIX_ABORT };

	if (link->established && link->hung_up)
		last_word.word = MIX_BYE;
	else if (!link->active && !link->ep)
		last_word.word = MIX_REFUSE;
	end_call(link->ia->state, link->state, &last_word);
}

bool mcm_is_sending(struct dapl_link *link)
{
	struct mcm *mcm = link->ia->state;
	const struct call *call = link->state;
	DAPL_HOLD(&mcm->engine.lock);

	return call && call->qp->state == MCM_OPEN && mcm_requests_are_owed(call->qp);
}

static void hear_request(struct mcm *mcm, const struct mix_notice *notice)
{
	const struct mix_greeting *greeting = &notice->greeting;
	struct dapl_sp *sp =
		map_get_pointer(&mcm->ia->service_points, be64toh(greeting->qualifier));
	struct call *call = sp ? malloc(sizeof(*call)) : NULL;
	struct dapl_request request = { .state = call,
					.remote = notice->remote,
					.remote_port = be16toh(notice->remote.in.sin_port),
					.data = greeting->data,
					.size = be16toh(greeting->data_size) };

	if (!call) {
		say(mcm, notice->call, &(struct mix_greeting){ .word = MIX_REFUSE });
		return;
	}
	*call = (struct call){ notice->call, .peer = greeting->offer, .route = notice->route };
	if (map_put_pointer(&mcm->calls, call->number, call) ||
	    !(call->link = dapl_link_arrived(sp, &request)))
		end_call(mcm, call, &(struct mix_greeting){ .word = MIX_REFUSE });
}

static void hear_reply(struct mcm *mcm, struct call *call, const struct mix_notice *notice)
{
	dapl_count(mcm->ia, CM_REP_RX);
	call->peer = notice->greeting.offer;
	call->route = notice->route;
	if (join(mcm, call)) {
		dapl_link_ended(call->link, DAT_CONNECTION_EVENT_BROKEN);
		return;
	}
	say(mcm, call->number, &(struct mix_greeting){ .word = MIX_READY });
	establish(mcm, call);
}

static void hear_last_word(struct mcm *mcm, struct call *call, const struct mix_greeting *greeting)
{
	struct dapl_link *link = call->link;
	bool has_lost_data = false;

	if (call->qp) {
		/* What arrived before it must be seen before it. */
		mcm_engine_drain(&mcm->engine);
		DAPL_HOLD(&mcm->engine.lock);
		mcm_requests_hear_last_word(call->qp, greeting);
		has_lost_data = mcm_requests_are_owed(call->qp);
	}
	if (greeting->word == MIX_REFUSE && link->active)
		dapl_link_refused(link);
	else if (greeting->word == MIX_REJECT)
		dapl_link_ended(link, DAT_CONNECTION_EVENT_PEER_REJECTED);
	else if (greeting->word == MIX_UNREACHABLE && link->active)
		dapl_link_ended(link, DAT_CONNECTION_EVENT_UNREACHABLE);
	else if (greeting->word == MIX_BYE && link->established && !has_lost_data)
		dapl_link_ended(link, DAT_CONNECTION_EVENT_DISCONNECTED);
	else
		dapl_link_ended(link, DAT_CONNECTION_EVENT_BROKEN);
}

/* The agent has checked that each word comes in its turn. */
void mcm_heard(void *context, const struct mix_notice *notice)
{
	struct mcm *mcm = context;
	struct call *call = map_get_pointer(&mcm->calls, notice->call);
	const struct mix_greeting *greeting = &notice->greeting;

	if (greeting->word == MIX_REQUEST)
		hear_request(mcm, notice);
	if (!call)
		return;
	if (greeting->word == MIX_REPLY || greeting->word == MIX_REJECT)
		dapl_link_receive(call->link, greeting->data, be16toh(greeting->data_size));
	if (greeting->word == MIX_REPLY)
		hear_reply(mcm, call, notice);
	else if (greeting->word == MIX_READY)
		establish(mcm, call);
	else if (mix_is_last_word(greeting->word))
		hear_last_word(mcm, call, greeting);
}

void mcm_break_all(struct mcm *mcm)
{
	struct map_entry *entry;

	mcm_engine_drain(&mcm->engine);
	while ((entry = map_next(&mcm->calls, NULL)))
		dapl_link_ended(((struct call *)entry->value)->link, DAT_CONNECTION_EVENT_BROKEN);
}
