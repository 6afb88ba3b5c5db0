/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/tables.h"

#include "base/array.h"

#include <errno.h>
#include <stdio.h>

static void write_group(struct sql *sql, const struct smdb_change *change)
{
	const struct smdb_group *group = &change->group;

	if (change->removed)
		sql_run(sql, "DELETE FROM multicast_groups WHERE mgid = ?",
			SQL_BLOB(group->record.mgid));
	else
		sql_run(sql, "REPLACE INTO multicast_groups VALUES (?, ?, ?)",
			SQL_BLOB(group->record.mgid), SQL_INT(group->creator),
			SQL_BLOB(group->record));
}

static void read_group(struct sql *sql, sqlite3_stmt *row, struct smdb_change *change)
{
	change->group.creator = (uint64_t)sqlite3_column_int64(row, 0);
	sql_column_blob(sql, row, 1, change->group.record);
}

static void write_member(struct sql *sql, const struct smdb_change *change)
{
	const struct smdb_member *member = &change->member;

	if (change->removed)
		sql_run(sql, "DELETE FROM multicast_members WHERE mgid = ? AND port_guid = ?",
			SQL_BLOB(member->mgid), SQL_INT(member->port_guid));
	else
		sql_run(sql, "REPLACE INTO multicast_members VALUES (?, ?, ?, ?)",
			SQL_BLOB(member->mgid), SQL_INT(member->port_guid),
			SQL_INT(member->requester), SQL_INT(member->join_state));
}

static void read_member(struct sql *sql, sqlite3_stmt *row, struct smdb_change *change)
{
	sql_column_blob(sql, row, 0, change->member.mgid);
	change->member.port_guid = (uint64_t)sqlite3_column_int64(row, 1);
	change->member.requester = (uint64_t)sqlite3_column_int64(row, 2);
	change->member.join_state = (uint8_t)sqlite3_column_int(row, 3);
}

static void write_service(struct sql *sql, const struct smdb_change *change)
{
	const struct smdb_service *service = &change->service;
	const struct ib_service_record *record = &service->record;

	if (change->removed)
		sql_run(sql, "DELETE FROM services WHERE id = ? AND gid = ? AND pkey = ?",
			SQL_INT(be64toh(record->id)), SQL_BLOB(record->gid),
			SQL_INT(be16toh(record->pkey)));
	else
		sql_run(sql, "REPLACE INTO services VALUES (?, ?, ?, ?, ?, ?)",
			SQL_INT(be64toh(record->id)), SQL_BLOB(record->gid),
			SQL_INT(be16toh(record->pkey)), SQL_INT(service->requester),
			SQL_INT(service->expires_ms), SQL_BLOB(*record));
}

static void read_service(struct sql *sql, sqlite3_stmt *row, struct smdb_change *change)
{
	change->service.requester = (uint64_t)sqlite3_column_int64(row, 0);
	change->service.expires_ms = sqlite3_column_int64(row, 1);
	sql_column_blob(sql, row, 2, change->service.record);
}

static void write_subscription(struct sql *sql, const struct smdb_change *change)
{
	const struct smdb_subscription *subscription = &change->subscription;

	if (change->removed)
		sql_run(sql, "DELETE FROM subscriptions WHERE port_guid = ? AND number = ?",
			SQL_INT(subscription->port_guid), SQL_INT(subscription->number));
	else
		sql_run(sql, "REPLACE INTO subscriptions VALUES (?, ?, ?, ?, ?, ?)",
			SQL_INT(subscription->port_guid), SQL_INT(subscription->number),
			SQL_INT(subscription->pkey), SQL_INT(subscription->sl),
			SQL_INT(subscription->trusted), SQL_BLOB(subscription->info));
}

static void read_subscription(struct sql *sql, sqlite3_stmt *row, struct smdb_change *change)
{
	change->subscription.port_guid = (uint64_t)sqlite3_column_int64(row, 0);
	change->subscription.number = (uint16_t)sqlite3_column_int(row, 1);
	change->subscription.pkey = (uint16_t)sqlite3_column_int(row, 2);
	change->subscription.sl = (uint8_t)sqlite3_column_int(row, 3);
	change->subscription.trusted = sqlite3_column_int(row, 4);
	sql_column_blob(sql, row, 5, change->subscription.info);
}

