/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/table.h"

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

struct counted_file {
	struct hca_file file;
	_Atomic unsigned releases;
};

static unsigned releases(struct hca_file *file)
{
	return container_of(file, struct counted_file, file)->releases;
}

static void count_release(struct hca_file *file)
{
	container_of(file, struct counted_file, file)->releases++;
}

static const struct hca_file_ops ops = { .release = count_release };

static void close_slot(int fd)
{
	hca_file_put(table_take(fd));
}

static void a_file_lasts_until_its_last_descriptor_and_call(UNUSED void **state)
{
	struct counted_file counted = { .file.ops = &ops };

	assert_int_equal(hca_file_install(&counted.file, 5), 0);
	assert_int_equal(table_copy(5, 5000), 0);
	assert_int_equal(table_next(6), 5000);
	close_slot(5);
	assert_null(table_pin(5));
	assert_ptr_equal(table_pin(5000), &counted.file);
	close_slot(5000);
	assert_int_equal(counted.releases, 0);
	table_unpin(5000, &counted.file);
	assert_int_equal(counted.releases, 1);
	assert_int_equal(table_next(0), -1);
}

static void numbers_out_of_range_are_nobodys(UNUSED void **state)
{
	struct counted_file counted = { .file.ops = &ops };

	assert_null(hca_file_get(-1));
	assert_null(hca_file_get(TABLE_SLOTS));
	assert_true(hca_file_install(&counted.file, TABLE_SLOTS) < 0);
}

static _Atomic bool stop, used_after_release;

static void *use_slot(UNUSED void *argument)
{
	while (!stop) {
		struct hca_file *file = table_pin(7);

		if (!file)
			continue;
		if (releases(file))
			used_after_release = true;
		table_unpin(7, file);
	}
	return NULL;
}

static void closing_races_with_calls(UNUSED void **state)
{
	static struct counted_file files[200000];
	pthread_t users[2];

	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		assert_int_equal(pthread_create(&users[i], NULL, use_slot, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		files[i].file.ops = &ops;
		hca_file_install(&files[i].file, 7);
		hca_file_install(&files[i].file, 7); /* as dup2() from a duplicate does */
	}
	close_slot(7);
	stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		pthread_join(users[i], NULL);
	assert_false(used_after_release);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_int_equal(files[i].releases, 1);
}

static void a_private_descriptor_moves_aside(UNUSED void **state)
{
	struct hca_private_fd private;
	int ends[2], first;
	char byte;

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(hca_private_fd_adopt(&private, ends[1]), 0);
	first = private.fd;
	assert_int_equal(table_vacate(first), 0);
	assert_int_equal(fcntl(first, F_GETFD), -1);
	assert_true(table_is_private(private.fd));
	assert_int_equal(write(private.fd, "x", 1), 1);
	hca_private_fd_close(&private);
	assert_int_equal(read(ends[0], &byte, 1), 1);
	assert_int_equal(read(ends[0], &byte, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_lasts_until_its_last_descriptor_and_call),
		cmocka_unit_test(numbers_out_of_range_are_nobodys),
		cmocka_unit_test(closing_races_with_calls),
		cmocka_unit_test(a_private_descriptor_moves_aside),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
