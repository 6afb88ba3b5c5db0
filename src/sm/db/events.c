/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/events.h"

#include <stdio.h>
#include <stdlib.h>

/* An smdb_event that ends with its text. */
struct kept_event {
	size_t size;
	char bytes[];
};

void smdb_events_clear(struct smdb_events *events)
{
	for (size_t i = 0; i < SMDB_EVENTS_MAX; i++)
		free(events->ring[i]);
	memset(events, 0, sizeof(*events));
}

void smdb_events_add(struct smdb_events *events, const struct smdb_event *event)
{
	size_t size = offsetof(struct smdb_event, text) + strlen(event->text) + 1;
	struct kept_event *kept = malloc(sizeof(*kept) + size), **slot;

	if (!kept)
		return;
	kept->size = size;
	memcpy(kept->bytes, event, size);
	slot = &events->ring[++events->last_id % SMDB_EVENTS_MAX];
	free(*slot);
	*slot = kept;
}

size_t smdb_events_list(const struct smdb_events *events, uint64_t after_id, struct smdb_event *out,
			size_t room)
{
	uint64_t id = MAX(after_id, events->last_id - MIN(events->last_id, SMDB_EVENTS_MAX));
	size_t count = 0;

	while (id < events->last_id && count < room) {
		const struct kept_event *kept = events->ring[++id % SMDB_EVENTS_MAX];

		if (!kept)
			continue;
		memcpy(&out[count], kept->bytes, kept->size);
		out[count++].id = id;
	}
	return count;
}

void smdb_events_read(struct smdb_events *events, struct sql *sql)
{
	sqlite3_stmt *row =
		sql_query(sql,
			  "SELECT id, time_ms, kind, node_guid, port_number, text FROM events "
			  "WHERE id > (SELECT max(id) FROM events) - ? ORDER BY id",
			  SQL_INT(SMDB_EVENTS_MAX));

	while (sql_next(sql, row)) {
		struct smdb_event event = { .time_ms = sqlite3_column_int64(row, 1),
					    .node_guid = (uint64_t)sqlite3_column_int64(row, 3),
					    .port_number = (uint8_t)sqlite3_column_int(row, 4) };

		snprintf(event.kind, sizeof(event.kind), "%s", sql_column_text(row, 2));
		snprintf(event.text, sizeof(event.text), "%s", sql_column_text(row, 5));
		events->last_id = (uint64_t)sqlite3_column_int64(row, 0) - 1;
		smdb_events_add(events, &event);
	}
}

void smdb_events_write(struct sql *sql, const struct smdb_event *events, size_t count)
{
	for (const struct smdb_event *event = events; event < events + count; event++)
		sql_run(sql, "REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(event->id),
			SQL_INT(event->time_ms), SQL_TEXT(event->kind), SQL_INT(event->node_guid),
			SQL_INT(event->port_number), SQL_TEXT(event->text));
	sql_run(sql, "DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?",
		SQL_INT(SMDB_EVENTS_MAX));
}
