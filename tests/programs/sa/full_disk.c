/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A preloaded library that fills a disk, which otherwise takes the right to mount one. While the
 * file FULL_DISK_WHILE exists, SQLite's writes to files in FULL_DISK_FOLDER fail.
 */
#undef _FILE_OFFSET_BITS

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_full(int fd)
{
	const char *flag = getenv("FULL_DISK_WHILE"), *folder = getenv("FULL_DISK_FOLDER");
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return flag && folder && !access(flag, F_OK) &&
	       readlink(link, path, sizeof(path) - 1) > 0 && !strncmp(path, folder, strlen(folder));
}

__attribute__((visibility("default"))) ssize_t pwrite64(int fd, const void *bytes, size_t size,
							off64_t offset)
{
	if (!is_full(fd))
		return syscall(SYS_pwrite64, fd, bytes, size, offset);
	errno = ENOSPC;
	return -1;
}
