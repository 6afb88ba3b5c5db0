/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include <stdlib.h>

enum {
	HANDLES_LEAST = 1023
};

/* One command in progress. `id` is the id that the reply describes, if any. */
struct call {
	struct cm_file *file;
	struct cm_id *id;
	const union cm_command *command;
	struct cm_reply *reply;
};

/* librdmacm keeps a table as long as the largest, so handles stay small, as the kernel's do. */
uint32_t cm_new_handle(struct cm *cm, const struct map *map)
{
	size_t largest =
		MAX(HANDLES_LEAST, 2 * (cm->files.count + cm->ids.count + cm->members.count));

	do
		cm->last_handle = cm->last_handle < largest ? cm->last_handle + 1 : 1;
	while (map_get_pointer(map, cm->last_handle));
	return cm->last_handle;
}

static int find_id(const struct cm_file *file, uint32_t handle, struct cm_id **id)
{
	*id = map_get_pointer(&file->cm->ids, handle);
	if (!*id || (*id)->request)
		return -ENOENT;
	return (*id)->file == file ? 0 : -EINVAL;
}

static void describe(struct call *call)
{
	struct cm_description *description = &call->reply->description;

	*description = call->id->shown;
	description->version = ++call->file->cm->version;
	if (call->id->has_ack_timeout)
		description->terms.ack_timeout = call->id->ack_timeout;
}

/* An address of a command. A size of 0 means none, and one that its family denies, no family. */
static union cm_address address_of(const void *address, size_t size)
{
	union cm_address copy = { .ib = { 0 } };

	memcpy(&copy, address, MIN(size, sizeof(copy)));
	if (size && cm_address_size(&copy) > size)
		copy.any.sa_family = AF_MAX;
	return copy;
}

static int create_id(struct call *call)
{
	const struct rdma_ucm_create_id *command = &call->command->create_id;
	int rc = cm_id_create(call->file, command->ps, command->qp_type, &call->id);

	if (rc)
		return rc;
	call->id->uid = command->uid;
	call->reply->response.number = call->id->shown.id;
	return 0;
}

static int destroy_id(struct call *call)
{
	/* The new version ends the use of any description that a thread has kept. */
	describe(call);
	call->reply->response.number = call->id->events_reported;
	cm_id_destroy(call->id);
	call->id = NULL;
	return 0;
}

static int bind_ip(struct call *call)
{
	const struct rdma_ucm_bind_ip *command = &call->command->bind_ip;
	const union cm_address address = address_of(&command->addr, sizeof(command->addr));

	return cm_bind(call->id, &address);
}

static int bind_any(struct call *call)
{
	const struct rdma_ucm_bind *command = &call->command->bind;
	const union cm_address address = address_of(&command->addr, command->addr_size);

	return cm_bind(call->id, &address);
}

static int resolve_ip(struct call *call)
{
	const struct rdma_ucm_resolve_ip *command = &call->command->resolve_ip;
	const union cm_address source = address_of(&command->src_addr, sizeof(command->src_addr));
	const union cm_address destination =
		address_of(&command->dst_addr, sizeof(command->dst_addr));

	return cm_resolve_address(call->id, &source, &destination);
}

static int resolve_any(struct call *call)
{
	const struct rdma_ucm_resolve_addr *command = &call->command->resolve_addr;
	const union cm_address source = address_of(&command->src_addr, command->src_size);
	const union cm_address destination = address_of(&command->dst_addr, command->dst_size);

	return cm_resolve_address(call->id, &source, &destination);
}

static int resolve_route(struct call *call)
{
	return cm_resolve_route(call->id, call->command->resolve_route.timeout_ms);
}

static int connect_id(struct call *call)
{
	return cm_connect(call->id, &call->command->connect);
}

static int listen_id(struct call *call)
{
	return cm_listen(call->id, call->command->listen.backlog);
}

