/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/random.h"
#include "harness/unit.h"
#include "sm/mad/window.h"

static struct mad_window *window_of(unsigned in_flight, unsigned per_lane, unsigned retries)
{
	return mad_window_create(&(struct mad_limits){ in_flight, per_lane, 100, retries });
}

static void submit(struct mad_window *window, uint32_t lane, uint32_t first, uint32_t count)
{
	struct mad_request request = { .lane = lane, .modifier = first };

	assert_int_equal(mad_window_submit(window, &request, count), 0);
}

static struct mad_attempt expect_step(struct mad_window *window, uint64_t now_ms,
				      enum mad_step step)
{
	struct mad_attempt attempt = { 0 };

	assert_int_equal(mad_window_step(window, now_ms, &attempt), step);
	return attempt;
}

static void lanes_take_turns(UNUSED void **state)
{
	struct mad_window *window = window_of(3, 2, 0);

	submit(window, 5, 10, 4);
	submit(window, 9, 20, 4);
	assert_int_equal(expect_step(window, 0, MAD_SEND).request.modifier, 10);
	assert_int_equal(expect_step(window, 0, MAD_SEND).request.modifier, 20);
	assert_int_equal(expect_step(window, 0, MAD_SEND).request.modifier, 11);
	expect_step(window, 0, MAD_WAIT);
	mad_window_destroy(window);
}

static void a_repeat_has_a_new_id_and_then_it_gives_up(UNUSED void **state)
{
	struct mad_window *window = window_of(4, 4, 1);
	struct mad_attempt first, second;

	submit(window, 0, 7, 1);
	first = expect_step(window, 1000, MAD_SEND);
	assert_int_equal(mad_window_deadline_ms(window), 1100);
	expect_step(window, 1099, MAD_WAIT);
	second = expect_step(window, 1100, MAD_SEND);
	assert_int_equal(second.number, 1);
	assert_null(mad_window_find(window, first.tid));
	mad_window_expire(window, mad_window_find(window, second.tid));
	assert_int_equal(expect_step(window, 1100, MAD_GIVE_UP).request.modifier, 7);
	assert_true(mad_window_idle(window));
	mad_window_destroy(window);
}

static unsigned count_sends_to_the_deaf(struct mad_window *window)
{
	struct mad_attempt attempt;
	unsigned sends = 0;

	for (uint64_t now_ms = 0; !mad_window_idle(window); now_ms += 100)
		sends += mad_window_step(window, now_ms, &attempt) == MAD_SEND;
	return sends;
}

static void a_mute_node_costs_few_timeouts_but_one_that_relays_is_not_blamed(UNUSED void **state)
{
	struct mad_window *window = window_of(1, 1, 0);

	for (int sweep = 0; sweep < 2; sweep++) {
		submit(window, 3, 0, 700);
		assert_int_equal(count_sends_to_the_deaf(window), MAD_WINDOW_MUTE_AFTER);
	}
	mad_window_submit(window, &(struct mad_request){ .lane = 3, .relayed = true }, 36);
	assert_int_equal(count_sends_to_the_deaf(window), 36);
	mad_window_destroy(window);
}

enum {
	LANES = 7,
	EACH = 300
};

static void check_bounds(struct mad_window *window, const uint32_t *tids)
{
	unsigned by_lane[LANES] = { 0 }, total = 0;

	for (size_t i = 0; i < MAD_WINDOW_MAX; i++) {
		const struct mad_attempt *attempt = mad_window_find(window, tids[i]);

		if (!attempt || tids[i] % MAD_WINDOW_MAX != i)
			continue;
		assert_in_range(++by_lane[attempt->request.lane], 1, 2);
		assert_in_range(++total, 1, 9);
	}
}

static void every_request_ends_once_and_in_bounds_whatever_is_lost(UNUSED void **state)
{
	struct mad_window *window = window_of(9, 2, 2);
	uint32_t tids[MAD_WINDOW_MAX] = { 0 };
	uint8_t ended[LANES][EACH] = { 0 };
	uint64_t seed = 1, now_ms = 0;

	for (uint32_t lane = 0; lane < LANES; lane++)
		submit(window, lane, 0, EACH);
	while (!mad_window_idle(window)) {
		const struct mad_attempt *answered;
		struct mad_attempt attempt;
		enum mad_step step = mad_window_step(window, now_ms++, &attempt);

		if (step == MAD_SEND)
			tids[attempt.tid % MAD_WINDOW_MAX] = attempt.tid;
		if (step == MAD_GIVE_UP)
			ended[attempt.request.lane][attempt.request.modifier]++;
		check_bounds(window, tids);
		answered = mad_window_find(window, tids[random_below(&seed, MAD_WINDOW_MAX)]);
		if (answered) {
			ended[answered->request.lane][answered->request.modifier]++;
			mad_window_complete(window, answered);
		}
	}
	for (size_t lane = 0; lane < LANES; lane++) {
		for (size_t i = 0; i < EACH; i++)
			assert_int_equal(ended[lane][i], 1);
	}
	mad_window_destroy(window);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lanes_take_turns),
		cmocka_unit_test(a_repeat_has_a_new_id_and_then_it_gives_up),
		cmocka_unit_test(a_mute_node_costs_few_timeouts_but_one_that_relays_is_not_blamed),
		cmocka_unit_test(every_request_ends_once_and_in_bounds_whatever_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
