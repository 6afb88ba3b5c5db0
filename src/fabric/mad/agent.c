/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/mad/layer.h"
#include "fabric/timer.h"
#include "ib/sa.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	SENDS_MAX = 1 << 17, /* that one agent has waiting */
	CLASS_VERSION_LIMIT = 0x83,
	ACK_TIMEOUT_MS = 2000,
	TICK_MS = 4, /* a timeout may come this much late, as it may from a kernel */
};

struct mad_layer {
	struct map agents;  /* by the high half of their TIDs */
	struct map servers; /* by port, a chain of the agents that take requests */
	struct map pending; /* by TID, a chain */
	/* Most sends are answered before the next tick, and never need a timer. */
	struct list untimed;
	struct event *tick;
	uint32_t last_tid_high;
	void (*missing[256])(struct fabric *fabric, uint32_t port);
};

static bool is_server(const struct mad_registration *registration)
{
	return registration->mgmt_class && (registration->methods[0] || registration->methods[1]);
}

static bool is_valid(const struct mad_registration *registration)
{
	uint8_t mgmt_class = registration->mgmt_class;

	if (registration->qpn > 1 || registration->rmpp_version > UMAD_RMPP_VERSION)
		return false;
	if (!mgmt_class)
		return true;
	return registration->class_version < CLASS_VERSION_LIMIT &&
	       (mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END ||
		mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) &&
	       ib_class_is_smp(mgmt_class) == (registration->qpn == 0) &&
	       (!ib_class_has_oui(mgmt_class) || registration->oui) &&
	       (!registration->rmpp_version || ib_rmpp_header_size(mgmt_class));
}

/* The agent that has any of the methods that `wanted` names. */
static struct mad_agent *find_server(const struct mad_layer *layer,
				     const struct mad_registration *wanted)
{
	struct mad_agent *agent = map_get_pointer(&layer->servers, wanted->port);

	for (; agent; agent = agent->next_server) {
		const struct mad_registration *held = &agent->registration;

		if (held->mgmt_class == wanted->mgmt_class &&
		    held->class_version == wanted->class_version &&
		    (!ib_class_has_oui(held->mgmt_class) || held->oui == wanted->oui) &&
		    ((held->methods[0] & wanted->methods[0]) ||
		     (held->methods[1] & wanted->methods[1])))
			break;
	}
	return agent;
}

int mad_register(struct fabric *fabric, const struct mad_registration *registration,
		 struct mad_agent **registered)
{
	struct mad_layer *layer = fabric->mads;
	struct mad_agent *agent;

	if (!is_valid(registration))
		return -EINVAL;
	if (find_server(layer, registration))
		return -EBUSY;
	agent = calloc(1, sizeof(*agent));
	if (!agent)
		return -ENOMEM;
	agent->fabric = fabric;
	agent->registration = *registration;
	agent->tid_high = ++layer->last_tid_high;
	agent->next_server = map_get_pointer(&layer->servers, registration->port);
	list_init(&agent->sends);
	list_init(&agent->assemblies);
	if (map_put_pointer(&layer->agents, agent->tid_high, agent) ||
	    (is_server(registration) &&
	     map_put_pointer(&layer->servers, registration->port, agent))) {
		map_remove(&layer->agents, agent->tid_high);
		free(agent);
		return -ENOMEM;
	}
	*registered = agent;
	return 0;
}

static void set_chain(struct map *map, uint64_t key, void *first)
{
	map_remove(map, key);
	if (first)
		map_put_pointer(map, key, first);
}

void mad_unregister(struct mad_agent *agent)
{
	struct mad_layer *layer;

	if (!agent)
		return;
	layer = agent->fabric->mads;
	list_for_each_safe (struct mad_pending, pending, &agent->sends, agent_link)
		mad_finish(pending);
	rmpp_drop_assemblies(agent);
	if (is_server(&agent->registration)) {
		struct mad_agent *first =
			map_get_pointer(&layer->servers, agent->registration.port);
		struct mad_agent **link = &first;

		while (*link && *link != agent)
			link = &(*link)->next_server;
		*link = agent->next_server;
		set_chain(&layer->servers, agent->registration.port, first);
	}
	map_remove(&layer->agents, agent->tid_high);
	free(agent);
}

