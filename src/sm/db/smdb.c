/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/smdb.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/log.h"
#include "base/thread.h"
#include "sm/db/events.h"
#include "sm/db/file.h"
#include "sm/db/schema.h"
#include "sm/db/subnet.h"
#include "sm/db/tables.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	RETRY_MS = 2000,
	PAUSE_MS = 250, /* between looks at the subnet and the events, which nobody waits for */
	EVENTS_PER_WRITE = 256,
};

struct queued_batch {
	struct list link;
	struct smdb_batch batch;
};

struct smdb {
	char *path;
	pthread_t thread;
	atomic_bool failing;

	pthread_mutex_t file_lock; /* taken before `lock` */
	struct smdb_file file;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping;
	struct list batches;
	uint64_t submitted, done;
	bool lost;
	void (*wake)(void *context);
	void *wake_context;
	struct sm_snapshot *newest; /* that is still to be written */
	struct smdb_events events;

	/* The writer's own */
	bool incomplete; /* it has lost a batch, and awaits a complete one */
	uint64_t resume_ms, written_event_id;
	struct sm_snapshot *writing;
	struct smdb_subnet subnet;
	struct smdb_event staged[EVENTS_PER_WRITE];
	struct log_limit complaints;
};

/* Starts a transaction, with the file lock. If there is no file to write, end() will say so. */
static struct sql *begin(struct smdb *db)
{
	struct error error;
	int rc = 0;

	pthread_mutex_lock(&db->file_lock);
	if (!db->file.sql.db)
		rc = smdb_file_open(&db->file, db->path, &error);
	if (!rc)
		rc = smdb_file_prepare(&db->file, &error);
	if (rc)
		sql_fail(&db->file.sql, SQLITE_CANTOPEN, error.message);
	sql_begin(&db->file.sql);
	return &db->file.sql;
}

static int end(struct smdb *db, struct error *error)
{
	int rc = sql_commit(&db->file.sql, error);

	if (!rc)
		smdb_file_share(&db->file, db->path);
	pthread_mutex_unlock(&db->file_lock);
	return rc;
}

/* As end(), for a transaction that has nobody to return a failure to. */
static bool end_and_report(struct smdb *db)
{
	struct error error;
	bool failed = end(db, &error);

	if (atomic_exchange(&db->failing, failed) == failed ||
	    !log_limit_allows(&db->complaints, clock_now_ms()))
		return !failed;
	if (failed)
		log_warning(
			"cannot write %s (%s); the subnet carries on, but until there is room a "
			"restart would lose new joins and services",
			db->path, error.message);
	else
		log_info("%s can be written again", db->path);
	return !failed;
}

/* Every batch that has gathered goes in one transaction. These two drop `lock` meanwhile. */
static void write_batches(struct smdb *db)
{
	struct list batches = LIST_INITIALIZER(batches);
	uint64_t ticket = db->submitted;
	struct sql *sql = NULL;
	bool lost = false;

	list_splice(&batches, &db->batches);
	pthread_mutex_unlock(&db->lock);
	list_for_each_safe (struct queued_batch, queued, &batches, link) {
		db->incomplete = db->incomplete && !queued->batch.complete;
		if (!db->incomplete)
			smdb_write_batch(sql = sql ? sql : begin(db), &queued->batch);
		free(queued->batch.changes);
		free(queued);
	}
	if (sql && !end_and_report(db))
		db->incomplete = lost = true;
	pthread_mutex_lock(&db->lock);
	db->done = ticket;
	db->lost |= lost;
	if (db->wake)
		db->wake(db->wake_context);
}

