/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* /dev/infiniband/rdma_cm: copies commands in and responses out. The daemon does the rest. */
#include "hca/cm/query.h"
#include "hca/control.h"
#include "hca/libc.h"
#include "hca/table.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	VERSION_SLOTS = 1024,
	NO_RESPONSE = -1,
};

struct ucma_file {
	struct hca_file file;
	uint32_t handle;
};

/* One write() in progress. */
struct ucma_call {
	struct ucma_file *file;
	int fd;
	unsigned operation;
	void *response;
	size_t room;
	struct cm_request request;
	struct cm_reply reply;
};

struct command_kind {
	int (*run)(struct ucma_call *call);
	size_t size;	   /* what we use of the command */
	size_t least_size; /* what older programs send */
	int response_at;   /* the offset of the response's address in the command */
};

/*
 * The description that this thread saw last. It holds while no thread has seen a later one of an
 * id in the same slot of `latest_versions`. A change that the daemon makes by itself comes with an
 * event, and the event with a description.
 */
static __thread struct {
	struct cm_description description;
	uint32_t file, process;
} recent;
static _Atomic uint64_t latest_versions[VERSION_SLOTS];

static const struct hca_file_ops ucma_ops;

static void remember(const struct ucma_call *call)
{
	const struct cm_description *description = &call->reply.description;
	_Atomic uint64_t *latest = &latest_versions[description->id % VERSION_SLOTS];
	uint64_t seen = atomic_load(latest);

	while (seen < description->version &&
	       !atomic_compare_exchange_weak(latest, &seen, description->version))
		;
	recent.description = *description;
	recent.process = hca_host()->view.process;
	recent.file = call->operation == RDMA_USER_CM_CMD_DESTROY_ID ? 0 : call->file->handle;
}

static bool remembers(const struct ucma_file *file, uint32_t id)
{
	const struct hca_host *host = hca_host();

	return host && recent.process == host->view.process && recent.file == file->handle &&
	       recent.description.id == id &&
	       recent.description.version == atomic_load(&latest_versions[id % VERSION_SLOTS]);
}

static void take_signal_byte(int fd)
{
	int cancel_state;
	char byte;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	recv(fd, &byte, 1, MSG_DONTWAIT);
	pthread_setcancelstate(cancel_state, NULL);
}

static int ask_daemon(struct ucma_call *call, unsigned operation)
{
	int rc = hca_call(&(struct hca_call){ .service = FABRIC_CM,
					      .op = (uint8_t)operation,
					      .request = &call->request,
					      .request_size = sizeof(call->request),
					      .reply = &call->reply,
					      .reply_size = sizeof(call->reply) });

	if (rc)
		return rc;
	if (call->reply.emptied)
		take_signal_byte(call->fd);
	if (call->reply.description.id)
		remember(call);
	return 0;
}

static int forward(struct ucma_call *call)
{
	return ask_daemon(call, call->operation);
}

static int forward_for_number(struct ucma_call *call)
{
	int rc = call->room < sizeof(uint32_t) ? -ENOSPC : forward(call);

	if (!rc)
		memcpy(call->response, &call->reply.response.number, sizeof(uint32_t));
	return rc;
}

static int query(struct ucma_call *call)
{
	const union cm_command command = call->request.command;
	uint32_t id = call->operation == RDMA_USER_CM_CMD_INIT_QP_ATTR ? command.init_qp_attr.id
								       : command.query.id;

	if (!remembers(call->file, id)) {
		int rc;

		call->request.command.id = id;
		rc = ask_daemon(call, CM_OP_DESCRIBE);
		if (rc)
			return rc;
	}
	return cm_answer_query(&recent.description, call->operation, &command, call->response,
			       call->room);
}

static void abandon_write(void *pointer)
{
	struct ucma_call *call = pointer;

	table_unpin(call->fd, &call->file->file);
}

/*
 * Peeking blocks, fails or restarts exactly as the kernel's wait does. A thread that is cancelled
 * here never returns to write(), so it drops that call's hold on the file itself.
 */
static int wait_for_event(struct ucma_call *call)
{
	ssize_t size;
	char byte;

	pthread_cleanup_push(abandon_write, call);
	size = recv(call->fd, &byte, 1, MSG_PEEK);
	pthread_cleanup_pop(false);
	if (size < 0)
		return errno == ECONNRESET ? -ENODEV : -errno;
	return size ? 0 : -ENODEV;
}

static int get_event(struct ucma_call *call)
{
	const struct rdma_ucm_event_resp *event = &call->reply.response.event;
	int rc;

	if (call->room < offsetof(struct rdma_ucm_event_resp, reserved))
		return -ENOSPC;
	do {
		rc = wait_for_event(call);
		if (rc)
			return rc;
		rc = forward(call);
	} while (rc == -EAGAIN); /* another thread took it */
	if (!rc)
		memcpy(call->response, event, MIN(call->room, sizeof(*event)));
	return rc;
}

static int set_option(struct ucma_call *call)
{
	union cm_command *command = &call->request.command;
	struct rdma_ucm_set_option *option = &command->set_option;

	if (!option->optval)
		return -EFAULT;
	option->optlen = MIN(option->optlen, (uint32_t)CM_OPTION_MAX);
	memcpy(command->option_value, (const void *)(uintptr_t)option->optval, option->optlen);
	return forward(call);
}