uint32_t mad_agent_tid_high(const struct mad_agent *agent)
{
	return agent->tid_high;
}

void mad_on_missing_agent(struct fabric *fabric, uint8_t mgmt_class,
			  void (*missing)(struct fabric *fabric, uint32_t port))
{
	fabric->mads->missing[mgmt_class] = missing;
}

void mad_finish(struct mad_pending *pending)
{
	struct map *by_tid = &pending->agent->fabric->mads->pending;
	struct mad_pending *first = map_get_pointer(by_tid, pending->packet.header.tid);
	struct mad_pending **link = &first;

	while (*link && *link != pending)
		link = &(*link)->next_with_tid;
	*link = pending->next_with_tid;
	set_chain(by_tid, pending->packet.header.tid, first);
	if (pending->timed)
		evtimer_del(&pending->timer);
	list_remove(&pending->agent_link);
	list_remove(&pending->untimed_link);
	pending->agent->send_count--;
	free(pending);
}

void mad_cancel(struct mad_agent *agent, void *cookie)
{
	list_for_each_safe (struct mad_pending, pending, &agent->sends, agent_link) {
		if (pending->send.cookie == cookie)
			mad_finish(pending);
	}
}

void mad_restart_timer(struct mad_pending *pending)
{
	list_append_once(&pending->agent->fabric->mads->untimed, &pending->untimed_link);
}

static void transmit(struct mad_pending *pending)
{
	if (pending->segment_count)
		rmpp_resend(pending);
	else
		wire_send(pending->agent->fabric, pending->agent->registration.port,
			  &pending->packet);
	mad_restart_timer(pending);
}

static void on_timeout(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct mad_pending *pending = context;
	struct mad_registration owner = pending->agent->registration;
	struct wire_packet packet = pending->packet;
	struct mad_send send = pending->send;

	/* It made progress after this timer was started. */
	if (!list_empty(&pending->untimed_link))
		return;
	/* A request that RMPP has delivered whole is not sent again. */
	if (pending->retries_left &&
	    (!pending->segment_count || pending->acknowledged < pending->segment_count)) {
		pending->retries_left--;
		transmit(pending);
		return;
	}
	mad_finish(pending);
	send.mad = packet.bytes;
	send.size = MIN(send.size, IB_MAD_SIZE);
	if (owner.timed_out)
		owner.timed_out(owner.context, &send);
}

static void on_tick(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct fabric *fabric = context;

	list_for_each_safe (struct mad_pending, pending, &fabric->mads->untimed, untimed_link) {
		uint32_t timeout_ms = pending->send.timeout_ms;

		if (pending->acknowledged < pending->segment_count &&
		    (!timeout_ms || timeout_ms > ACK_TIMEOUT_MS))
			timeout_ms = ACK_TIMEOUT_MS;
		if (!pending->timed)
			evtimer_assign(&pending->timer, fabric->events, on_timeout, pending);
		pending->timed = true;
		timer_start_ms(&pending->timer, timeout_ms);
		list_remove(&pending->untimed_link);
	}
}

void mad_start_timers(struct fabric *fabric)
{
	struct mad_layer *layer = fabric->mads;

	if (!list_empty(&layer->untimed) && !evtimer_pending(layer->tick, NULL))
		timer_start_ms(layer->tick, TICK_MS);
}

void mad_address_packet(const struct mad_agent *agent, const struct mad_address *address,
			struct wire_packet *packet)
{
	const struct fabric_port *port = &agent->fabric->ports[agent->registration.port];
	bool smp = agent->registration.qpn == 0;

	packet->source_qpn = agent->registration.qpn;
	packet->destination_qpn = smp ? 0 : address->qpn;
	packet->qkey = smp ? 0 : address->qkey;
	packet->slid = (uint16_t)(port->lid | (address->path_bits & ((1U << port->lmc) - 1)));
	packet->dlid = address->lid;
	if (smp && address->lid == IB_LID_PERMISSIVE)
		packet->slid = IB_LID_PERMISSIVE;
	packet->pkey = smp ? IB_PKEY_DEFAULT : port->pkeys[address->pkey_index % FABRIC_PKEYS];
	packet->sl = address->sl & 0xf;
	packet->has_grh = address->has_grh;
	if (address->has_grh) {
		ib_gid_make(packet->grh.source_gid, port->gid_prefix,
			    port->guids[address->gid_index % FABRIC_GUIDS]);
		memcpy(packet->grh.destination_gid, address->gid, sizeof(address->gid));
		packet->grh.flow_label = address->flow_label;
		packet->grh.traffic_class = address->traffic_class;
		packet->grh.hop_limit = address->hop_limit;
	}
}

