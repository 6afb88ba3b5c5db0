/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The subnet management database, in SQLite. A thread of its own does the writing, so no caller
 * waits for the disk unless a function says so. While the disk fails the manager carries on, and
 * the database catches up afterwards. Any thread may call anything between open and close.
 */
#pragma once

#include "sm/db/change.h"
#include "sm/manager.h"

struct smdb;

/*
 * Keeps the manager's LIDs, nodes, ports, links and events in state_dir/smdb-PORTGUID.sqlite.
 * Its state, for sm_get_service(), is the struct smdb.
 */
extern const struct sm_service smdb_service;

/*
 * Refuses a file that is damaged, newer, another program's or in use, and leaves it as it is. One
 * that cannot be created or written gets a warning instead.
 */
int smdb_open(const char *path, struct smdb **db, struct error *error);

/* Writes what is left. Accepts NULL. */
void smdb_close(struct smdb *db);

/* Whether the last attempt to write failed. */
bool smdb_is_failing(struct smdb *db);

/* The subnet */

/* Consumes the reference. A later snapshot may take its place before it is written. */
void smdb_save_subnet(struct smdb *db, struct sm_snapshot *snapshot);

typedef int smdb_lid_visitor(void *context, uint64_t port_guid, uint16_t lid, uint8_t lmc);

/* Waits for the disk. */
int smdb_load_lids(struct smdb *db, smdb_lid_visitor *visit, void *context, struct error *error);

/* The SA's groups, members, services and subscriptions */

typedef int smdb_change_visitor(void *context, const struct smdb_change *change);

/* Visits them in that order. Waits for the disk. */
int smdb_load(struct smdb *db, smdb_change_visitor *visit, void *context, struct error *error);

/* Takes the batch's changes and empties it. Returns a ticket that grows from 1, or -ENOMEM. */
int64_t smdb_submit(struct smdb *db, struct smdb_batch *batch);

/*
 * Says which ticket is done with. Returns whether a batch has been lost since the last call; then
 * later ones are discarded until a complete one comes.
 */
bool smdb_progress(struct smdb *db, uint64_t *ticket);

/* `wake`, which may be NULL, is called after each batch. It must not call back. */
void smdb_listen(struct smdb *db, void (*wake)(void *context), void *context);

/* Events */

enum {
	SMDB_EVENTS_MAX = 10000 /* older ones are deleted */
};

struct smdb_event {
	uint64_t id;	 /* grows by one, across restarts too */
	int64_t time_ms; /* since 1970 */
	uint64_t node_guid;
	uint8_t port_number;
	char kind[23];	/* such as sm_event_name() gives */
	char text[512]; /* may quote anybody's text */
};

/* Gives the event its ID and time. */
void smdb_add_event(struct smdb *db, const char *kind, uint64_t node_guid, uint8_t port_number,
		    const char *text);

/* Copies the oldest events with IDs above `after_id`. Returns how many. */
size_t smdb_list_events(struct smdb *db, uint64_t after_id, struct smdb_event *events, size_t room);
uint64_t smdb_last_event_id(struct smdb *db);

/* Which hosts may use which storage targets. Both functions wait for the disk. */

struct smdb_association {
	uint64_t target_guid, host_guid; /* of ports; together they are unique */
	int64_t created_ms;		 /* since 1970 */
	uint16_t pkey;			 /* of the partition that enforces it, below 0x7fff; or 0 */
	char label[128];		 /* the operator's text */
};

/* The caller frees `*items`. */
int smdb_list_associations(struct smdb *db, struct smdb_association **items, size_t *count,
			   struct error *error);

/* Replaces them all, or on failure none. */
int smdb_set_associations(struct smdb *db, const struct smdb_association *items, size_t count,
			  struct error *error);
