/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include "fabric/shared/walk.h"

#include <infiniband/umad_sa.h>
#include <stdlib.h>

enum {
	SA_TRIES = 4,
	SA_TRY_MIN_MS = 50,
};

static void receive_cm(void *context, const struct mad_message *message)
{
	struct ib_cm_mad mad;

	if (message->size != sizeof(mad))
		return;
	memcpy(&mad, message->mad, sizeof(mad));
	cm_connection_receive(context, &mad, &message->address);
}

static int sa_status(const struct umad_sa_packet *packet)
{
	uint16_t status = be16toh(packet->mad_hdr.status);

	if (status & UMAD_STATUS_BUSY)
		return -EBUSY;
	/* The answer of a port on which nobody serves the SA's class. */
	if (status == UMAD_STATUS_ATTR_NOT_SUPPORTED)
		return -ECONNREFUSED;
	return status ? -EINVAL : 0;
}

static void receive_sa(UNUSED void *context, const struct mad_message *message)
{
	struct cm_sa_query *query = message->cookie;
	struct umad_sa_packet packet = { 0 };
	int status;

	if (!query)
		return;
	memcpy(&packet, message->mad, MIN(message->size, sizeof(packet)));
	status = sa_status(&packet);
	query->done(query, status, status ? NULL : packet.data);
}

static void sa_timed_out(UNUSED void *context, const struct mad_send *send)
{
	struct cm_sa_query *query = send->cookie;

	if (query)
		query->done(query, -ETIMEDOUT, NULL);
}

static int register_agents(struct cm_port *port)
{
	const struct mad_registration cm = { .port = port->index,
					     .qpn = 1,
					     .mgmt_class = UMAD_CLASS_CM,
					     .class_version = IB_CM_CLASS_VERSION,
					     .methods = { UINT64_C(1) << UMAD_METHOD_SEND },
					     .context = port,
					     .receive = receive_cm };
	const struct mad_registration sa = {
		.port = port->index, .qpn = 1, .receive = receive_sa, .timed_out = sa_timed_out
	};
	int rc = mad_register(port->cm->fabric, &cm, &port->cm_agent);

	return rc ? rc : mad_register(port->cm->fabric, &sa, &port->sa_agent);
}

struct cm_port *cm_port_get(struct cm *cm, uint32_t index)
{
	struct cm_port *port = map_get_pointer(&cm->ports, index);

	if (port)
		return port;
	port = malloc(sizeof(*port));
	if (!port)
		return NULL;
	*port = (struct cm_port){ .cm = cm, .index = index, .state = &cm->fabric->ports[index] };
	list_init(&port->members);
	if (register_agents(port) || map_put_pointer(&cm->ports, index, port)) {
		cm_port_free(port);
		return NULL;
	}
	return port;
}

void cm_port_free(struct cm_port *port)
{
	mad_unregister(port->sa_agent);
	mad_unregister(port->cm_agent);
	free(port);
}

/* A send that fails is a lost packet, which the protocol survives. */
void cm_port_send(struct cm_port *port, const struct ib_cm_mad *mad, const struct mad_address *to)
{
	mad_send(port->cm_agent,
		 &(struct mad_send){ .mad = mad, .size = sizeof(*mad), .address = *to });
}

int cm_port_pkey_index(const struct cm_port *port, uint16_t pkey)
{
	return fabric_port_find_pkey(port->state, pkey | IB_PKEY_FULL);
}

int cm_sa_ask(struct cm_port *port, const struct cm_sa_request *request, struct cm_sa_query *query)
{
	uint64_t tid = (uint64_t)mad_agent_tid_high(port->sa_agent) << 32 | ++port->last_tid;
	int pkey_index = cm_port_pkey_index(port, IB_PKEY_DEFAULT);
	struct umad_sa_packet packet = {
		.mad_hdr = { .base_version = UMAD_BASE_VERSION,
			     .mgmt_class = UMAD_CLASS_SUBN_ADM,
			     .class_version = UMAD_SA_CLASS_VERSION,
			     .method = request->method,
			     .tid = htobe64(tid),
			     .attr_id = htobe16(request->attribute) },
		.comp_mask = htobe64(request->components),
	};
	const struct mad_send send = {
		.mad = &packet,
		.size = sizeof(packet),
		.address = { .qpn = 1,
			     .qkey = UMAD_QKEY,
			     .lid = port->state->sm_lid,
			     .pkey_index = (uint16_t)MAX(pkey_index, 0),
			     .sl = port->state->sm_sl },
		.timeout_ms = MAX(request->timeout_ms / SA_TRIES, SA_TRY_MIN_MS),
		.retries = SA_TRIES - 1,
		.cookie = query,
	};

	if (port->state->state != IB_PORT_ACTIVE || !port->state->sm_lid)
		return -ENETDOWN;
	memcpy(packet.data, request->record, request->size);
	return mad_send(port->sa_agent, &send);
}

void cm_sa_cancel(struct cm_port *port, struct cm_sa_query *query)
{
	mad_cancel(port->sa_agent, query);
}
