/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The newest events, in memory, so that they can be listed even while the disk is full. */
#pragma once

#include "sm/db/smdb.h"
#include "sm/db/sql.h"

/* Starts as zeros. The caller locks. */
struct smdb_events {
	struct kept_event *ring[SMDB_EVENTS_MAX];
	uint64_t last_id;
};

void smdb_events_clear(struct smdb_events *events);

/* Keeps a copy, under the next ID. Without memory the event is lost. */
void smdb_events_add(struct smdb_events *events, const struct smdb_event *event);

/* As smdb_list_events(). */
size_t smdb_events_list(const struct smdb_events *events, uint64_t after_id, struct smdb_event *out,
			size_t room);

void smdb_events_read(struct smdb_events *events, struct sql *sql);

/* Stores events, and deletes those that they push out. */
void smdb_events_write(struct sql *sql, const struct smdb_event *events, size_t count);
