/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The database's file: each version of its schema, and files that it must refuse. */
#include "harness/unit.h"

#include "base/log.h"
#include "base/random.h"
#include "sm/db/schema.h"
#include "sm/db/smdb.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct bytes {
	size_t size;
	char data[1 << 18];
};

static char folder[PATH_MAX / 2], path[PATH_MAX];
static struct error error;

static int set_up(void **state UNUSED)
{
	snprintf(folder, sizeof(folder), "%s/weft-smdb-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/db", folder);
	log_set_level(LOG_LEVEL_ERROR);
	return 0;
}

static void remove_database(void)
{
	static const char *const endings[] = { "", "-wal", "-shm" };
	char name[PATH_MAX + 8];

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		snprintf(name, sizeof(name), "%s%s", path, endings[i]);
		unlink(name);
	}
}

static int tear_down(void **state UNUSED)
{
	remove_database();
	return rmdir(folder);
}

static void read_file(const char *name, struct bytes *bytes)
{
	FILE *file = fopen(name, "re");

	if (!file)
		fail_msg("cannot read %s", name);
	bytes->size = fread(bytes->data, 1, sizeof(bytes->data) - 1, file);
	bytes->data[bytes->size] = '\0';
	assert_true(feof(file));
	fclose(file);
}

static void write_database(const void *data, size_t size)
{
	FILE *file;

	remove_database();
	file = fopen(path, "we");
	assert_int_equal(fwrite(data, 1, size, file), size);
	fclose(file);
}

static void execute(const char *script)
{
	sqlite3 *db;

	assert_false(sqlite3_open(path, &db));
	if (sqlite3_exec(db, script, NULL, NULL, NULL))
		fail_msg("%s", sqlite3_errmsg(db));
	sqlite3_close(db);
}

static void restore_saved_copy(int version)
{
	static struct bytes dump;
	char name[PATH_MAX];

	snprintf(name, sizeof(name), SCHEMAS "/%d.sql", version);
	read_file(name, &dump);
	remove_database();
	execute(dump.data);
}

static struct smdb *open_database(void)
{
	struct smdb *db;

	if (smdb_open(path, &db, &error))
		fail_msg("%s", error.message);
	return db;
}

struct contents {
	size_t counts[SMDB_KIND_COUNT];
	struct smdb_change last[SMDB_KIND_COUNT];
	uint16_t h1_lid;
};

#define H1 UINT64_C(0x0257460200000003)

static int note_change(void *context, const struct smdb_change *change)
{
	struct contents *contents = context;

	contents->counts[change->kind]++;
	contents->last[change->kind] = *change;
	return 0;
}

static int note_lid(void *context, uint64_t guid, uint16_t lid, uint8_t lmc UNUSED)
{
	if (guid == H1)
		((struct contents *)context)->h1_lid = lid;
	return 0;
}

static int load(struct smdb *db, struct contents *contents)
{
	*contents = (struct contents){ 0 };
	return smdb_load(db, note_change, contents, &error)
		       ?: smdb_load_lids(db, note_lid, contents, &error);
}

/* Returns whether it was stored. */
static bool store_service(struct smdb *db, uint64_t id, bool complete)
{
	struct smdb_batch batch = { malloc(sizeof(*batch.changes)), 1, 1, complete };
	uint64_t ticket, done = 0;
	bool lost = false;

	*batch.changes = (struct smdb_change){ SMDB_SERVICE, .service.record.id = htobe64(id) };
	ticket = (uint64_t)smdb_submit(db, &batch);
	while (lost |= smdb_progress(db, &done), done < ticket)
		usleep(100);
	return !lost;
}

static void assert_is_the_saved_subnet(struct smdb *db, size_t services)
{
	struct smdb_association *associations;
	struct contents found;
	struct smdb_event event;
	size_t count;

	assert_false(load(db, &found));
	assert_int_equal(found.h1_lid, 3);
	assert_int_equal(found.counts[SMDB_GROUP], 2);
	assert_int_equal(be16toh(found.last[SMDB_GROUP].group.record.mlid), 0xc000);
	assert_int_equal(found.last[SMDB_MEMBER].member.port_guid, H1);
	assert_int_equal(found.last[SMDB_MEMBER].member.join_state, 9);
	assert_int_equal(found.counts[SMDB_SERVICE], services);
	assert_string_equal(found.last[SMDB_SERVICE].service.record.name, "store");
	assert_int_equal(be16toh(found.last[SMDB_SUBSCRIPTION].subscription.info.trap), 64);
	assert_int_equal(smdb_list_events(db, 0, &event, 1), 1);
	assert_string_equal(event.text, "DISCOVERING");
	assert_false(smdb_list_associations(db, &associations, &count, &error));
	assert_int_equal(count, 1);
	assert_string_equal(associations->label, "scratch");
	free(associations);
}

static void test_a_saved_copy_of_each_version_opens(void **state UNUSED)
{
	for (int version = 1; version <= SMDB_VERSION; version++) {
		struct smdb *db;

		restore_saved_copy(version);
		db = open_database();
		assert_is_the_saved_subnet(db, 1);
		assert_true(store_service(db, 0, false));
		smdb_close(db);
		db = open_database();
		assert_is_the_saved_subnet(db, 2);
		smdb_close(db);
	}
}

