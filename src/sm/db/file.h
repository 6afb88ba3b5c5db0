/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The database's file: creating, locking, checking and upgrading it. */
#pragma once

#include "sm/db/sql.h"

struct smdb_file {
	struct sql sql; /* `db` is NULL while the file is closed */
	int lock_fd;
	bool writable;	  /* smdb_file_prepare() has succeeded */
	bool awaits_room; /* to let other programs read it */
};

/*
 * Opens and checks the file, which it creates if it is missing, and writes nothing to it. Returns
 * -EAGAIN if there is no database yet and none can be created now.
 */
int smdb_file_open(struct smdb_file *file, const char *path, struct error *error);

/* Readies an open file for writing, at the current version. May be tried again. */
int smdb_file_prepare(struct smdb_file *file, struct error *error);

/* After a commit: lets other programs read a file that was opened on a full disk. */
void smdb_file_share(struct smdb_file *file, const char *path);

/* The version of its tables; 0 if it has none yet. */
int smdb_file_version(struct smdb_file *file);

void smdb_file_close(struct smdb_file *file);

/* Turns a failure of reading into a message that names the file and the cure. */
int smdb_file_explain(const char *path, int rc, struct error *error);
