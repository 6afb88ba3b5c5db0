/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* /dev/infiniband/umadN and issmN: checks what the kernel would, and passes the rest on. */
#include "fabric/shared/umad.h"
#include "hca/control.h"

#include "fabric/shared/channel_end.h"
#include "hca/file.h"
#include "hca/libc.h"
#include "ib/mad.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* In the channel's memory, since forks share it as they would the kernel's file. */
struct umad_state {
	_Atomic uint32_t agents;      /* a bit for each registered id */
	_Atomic uint32_t rmpp_agents; /* those whose long messages the daemon cuts up */
	_Atomic bool long_headers;    /* they end with pkey_index */
	_Atomic bool used;	      /* the first registration fixes the headers' length */
};
static_assert(sizeof(struct umad_state) <= sizeof(((struct channel_memory *)0)->owner_words),
	      "it fits the channel");

struct umad_file {
	struct hca_file file;
	struct channel_memory *channel;
	struct umad_state *state;
	struct fabric_umad_opened opened;
};

static struct umad_file *umad_of(struct hca_file *file)
{
	return container_of(file, struct umad_file, file);
}

static size_t header_size(const struct umad_file *file)
{
	return file->state->long_headers ? sizeof(struct ib_user_mad_hdr)
					 : sizeof(struct ib_user_mad_hdr_old);
}

static ssize_t umad_read(struct hca_file *base, int fd, void *buffer, size_t size)
{
	struct umad_file *file = umad_of(base);
	size_t shown = header_size(file);
	struct ib_user_mad_hdr header;
	ssize_t length;

	if (size < shown)
		return -EINVAL;
	length = channel_end_read(file->channel, fd, &header, sizeof(header),
				  (char *)buffer + shown, size - shown);
	if (length < 0)
		return length == -ENODEV ? -EIO : length;
	header.length = (uint32_t)((size_t)length - sizeof(header) + shown);
	memcpy(buffer, &header, shown);
	if (header.length <= size)
		return header.length;
	/* Only a buffer that holds the first segment is told the length that it needs. */
	return size < shown + IB_MAD_SIZE ? -EINVAL : -ENOSPC;
}

