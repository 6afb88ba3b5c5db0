/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The database's tables, version by version. docs/smdb.md describes them. */
#pragma once

#include "sm/db/sql.h"

enum {
	SMDB_APPLICATION_ID = 0x57454654, /* "WEFT" */
	SMDB_VERSION = 1,
};

/* Takes a database from one version to a later one, within the caller's transaction. */
void smdb_schema_upgrade(struct sql *sql, int from, int to);

/* Fails `sql` unless it has every table of that version. It may have more. */
void smdb_schema_verify(struct sql *sql, int version);