/* Returns the status of opening and loading. A failure must name the file and leave it alone. */
static int try_database(void)
{
	static struct bytes before, after;
	struct contents contents;
	struct smdb *db = NULL;
	int rc;

	read_file(path, &before);
	rc = smdb_open(path, &db, &error) ?: load(db, &contents);
	smdb_close(db);
	if (!rc)
		return 0;
	assert_contains(error.message, path);
	read_file(path, &after);
	assert_int_equal(after.size, before.size);
	assert_memory_equal(after.data, before.data, before.size);
	return rc;
}

static void test_files_that_are_not_ours_are_refused(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "PRAGMA user_version = 1000", "from a newer Weft (schema 1000" },
		{ "PRAGMA application_id = 7", "another program's database" },
		{ "DROP TABLE services", "its table services is missing or altered" },
		{ "ALTER TABLE lids ADD note", "its table lids is missing or altered" },
		{ "UPDATE multicast_groups SET record = x'00'", "a record has the wrong size" },
	};
	static const char guid2lid[] = "0x0257460200000003 0x0003 0x0003\n";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		restore_saved_copy(SMDB_VERSION);
		execute(cases[i][0]);
		assert_true(try_database());
		assert_contains(error.message, cases[i][1]);
	}
	write_database(guid2lid, strlen(guid2lid));
	assert_int_equal(try_database(), -EBADMSG);
	write_database("", 0);
	assert_false(try_database());
}

static void test_random_damage_is_refused_or_harmless(void **state UNUSED)
{
	static struct bytes whole, damaged;
	unsigned refused = 0;
	uint64_t seed = 1;

	restore_saved_copy(SMDB_VERSION);
	read_file(path, &whole);
	for (size_t size = 1000; size < whole.size; size += 4096) {
		write_database(whole.data, size);
		assert_int_equal(try_database(), -EBADMSG);
	}
	for (int round = 0; round < 100; round++) {
		damaged = whole;
		for (int i = 0; i < 20; i++)
			damaged.data[random_below(&seed, whole.size)] = (char)random_next(&seed);
		write_database(damaged.data, whole.size);
		refused += try_database() != 0;
	}
	assert_true(refused > 20);
}

static void test_a_second_manager_is_refused(void **state UNUSED)
{
	struct smdb *db = open_database(), *other;

	assert_int_equal(smdb_open(path, &other, &error), -EBUSY);
	assert_contains(error.message, "another subnet manager is running");
	smdb_close(db);
}

static void limit_file_size(rlim_t bytes)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	assert_false(getrlimit(RLIMIT_FSIZE, &limit));
	limit.rlim_cur = MIN(bytes, limit.rlim_max);
	assert_false(setrlimit(RLIMIT_FSIZE, &limit));
}

/* A change that came after a lost one could otherwise name a group that the file lacks. */
static void test_after_a_lost_batch_only_a_complete_one_is_stored(void **state UNUSED)
{
	struct smdb *db = open_database();
	struct contents found;
	bool stored;

	assert_true(store_service(db, 1, false));
	limit_file_size(0);
	stored = store_service(db, 2, false);
	limit_file_size(RLIM_INFINITY);
	assert_false(stored);
	assert_true(smdb_is_failing(db));
	store_service(db, 3, false);
	assert_false(load(db, &found));
	assert_int_equal(be64toh(found.last[SMDB_SERVICE].service.record.id), 1);
	assert_true(store_service(db, 4, true));
	assert_false(smdb_is_failing(db));
	assert_false(load(db, &found));
	assert_int_equal(found.counts[SMDB_SERVICE], 1);
	assert_int_equal(be64toh(found.last[SMDB_SERVICE].service.record.id), 4);
	smdb_close(db);
}

static void test_the_newest_events_are_kept_as_they_were_given(void **state UNUSED)
{
	static const char text[] = "'); DROP TABLE events; -- \"\xff\n";
	struct smdb *db = open_database();
	struct smdb_event event;

	for (uint64_t i = 1; i <= SMDB_EVENTS_MAX + 50; i++)
		smdb_add_event(db, "trap", UINT64_MAX - i, 1, text);
	smdb_close(db);
	db = open_database();
	assert_int_equal(smdb_last_event_id(db), SMDB_EVENTS_MAX + 50);
	assert_int_equal(smdb_list_events(db, 0, &event, 1), 1);
	assert_int_equal(event.id, 51);
	assert_int_equal(event.node_guid, UINT64_MAX - 51);
	assert_string_equal(event.text, text);
	smdb_close(db);
}

static void test_associations_are_replaced_all_or_none(void **state UNUSED)
{
	const struct smdb_association twice[] = { { 1, 2, .label = "a" }, { 1, 2, .label = "b" } };
	struct smdb_association *items;
	struct smdb *db = open_database();
	size_t count;

	assert_false(smdb_set_associations(db, twice + 1, 1, &error));
	assert_int_equal(smdb_set_associations(db, twice, 2, &error), -EINVAL);
	assert_false(smdb_list_associations(db, &items, &count, &error));
	assert_int_equal(count, 1);
	assert_string_equal(items->label, "b");
	free(items);
	smdb_close(db);
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_folder(test_a_saved_copy_of_each_version_opens),
		in_folder(test_files_that_are_not_ours_are_refused),
		in_folder(test_random_damage_is_refused_or_harmless),
		in_folder(test_a_second_manager_is_refused),
		in_folder(test_after_a_lost_batch_only_a_complete_one_is_stored),
		in_folder(test_the_newest_events_are_kept_as_they_were_given),
		in_folder(test_associations_are_replaced_all_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
