/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/mad/wire.h"

#include "base/clock.h"
#include "base/random.h"
#include "fabric/capture.h"
#include "fabric/counters.h"
#include "fabric/device/general.h"
#include "fabric/device/sma.h"
#include "fabric/mad/agent.h"
#include "fabric/timer.h"
#include "ib/mad.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	PACKET_BYTES = 288, /* LRH, BTH, DETH, the MAD and ICRC, as the counters reckon it */
	ROUNDS = 4,	    /* of a flush: what was sent, the answers to it, and so on */
	SPARES_MAX = 4096,
};

struct flight {
	struct list link;
	struct fabric *fabric;
	uint64_t due_ns; /* while delayed */
	uint32_t port;	 /* where it is */
	uint32_t delay_us;
	bool retrain; /* no packet, but an order to retrain `port` */
	struct wire_packet packet;
};

struct wire {
	struct list queued, spare;
	struct list delayed; /* soonest first, so that a path keeps its packets in order */
	struct event *timer;
	unsigned spare_count;
	uint64_t round, random;
};

struct ib_grh wire_encode_grh(const struct wire_grh *from)
{
	struct ib_grh grh = ib_grh_make(from->traffic_class, from->flow_label, from->hop_limit,
					PACKET_BYTES - sizeof(struct ib_lrh));

	memcpy(grh.source_gid, from->source_gid, sizeof(grh.source_gid));
	memcpy(grh.destination_gid, from->destination_gid, sizeof(grh.destination_gid));
	return grh;
}

static struct flight *queue_flight(struct fabric *fabric, uint32_t port)
{
	struct wire *wire = fabric->wire;
	struct flight *flight = list_first(&wire->spare, struct flight, link);

	if (flight) {
		list_remove(&flight->link);
		wire->spare_count--;
	} else if (!(flight = malloc(sizeof(*flight)))) {
		return NULL;
	}
	flight->fabric = fabric;
	flight->port = port;
	flight->delay_us = 0;
	flight->retrain = false;
	list_append(&wire->queued, &flight->link);
	return flight;
}

static void end_flight(struct wire *wire, struct flight *flight)
{
	list_remove(&flight->link);
	if (wire->spare_count == SPARES_MAX) {
		free(flight);
		return;
	}
	/* At the front, where it is reused while still in the cache. */
	list_append(wire->spare.next, &flight->link);
	wire->spare_count++;
}

void wire_send(struct fabric *fabric, uint32_t port, const struct wire_packet *packet)
{
	struct flight *flight = queue_flight(fabric, port);

	if (flight)
		flight->packet = *packet;
	if (unlikely(fabric->state->capturing))
		capture_mad(fabric, packet);
}

void wire_then_retrain(struct fabric *fabric, uint32_t port)
{
	struct flight *flight = queue_flight(fabric, port);

	if (flight)
		flight->retrain = true;
}

void wire_respond(struct fabric *fabric, uint32_t port, struct wire_packet *packet, uint16_t status)
{
	bool directed = packet->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	uint32_t end = fabric_end_port(fabric, port), qpn = packet->source_qpn;
	uint16_t lid = packet->slid;

	packet->header.method = UMAD_METHOD_GET_RESP;
	packet->header.status = htobe16(status | (directed ? UMAD_SMP_DIRECTION : 0));
	packet->source_qpn = packet->destination_qpn;
	packet->destination_qpn = qpn;
	packet->slid = packet->dlid;
	packet->dlid = lid;
	if (packet->has_grh) {
		struct wire_grh request = packet->grh;

		memcpy(packet->grh.source_gid, request.destination_gid, sizeof(request.source_gid));
		memcpy(packet->grh.destination_gid, request.source_gid, sizeof(request.source_gid));
	}
	wire_send(fabric, end, packet);
}

uint64_t wire_round(const struct fabric *fabric)
{
	return fabric->wire->round;
}

bool wire_draw(struct fabric *fabric, uint32_t ppm)
{
	return random_below(&fabric->wire->random, 1000000) < ppm;
}

void wire_seed(struct fabric *fabric, uint64_t seed)
{
	fabric->wire->random = seed;
}

