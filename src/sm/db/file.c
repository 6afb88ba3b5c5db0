/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/file.h"

#include "base/mkdirs.h"
#include "sm/db/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	BUSY_TIMEOUT_MS = 1000 /* for an operator's own connection */
};

int smdb_file_explain(const char *path, int rc, struct error *error)
{
	struct error cause = *error;

	if (rc == -EBADMSG)
		return error_at(
			error, rc, path, 0,
			"the database is damaged (%s) and was left as it is; restore it, or move "
			"it and its -wal file away to start without its joins and services",
			cause.message);
	return error_at(error, rc, path, 0, "cannot read the database: %s", cause.message);
}

/* The file holds service keys, so it is the owner's alone. SQLite locks other bytes than this. */
static int claim(struct smdb_file *file, const char *path, struct error *error)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };
	int code;

	mkdirs_above(AT_FDCWD, path, 0755);
	file->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	code = errno;
	if (file->lock_fd < 0 && access(path, F_OK))
		return error_set(error, -EAGAIN, "%s", strerror(code));
	if (file->lock_fd < 0)
		return error_at(
			error, -EACCES, path, 0,
			"cannot open the database (%s); set OSM_CACHE_DIR to a folder of your own",
			strerror(code));
	if (fcntl(file->lock_fd, F_OFD_SETLK, &lock) && (errno == EAGAIN || errno == EACCES))
		return error_at(
			error, -EBUSY, path, 0,
			"another subnet manager is running with this database; stop it, or set "
			"OSM_CACHE_DIR to another folder");
	return 0;
}

int smdb_file_version(struct smdb_file *file)
{
	return (int)sql_integer(&file->sql, sql_query(&file->sql, "PRAGMA user_version"));
}

static void check_pages(struct sql *sql)
{
	sqlite3_stmt *row = sql_query(sql, "PRAGMA integrity_check(1)");

	while (sql_next(sql, row)) {
		const char *verdict = sql_column_text(row, 0), *last_line = strrchr(verdict, '\n');

		if (strcmp(verdict, "ok"))
			sql_fail(sql, SQLITE_CORRUPT, last_line ? last_line + 1 : verdict);
	}
}

static int check(struct smdb_file *file, const char *path, struct error *error)
{
	struct sql *sql = &file->sql;
	int64_t owner = sql_integer(sql, sql_query(sql, "PRAGMA application_id"));
	int64_t tables = sql_integer(sql, sql_query(sql, "SELECT count(*) FROM sqlite_master"));
	int version = smdb_file_version(file);
	int rc;

	if (!sql->failure && (owner || tables || version)) {
		if (owner != SMDB_APPLICATION_ID || version < 1)
			return error_at(error, -EBADMSG, path, 0,
					"this is another program's database; move it away, or set "
					"OSM_CACHE_DIR to another folder");
		if (version > SMDB_VERSION)
			return error_at(error, -EPROTO, path, 0,
					"the database is from a newer Weft (schema %d; this one "
					"reads up to "
					"%d) and was left as it is; run that release, or move the "
					"file away",
					version, SMDB_VERSION);
		check_pages(sql);
		smdb_schema_verify(sql, version);
	}
	rc = sql_check(sql, error);
	return rc ? smdb_file_explain(path, rc, error) : 0;
}

static void connect_to(struct smdb_file *file, const char *path, bool shared)
{
	char log_path[PATH_MAX + sizeof("-wal")];
	bool has_log;

	snprintf(log_path, sizeof(log_path), "%s-wal", path);
	has_log = !access(log_path, F_OK);
	sql_open(&file->sql, path);
	if (file->sql.failure)
		return;
	/* Closing folds a log into the file, which must not happen to one that we refuse. */
	sqlite3_db_config(file->sql.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log, NULL);
	sqlite3_busy_timeout(file->sql.db, BUSY_TIMEOUT_MS);
	if (!shared)
		sql_script(&file->sql, "PRAGMA locking_mode = EXCLUSIVE");
}

int smdb_file_open(struct smdb_file *file, const char *path, struct error *error)
{
	int rc;

	*file = (struct smdb_file){ .lock_fd = -1 };
	rc = claim(file, path, error);
	if (!rc) {
		connect_to(file, path, true);
		rc = check(file, path, error);
	}
	/* Sharing the database with other readers takes an index file, and so room on the disk. */
	if (rc == -EIO || rc == -ENOSPC) {
		sql_close(&file->sql);
		connect_to(file, path, false);
		rc = check(file, path, error);
		file->awaits_room = true;
	}
	if (rc)
		smdb_file_close(file);
	return rc;
}

int smdb_file_prepare(struct smdb_file *file, struct error *error)
{
	struct sql *sql = &file->sql;
	int version, rc;

	if (file->writable)
		return 0;
	/* A commit then outlives the process at once, and a power cut after the next checkpoint. */
	sql_script(sql, "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;"
			"PRAGMA journal_size_limit = 8388608");
	version = smdb_file_version(file);
	if (version < SMDB_VERSION) {
		sql_begin(sql);
		smdb_schema_upgrade(sql, version, SMDB_VERSION);
		rc = sql_commit(sql, error);
	} else {
		rc = sql_check(sql, error);
	}
	file->writable = !rc;
	return rc;
}

void smdb_file_share(struct smdb_file *file, const char *path)
{
	if (!file->awaits_room)
		return;
	file->awaits_room = file->writable = false;
	sql_close(&file->sql);
	connect_to(file, path, true);
	smdb_file_version(file);
	if (!file->sql.failure)
		return;
	sql_close(&file->sql);
	connect_to(file, path, false);
}

void smdb_file_close(struct smdb_file *file)
{
	if (file->writable)
		sqlite3_db_config(file->sql.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	sql_close(&file->sql);
	if (file->lock_fd >= 0)
		close(file->lock_fd);
	*file = (struct smdb_file){ .lock_fd = -1 };
}
