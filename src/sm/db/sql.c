/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/sql.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void sql_fail(struct sql *sql, int code, const char *reason)
{
	if (sql->failure)
		return;
	sql->failure = code;
	snprintf(sql->reason, sizeof(sql->reason), "%s", reason);
}

static bool succeeds(struct sql *sql, int code)
{
	if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
		sql_fail(sql, code, sqlite3_errmsg(sql->db));
	return !sql->failure;
}

void sql_open(struct sql *sql, const char *path)
{
	succeeds(sql, sqlite3_open_v2(path, &sql->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
				      NULL));
}

void sql_close(struct sql *sql)
{
	map_for_each (entry, &sql->statements)
		sqlite3_finalize((sqlite3_stmt *)entry->value);
	map_clear(&sql->statements);
	sqlite3_close(sql->db);
	*sql = (struct sql){ 0 };
}

void sql_script(struct sql *sql, const char *text)
{
	if (!sql->failure)
		succeeds(sql, sqlite3_exec(sql->db, text, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct sql *sql, const char *text)
{
	sqlite3_stmt *statement = map_get_pointer(&sql->statements, (uintptr_t)text);

	if (statement || !succeeds(sql, sqlite3_prepare_v2(sql->db, text, -1, &statement, NULL)))
		return statement;
	if (!map_put_pointer(&sql->statements, (uintptr_t)text, statement))
		return statement;
	sqlite3_finalize(statement);
	sql_fail(sql, SQLITE_NOMEM, "out of memory");
	return NULL;
}

static int bind(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
	if (value->type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, index, value->integer);
	if (value->type == SQLITE_TEXT)
		return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
	return sqlite3_bind_blob(statement, index, value->bytes, (int)value->size, SQLITE_STATIC);
}

sqlite3_stmt *sql_bind(struct sql *sql, const char *text, const struct sql_value *values)
{
	sqlite3_stmt *statement = sql->failure ? NULL : prepare(sql, text);

	for (int i = 0; statement && values[i].type; i++)
		succeeds(sql, bind(statement, i + 1, &values[i]));
	return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *statement)
{
	int code = sql->failure ? SQLITE_DONE : sqlite3_step(statement);

	if (code == SQLITE_ROW)
		return true;
	succeeds(sql, code);
	sqlite3_reset(statement);
	return false;
}

int64_t sql_integer(struct sql *sql, sqlite3_stmt *statement)
{
	int64_t value = 0;

	while (sql_next(sql, statement))
		value = sqlite3_column_int64(statement, 0);
	return value;
}

void sql_column_bytes(struct sql *sql, sqlite3_stmt *row, int column, void *out, size_t size)
{
	const void *bytes = sqlite3_column_blob(row, column);

	if (bytes && (size_t)sqlite3_column_bytes(row, column) == size)
		memcpy(out, bytes, size);
	else
		sql_fail(sql, SQLITE_CORRUPT, "a record has the wrong size");
}

const char *sql_column_text(sqlite3_stmt *row, int column)
{
	const unsigned char *text = sqlite3_column_text(row, column);

	return text ? (const char *)text : "";
}

static int as_errno(int code)
{
	switch (code) {
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_ERROR: /* our statements are right, so the tables are not */
		return -EBADMSG;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_NOMEM:
		return -ENOMEM;
	case SQLITE_BUSY:
		return -EBUSY;
	case SQLITE_CONSTRAINT:
		return -EINVAL;
	default:
		return -EIO;
	}
}

int sql_check(struct sql *sql, struct error *error)
{
	int code = sql->failure;

	sql->failure = 0;
	return code ? error_set(error, as_errno(code), "%s", sql->reason) : 0;
}

void sql_begin(struct sql *sql)
{
	sql_run(sql, "BEGIN IMMEDIATE");
}

int sql_commit(struct sql *sql, struct error *error)
{
	sql_run(sql, "COMMIT");
	if (sql->failure && sql->db && !sqlite3_get_autocommit(sql->db))
		sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
	return sql_check(sql, error);
}
