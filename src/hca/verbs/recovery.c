/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The requester's half of reliability: acknowledgements, responses, timeouts and retries. */
#include "base/clock.h"
#include "hca/control.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/link.h"
#include "hca/verbs/qp.h"
#include "ib/packet.h"

#include <inttypes.h>
#include <stdio.h>

#define TIMEOUT_UNIT_NS UINT64_C(4096)
/* How long an unreliable queue pair waits for a peer that reads nothing. */
#define UNRELIABLE_PATIENCE_NS NS_PER_S
#define PROBE_INTERVAL_NS      (10 * NS_PER_MS)
/* A peer that is this late with a delayed packet is not getting to run. */
#define LATENESS_NS (200 * NS_PER_US)
/* The pause between looks at the timers, for each timer: it keeps their cost flat. */
#define SCAN_PAUSE_NS (4 * NS_PER_US)

enum {
	RETRY_FOREVER = 7,
	NOT_READY_TIMER_MASK = 0x1f
};

static uint64_t next_scan_ns;

static const struct send *oldest(const struct qp *qp)
{
	return send_queue_at(&qp->sends, qp->sends.head);
}

static void go_back(struct qp *qp)
{
	qp->requester.psn = qp->requester.acked;
	qp->requester.deadline_ns = 0;
	qp->requester.probing = false;
	qp->sends.next = qp->sends.head;
	qp_make_ready(qp);
}

static void advance(struct qp *qp, uint32_t acked)
{
	struct requester *requester = &qp->requester;

	if (!psn_before(requester->acked, acked))
		return;
	*requester = (struct requester){
		.acked = acked,
		.psn = requester->psn,
		.unassigned = requester->unassigned,
		.fetches = requester->fetches,
	};
	requester_retire(qp);
	/* An answer to an earlier try can overtake a retry, even that of the last request. */
	if (unlikely(psn_before(requester->psn, acked)))
		go_back(qp);
	if (qp->sends.head == qp->sends.tail)
		return;
	if (qp->sends.next != qp->sends.tail)
		qp_make_ready(qp);
	progress_need_ticks();
}

/* Acknowledges all before `end`. False if a response is missing there, or the queue pair fails. */
static bool acknowledge(struct qp *qp, uint32_t end)
{
	struct requester *requester = &qp->requester;
	uint32_t reachable = end;

	for (uint32_t i = qp->sends.head; requester->fetches && i != qp->sends.started; i++) {
		const struct send *send = send_queue_at(&qp->sends, i);

		if (!psn_before(send->first_psn, end))
			break;
		if (operations[send->opcode].fetches) {
			reachable = psn_before(requester->acked, send->first_psn)
					    ? send->first_psn
					    : requester->acked;
			break;
		}
	}
	advance(qp, reachable);
	if (unlikely(qp->state == IBV_QPS_ERR))
		return false;
	if (likely(reachable == end))
		return true;
	if (!requester->recovering)
		go_back(qp);
	requester->recovering = true;
	return false;
}

/* Whether the oldest request, or its response, has packets that are too long for a route. */
static bool is_too_narrow(const struct qp *qp, const struct route *route)
{
	return route && route->mtu < qp->mtu && oldest(qp)->size > ib_mtu_bytes(route->mtu);
}

/* Looks at the far end, as no adapter could, for the reason why it does not answer. */
static void find_silence(struct qp *qp, char *out, size_t size)
{
	const struct path *path = qp_path(qp);
	const struct segment_qp *far =
		path && path->peer ? &path->peer->segment->qps[path->peer_index] : NULL;
	const struct route *back, *laden;
	char where[96];

	if (path && !path->arrives)
		route_explain(path->route, out, size);
	else if (far && path->peer->segment->relayed && segment_alive(path->peer->segment))
		snprintf(out, size,
			 "its packets were lost, or that queue pair, on another machine, is not "
			 "connected to ours");
	else if (!far || far->qpn != qp->peer_qpn || !segment_alive(path->peer->segment))
		snprintf(out, size,
			 "that queue pair does not exist; it was destroyed, or its process has "
			 "ended");
	else if (far->state < IBV_QPS_RTR || far->state == IBV_QPS_ERR || far->type != IBV_QPT_RC)
		snprintf(out, size, "that is a %s queue pair in state %s", qp_type_name(far->type),
			 qp_state_name(far->state));
	else if (far->port != path->route->end)
		snprintf(out, size, "that queue pair is on the port with LID %u",
			 port_at(far->port)->lid);
	else if (far->peer_qpn != qp->qpn || far->peer_lid != path->slid)
		snprintf(out, size,
			 "that queue pair is connected to QP %#x at LID %u, and our LID is %u",
			 far->peer_qpn, far->peer_lid, path->slid);
	else if (!ib_pkey_match(port_at(far->port)->pkeys[far->pkey_index], qp_pkey(qp)))
		snprintf(out, size, "its P_Key %#x does not match our %#x",
			 port_at(far->port)->pkeys[far->pkey_index], qp_pkey(qp));
	else if ((back = route_get(far->port, path->slid,
				   port_at(far->port)->pkeys[far->pkey_index])) &&
		 back->verdict != FABRIC_ARRIVES)
		snprintf(out, size, "on the way back, %s",
			 route_explain(back, where, sizeof(where)));
	else if (psn_before(far->expected_psn, qp->requester.acked) ||
		 psn_before(qp->requester.unassigned, far->expected_psn))
		snprintf(out, size,
			 "it expects PSN %#x and we sent %#x; its rq_psn must equal our sq_psn",
			 far->expected_psn & IB_24_BITS, qp->requester.acked & IB_24_BITS);
	else if (is_too_narrow(qp,
			       laden = operations[oldest(qp)->opcode].fetches ? back : path->route))
		snprintf(out, size, "a link on the way has an MTU of %u, and path_mtu is %u",
			 ib_mtu_bytes(laden->mtu), ib_mtu_bytes(qp->mtu));
	else
		snprintf(out, size, "its packets were lost or late");
}

