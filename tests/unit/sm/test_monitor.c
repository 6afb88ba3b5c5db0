/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "harness/unit.h"
#include "sm/monitor/flap.h"
#include "sm/monitor/tally.h"

#include <endian.h>

static void only_failures_within_the_window_damp_a_link(UNUSED void **state)
{
	struct flap_limits limits = { 3, 1000 };
	struct flap flap = { 0 };
	uint64_t now_ms = 0;

	for (int i = 0; i < 2 * FLAP_THRESHOLD_MAX; i++)
		assert_false(flap_count(&flap, &limits, now_ms += 501));
	assert_true(flap_count(&flap, &limits, now_ms += 1));
	assert_false(flap_count(&flap, &limits, now_ms += 900));
	assert_false(flap_release(&flap, now_ms + 999));
	assert_true(flap_release(&flap, now_ms + 1000));
	assert_false(flap_release(&flap, now_ms + 1001));
	limits.threshold = 0;
	for (int i = 0; i < 5; i++)
		assert_false(flap_count(&flap, &limits, now_ms));
}

static struct tally_sample with_errors(uint16_t count)
{
	return tally_read_basic(&(struct ib_port_counters){ .symbol_errors = htobe16(count) }, 0);
}

static uint32_t add_errors(struct tally *tally, uint16_t count, uint64_t round)
{
	struct tally_sample sample = with_errors(count);

	return tally_add(tally, &sample, round);
}

static void totals_grow_through_clearing_resets_and_saturation(UNUSED void **state)
{
	struct tally_sample zero = with_errors(0);
	struct tally tally = { 0 };

	assert_int_equal(add_errors(&tally, 100, 1), 0);
	assert_int_equal(add_errors(&tally, 40000, 2), 1 << SM_COUNTER_SYMBOL_ERRORS);
	tally_cleared(&tally, &zero, 1 << SM_COUNTER_SYMBOL_ERRORS);
	add_errors(&tally, 50, 3);
	assert_true(!tally.counters.resets && !tally.counters.saturated);
	add_errors(&tally, 7, 4);
	add_errors(&tally, UINT16_MAX, 5);
	assert_true(tally.counters.resets == 1 && tally.counters.saturated == 1);
	assert_int_equal(tally.counters.totals[SM_COUNTER_SYMBOL_ERRORS], 40050 + UINT16_MAX);
}

static void a_device_that_ignores_a_clearing_is_not_counted_twice(UNUSED void **state)
{
	struct tally_sample same = with_errors(40000);
	struct tally tally = { 0 };

	tally_cleared(&tally, &same, add_errors(&tally, 40000, 1));
	add_errors(&tally, 40001, 2);
	assert_int_equal(tally.counters.totals[SM_COUNTER_SYMBOL_ERRORS], 40001);
}

static void wide_counters_replace_narrow_ones_and_share_their_resets(UNUSED void **state)
{
	struct tally tally = { 0 };

	for (uint64_t round = 1; round <= 2; round++) {
		struct ib_port_counters narrow = { .link_downed = round == 1, .xmit_data = ~0U };
		struct ib_port_counters_extended wide = { .counters = {
								  htobe64(8000000000 / round) } };
		struct tally_sample sample = tally_read_basic(&narrow, IB_PERF_CAP_EXTENDED);

		assert_int_equal(tally_add(&tally, &sample, round), 0);
		sample = tally_read_extended(&wide);
		tally_add(&tally, &sample, round);
	}
	assert_int_equal(tally.counters.totals[SM_COUNTER_XMIT_WORDS], 12000000000);
	assert_int_equal(tally.counters.resets, 1);
}

static void a_total_stops_at_its_largest_value(UNUSED void **state)
{
	static const uint64_t readings[] = { UINT64_MAX - 9, 0, 20, 30 };
	struct tally tally = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		struct ib_port_counters_extended wide = { .counters = { htobe64(readings[i]) } };
		struct tally_sample sample = tally_read_extended(&wide);

		tally_add(&tally, &sample, i + 1);
	}
	assert_int_equal(tally.counters.totals[SM_COUNTER_XMIT_WORDS], UINT64_MAX);
	assert_int_equal(tally.counters.saturated, 1 << SM_COUNTER_XMIT_WORDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_failures_within_the_window_damp_a_link),
		cmocka_unit_test(totals_grow_through_clearing_resets_and_saturation),
		cmocka_unit_test(a_device_that_ignores_a_clearing_is_not_counted_twice),
		cmocka_unit_test(wide_counters_replace_narrow_ones_and_share_their_resets),
		cmocka_unit_test(a_total_stops_at_its_largest_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
