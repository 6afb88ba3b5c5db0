/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/error.h"
#include "base/log.h"
#include "base/suggest.h"
#include "harness/unit.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void error_names_file_and_line(UNUSED void **state)
{
	struct error error;

	assert_int_equal(error_at(&error, -EINVAL, "a.conf", 7, "bad %s", "key"), -EINVAL);
	assert_string_equal(error.message, "a.conf:7: bad key");
	error_at(&error, -EINVAL, "a.conf", 0, "empty");
	assert_string_equal(error.message, "a.conf: empty");
	assert_int_equal(error_at(NULL, -EIO, "a.conf", 1, "unheard"), -EIO);
	error_set(&error, -EIO, "%2000d", 1);
	assert_int_equal(strlen(error.message), sizeof(error.message) - 1);
}

static void suggest_puts_the_nearest_first(UNUSED void **state)
{
	static const char *const names[] = { "login", "storage", "node-10", "NODE01", "node" };
	struct suggest nearest = { .typed = "node01" };
	char list[64];

	assert_string_equal(suggest_format(&nearest, list, sizeof(list)), "");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		suggest_offer(&nearest, names[i]);
	assert_string_equal(suggest_format(&nearest, list, sizeof(list)),
			    "NODE01, node-10 or node");
	assert_string_equal(suggest_format(&nearest, list, 4), "NOD");
}

static void log_keeps_a_message_on_one_line(UNUSED void **state)
{
	int fd = memfd_create("log", 0);
	char path[64], logged[512] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	assert_int_equal(log_open(path), 0);
	log_debug("too fine");
	log_warning("node %s", "a\nforged\033[2J");
	assert_true(pread(fd, logged, sizeof(logged) - 1, 0) > 0);
	assert_contains(logged, "node a\\x0aforged\\x1b[2J\n");
	assert_ptr_equal(strchr(logged, '\n'), logged + strlen(logged) - 1);
	assert_int_equal(log_open("/nonexistent/log"), -ENOENT);
	close(fd);
}

static void log_limit_allows_ten_in_ten_seconds(UNUSED void **state)
{
	struct log_limit limit = { 0 };
	unsigned allowed = 0;

	for (uint64_t ms = 50000; ms < 80000; ms += 10)
		allowed += log_limit_allows(&limit, ms);
	assert_int_equal(allowed, 30);
	assert_int_equal(limit.total, 3000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(error_names_file_and_line),
		cmocka_unit_test(suggest_puts_the_nearest_first),
		cmocka_unit_test(log_keeps_a_message_on_one_line),
		cmocka_unit_test(log_limit_allows_ten_in_ten_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
