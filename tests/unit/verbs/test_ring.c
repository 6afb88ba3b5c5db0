/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ring between two processes: what goes in comes out whole and in order. */
#include "base/random.h"
#include "fabric/shared/ring.h"
#include "harness/unit.h"

#include <stdlib.h>

struct ends {
	struct ring *ring;
	struct ring_producer producer;
	struct ring_cursor head;
	uint32_t sent, taken;
};

/* Both positions start at `start`, as after that much traffic. */
static struct ends ends_create(uint32_t start)
{
	struct ring *ring = aligned_alloc(alignof(struct ring), sizeof(*ring));
	struct ring_cursor at = { start, start & ~(uint32_t)(CACHE_LINE - 1) };

	assert_non_null(ring);
	memset(ring, 0, sizeof(*ring));
	for (uint32_t cell = start - RING_CELLS; cell != start; cell++)
		ring->cells[cell % RING_CELLS].stamp = cell + 1;
	ring_release(ring, &at);
	return (struct ends){ .ring = ring, .producer = { ring, at, at }, .head = at };
}

static bool put(struct ends *ends, unsigned opcode, uint32_t length)
{
	struct packet header = { .opcode = (uint8_t)opcode, .psn = ends->sent, .length = length };
	void *payload = ring_reserve(&ends->producer, opcode, length);

	if (!payload)
		return false;
	header.rdma.address = ~(uint64_t)ends->sent;
	memset(payload, (uint8_t)ends->sent++, length);
	ring_commit(&ends->producer, &header);
	return true;
}

static bool take(struct ends *ends)
{
	const struct packet *packet = ring_peek(ends->ring, ends->head.cell);
	const uint8_t *payload;

	assert_int_equal(!packet, ends->taken == ends->sent);
	if (!packet)
		return false;
	payload = ring_take(ends->ring, &ends->head, packet);
	assert_int_equal(packet->psn, ends->taken);
	if (packet->opcode == PACKET_WRITE)
		assert_int_equal(packet->rdma.address, ~(uint64_t)ends->taken);
	if (packet->length) {
		assert_int_equal(payload[0], (uint8_t)ends->taken);
		assert_int_equal(memcmp(payload, payload + 1, packet->length - 1), 0);
	}
	ends->taken++;
	ring_release(ends->ring, &ends->head);
	return true;
}

static void test_random_traffic_across_the_wrap_of_both_positions(void **state UNUSED)
{
	static const uint32_t limits[] = { 40, 40, 300, 5000, RING_PAYLOAD_MAX + 1 };
	struct ends ends = ends_create(UINT32_MAX - 5000);
	uint64_t seed = 1;
	unsigned full = 0;

	while (ends.sent < 20000) {
		for (uint32_t burst = random_below(&seed, 150); burst; burst--) {
			uint32_t limit = limits[random_below(&seed, ARRAY_SIZE(limits))];

			full += !put(&ends, random_below(&seed, 2) ? PACKET_SEND : PACKET_WRITE,
				     random_below(&seed, limit));
		}
		for (uint32_t burst = random_below(&seed, 150); burst && take(&ends); burst--)
			;
	}
	while (take(&ends))
		;
	assert_true(full > 0);
	free(ends.ring);
}

static void test_requests_leave_room_for_answers(void **state UNUSED)
{
	struct ends ends = ends_create(0);

	while (put(&ends, PACKET_SEND, 8))
		;
	assert_int_equal(ends.sent, RING_CELLS - RING_CELLS_RESERVED);
	while (put(&ends, PACKET_ACKNOWLEDGE, 0))
		;
	assert_int_equal(ends.sent, RING_CELLS);
	while (take(&ends))
		;
	assert_true(put(&ends, PACKET_SEND, 8));
	free(ends.ring);
}

static void test_a_packet_is_unseen_until_it_is_committed(void **state UNUSED)
{
	struct ends ends = ends_create(0);

	memset(ring_reserve(&ends.producer, PACKET_SEND, 32), 0xff, 32);
	assert_false(take(&ends));
	free(ends.ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_traffic_across_the_wrap_of_both_positions),
		cmocka_unit_test(test_requests_leave_room_for_answers),
		cmocka_unit_test(test_a_packet_is_unseen_until_it_is_committed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
