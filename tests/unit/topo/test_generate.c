/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "common.h"
#include "topo/reach.h"

#include <stdio.h>
#include <stdlib.h>

struct figures {
	uint32_t switches, hosts, trunks, farthest; /* trunks join switches; farthest is from h0 */
};

/* Also checks what every generator promises: one piece, and no two switches joined twice. */
static void check_figures(const char *source, struct figures expected)
{
	struct topo *topo = must_load(source);
	uint32_t *distances = topo_distances(topo, expected.switches);
	struct figures found = { 0 };
	struct map pairs = { 0 };

	for (uint32_t node = 0; node < topo->node_count; node++) {
		assert_int_not_equal(distances[node], TOPO_NONE);
		found.farthest = MAX(found.farthest, distances[node]);
		found.switches += topo_is_switch(topo, node);
		topo_for_each_port (port, topo, node) {
			uint32_t peer = topo->ports[port].peer;

			if (peer == TOPO_NONE || peer < port)
				continue;
			peer = topo->ports[peer].node;
			assert_int_not_equal(peer, node);
			map_put(&pairs, (uint64_t)node << 32 | peer, 0);
			found.trunks += topo_is_switch(topo, peer);
			found.hosts += !topo_is_switch(topo, peer);
		}
	}
	assert_int_equal(found.switches, expected.switches);
	assert_int_equal(found.hosts, expected.hosts);
	assert_int_equal(found.trunks, expected.trunks);
	assert_int_equal(pairs.count, found.trunks + found.hosts);
	if (expected.farthest)
		assert_int_equal(found.farthest, expected.farthest);
	map_clear(&pairs);
	free(distances);
	topo_destroy(topo);
}

static void fat_trees_have_full_bisection(UNUSED void **state)
{
	check_figures("pair", (struct figures){ 1, 2, 0, 2 });
	check_figures("fat-tree:6,1", (struct figures){ 1, 6, 0, 2 });
	check_figures("fat-tree:2,3", (struct figures){ 5, 2, 4, 6 });
	check_figures(TOPO_DEFAULT, (struct figures){ 12, 32, 32, 4 });
	check_figures("fat-tree:36,2", (struct figures){ 54, 648, 648, 4 });
	check_figures("fat-tree:36,3", (struct figures){ 1620, 11664, 2 * 11664, 6 });
	check_figures("fat-tree:6,4", (struct figures){ 189, 162, 3 * 162, 8 });
}

static void tori_wrap_around(UNUSED void **state)
{
	check_figures("torus:4x4x4,4", (struct figures){ 64, 256, 192, 8 });
	check_figures("torus:5,1", (struct figures){ 5, 5, 5, 4 });
	check_figures("torus:2x1x3,2", (struct figures){ 6, 12, 9, 4 });
}

static void dragonfly_groups_are_one_cable_apart(UNUSED void **state)
{
	check_figures("dragonfly:6,3,3", (struct figures){ 114, 342, 19 * 15 + 19 * 9, 5 });
	check_figures("dragonfly:1,1,4", (struct figures){ 5, 5, 10, 3 });
	check_figures("dragonfly:4,2,0", (struct figures){ 4, 8, 6, 3 });
}

static void random_graphs_are_regular(UNUSED void **state)
{
	check_figures("random:1,0,2,1", (struct figures){ 1, 2, 0, 2 });
	check_figures("random:2,1,1,1", (struct figures){ 2, 2, 1, 3 });
	for (uint32_t count = 3; count < 20; count++) {
		for (uint32_t degree = 2; degree < count; degree += 1 + count % 2) {
			char source[64];

			snprintf(source, sizeof(source), "random:%u,%u,1,%u", count, degree, count);
			check_figures(source,
				      (struct figures){ count, count, count * degree / 2, 0 });
		}
	}
}

static unsigned count_differences(const char *left, const char *right)
{
	struct topo *a = must_load(left), *b = must_load(right);
	unsigned count = 0;

	for (uint32_t port = 0; port < a->port_count; port++)
		count += a->ports[port].peer != b->ports[port].peer;
	topo_destroy(a);
	topo_destroy(b);
	return count;
}

static void the_seed_decides_a_random_graph(UNUSED void **state)
{
	assert_int_equal(count_differences("random:64,8,1,1", "random:64,8,1,1"), 0);
	assert_true(count_differences("random:64,8,1,1", "random:64,8,1,2") > 64 * 5);
}

static void check_link(const char *source, unsigned lanes, enum ib_speed speed)
{
	struct topo *topo = must_load(source);

	assert_int_equal(port_of(topo, 0, 1)->lanes, lanes);
	assert_int_equal(port_of(topo, 0, 1)->speed, speed);
	topo_destroy(topo);
}

static void options_set_the_links(UNUSED void **state)
{
	check_link("pair", 4, IB_EDR);
	check_link("pair:speed=xdr", 4, IB_XDR);
	check_link("torus:3x3,1,speed=FDR10,width=12x", 12, IB_FDR10);
	check_link("fat-tree:4,2,width=2", 2, IB_EDR);
}

static void bad_generators_say_why(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "fat-tree", "expected fat-tree:RADIX,LEVELS" },
		{ "fat-tree:4,2,1", "expected fat-tree" },
		{ "fat-tree:-4,2", "expected fat-tree" },
		{ "fat-tree:99999999999,2", "expected fat-tree" },
		{ "fat-tree:5,2", "must be even" },
		{ "fat-tree:4,0", "1 to 16 levels" },
		{ "fat-tree:256,1", "the limit is 254" },
		{ "fat-tree:254,16", "49151 LIDs" },
		{ "fat-tree:64,3", "5120 switches and 65536 hosts" },
		{ "fattree:4,2", "the nearest is fat-tree:RADIX,LEVELS" },
		{ "torus:4x0,1", "no hosts" },
		{ "torus:4x4", "expected torus" },
		{ "torus:1x1x1x1x1x1x1x1x1,1", "at most 8 dimensions" },
		{ "torus:65536x65536,1", "49151 LIDs" },
		{ "dragonfly:0,1,1", "no hosts" },
		{ "dragonfly:4294967295,2,1", "the limit is 254" },
		{ "random:5,3,1,1", "cannot both be odd" },
		{ "random:4,4,1,1", "less than the number of switches" },
		{ "random:4,1,1,1", "cannot join" },
		{ "random:20000,200,1,1", "more cables than" },
		{ "pair,speed=ZDR", "the speed is one of" },
		{ "pair,width=3x", "the width is one of" },
	};
	struct error error;
	struct topo *topo;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(topo_load(cases[i][0], &topo, &error) < 0);
		assert_contains(error.message, cases[i][0]);
		assert_contains(error.message, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fat_trees_have_full_bisection),
		cmocka_unit_test(tori_wrap_around),
		cmocka_unit_test(dragonfly_groups_are_one_cable_apart),
		cmocka_unit_test(random_graphs_are_regular),
		cmocka_unit_test(the_seed_decides_a_random_graph),
		cmocka_unit_test(options_set_the_links),
		cmocka_unit_test(bad_generators_say_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
