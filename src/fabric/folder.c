/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/folder.h"

#include "base/log.h"
#include "base/mkdirs.h"
#include "fabric/shared/dial.h"
#include "fabric/shared/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	PATH_ROOM = 256 /* for the longest name below the folder */
};

static const char *const own_names[] = { FABRIC_SOCKET_NAME, FOLDER_LOG,
					 FOLDER_VIEWS,	     FABRIC_DIAL_SOCKET_NAME,
					 FOLDER_MANAGER_LOG, FOLDER_MANAGER_CACHE,
					 FOLDER_CONSOLE };

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] == '/' && access(value, W_OK) == 0 ? value : NULL;
}

/* Sets `*named` if the user chose the path. */
static int choose_path(char *path, bool *named, struct error *error)
{
	const char *chosen = getenv(FABRIC_ENV_DIR);
	const char *runtime = absolute_variable("XDG_RUNTIME_DIR");
	const char *temporary = absolute_variable("TMPDIR");
	int length;

	*named = chosen && *chosen;
	if (*named)
		length = snprintf(path, PATH_MAX, "%s", chosen);
	else
		length = snprintf(path, PATH_MAX, "%s/weft-%u",
				  runtime ?: temporary ?: "/tmp", geteuid());
	if (length >= PATH_MAX - PATH_ROOM)
		return error_set(error, -ENAMETOOLONG,
				 "the state folder's path is longer than %d bytes; set WEFT_DIR to "
				 "a shorter one",
				 PATH_MAX - PATH_ROOM - 1);
	return 0;
}

static int check_private(const struct folder *folder, struct error *error)
{
	struct stat status;

	if (fstat(folder->fd, &status))
		return error_set(error, -errno, "cannot examine %s: %m", folder->path);
	if (status.st_uid != geteuid())
		return error_set(
			error, -EACCES,
			"the state folder %s belongs to another user (uid %u); set WEFT_DIR "
			"to a folder of your own",
			folder->path, status.st_uid);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return error_set(
			error, -EACCES,
			"other users can write to the state folder %s; run 'chmod go-w' on "
			"it, or set WEFT_DIR to a new folder",
			folder->path);
	return 0;
}

static int open_or_make(struct folder *folder, bool make, struct error *error)
{
	char path[PATH_MAX];
	bool named;
	int rc = choose_path(path, &named, error);

	*folder = (struct folder){ .fd = -1, .lock_fd = -1 };
	if (rc)
		return rc;
	strcpy(folder->path, path);
	if (make) {
		rc = mkdirs_above(AT_FDCWD, path, 0700) ?: mkdir(path, 0700) ? -errno : 0;
		folder->created = !rc;
		if (rc && rc != -EEXIST)
			return error_set(error, rc, "cannot make the state folder %s: %s", path,
					 strerror(-rc));
	}
	/* Anybody could have planted a link at the default path. */
	folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (named ? 0 : O_NOFOLLOW));
	if (folder->fd < 0 || !realpath(path, folder->path))
		rc = error_set(error, -errno, "cannot open the state folder %s: %m", path);
	else
		rc = check_private(folder, error);
	if (rc)
		folder_close(folder);
	return rc;
}

int folder_open(struct folder *folder, struct error *error)
{
	return open_or_make(folder, false, error);
}

/* Follows no link. */
static void remove_tree(int parent_fd, const char *name)
{
	struct dirent *entry;
	DIR *directory;
	int fd;

	if (!unlinkat(parent_fd, name, 0) || errno != EISDIR)
		return;
	fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return;
	directory = fdopendir(fd);
	if (!directory) {
		close(fd);
		return;
	}
	while ((entry = readdir(directory))) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_tree(fd, entry->d_name);
	}
	closedir(directory);
	unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static void remove_own_names(const struct folder *folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_names); i++)
		remove_tree(folder->fd, own_names[i]);
}

static bool has_name(const struct folder *folder, const char *name)
{
	struct stat status;

	return fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* The first that exists, or NULL. */
static const char *find_own_name(const struct folder *folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_names); i++) {
		if (has_name(folder, own_names[i]))
			return own_names[i];
	}
	return NULL;
}

static int check_unused(const struct folder *folder, struct error *error)
{
	const char *name = has_name(folder, FOLDER_LOCK) ? NULL : find_own_name(folder);

	/* A fabric that is starting just now has made its lock file first. */
	if (!name || has_name(folder, FOLDER_LOCK))
		return 0;
	return error_set(
		error, -EEXIST,
		"%s/%s is in the way and no fabric made it; set WEFT_DIR to an empty or new folder",
		folder->path, name);
}