/* Crosses the cable of `port`. Returns false if the packet is lost on it. */
static bool cross(struct flight *flight, uint32_t port)
{
	struct fabric *fabric = flight->fabric;
	const struct fabric_port *out = &fabric->ports[port];

	fabric_count_hop(fabric, port, 1,
			 PACKET_BYTES + (flight->packet.has_grh ? sizeof(struct ib_grh) : 0),
			 false);
	flight->port = out->peer;
	flight->delay_us += out->delay_us;
	if (likely(!out->loss_ppm) || !wire_draw(fabric, out->loss_ppm))
		return true;
	fabric_count(fabric, out->peer, FABRIC_RCV_ERRORS, 1);
	return false;
}

static bool route_by_lid(struct flight *flight)
{
	struct fabric *fabric = flight->fabric;
	const struct wire_packet *packet = &flight->packet;
	struct fabric_walk walk;

	fabric_walk(fabric->state, fabric_end_port(fabric, flight->port), packet->dlid,
		    packet->pkey, packet->destination_qpn == 0, &walk);
	if (walk.verdict != FABRIC_ARRIVES) {
		fabric_count_walk(fabric, &walk, 1, PACKET_BYTES);
		return false;
	}
	for (unsigned hop = 0; hop < walk.hop_count; hop++) {
		if (!cross(flight, walk.hops[hop]))
			return false;
	}
	return true;
}

/* Only switches pass a directed SMP on; an adapter sends its own by the port it was given to. */
static bool step_directed(struct flight *flight, unsigned number, bool at_sender)
{
	struct fabric *fabric = flight->fabric;
	const struct fabric_port *at = &fabric->ports[flight->port];
	const struct fabric_node *node = &fabric->nodes[at->node];
	uint32_t out = node->first_port + number;

	if (node->type == IB_NODE_SWITCH ? !number || number > node->port_count
					 : !at_sender || number != at->number)
		return false;
	return fabric->ports[out].state >= IB_PORT_INIT && cross(flight, out);
}

static bool walk_directed(struct flight *flight, bool returning, bool at_sender)
{
	struct umad_smp *smp = &flight->packet.smp;

	if (smp->hop_cnt >= UMAD_SMP_MAX_HOPS || smp->hop_ptr != (returning ? smp->hop_cnt + 1 : 0))
		return false;
	for (unsigned hop = 1; hop <= smp->hop_cnt; hop++, at_sender = false) {
		if (!step_directed(flight,
				   returning ? smp->return_path[smp->hop_cnt + 1 - hop]
					     : smp->initial_path[hop],
				   at_sender))
			return false;
		if (!returning)
			smp->return_path[hop] = flight->fabric->ports[flight->port].number;
	}
	smp->hop_ptr = returning ? 0 : smp->hop_cnt + 1;
	return true;
}

/* The directed part may have a LID-routed part before it, after it, or both. */
static bool route_directed(struct flight *flight)
{
	struct fabric *fabric = flight->fabric;
	struct wire_packet *packet = &flight->packet;
	bool returning = be16toh(packet->smp.status) & UMAD_SMP_DIRECTION;
	uint16_t from = be16toh(returning ? packet->smp.dr_dlid : packet->smp.dr_slid);
	uint16_t to = be16toh(returning ? packet->smp.dr_slid : packet->smp.dr_dlid);
	uint32_t sender = flight->port;

	if (from != IB_LID_PERMISSIVE && packet->dlid != IB_LID_PERMISSIVE && !route_by_lid(flight))
		return false;
	if (!walk_directed(flight, returning, flight->port == sender))
		return false;
	packet->slid = packet->dlid = IB_LID_PERMISSIVE;
	if (to == IB_LID_PERMISSIVE)
		return true;
	packet->slid = fabric->ports[fabric_end_port(fabric, flight->port)].lid;
	packet->dlid = to;
	return (fabric_on_switch(fabric, flight->port) || packet->slid == to) &&
	       route_by_lid(flight);
}

static void refuse(struct fabric *fabric, uint32_t port, const struct wire_packet *packet,
		   bool q_key)
{
	struct fabric_violation violation = {
		.q_key = q_key,
		.key = q_key ? packet->qkey : packet->pkey,
		.slid = packet->slid,
		.dlid = packet->dlid,
		.source_qpn = packet->source_qpn,
		.destination_qpn = packet->destination_qpn,
		.sl = packet->sl,
	};

	fabric_count_violation(fabric, port, &violation, 1);
}