static void fill_packet(const struct mad_agent *agent, const struct mad_send *send,
			struct wire_packet *packet)
{
	if (likely(send->size >= IB_MAD_SIZE)) {
		memcpy(packet->bytes, send->mad, IB_MAD_SIZE);
	} else {
		memset(packet->bytes, 0, IB_MAD_SIZE);
		memcpy(packet->bytes, send->mad, send->size);
	}
	mad_address_packet(agent, &send->address, packet);
}

static bool runs_rmpp(const struct mad_agent *agent, const void *mad)
{
	return agent->registration.rmpp_version && !agent->registration.user_rmpp &&
	       ib_rmpp_active(mad);
}

/* Responses to different ports may share a TID, since each port chose its own. */
static bool repeats_a_send(const struct mad_pending *pending)
{
	const struct umad_hdr *header = &pending->packet.header;
	bool response = ib_mad_is_response(header);

	for (const struct mad_pending *other = pending; (other = other->next_with_tid);) {
		if (other->agent == pending->agent &&
		    other->packet.header.mgmt_class == header->mgmt_class &&
		    ib_mad_is_response(&other->packet.header) == response &&
		    (!response || other->packet.dlid == pending->packet.dlid))
			return true;
	}
	return false;
}

static int send_and_wait(struct mad_agent *agent, const struct mad_send *send, bool rmpp)
{
	struct map *by_tid = &agent->fabric->mads->pending;
	struct mad_pending *pending = NULL;
	int rc = 0;

	if (agent->send_count < SENDS_MAX)
		pending = malloc(sizeof(*pending) + (rmpp ? send->size : 0));
	if (!pending)
		return -ENOMEM;
	pending->agent = agent;
	pending->timed = false;
	pending->send = *send;
	pending->retries_left = send->retries;
	pending->segment_count = pending->sent = pending->acknowledged = pending->window = 0;
	fill_packet(agent, send, &pending->packet);
	if (rmpp) {
		memcpy(pending->message, send->mad, send->size);
		rc = rmpp_prepare(pending);
	}
	pending->next_with_tid = map_get_pointer(by_tid, pending->packet.header.tid);
	if (agent->registration.distinct_tids && repeats_a_send(pending))
		rc = -EINVAL;
	if (!rc)
		rc = map_put_pointer(by_tid, pending->packet.header.tid, pending);
	if (rc) {
		free(pending);
		return rc;
	}
	list_init(&pending->untimed_link);
	list_append(&agent->sends, &pending->agent_link);
	agent->send_count++;
	transmit(pending);
	return 0;
}

int mad_send(struct mad_agent *agent, const struct mad_send *send)
{
	bool rmpp = send->size >= IB_MAD_RMPP_SIZE && runs_rmpp(agent, send->mad);
	struct wire_packet packet;

	if (send->size < IB_MAD_COMMON_SIZE || send->size > (rmpp ? MAD_MESSAGE_MAX : IB_MAD_SIZE))
		return -EINVAL;
	if (rmpp || send->timeout_ms)
		return send_and_wait(agent, send, rmpp);
	fill_packet(agent, send, &packet);
	wire_send(agent->fabric, agent->registration.port, &packet);
	return 0;
}

struct mad_pending *mad_find_pending(struct fabric *fabric, uint32_t port,
				     const struct umad_hdr *header, uint16_t lid, bool response)
{
	struct mad_pending *pending = map_get_pointer(&fabric->mads->pending, header->tid);

	for (; pending; pending = pending->next_with_tid) {
		const struct umad_hdr *sent = &pending->packet.header;

		if (pending->agent->registration.port == port &&
		    sent->mgmt_class == header->mgmt_class &&
		    ib_mad_is_response(sent) == response &&
		    (pending->packet.dlid == lid ||
		     sent->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE))
			break;
	}
	return pending;
}

