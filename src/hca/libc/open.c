/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that open, list or follow a path. */
#include "hca/control.h"
#include "hca/libc.h"
#include "hca/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool needs_mode(int flags)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

static int open_emulated(const struct hca_path *redirected, int flags)
{
	struct hca_device device;

	if (!(flags & (O_PATH | O_DIRECTORY)) && hca_path_device(redirected, &device)) {
		if (libc(access)(redirected->real, F_OK))
			return -1;
		return (int)libc_result(device.open(device.number, device.id, flags));
	}
	/* The tree is the daemon's to write, and all of the host's programs share it. */
	if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
		return (int)libc_result(-EACCES);
	/* Counters change too often to be kept current, so the daemon writes them on demand. */
	if (strstr(redirected->real + redirected->root_length, "/counters"))
		hca_call(&(struct hca_call){ .service = FABRIC_CORE, .op = FABRIC_SHOW_COUNTERS });
	return libc(open)(redirected->real, flags);
}

INTERPOSE(int, openat, int directory, const char *path, int flags, ...)
{
	struct hca_path redirected;
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = needs_mode(flags) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	if (hca_path_redirect(&redirected, directory, path) != path)
		return open_emulated(&redirected, flags);
	return libc(openat)(directory, path, flags, mode);
}
INTERPOSE_ALIAS(openat, openat64);

INTERPOSE(int, open, const char *path, int flags, ...)
{
	struct hca_path redirected;
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = needs_mode(flags) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	if (hca_path_redirect(&redirected, AT_FDCWD, path) != path)
		return open_emulated(&redirected, flags);
	return libc(open)(path, flags, mode);
}
INTERPOSE_ALIAS(open, open64);

INTERPOSE(int, __openat_2, int directory, const char *path, int flags)
{
	if (needs_mode(flags))
		fortify_fail();
	return interposed_openat(directory, path, flags);
}
INTERPOSE_ALIAS(__openat_2, __openat64_2);

INTERPOSE(int, __open_2, const char *path, int flags)
{
	if (needs_mode(flags))
		fortify_fail();
	return interposed_open(path, flags);
}
INTERPOSE_ALIAS(__open_2, __open64_2);

static int stream_flags(const char *mode)
{
	int access = *mode == 'r' ? O_RDONLY : O_WRONLY;

	return (strchr(mode, '+') ? O_RDWR : access) | (strchr(mode, 'e') ? O_CLOEXEC : 0);
}

INTERPOSE(FILE *, fopen, const char *path, const char *mode)
{
	struct hca_path redirected;
	FILE *stream;
	int fd;

	if (hca_path_redirect(&redirected, AT_FDCWD, path) == path)
		return libc(fopen)(path, mode);
	fd = open_emulated(&redirected, stream_flags(mode));
	if (fd < 0)
		return NULL;
	stream = fdopen(fd, mode);
	if (!stream)
		close(fd);
	return stream;
}
INTERPOSE_ALIAS(fopen, fopen64);

INTERPOSE(FILE *, freopen, const char *path, const char *mode, FILE *stream)
{
	struct hca_path redirected;

	path = hca_path_redirect(&redirected, AT_FDCWD, path);
	if (redirected.root_length && (stream_flags(mode) & O_ACCMODE) != O_RDONLY) {
		errno = EACCES;
		return NULL;
	}
	return libc(freopen)(path, mode, stream);
}
INTERPOSE_ALIAS(freopen, freopen64);

INTERPOSE(DIR *, opendir, const char *path)
{
	struct hca_path redirected;

	return libc(opendir)(hca_path_redirect(&redirected, AT_FDCWD, path));
}

INTERPOSE(int, chdir, const char *path)
{
	struct hca_path redirected;

	return libc(chdir)(hca_path_redirect(&redirected, AT_FDCWD, path));
}

typedef int entry_filter(const struct dirent *entry);
typedef int entry_order(const struct dirent **a, const struct dirent **b);

INTERPOSE(int, scandir, const char *path, struct dirent ***entries, entry_filter *filter,
	  entry_order *order)
{
	struct hca_path redirected;

	return libc(scandir)(hca_path_redirect(&redirected, AT_FDCWD, path), entries, filter,
			     order);
}
INTERPOSE_ALIAS(scandir, scandir64);