static void retry(struct qp *qp)
{
	char cause[160];

	if (qp->requester.retries++ < qp->retry_count) {
		go_back(qp);
		return;
	}
	find_silence(qp, cause, sizeof(cause));
	hca_explain("QP %#x: %s of %u bytes to QP %#x at LID %u failed after %u retries: %s",
		    qp->qpn, operations[oldest(qp)->opcode].name, oldest(qp)->size, qp->peer_qpn,
		    qp->address.dlid, qp->retry_count, cause);
	requester_fail(qp, IBV_WC_RETRY_EXC_ERR);
}

/* Code 1 is 10 us and code 0 the longest. From code 2, every other step doubles the time. */
static uint64_t not_ready_delay_ns(unsigned code)
{
	if (code == 1)
		return 10 * NS_PER_US;
	if (!code)
		code = NOT_READY_TIMER_MASK + 1;
	return (code % 2 ? 15 : 10) * NS_PER_US << code / 2;
}

static void wait_for_receive(struct qp *qp, unsigned timer_code)
{
	struct requester *requester = &qp->requester;

	if (qp->not_ready_retry_count != RETRY_FOREVER &&
	    requester->not_ready_retries++ == qp->not_ready_retry_count) {
		hca_explain("QP %#x: %s of %u bytes found no receive posted at QP %#x, after %u "
			    "retries",
			    qp->qpn, operations[oldest(qp)->opcode].name, oldest(qp)->size,
			    qp->peer_qpn, qp->not_ready_retry_count);
		requester_fail(qp, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	go_back(qp);
	requester->retries = 0;
	requester->paused = true;
	requester->deadline_ns = clock_now_ns() + not_ready_delay_ns(timer_code);
	progress_wake_by(requester->deadline_ns);
}

static void receive_refusal(struct qp *qp, unsigned syndrome)
{
	if (syndrome < SYNDROME_SEQUENCE)
		wait_for_receive(qp, syndrome & NOT_READY_TIMER_MASK);
	else if (syndrome == SYNDROME_SEQUENCE)
		retry(qp);
	else if (syndrome == SYNDROME_ACCESS)
		requester_fail(qp, IBV_WC_REM_ACCESS_ERR);
	else
		requester_fail(qp, syndrome == SYNDROME_OPERATION ? IBV_WC_REM_OP_ERR
								  : IBV_WC_REM_INV_REQ_ERR);
}

static void receive_response(struct qp *qp, const struct packet *packet, const void *payload)
{
	const struct send *send = oldest(qp);
	const struct operation *operation = &operations[send->opcode];
	bool atomic = packet->opcode == PACKET_ATOMIC_RESPONSE;
	uint32_t offset = (packet->psn - send->first_psn) * ib_mtu_bytes(qp->mtu);
	uint32_t size = atomic ? sizeof(packet->original) : packet->length;
	struct buffers buffers = {
		send->sges, send->sge_count, qp->domain_handle, { operation->name, qp->qpn }
	};

	if (!operation->fetches || atomic == (operation->packet == PACKET_READ) ||
	    size > send->size - offset) {
		hca_explain("QP %#x: got a response that does not fit its %s", qp->qpn,
			    operation->name);
		requester_fail(qp, IBV_WC_BAD_RESP_ERR);
	} else if (!buffers_scatter(&buffers, offset, atomic ? &packet->original : payload, size)) {
		requester_fail(qp, IBV_WC_LOC_PROT_ERR);
	} else {
		advance(qp, packet->psn + packets_for(size, qp->mtu));
	}
}

static bool is_awaited(const struct qp *qp, uint32_t psn)
{
	return !psn_before(psn, qp->requester.acked) && psn_before(psn, qp->requester.unassigned);
}

void requester_acknowledged(struct qp *qp, uint32_t psn)
{
	if (is_awaited(qp, psn))
		acknowledge(qp, psn + 1);
}

void requester_receive(struct qp *qp, const struct packet *packet, const void *payload)
{
	if (!is_awaited(qp, packet->psn))
		return;
	if (likely(packet->opcode == PACKET_ACKNOWLEDGE && packet->syndrome == SYNDROME_ACK)) {
		acknowledge(qp, packet->psn + 1);
		return;
	}
	if (!acknowledge(qp, packet->psn))
		return;
	if (packet->opcode == PACKET_ACKNOWLEDGE)
		receive_refusal(qp, packet->syndrome);
	else
		receive_response(qp, packet, payload);
}

/*
 * An adapter answers while its host's processor is busy or stopped, and our peer cannot. So time
 * counts against a packet only once a living peer has read it, and has no answer held up.
 */
static bool peer_is_behind(struct qp *qp, uint64_t now_ns)
{
	struct requester *requester = &qp->requester;
	struct peer *peer = qp->path.peer;
	uint64_t held_until_ns;

	if (!peer || !segment_alive(peer->segment))
		return false;
	if (!requester->probing)
		requester->probe = peer->producer.tail.cell;
	requester->probing = true;
	if (!peer_has_read(peer, requester->probe)) {
		segment_wake(peer->segment, true);
		return true;
	}
	held_until_ns = peer->segment->held_until_ns;
	if (held_until_ns && held_until_ns + LATENESS_NS < now_ns)
		return true;
	/* It may be waiting for room that other queue pairs keep taking. */
	return requester->acked == requester->psn ||
	       (requester->fetches && link_is_holding_up(peer->process));
}

/* A stopped receiver loses what is sent to it, and must not hold up the sender for good. */
static void give_up_unreliable(struct qp *qp)
{
	struct peer *peer = qp->path.peer;
	bool was_stalled_there =
		qp->requester.probing && peer && qp->requester.probe == peer->stalled_at;

	qp->requester.deadline_ns = 0;
	qp->requester.probing =
		peer && !list_empty(&qp->run_link) && peer->producer.ring->head == peer->stalled_at;
	if (!qp->requester.probing)
		return;
	qp->requester.probe = peer->stalled_at;
	if (was_stalled_there) {
		peer->deaf = true;
		list_remove(&qp->run_link);
		qp_make_ready(qp);
	}
}

static uint64_t timeout_ns(const struct qp *qp)
{
	if (qp->type != IBV_QPT_RC)
		return UNRELIABLE_PATIENCE_NS / 2;
	return qp->timeout ? TIMEOUT_UNIT_NS << qp->timeout : UINT64_MAX / 2;
}

/* Marks the queue pairs whose time has run out, and returns whether there are any. */
static bool find_expired(uint64_t now_ns, struct list *expired)
{
	list_for_each_safe (struct qp, qp, &engine.waiting, timer_link) {
		struct requester *requester = &qp->requester;

		if (qp->sends.head == qp->sends.started) {
			list_remove(&qp->timer_link);
		} else if (!requester->deadline_ns) {
			requester->deadline_ns = now_ns + timeout_ns(qp);
		} else if (requester->deadline_ns > now_ns) {
			continue;
		} else if (requester->paused) {
			requester->paused = false;
			go_back(qp);
		} else if (qp->type != IBV_QPT_RC) {
			give_up_unreliable(qp);
		} else if (peer_is_behind(qp, now_ns)) {
			requester->deadline_ns = now_ns + PROBE_INTERVAL_NS;
		} else {
			list_remove(&qp->timer_link);
			list_append(expired, &qp->timer_link);
		}
	}
	return !list_empty(expired);
}

void qps_check_timers(uint64_t now_ns)
{
	uint64_t earliest_ns = UINT64_MAX, count = 0;
	struct list expired;
	struct qp *late;

	list_init(&expired);
	/* The peer has read the packet, so any answer is in our rings by now. */
	if (find_expired(now_ns, &expired)) {
		debts_collect();
		link_receive_all();
	}
	while ((late = list_first(&expired, struct qp, timer_link))) {
		list_remove(&late->timer_link);
		list_append(&engine.waiting, &late->timer_link);
		if (late->requester.deadline_ns && late->requester.deadline_ns <= now_ns)
			retry(late);
	}
	engine_finish();
	list_for_each (struct qp, qp, &engine.waiting, timer_link) {
		if (!qp->requester.deadline_ns && qp->sends.head != qp->sends.started)
			qp->requester.deadline_ns = now_ns + timeout_ns(qp);
		if (qp->requester.deadline_ns)
			earliest_ns = MIN(earliest_ns, qp->requester.deadline_ns);
		count++;
	}
	next_scan_ns = now_ns + count * SCAN_PAUSE_NS;
	engine.scan_at_ns = MIN(engine.scan_at_ns, MAX(earliest_ns, next_scan_ns));
}

uint64_t qps_next_scan_ns(void)
{
	return next_scan_ns;
}
