/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/debt.h"

#include "hca/verbs/link.h"

static void record(struct qp *debtor, uint64_t debt)
{
	atomic_store_explicit(&engine.debtor, debtor, memory_order_relaxed);
	atomic_store_explicit(&engine.segment->debt, debt, memory_order_release);
}

bool debt_incur(struct qp *qp, uint32_t psn)
{
	/* A requester that sleeps collects nothing. Should it just be falling asleep, our tick
	 * pays. */
	if (!engine.may_defer || !qp->path.fast ||
	    atomic_load_explicit(&qp->path.peer->segment->attention, memory_order_relaxed) !=
		    ATTENTION_POLLING)
		return false;
	engine.may_defer = false;
	record(qp, (uint64_t)qp->peer_qpn << 32 | psn);
	link_count(qp->path.route, 0, qp->mtu);
	return true;
}

void debt_pay_with(struct packet *request)
{
	request->flags |= PACKET_ACKNOWLEDGES;
	request->immediate =
		(uint32_t)atomic_load_explicit(&engine.segment->debt, memory_order_relaxed);
	record(NULL, 0);
}

void debt_pay(void)
{
	struct qp *qp = atomic_load_explicit(&engine.debtor, memory_order_relaxed);
	struct packet header = { .opcode = PACKET_ACKNOWLEDGE, .syndrome = SYNDROME_ACK };

	if (likely(!qp))
		return;
	/* It left, and was counted, when it was incurred: the fabric may have changed since. */
	if (qp->path.fast && link_reserve(&qp->path, PACKET_ACKNOWLEDGE, 0)) {
		header.psn =
			(uint32_t)atomic_load_explicit(&engine.segment->debt, memory_order_relaxed);
		qp_address_packet(qp, &header);
		link_commit(&qp->path, &header);
	} else {
		responder_acknowledge(qp);
	}
	record(NULL, 0);
}

void debt_collect(const struct peer *peer)
{
	uint64_t debt = atomic_load_explicit(&peer->segment->debt, memory_order_acquire);
	struct qp *qp = debt ? qp_by_number((uint32_t)(debt >> 32)) : NULL;

	if (!qp || qp->path.peer != peer || qp->type != IBV_QPT_RC)
		return;
	/* Responses to earlier reads come first. */
	if (qp->requester.fetches)
		link_receive_all();
	if (qp_can_receive(qp))
		requester_acknowledged(qp, (uint32_t)debt);
}

void debts_collect(void)
{
	list_for_each (struct peer, peer, &peers, link)
		debt_collect(peer);
}
