/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "harness/unit.h"
#include "hca/verbs/stream.h"

enum {
	MIB = 1 << 20,
	REQUESTS = 10000,
};

static struct stream stream;
static uint64_t now_ns = MIB;

/* Returns the share that went by the ring, in percent. */
static unsigned run(uint64_t direct_ns, uint64_t ring_ns, uint64_t pause_ns)
{
	unsigned by_ring = 0;
	bool was_ring = false;

	for (unsigned request = 0; request < REQUESTS; request++, now_ns += pause_ns) {
		was_ring = stream_takes_ring(&stream, MIB, was_ring && !pause_ns, now_ns);
		now_ns += was_ring ? ring_ns : direct_ns;
		by_ring += was_ring;
		if (!was_ring)
			stream_went_directly(&stream, MIB, now_ns);
	}
	return by_ring * 100 / REQUESTS;
}

static void a_stream_follows_the_faster_way(void **state UNUSED)
{
	assert_in_range(run(100000, 70000, 0), 95, 100);
	assert_in_range(run(70000, 100000, 0), 0, 15);
	assert_in_range(run(100000, 70000, 0), 85, 100);
}

static void lone_transfers_go_directly(void **state UNUSED)
{
	assert_int_equal(run(100000, 1000, 10000), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_follows_the_faster_way),
		cmocka_unit_test(lone_transfers_go_directly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
