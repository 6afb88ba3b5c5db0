/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A fabric's state folder. It may be one that the user also keeps other things in, so only the
 * names below are ever made or removed, and only beside the lock file that marks them as ours.
 */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define FOLDER_LOCK	     "fabric.lock"
#define FOLDER_LOG	     "fabric.log"
#define FOLDER_VIEWS	     "views"
#define FOLDER_CONSOLE	     "console"
#define FOLDER_MANAGER_LOG   "sm.log"
#define FOLDER_MANAGER_CACHE "sm"

struct folder {
	char path[PATH_MAX]; /* absolute */
	int fd;
	int lock_fd; /* -1 unless claimed */
	bool created;
};

/* Opens the folder that WEFT_DIR names, or the default one. -ENOENT if it does not exist. */
int folder_open(struct folder *folder, struct error *error);

/*
 * Makes the folder if need be, locks it, and clears what a killed daemon left. The lock lasts as
 * long as any copy of `lock_fd`. -EBUSY if a fabric is running there.
 */
int folder_claim(struct folder *folder, struct error *error);

/* False once somebody has removed a claimed folder, or its lock file. */
bool folder_is_held(const struct folder *folder);

/* Removes a claimed folder's contents, and the folder itself if folder_claim() made it. */
void folder_release(struct folder *folder);
void folder_close(struct folder *folder);

/* Whether a killed daemon has left something. */
bool folder_is_stale(struct folder *folder);

/* Removes what a killed daemon left, unless one is running: then returns false. */
bool folder_clear_stale(struct folder *folder);

/* Makes a manager's own folder, whose relative `path` starts with FOLDER_MANAGER_CACHE. */
void folder_make_cache(int folder_fd, const char *path);

/* Removes the hosts' sysfs trees. */
void folder_clear_views(const struct folder *folder);

/* Both return a SOCK_SEQPACKET socket, or a negative errno. The listener does not block. */
int folder_listen(const struct folder *folder, const char *name, struct error *error);
int folder_connect(const struct folder *folder, const char *name);

/* For a daemon: lets go of the standard files, and sends its messages to the fabric's log. */
int folder_log_to_file(const struct folder *folder, struct error *error);
