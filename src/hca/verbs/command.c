/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The uverbs device file: decodes each write() and runs its command. */
#include "hca/verbs/command.h"

#include "hca/libc.h"
#include "hca/verbs/device.h"
#include "hca/verbs/hooks.h"

#include <fcntl.h>
#include <string.h>

enum {
	BUFFER_SIZE = 1024
};

struct handler {
	int (*run)(struct command *command);
	size_t out_size; /* of the plain form's response, which the provider's part follows */
	bool extends;	 /* whether it also takes the extended form */
};

#define RESPONSE(name) sizeof(struct ib_uverbs_##name##_resp)

static const struct handler handlers[] = {
	[IB_USER_VERBS_CMD_GET_CONTEXT] = { command_get_context, RESPONSE(get_context), false },
	[IB_USER_VERBS_CMD_QUERY_DEVICE] = { command_query_device, RESPONSE(query_device), true },
	[IB_USER_VERBS_CMD_QUERY_PORT] = { command_query_port, RESPONSE(query_port), false },
	[IB_USER_VERBS_CMD_ALLOC_PD] = { command_alloc_pd, RESPONSE(alloc_pd), false },
	[IB_USER_VERBS_CMD_DEALLOC_PD] = { command_dealloc_pd, 0, false },
	[IB_USER_VERBS_CMD_CREATE_AH] = { command_create_ah, RESPONSE(create_ah), false },
	[IB_USER_VERBS_CMD_DESTROY_AH] = { command_destroy_ah, 0, false },
	[IB_USER_VERBS_CMD_REG_MR] = { command_reg_mr, RESPONSE(reg_mr), false },
	[IB_USER_VERBS_CMD_DEREG_MR] = { command_dereg_mr, 0, false },
	[IB_USER_VERBS_CMD_ALLOC_MW] = { command_alloc_mw, RESPONSE(alloc_mw), false },
	[IB_USER_VERBS_CMD_DEALLOC_MW] = { command_dealloc_mw, 0, false },
	[IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = { command_create_channel,
						    RESPONSE(create_comp_channel), false },
	[IB_USER_VERBS_CMD_CREATE_CQ] = { command_create_cq, RESPONSE(create_cq), true },
	[IB_USER_VERBS_CMD_RESIZE_CQ] = { command_resize_cq, RESPONSE(resize_cq), false },
	[IB_USER_VERBS_CMD_DESTROY_CQ] = { command_destroy_cq, RESPONSE(destroy_cq), false },
	[IB_USER_VERBS_CMD_REQ_NOTIFY_CQ] = { command_arm_cq, 0, false },
	[IB_USER_VERBS_CMD_CREATE_QP] = { command_create_qp, RESPONSE(create_qp), true },
	[IB_USER_VERBS_CMD_QUERY_QP] = { command_query_qp, RESPONSE(query_qp), false },
	[IB_USER_VERBS_CMD_MODIFY_QP] = { command_modify_qp, 0, true },
	[IB_USER_VERBS_CMD_DESTROY_QP] = { command_destroy_qp, RESPONSE(destroy_qp), false },
	[IB_USER_VERBS_CMD_ATTACH_MCAST] = { command_attach_mcast, 0, false },
	[IB_USER_VERBS_CMD_DETACH_MCAST] = { command_detach_mcast, 0, false },
	[IB_USER_VERBS_CMD_CREATE_SRQ] = { command_create_srq, RESPONSE(create_srq), false },
	[IB_USER_VERBS_CMD_MODIFY_SRQ] = { command_modify_srq, 0, false },
	[IB_USER_VERBS_CMD_QUERY_SRQ] = { command_query_srq, RESPONSE(query_srq), false },
	[IB_USER_VERBS_CMD_DESTROY_SRQ] = { command_destroy_srq, RESPONSE(destroy_srq), false },
};

static int run(const struct handler *handler, struct command *command)
{
	int cancel_state, rc;

	/* A system call is not cancelled halfway, and neither may this be. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	engine_lock();
	if (command->context->async || handler->run == command_get_context)
		rc = handler->run(command);
	else
		rc = -EINVAL;
	engine_finish();
	engine_unlock();
	pthread_setcancelstate(cancel_state, NULL);
	return rc;
}

static int dispatch(struct context *context, const struct ib_uverbs_cmd_hdr *header,
		    const char *body, size_t size)
{
	uint64_t in[BUFFER_SIZE / 8] = { 0 }, out[BUFFER_SIZE / 8] = { 0 }, response;
	uint32_t number = header->command & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;
	const struct handler *handler = &handlers[MIN(number, ARRAY_SIZE(handlers) - 1)];
	struct command command = { .context = context, .in = in, .out = out };
	size_t response_size = (size_t)header->out_words * 4;
	struct ib_uverbs_ex_cmd_hdr extension;
	int rc;

	command.extended = number != header->command;
	if (number >= ARRAY_SIZE(handlers) || !handler->run ||
	    (command.extended && !handler->extends))
		return -EOPNOTSUPP;
	command.out_size = handler->out_size;
	if (command.extended) {
		if (size < sizeof(extension))
			return -EINVAL;
		memcpy(&extension, body, sizeof(extension));
		body += sizeof(extension);
		size -= sizeof(extension);
		command.out_size = (size_t)header->out_words * 8;
		response_size = command.out_size + (size_t)extension.provider_out_words * 8;
	}
	if (size > sizeof(in) || response_size > sizeof(out) / 2)
		return -EINVAL;
	memcpy(in, body, size);
	response = command.extended ? extension.response : in[0];
	command.driver_out = (char *)out + command.out_size;
	rc = run(handler, &command);
	if (!rc && response_size)
		memcpy((void *)(uintptr_t)response, out, response_size);
	return rc;
}

static ssize_t write_command(struct hca_file *file, UNUSED int fd, const void *buffer, size_t size)
{
	struct context *context = container_of(file, struct context, file);
	struct ib_uverbs_cmd_hdr header;
	int rc;

	if (size < sizeof(header))
		return -EINVAL;
	memcpy(&header, buffer, sizeof(header));
	rc = dispatch(context, &header, (const char *)buffer + sizeof(header),
		      size - sizeof(header));
	return rc ? rc : (ssize_t)size;
}

static void release(struct hca_file *file)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	engine_lock();
	context_destroy(container_of(file, struct context, file));
	engine_finish();
	engine_unlock();
	pthread_setcancelstate(cancel_state, NULL);
}

static const struct hca_file_ops file_ops = {
	.write = write_command,
	.release = release,
};

int uverbs_open(unsigned number, dev_t device, int flags)
{
	struct context *context;
	int fd, rc;

	engine_prepare();
	context = context_create(number, &file_ops);
	if (!context)
		return -errno;
	context->file.device = device;
	fd = hooks_open_unused_queue(flags & O_CLOEXEC);
	rc = fd < 0 ? fd : hca_file_install(&context->file, fd);
	if (!rc)
		return fd;
	if (fd >= 0)
		libc(close)(fd);
	release(&context->file);
	return rc;
}