INTERPOSE(int, scandirat, int directory, const char *path, struct dirent ***entries,
	  entry_filter *filter, entry_order *order)
{
	struct hca_path redirected;

	path = hca_path_redirect(&redirected, directory, path);
	return libc(scandirat)(directory, path, entries, filter, order);
}
INTERPOSE_ALIAS(scandirat, scandirat64);

INTERPOSE(int, ftw, const char *path, int (*visit)(const char *, const struct stat *, int),
	  int descriptors)
{
	struct hca_path redirected;

	return libc(ftw)(hca_path_redirect(&redirected, AT_FDCWD, path), visit, descriptors);
}
INTERPOSE_ALIAS(ftw, ftw64);

INTERPOSE(int, nftw, const char *path,
	  int (*visit)(const char *, const struct stat *, int, struct FTW *), int descriptors,
	  int flags)
{
	struct hca_path redirected;

	return libc(nftw)(hca_path_redirect(&redirected, AT_FDCWD, path), visit, descriptors,
			  flags);
}
INTERPOSE_ALIAS(nftw, nftw64);

/* The tree's own path is no pattern, whatever characters it holds. */
static void escape_root(const struct hca_path *redirected, char *pattern)
{
	for (size_t i = 0;; i++) {
		char c = redirected->real[i];

		if (i < redirected->root_length && strchr("*?[{\\", c))
			*pattern++ = '\\';
		*pattern++ = c;
		if (!c)
			return;
	}
}

INTERPOSE(int, glob, const char *pattern, int flags, int (*on_error)(const char *, int),
	  glob_t *found)
{
	char escaped[2 * HCA_PATH_MAX];
	struct hca_path redirected;
	int rc;

	/* With GLOB_ALTDIRFUNC the program reads the folders itself, and so through us. */
	if ((flags & GLOB_ALTDIRFUNC) || *pattern != '/' ||
	    hca_path_redirect(&redirected, AT_FDCWD, pattern) == pattern)
		return libc(glob)(pattern, flags, on_error, found);
	escape_root(&redirected, escaped);
	rc = libc(glob)(flags & GLOB_NOESCAPE ? redirected.real : escaped, flags, on_error, found);
	for (size_t i = 0; !rc && i < found->gl_pathc; i++)
		hca_path_restore(&redirected, found->gl_pathv[found->gl_offs + i]);
	return rc;
}
INTERPOSE_ALIAS(glob, glob64);

INTERPOSE(ssize_t, readlink, const char *path, char *target, size_t size)
{
	struct hca_path redirected;

	return libc(readlink)(hca_path_redirect(&redirected, AT_FDCWD, path), target, size);
}

INTERPOSE(ssize_t, readlinkat, int directory, const char *path, char *target, size_t size)
{
	struct hca_path redirected;

	path = hca_path_redirect(&redirected, directory, path);
	return libc(readlinkat)(directory, path, target, size);
}

INTERPOSE(ssize_t, __readlink_chk, const char *path, char *target, size_t size, size_t room)
{
	if (size > room)
		fortify_fail();
	return interposed_readlink(path, target, size);
}

INTERPOSE(ssize_t, __readlinkat_chk, int directory, const char *path, char *target, size_t size,
	  size_t room)
{
	if (size > room)
		fortify_fail();
	return interposed_readlinkat(directory, path, target, size);
}

INTERPOSE(char *, realpath, const char *path, char *resolved)
{
	struct hca_path redirected;

	resolved = libc(realpath)(hca_path_redirect(&redirected, AT_FDCWD, path), resolved);
	if (resolved)
		hca_path_restore(&redirected, resolved);
	return resolved;
}

INTERPOSE(char *, __realpath_chk, const char *path, char *resolved, size_t room)
{
	if (room < PATH_MAX)
		fortify_fail();
	return interposed_realpath(path, resolved);
}

INTERPOSE(char *, canonicalize_file_name, const char *path)
{
	return interposed_realpath(path, NULL);
}