static int check_send(const struct umad_file *file, const struct ib_user_mad_hdr *header,
		      const void *mad, size_t size)
{
	const struct umad_hdr *common = mad;
	const struct umad_smp *smp = mad;

	if (header->id >= FABRIC_UMAD_AGENTS || !(file->state->agents >> header->id & 1))
		return -EIO;
	if (size > IB_MAD_SIZE &&
	    !((file->state->rmpp_agents >> header->id & 1) && ib_rmpp_active(mad)))
		return -EINVAL;
	if (header->pkey_index >= FABRIC_PKEYS ||
	    (header->grh_present && header->gid_index >= FABRIC_GUIDS))
		return -EINVAL;
	if (common->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return 0;
	if (smp->hop_cnt >= UMAD_SMP_MAX_HOPS)
		return -EINVAL;
	/* An adapter sends a directed SMP only by the port that its path names first. */
	if (size == IB_MAD_SIZE && smp->hop_cnt && !smp->hop_ptr &&
	    smp->dr_slid == htobe16(IB_LID_PERMISSIVE) &&
	    smp->initial_path[1] != file->opened.port_number)
		return -EINVAL;
	return 0;
}

static ssize_t umad_write(struct hca_file *base, int fd, const void *buffer, size_t size)
{
	struct umad_file *file = umad_of(base);
	size_t shown = header_size(file);
	const char *mad = (const char *)buffer + shown;
	struct ib_user_mad_hdr header = { 0 };
	int rc;

	if (size < shown + IB_MAD_RMPP_SIZE)
		return -EINVAL;
	memcpy(&header, buffer, shown);
	rc = check_send(file, &header, mad, size - shown);
	if (!rc)
		rc = channel_end_write(file->channel, fd, &header, sizeof(header), mad,
				       size - shown);
	if (rc)
		return rc == -ENODEV ? -EIO : rc == -EMSGSIZE ? -ENOMEM : rc;
	return (ssize_t)size;
}

static int register_agent(struct umad_file *file, const struct ib_user_mad_reg_req2 *wanted,
			  uint32_t *id)
{
	struct fabric_umad_agent request = { .file = file->opened.file, .request = *wanted };
	uint32_t given;
	int rc = hca_call(&(struct hca_call){ .service = FABRIC_MAD,
					      .op = FABRIC_UMAD_REGISTER,
					      .request = &request,
					      .request_size = sizeof(request),
					      .reply = &given,
					      .reply_size = sizeof(given) });

	if (rc)
		return rc;
	if (wanted->rmpp_version && !(wanted->flags & IB_USER_MAD_USER_RMPP))
		file->state->rmpp_agents |= 1U << given;
	file->state->agents |= 1U << given;
	file->state->used = true;
	*id = given;
	return 0;
}

static int register_first_form(struct umad_file *file, struct ib_user_mad_reg_req *old)
{
	struct ib_user_mad_reg_req2 wanted = {
		.qpn = old->qpn,
		.mgmt_class = old->mgmt_class,
		.mgmt_class_version = old->mgmt_class_version,
		.oui = (uint32_t)old->oui[0] << 16 | (uint32_t)old->oui[1] << 8 | old->oui[2],
		.rmpp_version = old->rmpp_version,
	};

	memcpy(wanted.method_mask, old->method_mask, sizeof(wanted.method_mask));
	return register_agent(file, &wanted, &old->id);
}

static int register_second_form(struct umad_file *file, struct ib_user_mad_reg_req2 *wanted)
{
	bool first = !file->state->used;
	int rc;

	if (wanted->flags & ~(uint32_t)IB_USER_MAD_REG_FLAGS_CAP) {
		wanted->flags = IB_USER_MAD_REG_FLAGS_CAP;
		return -EINVAL;
	}
	rc = wanted->oui >> 24 ? -EINVAL : register_agent(file, wanted, &wanted->id);
	if (!rc && first)
		file->state->long_headers = true;
	return rc;
}

static int unregister_agent(struct umad_file *file, uint32_t id)
{
	struct fabric_umad_agent request = { .file = file->opened.file, .request.id = id };

	if (id >= FABRIC_UMAD_AGENTS)
		return -EINVAL;
	file->state->agents &= ~(1U << id);
	file->state->rmpp_agents &= ~(1U << id);
	return hca_call(&(struct hca_call){ .service = FABRIC_MAD,
					    .op = FABRIC_UMAD_UNREGISTER,
					    .request = &request,
					    .request_size = sizeof(request) });
}

static int umad_ioctl(struct hca_file *base, unsigned long request, void *argument)
{
	struct umad_file *file = umad_of(base);

	switch (request) {
	case IB_USER_MAD_REGISTER_AGENT:
		return argument ? register_first_form(file, argument) : -EFAULT;
	case IB_USER_MAD_REGISTER_AGENT2:
		return argument ? register_second_form(file, argument) : -EFAULT;
	case IB_USER_MAD_UNREGISTER_AGENT:
		return argument ? unregister_agent(file, *(uint32_t *)argument) : -EFAULT;
	case IB_USER_MAD_ENABLE_PKEY:
		if (file->state->used)
			return -EINVAL;
		file->state->long_headers = true;
		return 0;
	default:
		return -ENOTTY;
	}
}

static bool umad_readable(struct hca_file *base)
{
	return channel_end_readable(umad_of(base)->channel);
}

static void umad_release(struct hca_file *base)
{
	channel_end_detach(umad_of(base)->channel);
	free(umad_of(base));
}

int umad_device_open(unsigned number, dev_t device, int flags)
{
	static const struct hca_file_ops ops = { .read = umad_read,
						 .write = umad_write,
						 .ioctl = umad_ioctl,
						 .readable = umad_readable,
						 .release = umad_release };
	struct umad_file *file = calloc(1, sizeof(*file));
	struct fabric_umad_open request = { .number = number };
	struct hca_call call = { .service = FABRIC_MAD,
				 .op = FABRIC_UMAD_OPEN,
				 .request = &request,
				 .request_size = sizeof(request),
				 .reply_size = sizeof(file->opened) };
	int fd, rc;

	if (!file)
		return -ENOMEM;
	call.reply = &file->opened;
	fd = hca_call(&call) ?: channel_end_attach(call.fds, call.fd_count, flags, &file->channel);
	if (fd < 0) {
		free(file);
		return fd;
	}
	file->file.ops = &ops;
	file->file.device = device;
	file->state = (struct umad_state *)file->channel->owner_words;
	rc = hca_file_install(&file->file, fd);
	if (rc) {
		libc(close)(fd);
		umad_release(&file->file);
	}
	return rc ?: fd;
}

static void issm_release(struct hca_file *file)
{
	free(file);
}

/* Waits, as the kernel does, until the port's previous manager has closed its file. */
static int await_turn(int fd)
{
	char byte;
	ssize_t count = recv(fd, &byte, 1, 0);

	return count > 0 ? 0 : count < 0 && errno == EINTR ? -EINTR : -ENODEV;
}

int issm_open(unsigned number, dev_t device, int flags)
{
	static const struct hca_file_ops ops = { .release = issm_release };
	struct fabric_umad_open request = { .number = number,
					    .nonblocking = !!(flags & O_NONBLOCK) };
	struct hca_call call = { .service = FABRIC_MAD,
				 .op = FABRIC_ISSM_OPEN,
				 .request = &request,
				 .request_size = sizeof(request) };
	struct hca_file *file = NULL;
	int rc = hca_call(&call);

	if (rc)
		return rc;
	rc = await_turn(call.fds[0]);
	if (rc)
		goto err_close;
	if (!(flags & O_CLOEXEC))
		libc(fcntl)(call.fds[0], F_SETFD, 0);
	file = calloc(1, sizeof(*file));
	rc = -ENOMEM;
	if (!file)
		goto err_close;
	file->ops = &ops;
	file->device = device;
	rc = hca_file_install(file, call.fds[0]);
	if (rc)
		goto err_close;
	return call.fds[0];

err_close:
	libc(close)(call.fds[0]);
	free(file);
	return rc;
}
