/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The numbers behind handles, keys and queue pairs. */
#include "base/util.h"
#include "harness/unit.h"
#include "hca/verbs/pool.h"

static void test_a_freed_number_rests_while_the_pool_stays_small(void **state UNUSED)
{
	struct pool pool = { .limit = 1 << 16 };
	unsigned last_use[256] = { 0 };

	for (unsigned turn = 1; turn < 5000; turn++) {
		uint32_t number = pool_take(&pool);

		assert_in_range(number, 1, ARRAY_SIZE(last_use) - 1);
		assert_true(!last_use[number] || turn - last_use[number] > 100);
		last_use[number] = turn;
		pool_give_back(&pool, number);
	}
	pool_reset(&pool);
}

static void test_a_full_pool_gives_what_was_freed_first(void **state UNUSED)
{
	struct pool pool = { .limit = 4 };

	for (uint32_t number = 1; number < 4; number++)
		assert_int_equal(pool_take(&pool), number);
	assert_int_equal(pool_take(&pool), 0);
	pool_give_back(&pool, 3);
	pool_give_back(&pool, 1);
	assert_int_equal(pool_take(&pool), 3);
	assert_int_equal(pool_take(&pool), 1);
	assert_int_equal(pool_take(&pool), 0);
	pool_reset(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_freed_number_rests_while_the_pool_stays_small),
		cmocka_unit_test(test_a_full_pool_gives_what_was_freed_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