static bool write_background(struct smdb *db)
{
	size_t count =
		smdb_events_list(&db->events, db->written_event_id, db->staged, EVENTS_PER_WRITE);
	uint64_t last_id = count ? db->staged[count - 1].id : db->events.last_id;
	bool finished, written;
	struct sql *sql;

	if (db->newest && !db->subnet.next_node) {
		sm_snapshot_release(db->writing);
		db->writing = db->newest;
		db->newest = NULL;
	}
	pthread_mutex_unlock(&db->lock);
	sql = begin(db);
	smdb_events_write(sql, db->staged, count);
	finished = !db->writing || smdb_subnet_write(&db->subnet, sql, db->writing);
	written = end_and_report(db);
	if (!written) {
		if (db->writing)
			smdb_subnet_reset(&db->subnet);
		db->resume_ms = clock_now_ms() + RETRY_MS;
	} else {
		db->written_event_id = last_id;
	}
	if (written && finished) {
		sm_snapshot_release(db->writing);
		db->writing = NULL;
		db->resume_ms = count < EVENTS_PER_WRITE ? clock_now_ms() + PAUSE_MS : 0;
	}
	pthread_mutex_lock(&db->lock);
	return written;
}

static void wait_until(struct smdb *db, uint64_t deadline_ms)
{
	const struct timespec deadline = clock_timespec(deadline_ms * NS_PER_MS);

	pthread_cond_clockwait(&db->changed, &db->lock, CLOCK_MONOTONIC, &deadline);
}

static void *run_writer(void *argument)
{
	struct smdb *db = argument;

	pthread_mutex_lock(&db->lock);
	for (bool batches_first = true;; batches_first = !batches_first) {
		bool behind =
			db->newest || db->writing || db->written_event_id < db->events.last_id;
		bool due = behind && (db->stopping || db->resume_ms <= clock_now_ms());

		if (!list_empty(&db->batches) && (batches_first || !due || db->stopping)) {
			write_batches(db);
		} else if (due) {
			bool last_try = db->stopping;

			if (!write_background(db) && last_try)
				break;
		} else if (db->stopping) {
			break;
		} else if (behind) {
			wait_until(db, db->resume_ms);
		} else {
			pthread_cond_wait(&db->changed, &db->lock);
		}
	}
	pthread_mutex_unlock(&db->lock);
	return NULL;
}

static void free_db(struct smdb *db)
{
	smdb_file_close(&db->file);
	smdb_events_clear(&db->events);
	smdb_subnet_reset(&db->subnet);
	sm_snapshot_release(db->newest);
	sm_snapshot_release(db->writing);
	free(db->path);
	free(db);
}

/* Takes the file lock. NULL, still with the lock, if there are no tables yet. */
static struct sql *begin_reading(struct smdb *db)
{
	pthread_mutex_lock(&db->file_lock);
	return db->file.sql.db && smdb_file_version(&db->file) ? &db->file.sql : NULL;
}

static int end_reading(struct smdb *db, struct error *error)
{
	int rc = sql_check(&db->file.sql, error);

	pthread_mutex_unlock(&db->file_lock);
	return rc ? smdb_file_explain(db->path, rc, error) : 0;
}

static int start(struct smdb *db, struct error *error)
{
	int rc = smdb_file_open(&db->file, db->path, error);
	struct sql *sql;

	if (rc && rc != -EAGAIN)
		return rc;
	/* Readers know only the current version. A new file can wait for room. */
	if (!rc && smdb_file_version(&db->file) && smdb_file_version(&db->file) < SMDB_VERSION &&
	    (rc = smdb_file_prepare(&db->file, error)))
		return smdb_file_explain(db->path, rc, error);
	sql = begin_reading(db);
	if (sql)
		smdb_events_read(&db->events, sql);
	db->written_event_id = db->events.last_id;
	rc = end_reading(db, error);
	if (!rc && (rc = thread_start(&db->thread, "smdb", run_writer, db)))
		error_set(error, rc, "cannot start the database's thread: %s", strerror(-rc));
	return rc;
}

int smdb_open(const char *path, struct smdb **out, struct error *error)
{
	struct smdb *db = calloc(1, sizeof(*db));
	int rc;

	if (!db || !(db->path = strdup(path))) {
		free(db);
		return error_set(error, -ENOMEM, "out of memory");
	}
	pthread_mutex_init(&db->file_lock, NULL);
	pthread_mutex_init(&db->lock, NULL);
	pthread_cond_init(&db->changed, NULL);
	list_init(&db->batches);
	rc = start(db, error);
	if (rc)
		free_db(db);
	else
		*out = db;
	return rc;
}

static void unlock_and_wake_writer(struct smdb *db)
{
	pthread_mutex_unlock(&db->lock);
	pthread_cond_signal(&db->changed);
}