/* -ESTALE if a stopping daemon removed the file meanwhile. */
static int take_lock(struct folder *folder, int flags)
{
	int fd = openat(folder->fd, FOLDER_LOCK, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
	struct stat status;
	int rc = 0;

	if (fd < 0)
		return errno == ENOENT ? -ESTALE : -errno;
	if (flock(fd, LOCK_EX | LOCK_NB))
		rc = errno == EWOULDBLOCK ? -EBUSY : -errno;
	else if (fstat(fd, &status) || !status.st_nlink)
		rc = -ESTALE;
	if (rc)
		close(fd);
	else
		folder->lock_fd = fd;
	return rc;
}

static int claim_once(struct folder *folder, struct error *error)
{
	int rc = open_or_make(folder, true, error);

	if (!rc)
		rc = check_unused(folder, error);
	if (rc)
		return rc;
	rc = take_lock(folder, O_CREAT);
	if (rc == -EBUSY)
		return error_set(
			error, rc,
			"a fabric is already running in %s; stop it with 'weft down', or set "
			"WEFT_DIR to run another beside it",
			folder->path);
	if (rc)
		return error_set(error, rc, "cannot lock %s: %s", folder->path, strerror(-rc));
	remove_own_names(folder);
	return 0;
}

int folder_claim(struct folder *folder, struct error *error)
{
	int rc = -ESTALE;

	for (int attempt = 0; attempt < 3 && rc == -ESTALE; attempt++) {
		rc = claim_once(folder, error);
		if (rc)
			folder_close(folder);
	}
	return rc;
}

bool folder_is_held(const struct folder *folder)
{
	struct stat status;

	return !fstat(folder->lock_fd, &status) && status.st_nlink;
}

void folder_release(struct folder *folder)
{
	/* Whoever removed the lock file may have missed what was written meanwhile. */
	if (folder->lock_fd >= 0 && !folder_is_held(folder)) {
		close(folder->lock_fd);
		folder->lock_fd = -1;
		take_lock(folder, O_CREAT);
	}
	/* Otherwise the names may be another fabric's by now. */
	if (folder_is_held(folder)) {
		remove_own_names(folder);
		/* What a program wrote meanwhile stays marked, for the next fabric to clear. */
		if (!find_own_name(folder))
			unlinkat(folder->fd, FOLDER_LOCK, 0);
		if (folder->created)
			rmdir(folder->path);
	}
	folder_close(folder);
}

void folder_close(struct folder *folder)
{
	if (folder->lock_fd >= 0)
		close(folder->lock_fd);
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = folder->lock_fd = -1;
}

bool folder_is_stale(struct folder *folder)
{
	if (take_lock(folder, 0))
		return false;
	close(folder->lock_fd);
	folder->lock_fd = -1;
	return true;
}

bool folder_clear_stale(struct folder *folder)
{
	int rc = take_lock(folder, 0);

	if (!rc)
		folder_release(folder);
	return rc != -EBUSY;
}

void folder_make_cache(int folder_fd, const char *path)
{
	mkdirat(folder_fd, FOLDER_MANAGER_CACHE, 0700);
	mkdirat(folder_fd, path, 0700);
}

void folder_clear_views(const struct folder *folder)
{
	remove_tree(folder->fd, FOLDER_VIEWS);
}

/* An address is short, so a folder with a long path is reached through its descriptor. */
static struct sockaddr_un socket_address(const struct folder *folder, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t room = sizeof(address.sun_path);

	if ((size_t)snprintf(address.sun_path, room, "%s/%s", folder->path, name) >= room)
		snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", folder->fd, name);
	return address;
}

int folder_listen(const struct folder *folder, const char *name, struct error *error)
{
	struct sockaddr_un address = socket_address(folder, name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), rc;

	if (fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
	    !fchmodat(folder->fd, name, 0600, 0) && !listen(fd, SOMAXCONN))
		return fd;
	rc = error_set(error, -errno, "cannot make a socket in %s: %m", folder->path);
	if (fd >= 0)
		close(fd);
	return rc;
}

int folder_connect(const struct folder *folder, const char *name)
{
	struct sockaddr_un address = socket_address(folder, name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), rc;

	if (fd >= 0 && !connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	rc = -errno;
	if (fd >= 0)
		close(fd);
	return rc;
}

int folder_log_to_file(const struct folder *folder, struct error *error)
{
	char path[PATH_MAX + sizeof(FOLDER_LOG)];
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	int log_fd =
		openat(folder->fd, FOLDER_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	int rc = 0;

	snprintf(path, sizeof(path), "%s/" FOLDER_LOG, folder->path);
	if (null_fd < 0 || log_fd < 0 || log_open(path) || dup2(null_fd, STDIN_FILENO) < 0 ||
	    dup2(null_fd, STDOUT_FILENO) < 0 || dup2(log_fd, STDERR_FILENO) < 0)
		rc = error_set(error, -errno, "cannot open %s: %m",
			       null_fd < 0 ? "/dev/null" : path);
	if (null_fd >= 0)
		close(null_fd);
	if (log_fd >= 0)
		close(log_fd);
	return rc;
}