static void arrive_general(struct fabric *fabric, uint32_t port, struct wire_packet *packet)
{
	int index = fabric_port_find_pkey(&fabric->ports[port], packet->pkey);

	if (index < 0 || packet->qkey != UMAD_QKEY) {
		refuse(fabric, port, packet, index >= 0);
		return;
	}
	/* An answer goes out under the receiver's own key. */
	packet->pkey = fabric->ports[port].pkeys[index];
	if (!ib_class_is_smp(packet->header.mgmt_class) && !general_receive(fabric, port, packet))
		mad_receive(fabric, port, packet, (uint16_t)index);
}

static void arrive(struct flight *flight)
{
	struct fabric *fabric = flight->fabric;
	struct wire_packet *packet = &flight->packet;
	uint32_t port = flight->port;

	if (packet->destination_qpn == 0) {
		if (packet->source_qpn == 0 && ib_class_is_smp(packet->header.mgmt_class) &&
		    !sma_receive(fabric, port, packet))
			mad_receive(fabric, port, packet, 0);
	} else if (packet->destination_qpn == 1) {
		arrive_general(fabric, fabric_end_port(fabric, port), packet);
	} else if (!fabric_on_switch(fabric, port)) {
		for (unsigned i = 0; i < fabric->services_started; i++) {
			if (fabric_services[i]->datagram)
				fabric_services[i]->datagram(fabric, port, packet);
		}
	}
}

static void on_delay_over(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct wire *wire = context;
	uint64_t now_ns = clock_now_ns();

	wire->round++;
	list_for_each_safe (struct flight, flight, &wire->delayed, link) {
		if (flight->due_ns > now_ns) {
			timer_start_us(wire->timer,
				       DIV_ROUND_UP(flight->due_ns - now_ns, NS_PER_US));
			return;
		}
		arrive(flight);
		end_flight(wire, flight);
	}
}

static void hold_back(struct wire *wire, struct flight *flight)
{
	struct list *before = wire->delayed.prev;

	flight->due_ns = clock_now_ns() + flight->delay_us * NS_PER_US;
	while (before != &wire->delayed &&
	       container_of(before, struct flight, link)->due_ns > flight->due_ns)
		before = before->prev;
	list_remove(&flight->link);
	list_append(before->next, &flight->link);
	if (before == &wire->delayed)
		timer_start_us(wire->timer, flight->delay_us);
}

static bool route(struct flight *flight)
{
	const struct wire_packet *packet = &flight->packet;

	if (!packet->destination_qpn && packet->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return route_directed(flight);
	return route_by_lid(flight);
}

static void fly(struct wire *wire, struct flight *flight)
{
	if (flight->retrain) {
		device_retrain(flight->fabric, flight->port);
	} else if (route(flight)) {
		if (unlikely(flight->delay_us)) {
			hold_back(wire, flight);
			return;
		}
		arrive(flight);
	}
	end_flight(wire, flight);
}

bool wire_flush(struct fabric *fabric)
{
	struct wire *wire = fabric->wire;
	bool worked = !list_empty(&wire->queued);

	for (int round = 0; round < ROUNDS && !list_empty(&wire->queued); round++) {
		struct list batch = LIST_INITIALIZER(batch);

		wire->round++;
		list_splice(&batch, &wire->queued);
		list_for_each_safe (struct flight, flight, &batch, link)
			fly(wire, flight);
	}
	mad_start_timers(fabric);
	return worked;
}

int wire_start(struct fabric *fabric)
{
	struct wire *wire = calloc(1, sizeof(*wire));

	if (!wire)
		return -ENOMEM;
	list_init(&wire->queued);
	list_init(&wire->delayed);
	list_init(&wire->spare);
	fabric->wire = wire;
	wire->timer = evtimer_new(fabric->events, on_delay_over, wire);
	return wire->timer ? 0 : -ENOMEM;
}

void wire_stop(struct fabric *fabric)
{
	struct wire *wire = fabric->wire;

	if (!wire)
		return;
	list_splice(&wire->queued, &wire->delayed);
	list_for_each_safe (struct flight, flight, &wire->queued, link)
		end_flight(wire, flight);
	list_for_each_safe (struct flight, flight, &wire->spare, link)
		free(flight);
	if (wire->timer)
		event_free(wire->timer);
	free(wire);
}
