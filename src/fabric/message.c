/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
	char bytes[CMSG_SPACE(FABRIC_FDS_MAX * sizeof(int))];
	struct cmsghdr header;
};

int message_send(int fd, const struct message *message)
{
	struct iovec parts[] = { { (void *)&message->header, sizeof(message->header) },
				 { message->body, message->size } };
	struct msghdr envelope = { .msg_iov = parts, .msg_iovlen = 2 };
	size_t fds_size = message->fd_count * sizeof(int);
	union control control = { 0 };

	if (fds_size) {
		envelope.msg_control = &control;
		envelope.msg_controllen = CMSG_SPACE(fds_size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(fds_size);
		memcpy(CMSG_DATA(&control.header), message->fds, fds_size);
	}
	if (TEMP_FAILURE_RETRY(sendmsg(fd, &envelope, MSG_NOSIGNAL)) < 0)
		return errno == EPIPE ? -ECONNRESET : -errno;
	return 0;
}

int message_receive(int fd, struct message *message)
{
	struct iovec parts[] = { { &message->header, sizeof(message->header) },
				 { message->body, message->size } };
	union control control;
	struct msghdr envelope = { .msg_iov = parts,
				   .msg_iovlen = 2,
				   .msg_control = &control,
				   .msg_controllen = sizeof(control) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &envelope, MSG_CMSG_CLOEXEC));

	message->fd_count = 0;
	if (size < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&envelope) && control.header.cmsg_type == SCM_RIGHTS) {
		message->fd_count =
			(unsigned)((control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
		memcpy(message->fds, CMSG_DATA(&control.header), message->fd_count * sizeof(int));
	}
	if ((size_t)size < sizeof(message->header) || (envelope.msg_flags & MSG_TRUNC)) {
		message_close_fds(message->fds, message->fd_count);
		message->fd_count = 0;
		return size ? -EPROTO : -ECONNRESET;
	}
	message->size = (size_t)size - sizeof(message->header);
	return 0;
}

int message_add_copy(int fds[FABRIC_FDS_MAX], unsigned *count, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -errno;
	fds[(*count)++] = copy;
	return 0;
}

void message_close_fds(const int *fds, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}
