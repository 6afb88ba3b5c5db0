/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that use a descriptor. On any but ours they cost a few loads and a jump. */
#include "hca/libc.h"
#include "hca/net/net.h"
#include "hca/net/netlink.h"
#include "hca/table.h"

#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

struct pin {
	int fd;
	struct hca_file *file;
};

static void unpin(void *pointer)
{
	const struct pin *pin = pointer;

	table_unpin(pin->fd, pin->file);
}

/* Programs end a thread that waits for events by cancelling it, which must not leak the file. */
static ssize_t read_and_unpin(struct pin pin, void *buffer, size_t size)
{
	const struct hca_file_ops *ops = pin.file->ops;
	ssize_t rc;

	pthread_cleanup_push(unpin, &pin);
	rc = ops->read ? ops->read(pin.file, pin.fd, buffer, size) : -EINVAL;
	pthread_cleanup_pop(true);
	return libc_result(rc);
}

INTERPOSE(ssize_t, read, int fd, void *buffer, size_t size)
{
	struct hca_file *file = table_pin(fd);

	if (!file)
		return netlink_may_answer(fd) ? recv(fd, buffer, size, 0)
					      : libc(read)(fd, buffer, size);
	return read_and_unpin((struct pin){ fd, file }, buffer, size);
}

INTERPOSE(ssize_t, __read_chk, int fd, void *buffer, size_t size, size_t room)
{
	if (size > room)
		fortify_fail();
	return interposed_read(fd, buffer, size);
}

INTERPOSE(ssize_t, write, int fd, const void *buffer, size_t size)
{
	struct hca_file *file = table_pin(fd);
	ssize_t rc;

	if (!file)
		return libc(write)(fd, buffer, size);
	rc = file->ops->write ? file->ops->write(file, fd, buffer, size) : -EINVAL;
	table_unpin(fd, file);
	return libc_result(rc);
}

/* As the kernel serves a device without vector operations: one call for each part. */
static ssize_t transfer_parts(int fd, const struct iovec *parts, int count, bool writing)
{
	ssize_t total = 0;

	for (int i = 0; i < count; i++) {
		ssize_t done = writing ? interposed_write(fd, parts[i].iov_base, parts[i].iov_len)
				       : interposed_read(fd, parts[i].iov_base, parts[i].iov_len);

		if (done < 0)
			return total ? total : -1;
		total += done;
		if ((size_t)done != parts[i].iov_len)
			break;
	}
	return total;
}

INTERPOSE(ssize_t, readv, int fd, const struct iovec *parts, int count)
{
	if (!slot_file(table_peek(fd)))
		return libc(readv)(fd, parts, count);
	return transfer_parts(fd, parts, count, false);
}

INTERPOSE(ssize_t, writev, int fd, const struct iovec *parts, int count)
{
	if (!slot_file(table_peek(fd)))
		return libc(writev)(fd, parts, count);
	return transfer_parts(fd, parts, count, true);
}

/* These act on the descriptor, whatever file it stands for. */
static bool is_generic_ioctl(unsigned long request)
{
	return request == FIONBIO || request == FIOASYNC || request == FIOCLEX ||
	       request == FIONCLEX;
}

INTERPOSE(int, ioctl, int fd, unsigned long request, ...)
{
	struct hca_file *file;
	va_list arguments;
	void *argument;
	int rc;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	/* The kernel reads 32 bits, so a request that a caller kept in an int means the same. */
	request = (uint32_t)request;
	if (net_interface_ioctl(fd, request, argument, &rc))
		return (int)libc_result(rc);
	file = is_generic_ioctl(request) ? NULL : table_pin(fd);
	if (!file)
		return libc(ioctl)(fd, request, argument);
	rc = file->ops->ioctl ? file->ops->ioctl(file, request, argument) : -ENOTTY;
	table_unpin(fd, file);
	return (int)libc_result(rc);
}

static bool is_known_readable(int fd)
{
	struct hca_file *file = table_pin(fd);
	bool readable;

	if (!file)
		return false;
	readable = file->ops->readable && file->ops->readable(file);
	table_unpin(fd, file);
	return readable;
}

INTERPOSE(int, poll, struct pollfd *fds, nfds_t count, int timeout_ms)
{
	if (count == 1 && fds->events == POLLIN && is_known_readable(fds->fd)) {
		fds->revents = POLLIN;
		return 1;
	}
	return libc(poll)(fds, count, timeout_ms);
}

INTERPOSE(int, __poll_chk, struct pollfd *fds, nfds_t count, int timeout_ms, size_t room)
{
	if (count > room / sizeof(*fds))
		fortify_fail();
	return interposed_poll(fds, count, timeout_ms);
}
