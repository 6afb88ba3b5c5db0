/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's side of the umad and issm device files. */
#include "fabric/shared/umad.h"

#include "base/clock.h"
#include "base/log.h"
#include "fabric/channel.h"
#include "fabric/device/device.h"
#include "fabric/mad/agent.h"
#include "fabric/watch.h"
#include "ib/mad.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct umad_slot {
	struct umad_file *file;
	struct mad_agent *agent; /* NULL while free */
};

/* It lasts until its last descriptor closes, whichever process that is in. */
struct umad_file {
	struct list link;
	struct fabric *fabric;
	struct channel *channel;
	struct log_limit overflows;
	uint32_t id, port;
	struct umad_slot slots[FABRIC_UMAD_AGENTS];
};

/* The first one for each port holds it; the others wait. */
struct issm_file {
	struct list link;
	struct fabric *fabric;
	struct event *event;
	uint32_t port;
	int fd;
};

struct umad_service {
	struct list files, issm_files;
	uint32_t last_id;
};

static struct umad_service *service_of(const struct fabric *fabric)
{
	return fabric->services[FABRIC_MAD];
}

static void push(struct umad_slot *slot, struct ib_user_mad_hdr *header,
		 const struct mad_address *address, const void *mad, size_t size)
{
	struct umad_file *file = slot->file;

	header->id = (uint32_t)(slot - file->slots);
	header->qpn = htobe32(address->qpn);
	header->lid = htobe16(address->lid);
	header->sl = address->sl;
	header->path_bits = address->path_bits;
	header->pkey_index = address->pkey_index;
	if (address->has_grh) {
		header->grh_present = 1;
		header->gid_index = address->gid_index;
		header->hop_limit = address->hop_limit;
		header->traffic_class = address->traffic_class;
		header->flow_label = htobe32(address->flow_label);
		memcpy(header->gid, address->gid, sizeof(header->gid));
	}
	if (channel_push(file->channel, header, sizeof(*header), mad, size) &&
	    log_limit_allows(&file->overflows, clock_now_ms()))
		log_warning(
			"%s: dropped a MAD for a program that has stopped reading them",
			file->fabric
				->hosts[file->fabric->nodes[file->fabric->ports[file->port].node]
						.host]
				.name);
}

static void on_receive(void *context, const struct mad_message *message)
{
	push(context, &(struct ib_user_mad_hdr){ 0 }, &message->address, message->mad,
	     message->size);
}

/* As from the kernel, a failed send comes back as its common header alone. */
static void return_send(struct umad_slot *slot, const struct mad_send *send, int error)
{
	struct ib_user_mad_hdr header = { .status = (uint32_t)error,
					  .timeout_ms = send->timeout_ms,
					  .retries = send->retries };

	push(slot, &header, &send->address, send->mad, IB_MAD_COMMON_SIZE);
}

static void on_timed_out(void *context, const struct mad_send *send)
{
	return_send(context, send, ETIMEDOUT);
}

static void on_write(void *context, void *message, size_t size)
{
	struct umad_file *file = context;
	struct ib_user_mad_hdr *header = message;
	struct umad_hdr *mad = (struct umad_hdr *)(header + 1);
	struct umad_slot *slot;
	struct mad_send send;
	int rc;

	if (size < sizeof(*header) + IB_MAD_RMPP_SIZE || header->id >= FABRIC_UMAD_AGENTS ||
	    !file->slots[header->id].agent)
		return;
	slot = &file->slots[header->id];
	send = (struct mad_send){
		.mad = mad,
		.size = size - sizeof(*header),
		.timeout_ms = header->timeout_ms,
		.retries = header->retries,
		/* The kernel ignores the header's Q_Key too. */
		.address = { .qpn = be32toh(header->qpn),
			     .qkey = UMAD_QKEY,
			     .lid = be16toh(header->lid),
			     .pkey_index = header->pkey_index,
			     .sl = header->sl,
			     .path_bits = header->path_bits,
			     .has_grh = header->grh_present,
			     .gid_index = header->gid_index,
			     .hop_limit = header->hop_limit,
			     .traffic_class = header->traffic_class,
			     .flow_label = be32toh(header->flow_label) },
	};
	memcpy(send.address.gid, header->gid, sizeof(header->gid));
	if (!ib_mad_is_response(mad))
		mad->tid = htobe64((uint64_t)mad_agent_tid_high(slot->agent) << 32 |
				   (uint32_t)be64toh(mad->tid));
	rc = mad_send(slot->agent, &send);
	if (rc)
		return_send(slot, &send, -rc);
}