static int accept_id(struct call *call)
{
	return cm_accept(call->id, &call->command->accept);
}

static int reject_id(struct call *call)
{
	return cm_reject(call->id, &call->command->reject);
}

static int disconnect_id(struct call *call)
{
	return cm_disconnect(call->id);
}

static int notify_id(struct call *call)
{
	return cm_notify(call->id, call->command->notify.event);
}

static int get_event(struct call *call)
{
	call->id = cm_event_take(call->file, &call->reply->response.event);
	return call->id ? 0 : -EAGAIN;
}

static int set_option(struct call *call)
{
	return cm_id_set_option(call->id, &call->command->set_option, call->command->option_value);
}

static int join_ip(struct call *call)
{
	const struct rdma_ucm_join_ip_mcast *command = &call->command->join_ip;
	const union cm_address group = address_of(&command->addr, sizeof(command->addr));

	return cm_join(call->id, &group, false, command->uid, &call->reply->response.number);
}

static int join_any(struct call *call)
{
	const struct rdma_ucm_join_mcast *command = &call->command->join;
	const union cm_address group = address_of(&command->addr, command->addr_size);

	if (command->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return -EINVAL;
	return cm_join(call->id, &group,
		       command->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, command->uid,
		       &call->reply->response.number);
}

static int leave(struct call *call)
{
	struct cm_member *member =
		map_get_pointer(&call->file->cm->members, call->command->destroy_id.id);

	if (!member || member->id->file != call->file)
		return member ? -EINVAL : -ENOENT;
	call->reply->response.number = member->events_reported;
	cm_leave(member);
	return 0;
}

static int migrate_id(struct call *call)
{
	const struct rdma_ucm_migrate_id *command = &call->command->migrate_id;
	struct cm_file *former = map_get_pointer(&call->file->cm->files, command->fd);
	int rc = former ? find_id(former, command->id, &call->id) : -ENOENT;

	if (rc)
		return rc;
	cm_file_adopt(call->file, call->id);
	call->reply->emptied_former = cm_file_emptied(former);
	call->reply->response.number = call->id->events_reported;
	return 0;
}

static int describe_only(UNUSED struct call *call)
{
	return 0;
}

#define ID_IN(member) true, offsetof(union cm_command, member)

static const struct operation {
	int (*run)(struct call *call);
	bool takes_id;
	size_t id_offset;
} operations[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = { .run = create_id },
	[RDMA_USER_CM_CMD_DESTROY_ID] = { destroy_id, ID_IN(destroy_id.id) },
	[RDMA_USER_CM_CMD_BIND_IP] = { bind_ip, ID_IN(bind_ip.id) },
	[RDMA_USER_CM_CMD_RESOLVE_IP] = { resolve_ip, ID_IN(resolve_ip.id) },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = { resolve_route, ID_IN(resolve_route.id) },
	[RDMA_USER_CM_CMD_CONNECT] = { connect_id, ID_IN(connect.id) },
	[RDMA_USER_CM_CMD_LISTEN] = { listen_id, ID_IN(listen.id) },
	[RDMA_USER_CM_CMD_ACCEPT] = { accept_id, ID_IN(accept.id) },
	[RDMA_USER_CM_CMD_REJECT] = { reject_id, ID_IN(reject.id) },
	[RDMA_USER_CM_CMD_DISCONNECT] = { disconnect_id, ID_IN(disconnect.id) },
	[RDMA_USER_CM_CMD_GET_EVENT] = { .run = get_event },
	[RDMA_USER_CM_CMD_SET_OPTION] = { set_option, ID_IN(set_option.id) },
	[RDMA_USER_CM_CMD_NOTIFY] = { notify_id, ID_IN(notify.id) },
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = { join_ip, ID_IN(join_ip.id) },
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = { .run = leave },
	[RDMA_USER_CM_CMD_MIGRATE_ID] = { .run = migrate_id },
	[RDMA_USER_CM_CMD_BIND] = { bind_any, ID_IN(bind.id) },
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = { resolve_any, ID_IN(resolve_addr.id) },
	[RDMA_USER_CM_CMD_JOIN_MCAST] = { join_any, ID_IN(join.id) },
	[CM_OP_DESCRIBE] = { describe_only, ID_IN(id) },
};

static int run(const struct operation *operation, struct call *call)
{
	uint32_t handle;
	int rc = 0;

	if (operation->takes_id) {
		memcpy(&handle, (const char *)call->command + operation->id_offset, sizeof(handle));
		rc = find_id(call->file, handle, &call->id);
	}
	if (!rc)
		rc = operation->run(call);
	if (rc)
		return rc;
	if (call->id)
		describe(call);
	call->reply->emptied = cm_file_emptied(call->file);
	return 0;
}

static int cm_request(struct fabric_request *request)
{
	struct cm *cm = request->client->fabric->services[FABRIC_CM];
	const struct cm_request *body = request->body;
	struct call call = { .command = &body->command, .reply = request->reply };

	if (request->op == CM_OP_OPEN)
		return cm_file_open(cm, request);
	if (request->op >= ARRAY_SIZE(operations) || !operations[request->op].run ||
	    request->size != sizeof(*body))
		return -EINVAL;
	call.file = map_get_pointer(&cm->files, body->file);
	if (!call.file)
		return -EBADF;
	memset(call.reply, 0, sizeof(*call.reply));
	request->reply_size = sizeof(*call.reply);
	return run(&operations[request->op], &call);
}

/* Even a host that runs no program has a kernel, which rejects what nobody listens for. */
static void on_missing_agent(struct fabric *fabric, uint32_t port)
{
	cm_port_get(fabric->services[FABRIC_CM], port);
}

static void cm_port_changed(struct fabric *fabric, uint32_t index, unsigned events)
{
	const unsigned resets =
		1U << FABRIC_EVENT_ERROR | 1U << FABRIC_EVENT_LID | 1U << FABRIC_EVENT_REREGISTER;
	struct cm *cm = fabric->services[FABRIC_CM];
	struct cm_port *port = events & resets ? map_get_pointer(&cm->ports, index) : NULL;

	if (port)
		cm_memberships_lost(port);
}

static int cm_start(struct fabric *fabric)
{
	struct cm *cm = calloc(1, sizeof(*cm));

	if (!cm)
		return -ENOMEM;
	cm->fabric = fabric;
	list_init(&cm->early);
	fabric->services[FABRIC_CM] = cm;
	mad_on_missing_agent(fabric, UMAD_CLASS_CM, on_missing_agent);
	return 0;
}

static void *any_value(const struct map *map)
{
	return (void *)map_next(map, NULL)->value;
}

static void cm_stop(struct fabric *fabric)
{
	struct cm *cm = fabric->services[FABRIC_CM];

	cm_drop_early(cm);
	while (cm->files.count)
		cm_file_close(any_value(&cm->files));
	/* There can be very many of these, so the map is emptied at one stroke. */
	struct map connections = cm->connections;

	cm->connections = (struct map){ 0 };
	map_for_each (entry, &connections)
		cm_connection_free((struct cm_connection *)entry->value);
	map_clear(&connections);
	map_for_each (entry, &cm->ports)
		cm_port_free((struct cm_port *)entry->value);
	map_clear(&cm->ports);
	map_clear(&cm->files);
	map_clear(&cm->ids);
	map_clear(&cm->members);
	map_clear(&cm->bindings);
	map_clear(&cm->by_peer_id);
	map_clear(&cm->by_peer_qpn);
	free(cm);
	fabric->services[FABRIC_CM] = NULL;
}

const struct fabric_service_ops fabric_cm_service = {
	.start = cm_start,
	.stop = cm_stop,
	.request = cm_request,
	.port_changed = cm_port_changed,
};
