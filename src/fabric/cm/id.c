/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include "base/clock.h"
#include "fabric/shared/address.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	UDP_QKEY = 0x01234567,
	IPOIB_QKEY = 0x0b1b,
};

/* A port space fixes the type of queue pair, except RDMA_PS_IB. */
static int qp_type_of(uint16_t port_space, uint8_t wanted)
{
	switch (port_space) {
	case RDMA_PS_TCP:
		return IBV_QPT_RC;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return IBV_QPT_UD;
	case RDMA_PS_IB:
		if (wanted == IBV_QPT_RC || wanted == IBV_QPT_UC || wanted == IBV_QPT_UD)
			return wanted;
		return -EOPNOTSUPP;
	default:
		return -EINVAL;
	}
}

int cm_id_create(struct cm_file *file, uint16_t port_space, uint8_t qp_type, struct cm_id **created)
{
	int type = qp_type_of(port_space, qp_type);
	struct cm *cm = file->cm;
	struct cm_id *id;

	if (type < 0)
		return type;
	id = malloc(sizeof(*id));
	if (!id)
		return -ENOMEM;
	*id = (struct cm_id){ .cm = cm,
			      .file = file,
			      .port_space = port_space,
			      .shown = { .id = cm_new_handle(cm, &cm->ids),
					 .qkey = port_space == RDMA_PS_IPOIB ? IPOIB_QKEY
									     : UDP_QKEY,
					 .qp_type = (uint8_t)type } };
	if (map_put_pointer(&cm->ids, id->shown.id, id)) {
		free(id);
		return -ENOMEM;
	}
	list_init(&id->sharers);
	list_init(&id->members);
	list_init(&id->events);
	list_append(&file->ids, &id->file_link);
	*created = id;
	return 0;
}

/* Frees an id that has no events left. */
static void dismantle(struct cm_id *id)
{
	if (id->request)
		cm_event_drop(id->request);
	if (id->connection) {
		id->connection->id = NULL;
		cm_machine_abandon(&id->connection->machine, clock_now_ms());
		cm_connection_settle(id->connection);
	}
	if (id->state == CM_ID_ROUTE_QUERY)
		cm_sa_cancel(id->port, &id->route_query);
	list_for_each_safe (struct cm_member, member, &id->members, id_link)
		cm_leave(member);
	cm_unbind(id);
	list_remove(&id->file_link);
	map_remove(&id->cm->ids, id->shown.id);
	free(id);
}

void cm_id_destroy(struct cm_id *id)
{
	list_for_each_safe (struct cm_event, event, &id->events, id_link) {
		if (event->child)
			dismantle(event->child);
		else
			cm_event_drop(event);
	}
	dismantle(id);
}

/* Until a route says otherwise: the first partition with full membership, or else the first. */
static uint16_t default_pkey_index(const struct fabric_port *port)
{
	for (int index = 0; index < FABRIC_PKEYS; index++)
		if (ib_pkey_match(port->pkeys[index], port->pkeys[index]))
			return (uint16_t)index;
	return 0;
}

int cm_id_attach(struct cm_id *id, uint32_t port)
{
	struct cm_description *shown = &id->shown;
	const struct fabric_port *state;

	id->port = cm_port_get(id->cm, port);
	if (!id->port)
		return -ENODEV;
	state = id->port->state;
	shown->node_guid = htobe64(id->cm->fabric->nodes[state->node].guid);
	shown->port_number = state->number;
	shown->pkey_index = default_pkey_index(state);
	shown->path.pkey = htobe16(state->pkeys[shown->pkey_index]);
	fabric_first_gid(state, shown->path.sgid.raw);
	return 0;
}

static int set_flag(struct cm_id *id, uint32_t name, bool on)
{
	if (name == RDMA_OPTION_ID_REUSEADDR) {
		if (on ? id->state == CM_ID_LISTENING : id->state != CM_ID_NEW)
			return -EINVAL;
		id->reuse_address = on;
		return 0;
	}
	if (id->state != CM_ID_NEW && id->state != CM_ID_BOUND)
		return -EINVAL;
	id->has_family_only = true;
	id->family_only = on;
	return 0;
}

static int set_id_option(struct cm_id *id, uint32_t name, const void *value, size_t size)
{
	int flag;

	switch (name) {
	case RDMA_OPTION_ID_TOS:
		if (size != sizeof(id->tos))
			return -EINVAL;
		id->tos = *(const uint8_t *)value;
		return 0;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (size != sizeof(id->ack_timeout) || id->shown.qp_type != IBV_QPT_RC)
			return -EINVAL;
		id->ack_timeout = *(const uint8_t *)value;
		id->has_ack_timeout = true;
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
	case RDMA_OPTION_ID_AFONLY:
		if (size != sizeof(flag))
			return -EINVAL;
		memcpy(&flag, value, sizeof(flag));
		return set_flag(id, name, flag);
	default:
		return -ENOSYS;
	}
}

/* The program has found a path by itself, as ibacm does. */
static int set_path(struct cm_id *id, const struct ib_path_rec_data *paths, size_t size)
{
	if (size % sizeof(*paths) || id->state != CM_ID_ADDRESS_RESOLVED)
		return -EINVAL;
	for (size_t i = 0; i < size / sizeof(*paths); i++) {
		struct ibv_path_record path;

		if (paths[i].flags != (IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL))
			continue;
		memcpy(&path, paths[i].path_rec, sizeof(path));
		if (cm_use_path(id, &path))
			return -EINVAL;
		id->state = CM_ID_ROUTE_RESOLVED;
		cm_event_post(id, CM_EVENT_ROUTE_RESOLVED, 0);
		return 0;
	}
	return -EINVAL;
}

int cm_id_set_option(struct cm_id *id, const struct rdma_ucm_set_option *option, const void *value)
{
	if (option->optlen > CM_OPTION_MAX)
		return -EINVAL;
	if (option->level == RDMA_OPTION_ID)
		return set_id_option(id, option->optname, value, option->optlen);
	if (option->level == RDMA_OPTION_IB && option->optname == RDMA_OPTION_IB_PATH)
		return set_path(id, value, option->optlen);
	return -ENOSYS;
}

void cm_explain(const struct cm_id *id, const char *format, ...)
{
	struct fabric_client *client = fabric_find_client(id->cm->fabric, id->file->opener.process);
	va_list arguments;
	char line[256];

	if (!client)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fabric_explain(client, "rdma_cm: %s", line);
}
