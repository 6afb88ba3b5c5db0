/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/verbs/datagram.h"

#include "fabric/mad/wire.h"
#include "fabric/multicast.h"
#include "fabric/shared/verbs.h"
#include "fabric/verbs/process.h"
#include "ib/packet.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

static uint64_t listener_key(const struct fabric *fabric, uint32_t port, uint16_t mlid)
{
	return (uint64_t)fabric->ports[port].node << 16 | mlid;
}

static int count_listeners(struct fabric_request *request, int change)
{
	struct fabric *fabric = request->client->fabric;
	struct verbs_process *process = request->client->services[FABRIC_VERBS];
	const struct verbs_group *group = request->body;
	uint64_t key = listener_key(fabric, group->port, group->mlid);
	uintptr_t count = 0;

	if (!map_get(&process->listeners, key, &count) && change < 0)
		return -ENOENT;
	fabric_advance_epoch(fabric);
	count += (uintptr_t)change;
	if (count)
		return map_put(&process->listeners, key, count);
	map_remove(&process->listeners, key);
	return 0;
}

int verbs_join(struct fabric_request *request)
{
	return count_listeners(request, 1);
}

int verbs_leave(struct fabric_request *request)
{
	return count_listeners(request, -1);
}

static void add_members(void *context, uint32_t port)
{
	struct fabric_request *request = context;
	struct fabric *fabric = request->client->fabric;
	uint64_t key =
		listener_key(fabric, port, ((const struct verbs_group *)request->body)->mlid);
	uintptr_t count;

	list_for_each (struct verbs_process, process, &verbs_service(fabric)->processes, link) {
		struct verbs_member *member =
			(void *)((char *)request->reply + request->reply_size);

		if (!map_get(&process->listeners, key, &count) ||
		    request->reply_size + sizeof(*member) > FABRIC_BODY_MAX)
			continue;
		*member = (struct verbs_member){ process->client->view.process, port };
		request->reply_size += sizeof(*member);
	}
}

int verbs_find_members(struct fabric_request *request)
{
	struct fabric *fabric = request->client->fabric;
	const struct verbs_group *group = request->body;
	struct fabric_multicast multicast = {
		.mlid = group->mlid, .pkey = group->pkey, .reached = add_members, .context = request
	};

	/* An adapter loops its own multicast back, as no switch will. */
	if (fabric->ports[group->port].state == IB_PORT_ACTIVE)
		add_members(request, group->port);
	fabric_walk_multicast(fabric, group->port, &multicast);
	return 0;
}

int verbs_send_mad(struct fabric_request *request)
{
	const struct verbs_mad *mad = request->body;
	const struct packet *header = &mad->header;
	struct wire_packet packet = {
		.source_qpn = header->datagram.source_qpn,
		.destination_qpn = header->qpn,
		.qkey = header->datagram.qkey,
		.slid = header->slid,
		.dlid = header->dlid,
		.pkey = header->pkey,
		.sl = header->sl,
		.has_grh = header->flags & PACKET_GLOBAL,
	};

	if (packet.has_grh) {
		const struct ib_grh *grh = (const void *)mad->payload;
		uint32_t word = be32toh(grh->version_class_flow);

		packet.grh = (struct wire_grh){
			.flow_label = word & IB_GRH_FLOW_MASK,
			.traffic_class = (uint8_t)(word >> IB_GRH_CLASS_SHIFT),
			.hop_limit = grh->hop_limit,
		};
		memcpy(packet.grh.source_gid, grh->source_gid, sizeof(grh->source_gid));
		memcpy(packet.grh.destination_gid, grh->destination_gid,
		       sizeof(grh->destination_gid));
	}
	memcpy(packet.bytes, mad->payload + (packet.has_grh ? PACKET_GRH_SIZE : 0),
	       sizeof(packet.bytes));
	wire_send(request->client->fabric, mad->port, &packet);
	return 0;
}

static bool open_ring(struct verbs_process *process)
{
	int slot = process->from_daemon.ring
			   ? 0
			   : station_take_slot(&process->station, SEGMENT_DAEMON, 0);

	if (!process->from_daemon.ring && slot >= 0)
		process->from_daemon.ring = segment_ring(process->station.segment, (uint32_t)slot);
	return process->from_daemon.ring;
}

void verbs_deliver_mad(struct fabric *fabric, uint32_t port, const struct wire_packet *packet)
{
	uint32_t index, grh_size = packet->has_grh ? PACKET_GRH_SIZE : 0;
	struct verbs_process *process = verbs_find_process(
		fabric, fabric_find_qp(fabric->state, packet->destination_qpn, &index));
	struct packet header = {
		.opcode = PACKET_DATAGRAM,
		.flags = PACKET_FIRST | PACKET_LAST | (packet->has_grh ? PACKET_GLOBAL : 0),
		.sl = packet->sl,
		.qpn = packet->destination_qpn,
		.length = grh_size + IB_MAD_SIZE,
		.slid = packet->slid,
		.dlid = packet->dlid,
		.pkey = packet->pkey,
		.datagram = { packet->qkey, packet->source_qpn, port },
	};
	char *payload;

	/* The daemon waits for nobody: with no room, the datagram is lost. */
	payload = process && open_ring(process)
			  ? ring_reserve(&process->from_daemon, header.opcode, header.length)
			  : NULL;
	if (!payload)
		return;
	if (packet->has_grh)
		*(struct ib_grh *)payload = wire_encode_grh(&packet->grh);
	memcpy(payload + grh_size, packet->bytes, IB_MAD_SIZE);
	ring_commit(&process->from_daemon, &header);
	segment_wake(process->station.segment, false);
}