void smdb_close(struct smdb *db)
{
	if (!db)
		return;
	pthread_mutex_lock(&db->lock);
	db->stopping = true;
	unlock_and_wake_writer(db);
	pthread_join(db->thread, NULL);
	free_db(db);
}

bool smdb_is_failing(struct smdb *db)
{
	return db->failing;
}

void smdb_save_subnet(struct smdb *db, struct sm_snapshot *snapshot)
{
	struct sm_snapshot *replaced;

	pthread_mutex_lock(&db->lock);
	replaced = db->newest;
	db->newest = snapshot;
	unlock_and_wake_writer(db);
	sm_snapshot_release(replaced);
}

int smdb_load_lids(struct smdb *db, smdb_lid_visitor *visit, void *context, struct error *error)
{
	struct sql *sql = begin_reading(db);

	if (sql)
		smdb_read_lids(sql, visit, context);
	return end_reading(db, error);
}

int smdb_load(struct smdb *db, smdb_change_visitor *visit, void *context, struct error *error)
{
	struct sql *sql = begin_reading(db);

	if (sql)
		smdb_read_changes(sql, visit, context);
	return end_reading(db, error);
}

int64_t smdb_submit(struct smdb *db, struct smdb_batch *batch)
{
	struct queued_batch *queued = malloc(sizeof(*queued));
	uint64_t ticket;

	if (!queued)
		return -ENOMEM;
	queued->batch = *batch;
	*batch = (struct smdb_batch){ 0 };
	pthread_mutex_lock(&db->lock);
	list_append(&db->batches, &queued->link);
	ticket = ++db->submitted;
	unlock_and_wake_writer(db);
	return (int64_t)ticket;
}

bool smdb_progress(struct smdb *db, uint64_t *ticket)
{
	bool lost;

	pthread_mutex_lock(&db->lock);
	*ticket = db->done;
	lost = db->lost;
	db->lost = false;
	pthread_mutex_unlock(&db->lock);
	return lost;
}

void smdb_listen(struct smdb *db, void (*wake)(void *context), void *context)
{
	pthread_mutex_lock(&db->lock);
	db->wake = wake;
	db->wake_context = context;
	pthread_mutex_unlock(&db->lock);
}

void smdb_add_event(struct smdb *db, const char *kind, uint64_t node_guid, uint8_t port_number,
		    const char *text)
{
	struct smdb_event event = { .time_ms = clock_wall_ms(),
				    .node_guid = node_guid,
				    .port_number = port_number };

	snprintf(event.kind, sizeof(event.kind), "%s", kind);
	snprintf(event.text, sizeof(event.text), "%s", text);
	pthread_mutex_lock(&db->lock);
	smdb_events_add(&db->events, &event);
	unlock_and_wake_writer(db);
}

size_t smdb_list_events(struct smdb *db, uint64_t after_id, struct smdb_event *events, size_t room)
{
	size_t count;

	pthread_mutex_lock(&db->lock);
	count = smdb_events_list(&db->events, after_id, events, room);
	pthread_mutex_unlock(&db->lock);
	return count;
}

uint64_t smdb_last_event_id(struct smdb *db)
{
	uint64_t id;

	pthread_mutex_lock(&db->lock);
	id = db->events.last_id;
	pthread_mutex_unlock(&db->lock);
	return id;
}

int smdb_list_associations(struct smdb *db, struct smdb_association **items, size_t *count,
			   struct error *error)
{
	struct sql *sql = begin_reading(db);
	int rc;

	*items = NULL;
	*count = 0;
	if (sql)
		smdb_read_associations(sql, items, count);
	rc = end_reading(db, error);
	if (rc) {
		free(*items);
		*items = NULL;
		*count = 0;
	}
	return rc;
}

int smdb_set_associations(struct smdb *db, const struct smdb_association *items, size_t count,
			  struct error *error)
{
	struct error cause;
	int rc;

	smdb_write_associations(begin(db), items, count);
	rc = end(db, &cause);
	return rc ? error_at(error, rc, db->path, 0, "cannot store the associations: %s",
			     cause.message)
		  : 0;
}