static const struct {
	const char *clear, *select;
	void (*write)(struct sql *sql, const struct smdb_change *change);
	void (*read)(struct sql *sql, sqlite3_stmt *row, struct smdb_change *change);
} tables[SMDB_KIND_COUNT] = {
	[SMDB_GROUP] = { "DELETE FROM multicast_groups",
			 "SELECT creator, record FROM multicast_groups", write_group, read_group },
	[SMDB_MEMBER] = { "DELETE FROM multicast_members",
			  "SELECT mgid, port_guid, requester, join_state FROM multicast_members",
			  write_member, read_member },
	[SMDB_SERVICE] = { "DELETE FROM services",
			   "SELECT requester, expires_ms, record FROM services", write_service,
			   read_service },
	[SMDB_SUBSCRIPTION] = { "DELETE FROM subscriptions",
				"SELECT port_guid, number, pkey, sl, trusted, record FROM "
				"subscriptions",
				write_subscription, read_subscription },
};

void smdb_write_batch(struct sql *sql, const struct smdb_batch *batch)
{
	for (size_t kind = 0; batch->complete && kind < SMDB_KIND_COUNT; kind++)
		sql_run(sql, tables[kind].clear);
	for (size_t i = 0; i < batch->count; i++)
		tables[batch->changes[i].kind].write(sql, &batch->changes[i]);
}

static void judge(struct sql *sql, int rc)
{
	if (rc == -ENOMEM)
		sql_fail(sql, SQLITE_NOMEM, "out of memory");
	else if (rc)
		sql_fail(sql, SQLITE_CORRUPT, "a record contradicts the others");
}

void smdb_read_changes(struct sql *sql, smdb_change_visitor *visit, void *context)
{
	for (size_t kind = 0; kind < SMDB_KIND_COUNT; kind++) {
		sqlite3_stmt *row = sql_query(sql, tables[kind].select);

		while (sql_next(sql, row)) {
			struct smdb_change change = { .kind = kind };

			tables[kind].read(sql, row, &change);
			if (!sql->failure)
				judge(sql, visit(context, &change));
		}
	}
}

void smdb_read_lids(struct sql *sql, smdb_lid_visitor *visit, void *context)
{
	sqlite3_stmt *row = sql_query(sql, "SELECT port_guid, lid, lmc FROM lids");

	while (sql_next(sql, row))
		judge(sql, visit(context, (uint64_t)sqlite3_column_int64(row, 0),
				 (uint16_t)sqlite3_column_int(row, 1),
				 (uint8_t)sqlite3_column_int(row, 2)));
}

void smdb_write_associations(struct sql *sql, const struct smdb_association *items, size_t count)
{
	sql_run(sql, "DELETE FROM associations");
	for (const struct smdb_association *item = items; item < items + count; item++)
		sql_run(sql, "INSERT INTO associations VALUES (?, ?, ?, ?, ?)",
			SQL_INT(item->target_guid), SQL_INT(item->host_guid), SQL_INT(item->pkey),
			SQL_INT(item->created_ms), SQL_TEXT(item->label));
}

void smdb_read_associations(struct sql *sql, struct smdb_association **items, size_t *count)
{
	sqlite3_stmt *row = sql_query(
		sql, "SELECT target_guid, host_guid, pkey, created_ms, label FROM associations");
	size_t capacity = 0;

	while (sql_next(sql, row)) {
		struct smdb_association item = { .target_guid = sqlite3_column_int64(row, 0),
						 .host_guid = sqlite3_column_int64(row, 1),
						 .pkey = (uint16_t)sqlite3_column_int(row, 2),
						 .created_ms = sqlite3_column_int64(row, 3) };

		snprintf(item.label, sizeof(item.label), "%s", sql_column_text(row, 4));
		if (array_reserve(*items, capacity, *count + 1))
			judge(sql, -ENOMEM);
		else
			(*items)[(*count)++] = item;
	}
}
