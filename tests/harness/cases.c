/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The linker puts this between each unit test's main() and cmocka, which cannot list its cases.
 * WEFT_UNIT_LIST lists them instead of running them, and WEFT_UNIT_CASE=NAME runs only that one.
 */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

typeof(_cmocka_run_group_tests) __real__cmocka_run_group_tests, __wrap__cmocka_run_group_tests;

int __wrap__cmocka_run_group_tests(const char *group, const struct CMUnitTest *const tests,
				   const size_t count, CMFixtureFunction setup,
				   CMFixtureFunction teardown)
{
	const char *wanted = getenv("WEFT_UNIT_CASE");
	int failed = 0;

	if (!wanted && !getenv("WEFT_UNIT_LIST"))
		return __real__cmocka_run_group_tests(group, tests, count, setup, teardown);
	for (size_t i = 0; i < count; i++) {
		if (!wanted)
			printf("case %s\n", tests[i].name);
		else if (strcmp(tests[i].name, wanted) == 0)
			failed += __real__cmocka_run_group_tests(group, &tests[i], 1, setup,
								 teardown);
	}
	return failed;
}