static void close_file(void *context)
{
	struct umad_file *file = context;

	for (int id = 0; id < FABRIC_UMAD_AGENTS; id++)
		mad_unregister(file->slots[id].agent);
	channel_destroy(file->channel);
	list_remove(&file->link);
	free(file);
}

/* The port of umadN and issmN, or FABRIC_NONE. */
static uint32_t port_of_device(const struct fabric_request *request)
{
	const struct fabric_client *client = request->client;
	const struct fabric_umad_open *open = request->body;
	uint32_t number = open->number;

	for (uint32_t i = 0; request->size == sizeof(*open) && i < client->view.adapter_count;
	     i++) {
		const struct fabric_node *node = &client->fabric->nodes[client->view.adapters[i]];

		if (number < node->port_count)
			return node->first_port + 1 + number;
		number -= node->port_count;
	}
	return FABRIC_NONE;
}

static int open_umad(struct fabric_request *request)
{
	static const struct channel_ops ops = { .message = on_write, .closed = close_file };
	struct fabric *fabric = request->client->fabric;
	struct fabric_umad_opened *reply = request->reply;
	uint32_t port = port_of_device(request);
	struct umad_file *file;
	int rc;

	if (port == FABRIC_NONE)
		return -ENXIO;
	file = calloc(1, sizeof(*file));
	rc = file ? channel_create(request, &ops, file, &file->channel) : -ENOMEM;
	if (rc) {
		free(file);
		return rc;
	}
	file->fabric = fabric;
	file->port = port;
	file->id = ++service_of(fabric)->last_id;
	for (int id = 0; id < FABRIC_UMAD_AGENTS; id++)
		file->slots[id].file = file;
	list_append(&service_of(fabric)->files, &file->link);
	*reply = (struct fabric_umad_opened){ file->id, fabric->ports[port].number };
	request->reply_size = sizeof(*reply);
	return 0;
}

static struct umad_file *find_file(const struct fabric_request *request)
{
	const struct fabric_umad_agent *body = request->body;

	if (request->size != sizeof(*body))
		return NULL;
	list_for_each (struct umad_file, file, &service_of(request->client->fabric)->files, link) {
		if (file->id == body->file)
			return file;
	}
	return NULL;
}

/* A program that has just exited must not stand in its successor's way. */
static void close_abandoned_files(const struct umad_file *except)
{
	list_for_each_safe (struct umad_file, file, &service_of(except->fabric)->files, link) {
		if (file != except && file->port == except->port &&
		    channel_hung_up(file->channel)) {
			channel_drain(file->channel);
			close_file(file);
		}
	}
}

static int register_agent(struct fabric_request *request, struct umad_file *file)
{
	const struct ib_user_mad_reg_req2 *wanted =
		&((const struct fabric_umad_agent *)request->body)->request;
	struct mad_registration registration = {
		.port = file->port,
		.qpn = (uint8_t)MIN(wanted->qpn, UINT8_MAX),
		.mgmt_class = wanted->mgmt_class,
		.class_version = wanted->mgmt_class_version,
		.methods = { wanted->method_mask[0], wanted->method_mask[1] },
		.oui = wanted->oui,
		.rmpp_version = wanted->rmpp_version,
		.user_rmpp = wanted->flags & IB_USER_MAD_USER_RMPP,
		.distinct_tids = true,
		.receive = on_receive,
		.timed_out = on_timed_out,
	};
	uint32_t id = 0;
	int rc;

	while (file->slots[id].agent) {
		if (++id == FABRIC_UMAD_AGENTS)
			return -ENOMEM;
	}
	registration.context = &file->slots[id];
	rc = mad_register(file->fabric, &registration, &file->slots[id].agent);
	if (rc == -EBUSY) {
		close_abandoned_files(file);
		rc = mad_register(file->fabric, &registration, &file->slots[id].agent);
	}
	if (rc == -EBUSY) {
		fabric_explain(request->client,
			       "cannot receive MADs of class 0x%02x: another program on this port "
			       "already does",
			       wanted->mgmt_class);
		return -EINVAL;
	}
	*(uint32_t *)request->reply = id;
	request->reply_size = sizeof(id);
	return rc;
}