static int migrate_id(struct ucma_call *call)
{
	struct rdma_ucm_migrate_id *command = &call->request.command.migrate_id;
	int former_fd = (int)command->fd, rc = -EINVAL;
	struct hca_file *former = hca_file_get(former_fd);

	if (!former)
		return -ENOENT;
	if (former->ops == &ucma_ops) {
		command->fd = container_of(former, struct ucma_file, file)->handle;
		rc = forward_for_number(call);
	}
	if (!rc && call->reply.emptied_former)
		take_signal_byte(former_fd);
	hca_file_put(former);
	return rc;
}

#define PLAIN(type, run)                                                                           \
	{                                                                                          \
		run, sizeof(struct type), sizeof(struct type), NO_RESPONSE                         \
	}
#define ANSWERED(type, run)                                                                        \
	{                                                                                          \
		run, sizeof(struct type), sizeof(struct type), offsetof(struct type, response)     \
	}
#define WITH_ECE(type)                                                                             \
	{                                                                                          \
		forward, sizeof(struct type), offsetof(struct type, reserved), NO_RESPONSE         \
	}

static const struct command_kind kinds[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = ANSWERED(rdma_ucm_create_id, forward_for_number),
	[RDMA_USER_CM_CMD_DESTROY_ID] = ANSWERED(rdma_ucm_destroy_id, forward_for_number),
	[RDMA_USER_CM_CMD_BIND_IP] = PLAIN(rdma_ucm_bind_ip, forward),
	[RDMA_USER_CM_CMD_RESOLVE_IP] = PLAIN(rdma_ucm_resolve_ip, forward),
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = PLAIN(rdma_ucm_resolve_route, forward),
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = ANSWERED(rdma_ucm_query, query),
	[RDMA_USER_CM_CMD_CONNECT] = WITH_ECE(rdma_ucm_connect),
	[RDMA_USER_CM_CMD_LISTEN] = PLAIN(rdma_ucm_listen, forward),
	[RDMA_USER_CM_CMD_ACCEPT] = WITH_ECE(rdma_ucm_accept),
	[RDMA_USER_CM_CMD_REJECT] = PLAIN(rdma_ucm_reject, forward),
	[RDMA_USER_CM_CMD_DISCONNECT] = PLAIN(rdma_ucm_disconnect, forward),
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = ANSWERED(rdma_ucm_init_qp_attr, query),
	[RDMA_USER_CM_CMD_GET_EVENT] = ANSWERED(rdma_ucm_get_event, get_event),
	[RDMA_USER_CM_CMD_SET_OPTION] = PLAIN(rdma_ucm_set_option, set_option),
	[RDMA_USER_CM_CMD_NOTIFY] = PLAIN(rdma_ucm_notify, forward),
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = ANSWERED(rdma_ucm_join_ip_mcast, forward_for_number),
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = ANSWERED(rdma_ucm_destroy_id, forward_for_number),
	[RDMA_USER_CM_CMD_MIGRATE_ID] = ANSWERED(rdma_ucm_migrate_id, migrate_id),
	[RDMA_USER_CM_CMD_QUERY] = ANSWERED(rdma_ucm_query, query),
	[RDMA_USER_CM_CMD_BIND] = PLAIN(rdma_ucm_bind, forward),
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = PLAIN(rdma_ucm_resolve_addr, forward),
	[RDMA_USER_CM_CMD_JOIN_MCAST] = ANSWERED(rdma_ucm_join_mcast, forward_for_number),
};

static ssize_t ucma_write(struct hca_file *file, int fd, const void *buffer, size_t size)
{
	struct ucma_call call = { .file = container_of(file, struct ucma_file, file), .fd = fd };
	const struct command_kind *kind;
	struct rdma_ucm_cmd_hdr header;
	int rc;

	if (size < sizeof(header))
		return -EINVAL;
	memcpy(&header, buffer, sizeof(header));
	if (header.cmd >= ARRAY_SIZE(kinds) || size - sizeof(header) < header.in)
		return -EINVAL;
	kind = &kinds[header.cmd];
	if (!kind->run)
		return -ENOSYS;
	if (header.in < kind->least_size)
		return -EINVAL;
	memcpy(&call.request.command, (const char *)buffer + sizeof(header),
	       MIN(header.in, kind->size));
	if (kind->response_at != NO_RESPONSE) {
		memcpy(&call.response, (char *)&call.request.command + kind->response_at,
		       sizeof(call.response));
		if (!call.response)
			return -EFAULT;
	}
	call.request.file = call.file->handle;
	call.operation = header.cmd;
	call.room = header.out;
	rc = kind->run(&call);
	return rc ? rc : (ssize_t)size;
}

/* The daemon learns of the close from its end of the socket. */
static void ucma_release(struct hca_file *file)
{
	free(container_of(file, struct ucma_file, file));
}

static const struct hca_file_ops ucma_ops = { .write = ucma_write, .release = ucma_release };

int ucma_open(UNUSED unsigned number, dev_t device, int flags)
{
	struct ucma_file *file = calloc(1, sizeof(*file));
	struct hca_call call = { .service = FABRIC_CM, .op = CM_OP_OPEN };
	int rc;

	if (!file)
		return -ENOMEM;
	file->file.ops = &ucma_ops;
	file->file.device = device;
	call.reply = &file->handle;
	call.reply_size = sizeof(file->handle);
	rc = hca_call(&call);
	if (rc)
		goto err_free;
	if (flags & O_NONBLOCK)
		libc(fcntl)(call.fds[0], F_SETFL, O_NONBLOCK);
	if (!(flags & O_CLOEXEC))
		libc(fcntl)(call.fds[0], F_SETFD, 0);
	rc = hca_file_install(&file->file, call.fds[0]);
	if (rc)
		goto err_close;
	return call.fds[0];

err_close:
	libc(close)(call.fds[0]);
err_free:
	free(file);
	return rc;
}
