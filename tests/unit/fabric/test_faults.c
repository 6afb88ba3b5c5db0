/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The words of a fault, what it does, and what is listed as in force. */
#include "fabric/counters.h"
#include "fabric/faults.h"
#include "rig.h"

#include <errno.h>
#include <stdlib.h>

static void assert_in_force(const char *expected)
{
	json_t *list = faults_list(fabric);
	char *text = json_dumps(list, JSON_COMPACT);

	assert_string_equal(text, expected);
	free(text);
	json_decref(list);
}

static void test_wrong_words_name_their_cause(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "los h0:1 1%", "did you mean loss" },
		{ "link sideways h0:1", "'down' or 'up'" },
		{ "loss h0:1", "loss NODE:PORT|all RATE" },
		{ "loss h0:1 1% 2%", "loss NODE:PORT|all RATE" },
		{ "loss h0:1 0.5", "0.5% or 20ppm" },
		{ "loss h0:1 0,5%", "not a rate" },
		{ "loss h0:1 -1%", "not a rate" },
		{ "loss h0:1 nan%", "not a rate" },
		{ "loss h0:1 101%", "between 1ppm and 100%" },
		{ "loss h0:1 0.00001%", "between 1ppm and 100%" },
		{ "delay h0:1 5", "not a time" },
		{ "delay h0:1 1e3ms", "not a time" },
		{ "delay h0:1 11s", "between 1us and 10s" },
		{ "flap h0:1 0 1s", "1ms at least" },
		{ "width h0:1 12x", "1x, 4x" },
		{ "symbol-errors h0:1 5/min", "not a whole number" },
		{ "seed 18446744073709551616", "not a whole number" },
		{ "smp-queue all 0", "not a depth" },
		{ "mute h2", "h1" },
		{ "link down all", "NODE:PORT" },
		{ "clear all", "the form is: clear" },
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(try_fault(cases[i][0], &error) < 0);
		assert_contains(error.message, cases[i][1]);
	}
	assert_in_force("[]");
}

static void test_values_reach_both_ends(void **state UNUSED)
{
	const struct fabric_port *near = &fabric->ports[port_named("h1:1")],
				 *far = &fabric->ports[near->peer];
	uint32_t epoch = fabric->state->epoch;

	inject("loss h1:1 0.07%");
	assert_int_not_equal(fabric->state->epoch, epoch);
	inject("delay h1:1 1.5ms");
	inject("width h1:1 1X");
	assert_true(near->loss_ppm == 700 && far->loss_ppm == 700);
	assert_true(near->delay_us == 1500 && far->delay_us == 1500);
	assert_true(near->lanes == 1 && far->lanes == 1 && near->state == IB_PORT_INIT);
	inject("node down h1");
	inject("flap h0:1 1min 1min");
	inject("clear");
	assert_true(!far->loss_ppm && !far->delay_us && far->lanes == 4 &&
		    far->state == IB_PORT_INIT);
	assert_int_equal(fabric->ports[port_named("h0:1")].state, IB_PORT_INIT);
	assert_in_force("[]");
}

static void test_later_faults_replace_earlier_ones(void **state UNUSED)
{
	inject("loss h0:1 1%");
	inject("loss h0:1 2%");
	inject("link down h1:1");
	assert_in_force("[\"loss h0:1 2%\",\"link down h1:1\"]");
	inject("link up h1:1");
	inject("loss all 3%");
	inject("loss h0:1 0");
	assert_in_force("[\"loss all 3%\",\"loss h0:1 0\"]");
	inject("loss all 0");
	inject("flap h1:1 1min 1min");
	inject("link up h1:1");
	inject("symbol-errors h0:1 5/s");
	inject("symbol-errors h0:1 7");
	assert_in_force("[\"symbol-errors h0:1 5/s\"]");
	assert_int_equal(fabric->counters[port_named("h0:1")].values[FABRIC_SYMBOL_ERRORS], 12);
}

static void test_a_flap_ends_with_the_link_up(void **state UNUSED)
{
	uint32_t port = port_named("h1:1");

	inject("flap h1:1 1ms 1ms 3");
	assert_int_equal(fabric->ports[port].state, IB_PORT_DOWN);
	event_base_dispatch(fabric->events);
	assert_int_equal(fabric->counters[port].values[FABRIC_LINK_DOWNED], 3);
	assert_int_equal(fabric->ports[port].state, IB_PORT_INIT);
	assert_in_force("[]");
}

static uint64_t pattern_of_answers(const char *seed)
{
	struct ib_node_info info;
	uint64_t pattern = 0;

	inject(seed);
	for (int i = 0; i < 64; i++)
		pattern = pattern << 1 | (get(TO_H1, NODE_INFO, 0, &info) == 0);
	return pattern;
}

static void test_a_seed_repeats_its_losses(void **state UNUSED)
{
	static const char *const faults[] = { "loss h1:1 30%", "smp-loss h1 50%" };

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		uint64_t first;

		inject("clear");
		inject(faults[i]);
		first = pattern_of_answers("seed 7");
		assert_in_range(__builtin_popcountll(first), 20, 44);
		assert_int_equal(pattern_of_answers("seed 7"), first);
		assert_int_not_equal(pattern_of_answers("seed 8"), first);
	}
}

static void test_some_lost_sets_take_effect(void **state UNUSED)
{
	struct ib_port_info info = port_info(TO_H1, 1);
	int applied = 0;

	inject("smp-loss h1 100%");
	for (uint16_t lid = 1; lid <= 100; lid++) {
		info.lid = htobe16(lid);
		assert_int_equal(set(TO_H1, PORT_INFO, 1, &info), NO_ANSWER);
		applied += fabric->ports[port_named("h1:1")].lid == lid;
	}
	assert_in_range(applied, 30, 70);
}

static void test_a_mute_switch_still_forwards(void **state UNUSED)
{
	struct ib_node_info info;

	inject("mute s0");
	assert_int_equal(get(TO_SWITCH, NODE_INFO, 0, &info), NO_ANSWER);
	assert_int_equal(get(TO_H1, NODE_INFO, 0, &info), 0);
	inject("unmute s0");
	assert_int_equal(get(TO_SWITCH, NODE_INFO, 0, &info), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_wrong_words_name_their_cause),
		RIG_TEST(test_values_reach_both_ends),
		RIG_TEST(test_later_faults_replace_earlier_ones),
		RIG_TEST(test_a_flap_ends_with_the_link_up),
		RIG_TEST(test_a_seed_repeats_its_losses),
		RIG_TEST(test_some_lost_sets_take_effect),
		RIG_TEST(test_a_mute_switch_still_forwards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
