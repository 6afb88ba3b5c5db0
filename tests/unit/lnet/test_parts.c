/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts that do no I/O: credits, matching, the pattern, the histogram and sessions. */
#include "base/random.h"
#include "harness/unit.h"
#include "lnet/driver/window.h"
#include "lnet/selftest/histogram.h"
#include "lnet/selftest/pattern.h"
#include "lnet/selftest/sessions.h"
#include "mx/match.h"

#include <errno.h>

enum {
	WIRE_SIZE = 1024
};

/* One side of a connection, and the frames on their way to it. */
struct side {
	struct window window;
	unsigned to_send, kept; /* requests; it never finishes those that it keeps */
	struct {
		bool request;
		unsigned credits;
	} wire[WIRE_SIZE];
	unsigned first, last;
};

/* Sends, receives or finishes one. False if it cannot. */
static bool step(struct side *side, struct side *other, unsigned action)
{
	struct window *window = &side->window;
	bool request = side->to_send && window->credits;

	if (action == 0 && (request || window_needs_noop(window))) {
		side->to_send -= request;
		window->credits -= request;
		other->wire[other->last % WIRE_SIZE].request = request;
		other->wire[other->last++ % WIRE_SIZE].credits = window_repay(window);
		assert_true(other->last - other->first <= 2 * window->depth);
	} else if (action == 1 && side->first != side->last) {
		assert_true(window_refill(window, side->wire[side->first % WIRE_SIZE].credits));
		assert_true(!side->wire[side->first++ % WIRE_SIZE].request || window_hold(window));
	} else if (action == 2 && window->held > side->kept) {
		window_owe(window);
	} else {
		return false;
	}
	return true;
}

/* Includes LU-12569: a high water mark above the depth that was agreed. */
static void credits_always_come_back(void **state UNUSED)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		unsigned depth = 1 + random_below(&seed, 9), idle = 0;
		struct side sides[2] = { 0 };

		for (int i = 0; i < 2; i++) {
			sides[i].window = window_open(depth, random_below(&seed, 2) *
								     random_below(&seed, 64));
			sides[i].to_send = random_below(&seed, 2) * 50;
			sides[i].kept = random_below(&seed, depth);
		}
		for (int steps = 0; idle < 200; steps++) {
			unsigned who = random_below(&seed, 2);

			idle = step(&sides[who], &sides[!who], random_below(&seed, 3)) ? 0
										       : idle + 1;
			assert_true(steps < 20000);
		}
		assert_int_equal(sides[0].to_send + sides[1].to_send, 0);
	}
}

static void credits_beyond_the_depth_are_caught(void **state UNUSED)
{
	struct window window = window_open(2, 0);

	assert_true(window_hold(&window) && window_hold(&window));
	window_owe(&window);
	assert_false(window_hold(&window));
	assert_false(window_refill(&window, 1));
}

static bool has_even_bits(const struct match_entry *entry, const void *context)
{
	return !context || !(entry->bits & 1);
}

static void matching_agrees_with_a_plain_list(void **state UNUSED)
{
	static const uint64_t masks[] = { UINT64_MAX, 0, 3, 5, 6, 12, 9 };
	static struct match_table table;
	struct match_entry entries[64], *order[64];
	bool used[64] = { 0 };
	uint64_t seed = 2;
	size_t count = 0;

	match_init(&table);
	for (int round = 0; round < 50000; round++) {
		unsigned index = random_below(&seed, 64), bits = random_below(&seed, 16);
		struct match_entry *entry = &entries[index], *expected = NULL;
		const void *picky = round % 2 ? &table : NULL;
		size_t at = 0;

		if (used[index]) {
			while (order[at] != entry)
				at++;
			memmove(order + at, order + at + 1, (--count - at) * sizeof(void *));
			match_remove(&table, entry);
		} else {
			at = random_below(&seed, 2) ? count : 0;
			memmove(order + at + 1, order + at, (count++ - at) * sizeof(void *));
			order[at] = entry;
			entry->bits = random_below(&seed, 16);
			entry->mask = masks[random_below(&seed, ARRAY_SIZE(masks))];
			match_add(&table, entry, !at);
		}
		used[index] ^= true;
		for (size_t i = count; i--;) {
			if (!((order[i]->bits ^ bits) & order[i]->mask) &&
			    has_even_bits(order[i], picky))
				expected = order[i];
		}
		assert_ptr_equal(match_find(&table, bits, has_even_bits, picky), expected);
	}
}