static int unregister_agent(const struct fabric_request *request, struct umad_file *file)
{
	uint32_t id = ((const struct fabric_umad_agent *)request->body)->request.id;

	if (id >= FABRIC_UMAD_AGENTS || !file->slots[id].agent)
		return -EINVAL;
	channel_drain(file->channel);
	mad_unregister(file->slots[id].agent);
	file->slots[id].agent = NULL;
	return 0;
}

static struct issm_file *issm_holder(const struct fabric *fabric, uint32_t port)
{
	list_for_each (struct issm_file, file, &service_of(fabric)->issm_files, link) {
		if (file->port == port)
			return file;
	}
	return NULL;
}

static void grant_issm(struct issm_file *file)
{
	device_set_capabilities(file->fabric, file->port, IB_CAP_IS_SM, true);
	send(file->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void close_issm(struct issm_file *file)
{
	bool held = issm_holder(file->fabric, file->port) == file;

	list_remove(&file->link);
	if (held) {
		struct issm_file *next = issm_holder(file->fabric, file->port);

		device_set_capabilities(file->fabric, file->port, IB_CAP_IS_SM, false);
		if (next)
			grant_issm(next);
	}
	if (file->event)
		event_free(file->event);
	close(file->fd);
	free(file);
}

static void on_issm_closed(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	close_issm(context);
}

static int open_issm(struct fabric_request *request)
{
	struct fabric *fabric = request->client->fabric;
	uint32_t port = port_of_device(request);
	struct issm_file *file, *holder = issm_holder(fabric, port);
	int pair[2];

	if (port == FABRIC_NONE)
		return -ENXIO;
	if (holder && watch_hung_up(holder->fd))
		close_issm(holder);
	if (issm_holder(fabric, port) &&
	    ((const struct fabric_umad_open *)request->body)->nonblocking)
		return -EAGAIN;
	file = calloc(1, sizeof(*file));
	if (!file || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
		free(file);
		return -ENFILE;
	}
	request->reply_fds[request->reply_fd_count++] = pair[1];
	*file = (struct issm_file){ .fabric = fabric, .port = port, .fd = pair[0] };
	list_append(&service_of(fabric)->issm_files, &file->link);
	file->event = watch_start(fabric->events, file->fd, on_issm_closed, file);
	if (!file->event) {
		close_issm(file);
		return -ENOMEM;
	}
	if (issm_holder(fabric, port) == file)
		grant_issm(file);
	return 0;
}

static int handle_request(struct fabric_request *request)
{
	struct umad_file *file;

	switch (request->op) {
	case FABRIC_UMAD_OPEN:
		return open_umad(request);
	case FABRIC_ISSM_OPEN:
		return open_issm(request);
	case FABRIC_UMAD_REGISTER:
		file = find_file(request);
		return file ? register_agent(request, file) : -EINVAL;
	case FABRIC_UMAD_UNREGISTER:
		file = find_file(request);
		return file ? unregister_agent(request, file) : -EINVAL;
	default:
		return -EOPNOTSUPP;
	}
}

static int start_service(struct fabric *fabric)
{
	struct umad_service *service = calloc(1, sizeof(*service));

	if (!service)
		return -ENOMEM;
	list_init(&service->files);
	list_init(&service->issm_files);
	fabric->services[FABRIC_MAD] = service;
	return 0;
}

static void stop_service(struct fabric *fabric)
{
	struct umad_service *service = service_of(fabric);

	list_for_each_safe (struct umad_file, file, &service->files, link)
		close_file(file);
	list_for_each_safe (struct issm_file, file, &service->issm_files, link)
		close_issm(file);
	free(service);
}

const struct fabric_service_ops fabric_mad_service = {
	.start = start_service,
	.stop = stop_service,
	.request = handle_request,
};
