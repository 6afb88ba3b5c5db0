/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/model/history.h"
#include "harness/unit.h"

#include <stdlib.h>

/* Port 0 sends 1,000 words a second. The other ports never answer. */
static void add_round(struct history *history, uint32_t ports, uint64_t second, uint64_t errors)
{
	struct sm_counter_round *round =
		calloc(1, sizeof(*round) + ports * sizeof(round->ports[0]));

	assert_non_null(round);
	round->references = 1;
	round->port_count = ports;
	round->finished_ms = round->ports[0].sampled_ms = second * 1000;
	round->ports[0].totals[SM_COUNTER_XMIT_WORDS] = second * 1000;
	round->ports[0].totals[SM_COUNTER_SYMBOL_ERRORS] = errors;
	history_add(history, round, (int64_t)second * 1000);
	sm_counter_round_release(round);
}

static void old_frames_give_way(UNUSED void **state)
{
	struct history history = { 0 };
	int64_t time_ms;

	assert_null(history_latest(&history, 0));
	for (uint64_t second = 1; second <= 1000; second++)
		add_round(&history, 2, second, 0);
	assert_int_equal(history.spans[HISTORY_FINE].count, HISTORY_FRAMES_MAX);
	assert_int_equal(history.spans[HISTORY_COARSE].count, 4);
	assert_int_equal(history_sample(&history, HISTORY_FINE, 0, 0, &time_ms)->sent_bytes_per_s,
			 4000);
	assert_int_equal(time_ms, 641000);
	assert_true(!history_latest(&history, 1) && !history_latest(&history, 2));
	history_free(&history);
}

static void a_large_subnet_keeps_fewer_frames(UNUSED void **state)
{
	struct history history = { 0 };

	for (uint64_t round = 1; round <= 25; round++)
		add_round(&history, 100000, round * 300, 0);
	assert_int_equal(history.spans[HISTORY_FINE].count, 20);
	assert_in_range(history.spans[HISTORY_FINE].bytes + history.spans[HISTORY_COARSE].bytes,
			HISTORY_BYTES_MAX / 10 * 9, HISTORY_BYTES_MAX);
	history_free(&history);
}

static void only_new_errors_rise_and_only_for_a_while(UNUSED void **state)
{
	struct history history = { 0 };

	add_round(&history, 1, 1, 500);
	add_round(&history, 1, 2, 500);
	assert_null(history_rising(&history, 0));
	add_round(&history, 1, 3, 503);
	add_round(&history, 1, 302, 503);
	assert_int_equal(history_rising(&history, 0)->count, 3);
	add_round(&history, 1, 303, 503);
	assert_null(history_rising(&history, 0));
	history_free(&history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_frames_give_way),
		cmocka_unit_test(a_large_subnet_keeps_fewer_frames),
		cmocka_unit_test(only_new_errors_rise_and_only_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
