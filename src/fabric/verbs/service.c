/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The service FABRIC_VERBS: it introduces processes to each other, and counts their traffic. */
#include "base/array.h"
#include "fabric/capture.h"
#include "fabric/counters.h"
#include "fabric/multicast.h"
#include "fabric/shared/verbs.h"
#include "fabric/verbs/datagram.h"
#include "fabric/verbs/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void count_flow(struct fabric *fabric, const struct segment_flow *flow, uint64_t packets,
		       uint64_t bytes)
{
	struct fabric_multicast multicast = {
		.mlid = flow->dlid, .pkey = flow->pkey, .packets = packets, .bytes = bytes
	};
	struct fabric_walk walk;

	if (ib_lid_is_multicast(flow->dlid)) {
		fabric_walk_multicast(fabric, flow->port, &multicast);
		return;
	}
	fabric_walk(fabric->state, flow->port, flow->dlid, flow->pkey, false, &walk);
	fabric_count_walk(fabric, &walk, packets, bytes);
}

static void settle_process(struct verbs_process *process)
{
	struct fabric *fabric = process->client->fabric;
	uint32_t published = process->station.segment->flow_count,
		 count = MIN(published, SEGMENT_FLOWS);

	if (array_reserve(process->settled, process->settled_capacity, count))
		return;
	for (uint32_t i = 0; i < count; i++) {
		const struct segment_flow *flow = &process->station.segment->flows[i];
		struct settled_flow now = { flow->packets, flow->bytes },
				    *before = &process->settled[i];

		if ((now.packets == before->packets && now.bytes == before->bytes) ||
		    flow->port >= fabric->state->port_count)
			continue;
		count_flow(fabric, flow, now.packets - before->packets, now.bytes - before->bytes);
		*before = now;
	}
}

static void settle_traffic(struct fabric *fabric)
{
	list_for_each (struct verbs_process, process, &verbs_service(fabric)->processes, link)
		settle_process(process);
}

static int capture(struct fabric_request *request)
{
	fabric_capture(request->client->fabric, request->body, request->size);
	return 0;
}

/* A damaged packet is counted where it arrives. */
static int report_loss(struct fabric_request *request)
{
	struct fabric *fabric = request->client->fabric;
	uint32_t receiver = fabric->ports[*(const uint32_t *)request->body].peer;

	if (receiver != FABRIC_NONE)
		fabric_count(fabric, receiver, FABRIC_RCV_ERRORS, 1);
	return 0;
}

static int report_violation(struct fabric_request *request)
{
	const struct verbs_violation *in = request->body;
	struct fabric_violation violation = {
		.q_key = in->q_key,
		.key = in->key,
		.slid = in->slid,
		.dlid = in->dlid,
		.source_qpn = in->source_qpn,
		.destination_qpn = in->qpn,
		.sl = in->sl,
	};

	fabric_count_violation(request->client->fabric, in->port, &violation, 1);
	return 0;
}

static const struct handler {
	int (*run)(struct fabric_request *request);
	size_t size; /* the least */
	bool starts_with_port;
} handlers[] = {
	[VERBS_ATTACH] = { verbs_attach, 0, false },
	[VERBS_TAKE_QPNS] = { verbs_take_qpns, 0, false },
	[VERBS_OPEN_PEER] = { verbs_open_peer, sizeof(uint32_t), false },
	[VERBS_JOIN] = { verbs_join, sizeof(struct verbs_group), true },
	[VERBS_LEAVE] = { verbs_leave, sizeof(struct verbs_group), true },
	[VERBS_FIND_MEMBERS] = { verbs_find_members, sizeof(struct verbs_group), true },
	[VERBS_SEND_MAD] = { verbs_send_mad, sizeof(struct verbs_mad), true },
	[VERBS_CAPTURE] = { capture, 1, false },
	[VERBS_REPORT_LOSS] = { report_loss, sizeof(uint32_t), true },
	[VERBS_REPORT_VIOLATION] = { report_violation, sizeof(struct verbs_violation), true },
};

static int serve(struct fabric_request *request)
{
	const struct fabric_client *client = request->client;
	const struct handler *handler;

	if (request->op >= ARRAY_SIZE(handlers))
		return -EOPNOTSUPP;
	handler = &handlers[request->op];
	if (request->size < handler->size ||
	    (request->op != VERBS_ATTACH && !client->services[FABRIC_VERBS]) ||
	    (handler->starts_with_port &&
	     *(const uint32_t *)request->body >= client->fabric->state->port_count))
		return -EINVAL;
	return handler->run(request);
}

static void client_gone(struct fabric_client *client)
{
	struct verbs_process *process = client->services[FABRIC_VERBS];

	if (!process)
		return;
	settle_process(process);
	verbs_process_end(process);
}

static void port_changed(struct fabric *fabric, uint32_t port, unsigned events UNUSED)
{
	uint32_t host = fabric->nodes[fabric->ports[port].node].host;

	list_for_each (struct verbs_process, process, &verbs_service(fabric)->processes, link) {
		if (process->client->view.host == host)
			station_notify(&process->station);
	}
}

static int start(struct fabric *fabric)
{
	struct verbs_service *service = calloc(1, sizeof(*service));

	if (!service)
		return -ENOMEM;
	list_init(&service->processes);
	fabric->services[FABRIC_VERBS] = service;
	return 0;
}

static void stop(struct fabric *fabric)
{
	map_clear(&verbs_service(fabric)->stations);
	free(verbs_service(fabric));
}

const struct fabric_service_ops fabric_verbs_service = {
	.start = start,
	.stop = stop,
	.request = serve,
	.client_gone = client_gone,
	.port_changed = port_changed,
	.settle_traffic = settle_traffic,
	.datagram = verbs_deliver_mad,
};
