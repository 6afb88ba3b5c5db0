/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* scm's handshake, with a Unix socket of this process's own in place of TCP. */
#include "dat/wire/message.h"
#include "tamper.h"

#include <sys/un.h>
#include <unistd.h>

int real_socket(int family, int type, int protocol) __asm__("__real_socket");
int real_bind(int fd, const void *address, socklen_t size) __asm__("__real_bind");
int real_connect(int fd, const void *address, socklen_t size) __asm__("__real_connect");

static struct sockaddr_un listening;
static socklen_t listening_size;

WRAPPER(rdma_netdev_default, int, bool any UNUSED, union rdma_address *address)
{
	address->in = (struct sockaddr_in){ .sin_family = AF_INET };
	return 0;
}

WRAPPER(socket, int, int family UNUSED, int type)
{
	return real_socket(AF_UNIX, type, 0);
}

/* Given only a family, Linux chooses a free name. */
WRAPPER(bind, int, int fd)
{
	listening.sun_family = AF_UNIX;
	listening_size = sizeof(listening);
	return real_bind(fd, &listening, sizeof(listening.sun_family)) ||
	       getsockname(fd, (struct sockaddr *)&listening, &listening_size);
}

WRAPPER(connect, int, int fd)
{
	return real_connect(fd, &listening, listening_size);
}

WRAPPER(send, ssize_t, int fd, const void *bytes, size_t size, int flags)
{
	uint8_t copy[TAMPER_MESSAGE_MAX] = { 0 };
	size_t length = size;

	memcpy(copy, bytes, size);
	for (unsigned copies = tamper(copy[3], copy, &length); copies; copies--) {
		if (sendto(fd, copy, length, flags, NULL, 0) < 0)
			return -1;
	}
	return (ssize_t)size;
}
