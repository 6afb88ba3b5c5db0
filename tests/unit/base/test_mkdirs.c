/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/mkdirs.h"
#include "base/util.h"
#include "harness/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void makes_what_is_missing_and_no_more(UNUSED void **state)
{
	char top[] = "/tmp/weft-mkdirs-XXXXXX";
	int at = open(mkdtemp(top), O_DIRECTORY);

	assert_int_equal(mkdirs_above(at, "a//b/c//", 0700), 0);
	assert_int_not_equal(faccessat(at, "a/b/c", F_OK, 0), 0);
	assert_int_equal(mkdirs(at, "a/b/c/d", 0700), 0);
	assert_int_equal(mkdirs(AT_FDCWD, top, 0700), 0);
	assert_int_equal(mkdirs(AT_FDCWD, "/dev/null/a/b", 0700), -ENOTDIR);
	assert_int_equal(mkdirs(at, "", 0700), -ENOENT);
	assert_int_equal(
		unlinkat(at, "a/b/c/d", AT_REMOVEDIR) | unlinkat(at, "a/b/c", AT_REMOVEDIR), 0);
	assert_int_equal(unlinkat(at, "a/b", AT_REMOVEDIR) | unlinkat(at, "a", AT_REMOVEDIR), 0);
	assert_int_equal(close(at) | rmdir(top), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(makes_what_is_missing_and_no_more) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
