/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that describe a file. Programs hide an adapter whose device file is no device. */
#include "hca/libc.h"
#include "hca/path.h"
#include "hca/table.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	DEVICE_MODE = S_IFCHR | 0666
};

/* These two return 0 for what is no emulated device. */
static dev_t device_of_descriptor(int fd)
{
	struct hca_file *file = table_pin(fd);
	dev_t id;

	if (!file)
		return 0;
	id = file->device;
	table_unpin(fd, file);
	return id;
}

static dev_t device_at(const struct hca_path *redirected, int directory, const char *path)
{
	struct hca_device device;

	if (!path || !*path)
		return device_of_descriptor(directory);
	return hca_path_device(redirected, &device) ? device.id : 0;
}

static int show_as_device(struct stat *status, dev_t id)
{
	if (id) {
		status->st_mode = DEVICE_MODE;
		status->st_rdev = id;
		status->st_size = 0;
	}
	return 0;
}

INTERPOSE(int, fstat, int fd, struct stat *status)
{
	return libc(fstat)(fd, status) ? -1 : show_as_device(status, device_of_descriptor(fd));
}
INTERPOSE_ALIAS(fstat, fstat64);

INTERPOSE(int, stat, const char *path, struct stat *status)
{
	struct hca_path redirected;

	if (libc(stat)(hca_path_redirect(&redirected, AT_FDCWD, path), status))
		return -1;
	return show_as_device(status, device_at(&redirected, AT_FDCWD, path));
}
INTERPOSE_ALIAS(stat, stat64);

INTERPOSE(int, lstat, const char *path, struct stat *status)
{
	struct hca_path redirected;

	if (libc(lstat)(hca_path_redirect(&redirected, AT_FDCWD, path), status))
		return -1;
	return show_as_device(status, device_at(&redirected, AT_FDCWD, path));
}
INTERPOSE_ALIAS(lstat, lstat64);

INTERPOSE(int, fstatat, int directory, const char *path, struct stat *status, int flags)
{
	struct hca_path redirected;

	if (libc(fstatat)(directory, hca_path_redirect(&redirected, directory, path), status,
			  flags))
		return -1;
	return show_as_device(status, device_at(&redirected, directory, path));
}
INTERPOSE_ALIAS(fstatat, fstatat64);

INTERPOSE(int, statx, int directory, const char *path, int flags, unsigned mask,
	  struct statx *status)
{
	struct hca_path redirected;
	dev_t id;

	if (libc(statx)(directory, hca_path_redirect(&redirected, directory, path), flags, mask,
			status))
		return -1;
	id = device_at(&redirected, directory, path);
	if (id) {
		status->stx_mode = DEVICE_MODE;
		status->stx_rdev_major = major(id);
		status->stx_rdev_minor = minor(id);
		status->stx_size = 0;
	}
	return 0;
}

/* Programs built before glibc 2.33 call these four. A 64-bit ABI has only one layout. */
INTERPOSE(int, __fxstat, UNUSED int version, int fd, struct stat *status)
{
	return interposed_fstat(fd, status);
}
INTERPOSE_ALIAS(__fxstat, __fxstat64);

INTERPOSE(int, __xstat, UNUSED int version, const char *path, struct stat *status)
{
	return interposed_stat(path, status);
}
INTERPOSE_ALIAS(__xstat, __xstat64);

INTERPOSE(int, __lxstat, UNUSED int version, const char *path, struct stat *status)
{
	return interposed_lstat(path, status);
}
INTERPOSE_ALIAS(__lxstat, __lxstat64);

INTERPOSE(int, __fxstatat, UNUSED int version, int directory, const char *path, struct stat *status,
	  int flags)
{
	return interposed_fstatat(directory, path, status, flags);
}
INTERPOSE_ALIAS(__fxstatat, __fxstatat64);

/* Replaces a call whose first argument is a path, and which needs nothing but the redirection. */
#define REDIRECT(type, name, parameters, ...)                                                      \
	INTERPOSE(type, name, const char *path, UNWRAP parameters)                                 \
	{                                                                                          \
		struct hca_path redirected;                                                        \
                                                                                                   \
		return libc(name)(hca_path_redirect(&redirected, AT_FDCWD, path), __VA_ARGS__);    \
	}
#define UNWRAP(...) __VA_ARGS__

/* clang-format off */
REDIRECT(int, access, (int mode), mode)
REDIRECT(int, euidaccess, (int mode), mode)
REDIRECT(int, statfs, (struct statfs *status), status)
REDIRECT(int, statvfs, (struct statvfs *status), status)
REDIRECT(long, pathconf, (int name), name)
REDIRECT(ssize_t, getxattr, (const char *name, void *value, size_t size), name, value, size)
REDIRECT(ssize_t, lgetxattr, (const char *name, void *value, size_t size), name, value, size)
REDIRECT(ssize_t, listxattr, (char *names, size_t size), names, size)
REDIRECT(ssize_t, llistxattr, (char *names, size_t size), names, size)
INTERPOSE_ALIAS(euidaccess, eaccess);
INTERPOSE_ALIAS(statfs, statfs64);
INTERPOSE_ALIAS(statvfs, statvfs64);
/* clang-format on */

INTERPOSE(int, faccessat, int directory, const char *path, int mode, int flags)
{
	struct hca_path redirected;

	path = hca_path_redirect(&redirected, directory, path);
	return libc(faccessat)(directory, path, mode, flags);
}
