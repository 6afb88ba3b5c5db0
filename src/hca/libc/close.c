/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that close or duplicate a descriptor. To all of them a private one is not open. */
#include "hca/libc.h"
#include "hca/table.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

INTERPOSE(int, close, int fd)
{
	struct hca_file *file;
	int rc;

	if (table_is_private(fd) && !libc_in_vfork_child())
		return (int)libc_result(-EBADF);
	file = table_take(fd);
	rc = libc(close)(fd);
	if (file)
		hca_file_put(file);
	return rc;
}

INTERPOSE(int, fclose, FILE *stream)
{
	int saved_errno = errno, rc;
	struct hca_file *file = stream ? table_take(fileno(stream)) : NULL;

	errno = saved_errno;
	rc = libc(fclose)(stream);
	if (file)
		hca_file_put(file);
	return rc;
}

INTERPOSE(int, close_range, unsigned first, unsigned last, int flags)
{
	int ours = table_next(first);

	if (ours < 0 || first > last || (flags & ~CLOSE_RANGE_UNSHARE) || libc_in_vfork_child())
		return libc(close_range)(first, last, flags);
	for (; ours >= 0 && (unsigned)ours <= last; ours = table_next(first)) {
		if (first < (unsigned)ours && libc(close_range)(first, (unsigned)ours - 1, flags))
			return -1;
		if (!table_is_private(ours))
			interposed_close(ours);
		first = (unsigned)ours + 1;
	}
	return first <= last ? libc(close_range)(first, last, flags) : 0;
}

INTERPOSE(void, closefrom, int first)
{
	first = MAX(first, 0);
	if (!interposed_close_range((unsigned)first, UINT_MAX, 0))
		return;
	/* The kernel has no close_range(). Only libc knows how to find the end, then. */
	while (table_next((unsigned)first) >= 0)
		interposed_close(first++);
	libc(closefrom)(first);
}

/* Finishes a call that made `copy` from `fd`, or failed to. */
static int track_copy(int fd, int copy)
{
	int rc = copy < 0 ? 0 : table_copy(fd, copy);

	if (!rc)
		return copy;
	libc(close)(copy);
	return (int)libc_result(rc);
}

INTERPOSE(int, dup, int fd)
{
	return table_is_private(fd) ? (int)libc_result(-EBADF) : track_copy(fd, libc(dup)(fd));
}

static int prepare_to_replace(int fd, int copy)
{
	return (int)libc_result(
		table_is_private(fd) && !libc_in_vfork_child() ? -EBADF : table_vacate(copy));
}

INTERPOSE(int, dup2, int fd, int copy)
{
	return prepare_to_replace(fd, copy) ? -1 : track_copy(fd, libc(dup2)(fd, copy));
}

INTERPOSE(int, dup3, int fd, int copy, int flags)
{
	return prepare_to_replace(fd, copy) ? -1 : track_copy(fd, libc(dup3)(fd, copy, flags));
}

INTERPOSE(int, fcntl, int fd, int command, ...)
{
	va_list arguments;
	void *argument;
	int rc;

	va_start(arguments, command);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (table_is_private(fd) && !libc_in_vfork_child())
		return (int)libc_result(-EBADF);
	rc = libc(fcntl)(fd, command, argument);
	return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? track_copy(fd, rc) : rc;
}
INTERPOSE_ALIAS(fcntl, fcntl64);

/* Programs older than libc's close_range() make that call by number. */
INTERPOSE(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_close_range)
		return interposed_close_range((unsigned)a, (unsigned)b, (int)c);
	if (number == SYS_close && table_peek((int)a))
		return interposed_close((int)a);
	return libc(syscall)(number, a, b, c, d, e, f);
}
