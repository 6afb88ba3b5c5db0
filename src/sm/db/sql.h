/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A thin layer on SQLite. The first failure sticks: later statements do nothing until sql_commit()
 * or sql_check() has reported it, so callers need not test each one.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <sqlite3.h>

/* Starts as zeros. One thread at a time. */
struct sql {
	sqlite3 *db;
	struct map statements; /* by the address of their text, which must be a constant */
	int failure;	       /* SQLite's code */
	char reason[160];
};

struct sql_value {
	int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB; 0 ends a list */
	int64_t integer;
	const void *bytes;
	size_t size;
};

#define SQL_INT(value)	   ((struct sql_value){ SQLITE_INTEGER, .integer = (int64_t)(value) })
#define SQL_TEXT(string)   ((struct sql_value){ SQLITE_TEXT, .bytes = (string) })
#define SQL_BLOB(variable) ((struct sql_value){ SQLITE_BLOB, 0, &(variable), sizeof(variable) })

void sql_open(struct sql *sql, const char *path);
void sql_close(struct sql *sql);

/* Runs any number of statements, once. */
void sql_script(struct sql *sql, const char *text);

/* Prepares a statement and binds the values, which must last until its last row. May be NULL. */
#define sql_query(sql, ...) sql_query_with(sql, __VA_ARGS__, { 0 })
#define sql_query_with(sql, text, ...)                                                             \
	sql_bind(sql, text, (const struct sql_value[]){ __VA_ARGS__ })
sqlite3_stmt *sql_bind(struct sql *sql, const char *text, const struct sql_value *values);

/* Whether there is another row. Callers read on until there is none. */
bool sql_next(struct sql *sql, sqlite3_stmt *statement);

/* For a statement that gives no rows. */
#define sql_run(sql, ...) sql_next(sql, sql_query(sql, __VA_ARGS__))

/* The first column of the only row, or 0. */
int64_t sql_integer(struct sql *sql, sqlite3_stmt *statement);

/* Columns. A BLOB of another size is a failure; NULL reads as an empty text. */
#define sql_column_blob(sql, row, column, variable)                                                \
	sql_column_bytes(sql, row, column, &(variable), sizeof(variable))
void sql_column_bytes(struct sql *sql, sqlite3_stmt *row, int column, void *out, size_t size);
const char *sql_column_text(sqlite3_stmt *row, int column);

/* Records a failure of the caller's own finding, such as SQLITE_CORRUPT. */
void sql_fail(struct sql *sql, int code, const char *reason);

/*
 * Clears the failure and returns it: 0, -EBADMSG for damage, -ENOSPC, -ENOMEM, -EBUSY, -EINVAL
 * for a broken constraint, or -EIO.
 * The message is SQLite's alone.
 */
int sql_check(struct sql *sql, struct error *error);

void sql_begin(struct sql *sql);

/* Commits, or rolls back after a failure. Returns as sql_check(). */
int sql_commit(struct sql *sql, struct error *error);