static void a_full_check_sees_every_byte(void **state UNUSED)
{
	static const size_t sizes[] = { 1, 7, 8, 9, 4096, 4101 };
	char bytes[4101];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		pattern_fill(bytes, sizes[i]);
		assert_true(pattern_holds(bytes, sizes[i], SRPC_CHECK_FULL, false));
		assert_false(pattern_holds(bytes, sizes[i], SRPC_CHECK_FULL, true));
		for (size_t at = 0; at < sizes[i]; at++) {
			bytes[at] ^= 1;
			assert_false(pattern_holds(bytes, sizes[i], SRPC_CHECK_FULL, false));
			if (at == 0 || at == sizes[i] - 1)
				assert_false(
					pattern_holds(bytes, sizes[i], SRPC_CHECK_SIMPLE, false));
			bytes[at] ^= 1;
		}
		pattern_poison(bytes, sizes[i], SRPC_CHECK_SIMPLE);
		assert_false(pattern_holds(bytes, sizes[i], SRPC_CHECK_SIMPLE, false));
	}
}

static void quantiles_are_within_two_percent(void **state UNUSED)
{
	static struct histogram halves[2];

	assert_int_equal(histogram_quantile(halves, 0.5), 0);
	for (uint64_t value = 1; value <= 100000; value++)
		histogram_add(&halves[value % 2], value);
	histogram_merge(&halves[0], &halves[1]);
	assert_true(halves->min == 1 && halves->max == 100000);
	for (uint64_t percent = 1; percent <= 100; percent++)
		assert_in_range(histogram_quantile(halves, (double)percent / 100), percent * 980,
				percent * 1020);
	histogram_add(halves, UINT64_MAX);
	assert_true(histogram_quantile(halves, 1) > UINT64_MAX / 100 * 98);
}

static uint32_t ask(struct sessions *sessions, enum srpc_type type, uint64_t stamp, uint64_t now_ms)
{
	const struct srpc_message request = { .type = type, .request.session = { 1, stamp } };
	struct srpc_reply reply = { 0 };

	sessions_answer(sessions, &request, &reply, now_ms);
	return reply.status;
}

static void sessions_expire_and_are_limited(void **state UNUSED)
{
	static struct sessions sessions;

	assert_int_equal(ask(&sessions, SRPC_STAT, 0, 1), ESRCH);
	for (uint64_t stamp = 0; stamp <= SESSIONS_MAX; stamp++)
		assert_int_equal(ask(&sessions, SRPC_MAKE_SESSION, stamp, 1),
				 stamp < SESSIONS_MAX ? 0 : EUSERS);
	assert_int_equal(ask(&sessions, SRPC_STAT, 7, 90000), 0);
	assert_int_equal(ask(&sessions, SRPC_STAT, 7, 150000), 0);
	assert_int_equal(ask(&sessions, SRPC_STAT, 8, 150000), ESRCH);
	assert_int_equal(ask(&sessions, SRPC_REMOVE_SESSION, 7, 150000), 0);
	assert_int_equal(ask(&sessions, SRPC_DEBUG, 7, 150000), ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(credits_always_come_back),
		cmocka_unit_test(credits_beyond_the_depth_are_caught),
		cmocka_unit_test(matching_agrees_with_a_plain_list),
		cmocka_unit_test(a_full_check_sees_every_byte),
		cmocka_unit_test(quantiles_are_within_two_percent),
		cmocka_unit_test(sessions_expire_and_are_limited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
