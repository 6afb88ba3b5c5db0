/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/schema.h"

#include <stdio.h>

/*
 * Each step takes the version before it to the next. A released step never changes: add another,
 * raise SMDB_VERSION, and put a dump of the new version in tests/unit/sa/schemas.
 */
static const char *const steps[SMDB_VERSION] = {
	"CREATE TABLE nodes (\n"
	"  guid INTEGER PRIMARY KEY,\n"
	"  type INTEGER NOT NULL,\n"
	"  system_guid INTEGER NOT NULL,\n"
	"  vendor_id INTEGER NOT NULL,\n"
	"  device_id INTEGER NOT NULL,\n"
	"  port_count INTEGER NOT NULL,\n"
	"  description TEXT NOT NULL,\n"
	"  present INTEGER NOT NULL\n"
	");"
	"CREATE TABLE ports (\n"
	"  node_guid INTEGER NOT NULL,\n"
	"  number INTEGER NOT NULL,\n"
	"  guid INTEGER NOT NULL,\n"
	"  state INTEGER NOT NULL,\n"
	"  PRIMARY KEY (node_guid, number)\n"
	") WITHOUT ROWID;"
	"CREATE TABLE links (\n"
	"  node_guid INTEGER NOT NULL,\n"
	"  number INTEGER NOT NULL,\n"
	"  peer_guid INTEGER NOT NULL,\n"
	"  peer_number INTEGER NOT NULL,\n"
	"  lanes INTEGER NOT NULL,\n"
	"  speed TEXT NOT NULL,\n"
	"  PRIMARY KEY (node_guid, number)\n"
	") WITHOUT ROWID;"
	"CREATE TABLE lids (\n"
	"  port_guid INTEGER PRIMARY KEY,\n"
	"  lid INTEGER NOT NULL UNIQUE CHECK (lid BETWEEN 1 AND 49151),\n"
	"  lmc INTEGER NOT NULL CHECK (lmc BETWEEN 0 AND 7)\n"
	");"
	"CREATE TABLE multicast_groups (\n"
	"  mgid BLOB PRIMARY KEY,\n"
	"  creator INTEGER NOT NULL,\n"
	"  record BLOB NOT NULL\n"
	") WITHOUT ROWID;"
	"CREATE TABLE multicast_members (\n"
	"  mgid BLOB NOT NULL,\n"
	"  port_guid INTEGER NOT NULL,\n"
	"  requester INTEGER NOT NULL,\n"
	"  join_state INTEGER NOT NULL CHECK (join_state BETWEEN 1 AND 15),\n"
	"  PRIMARY KEY (mgid, port_guid)\n"
	") WITHOUT ROWID;"
	"CREATE TABLE services (\n"
	"  id INTEGER NOT NULL,\n"
	"  gid BLOB NOT NULL,\n"
	"  pkey INTEGER NOT NULL,\n"
	"  requester INTEGER NOT NULL,\n"
	"  expires_ms INTEGER NOT NULL,\n"
	"  record BLOB NOT NULL,\n"
	"  PRIMARY KEY (id, gid, pkey)\n"
	") WITHOUT ROWID;"
	"CREATE TABLE subscriptions (\n"
	"  port_guid INTEGER NOT NULL,\n"
	"  number INTEGER NOT NULL CHECK (number BETWEEN 0 AND 65535),\n"
	"  pkey INTEGER NOT NULL,\n"
	"  sl INTEGER NOT NULL CHECK (sl BETWEEN 0 AND 15),\n"
	"  trusted INTEGER NOT NULL,\n"
	"  record BLOB NOT NULL,\n"
	"  PRIMARY KEY (port_guid, number)\n"
	") WITHOUT ROWID;"
	"CREATE TABLE events (\n"
	"  id INTEGER PRIMARY KEY CHECK (id BETWEEN 1 AND 1 << 53),\n"
	"  time_ms INTEGER NOT NULL,\n"
	"  kind TEXT NOT NULL,\n"
	"  node_guid INTEGER NOT NULL,\n"
	"  port_number INTEGER NOT NULL,\n"
	"  text TEXT NOT NULL\n"
	");"
	"CREATE TABLE associations (\n"
	"  target_guid INTEGER NOT NULL,\n"
	"  host_guid INTEGER NOT NULL,\n"
	"  pkey INTEGER NOT NULL CHECK (pkey BETWEEN 0 AND 32766),\n"
	"  created_ms INTEGER NOT NULL,\n"
	"  label TEXT NOT NULL,\n"
	"  PRIMARY KEY (target_guid, host_guid)\n"
	") WITHOUT ROWID;",
};

void smdb_schema_upgrade(struct sql *sql, int from, int to)
{
	char stamp[96];

	assert(from >= 0 && to <= SMDB_VERSION);
	for (int version = from; version < to; version++)
		sql_script(sql, steps[version]);
	snprintf(stamp, sizeof(stamp), "PRAGMA application_id = %d; PRAGMA user_version = %d",
		 SMDB_APPLICATION_ID, to);
	sql_script(sql, stamp);
}

void smdb_schema_verify(struct sql *sql, int version)
{
	struct sql model = { 0 };
	sqlite3_stmt *row;

	sql_open(&model, ":memory:");
	smdb_schema_upgrade(&model, 0, version);
	row = sql_query(&model, "SELECT name, sql FROM sqlite_master WHERE type = 'table'");
	while (sql_next(&model, row)) {
		char reason[96];

		if (sql_integer(sql,
				sql_query(sql, "SELECT count(*) FROM sqlite_master WHERE sql = ?",
					  SQL_TEXT(sql_column_text(row, 1)))))
			continue;
		snprintf(reason, sizeof(reason), "its table %s is missing or altered",
			 sql_column_text(row, 0));
		sql_fail(sql, SQLITE_CORRUPT, reason);
	}
	if (model.failure)
		sql_fail(sql, model.failure, model.reason);
	sql_close(&model);
}
