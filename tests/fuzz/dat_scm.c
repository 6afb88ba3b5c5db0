/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* scm's handshake, with a Unix socket of this process's own in place of TCP. */
#include "dat/wire/message.h"
#include "tamper.h"

#include <sys/un.h>
#include <unistd.h>

int real_socket(int family, int type, int protocol) __asm__("__real_socket");
int real_bind(int fd, const void *address, socklen_t size) __asm__("__real_bind");
int real_connect(int fd, const void *address, socklen_t size) __asm__("__real_connect");
int wrapped_socket(int family, int type) __asm__("__wrap_socket");
int wrapped_bind(int fd) __asm__("__wrap_bind");
int wrapped_connect(int fd) __asm__("__wrap_connect");
ssize_t wrapped_send(int fd, const void *bytes, size_t size, int flags) __asm__("__wrap_send");
int wrapped_default(bool any, union rdma_address *address) __asm__("__wrap_rdma_netdev_default");

static struct sockaddr_un listening;
static socklen_t listening_size;

int wrapped_default(bool any UNUSED, union rdma_address *address)
{
	address->in = (struct sockaddr_in){ .sin_family = AF_INET };
	return 0;
}

int wrapped_socket(int family UNUSED, int type)
{
	return real_socket(AF_UNIX, type, 0);
}

/* Given only a family, Linux chooses a free name. */
int wrapped_bind(int fd)
{
	listening.sun_family = AF_UNIX;
	listening_size = sizeof(listening);
	return real_bind(fd, &listening, sizeof(listening.sun_family)) ||
	       getsockname(fd, (struct sockaddr *)&listening, &listening_size);
}

int wrapped_connect(int fd)
{
	return real_connect(fd, &listening, listening_size);
}

ssize_t wrapped_send(int fd, const void *bytes, size_t size, int flags)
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