void mad_deliver(struct mad_agent *agent, struct mad_message *message)
{
	const struct mad_registration *owner = &agent->registration;

	if (ib_mad_is_response(message->mad)) {
		struct mad_pending *request = mad_find_pending(
			agent->fabric, owner->port, message->mad, message->address.lid, false);

		if (request) {
			message->cookie = request->send.cookie;
			mad_finish(request);
		} else if (!owner->user_rmpp || !ib_rmpp_active(message->mad)) {
			return;
		}
	}
	owner->receive(owner->context, message);
}

static struct mad_agent *find_receiver(struct fabric *fabric, uint32_t port,
				       const struct wire_packet *packet)
{
	const struct umad_hdr *header = &packet->header;
	const uint8_t *oui = ((const struct umad_vendor_packet *)packet->bytes)->oui;
	struct mad_layer *layer = fabric->mads;
	struct mad_registration wanted = { .port = port };
	struct mad_agent *agent;

	if (ib_mad_is_response(header)) {
		agent = map_get_pointer(&layer->agents, be64toh(header->tid) >> 32);
		return agent && agent->registration.port == port ? agent : NULL;
	}
	wanted.mgmt_class = header->mgmt_class;
	wanted.class_version = header->class_version;
	wanted.methods[header->method / 64] = UINT64_C(1) << header->method % 64;
	wanted.oui = (uint32_t)oui[0] << 16 | (uint32_t)oui[1] << 8 | oui[2];
	agent = find_server(layer, &wanted);
	if (agent || !layer->missing[header->mgmt_class] || fabric_on_switch(fabric, port))
		return agent;
	layer->missing[header->mgmt_class](fabric, port);
	return find_server(layer, &wanted);
}

static void read_address(const struct fabric_port *port, const struct wire_packet *packet,
			 struct mad_address *address)
{
	address->qpn = packet->source_qpn;
	address->qkey = packet->qkey;
	address->lid = packet->slid;
	address->sl = packet->sl;
	address->path_bits = (uint8_t)(packet->dlid & ((1U << port->lmc) - 1));
	if (!packet->has_grh)
		return;
	address->has_grh = true;
	address->flow_label = packet->grh.flow_label;
	address->traffic_class = packet->grh.traffic_class;
	address->hop_limit = UINT8_MAX;
	memcpy(address->gid, packet->grh.source_gid, sizeof(address->gid));
	for (unsigned i = 1; i < FABRIC_GUIDS; i++) {
		if (port->guids[i] && port->guids[i] == ib_gid_guid(packet->grh.destination_gid))
			address->gid_index = i;
	}
}

void mad_receive(struct fabric *fabric, uint32_t port, struct wire_packet *packet,
		 uint16_t pkey_index)
{
	struct mad_message message = { .mad = packet->bytes,
				       .size = IB_MAD_SIZE,
				       .address.pkey_index = pkey_index };
	uint8_t method = packet->header.method;
	struct mad_agent *agent;

	if (packet->header.base_version != UMAD_BASE_VERSION)
		return;
	agent = find_receiver(fabric, port, packet);
	if (!agent) {
		if (method == UMAD_METHOD_GET || method == UMAD_METHOD_SET)
			wire_respond(fabric, port, packet, UMAD_STATUS_ATTR_NOT_SUPPORTED);
		return;
	}
	read_address(&fabric->ports[port], packet, &message.address);
	if (runs_rmpp(agent, packet->bytes))
		rmpp_receive(agent, &message);
	else
		mad_deliver(agent, &message);
}

int mad_layer_start(struct fabric *fabric)
{
	fabric->mads = calloc(1, sizeof(*fabric->mads));
	if (!fabric->mads)
		return -ENOMEM;
	list_init(&fabric->mads->untimed);
	fabric->mads->tick = evtimer_new(fabric->events, on_tick, fabric);
	return fabric->mads->tick ? 0 : -ENOMEM;
}

void mad_layer_stop(struct fabric *fabric)
{
	if (!fabric->mads)
		return;
	if (fabric->mads->tick)
		event_free(fabric->mads->tick);
	map_clear(&fabric->mads->agents);
	map_clear(&fabric->mads->servers);
	map_clear(&fabric->mads->pending);
	free(fabric->mads);
}
