/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast trees, judged by flooding a packet through them as switches would. */
#include "base/random.h"
#include "route/multicast.h"
#include "site.h"

#include <stdlib.h>

enum {
	MEMBERS_MAX = 12
};

static const struct route_branch *branch_of(const struct route_tree *tree, uint32_t node)
{
	for (size_t i = 0; i < tree->count; i++)
		if (tree->branches[i].node == node)
			return &tree->branches[i];
	return NULL;
}

static bool forwards(const struct route_branch *branch, unsigned number)
{
	return branch && route_branch_mask(branch, number / 16) >> (number % 16) & 1;
}

/* Counts the copies that arrive at each port. A second one would never stop. */
static void flood(const struct topo *topo, const struct route_tree *tree, uint32_t entry,
		  unsigned *copies)
{
	uint32_t node = topo->ports[entry].node;

	assert_int_equal(++copies[entry], 1);
	topo_for_each_port (port, topo, node) {
		if (port == entry || !forwards(branch_of(tree, node), topo->ports[port].number))
			continue;
		assert_int_not_equal(topo->ports[port].peer, TOPO_NONE);
		flood(topo, tree, topo->ports[port].peer, copies);
	}
}

static void assert_spans(const struct topo *topo, const struct route_tree *tree,
			 const uint32_t *members, size_t count)
{
	for (size_t sender = 0; sender < count; sender++) {
		unsigned *copies = calloc(topo->port_count, sizeof(*copies)), delivered = 0;

		flood(topo, tree, topo->ports[members[sender]].peer, copies);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(copies[members[i]], i != sender);
		for (uint32_t port = 0; port < topo->port_count; port++)
			delivered += copies[port] && !topo_is_switch(topo, topo->ports[port].node);
		assert_int_equal(delivered, count - 1);
		free(copies);
	}
	for (size_t i = 0; i < tree->count; i++)
		assert_true(__builtin_popcountll(tree->branches[i].ports[0]) > 1);
}

static void draw_members(const struct topo *topo, uint32_t *members, uint64_t *seed)
{
	for (size_t count = 0; count < MEMBERS_MAX;) {
		uint32_t port = random_below(seed, topo->port_count);
		bool fit = topo->ports[port].lid && !topo_is_switch(topo, topo->ports[port].node);

		for (size_t i = 0; i < count; i++)
			fit &= members[i] != port;
		if (fit)
			members[count++] = port;
	}
}

static void grow_group(const struct topo *topo, struct route_multicast *multicast, uint16_t mlid)
{
	struct route_tree trees[2] = { 0 };
	uint32_t members[MEMBERS_MAX];
	uint64_t seed = mlid;

	draw_members(topo, members, &seed);
	for (size_t count = 2; count <= MEMBERS_MAX; count++) {
		struct route_tree *tree = &trees[count % 2], *before = &trees[!(count % 2)];

		assert_int_equal(route_multicast_span(multicast, mlid, members, count, tree), 0);
		assert_spans(topo, tree, members, count);
		for (size_t i = 0; i < before->count; i++) {
			const struct route_branch *now = branch_of(tree, before->branches[i].node);

			assert_non_null(now);
			assert_int_equal(before->branches[i].ports[0] & ~now->ports[0], 0);
		}
	}
	route_tree_free(&trees[0]);
	route_tree_free(&trees[1]);
}

static void test_each_member_gets_one_copy_and_a_join_only_adds_ports(UNUSED void **state)
{
	static const char *const sources[] = { "fat-tree:6,3", "torus:4x3x2,2", "dragonfly:3,2,1",
					       "random:20,3,1,5" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct route_multicast *multicast;
		struct site site;

		site_open(&site, sources[i], 0, NULL);
		multicast = route_multicast_create(site.topo);
		for (uint16_t group = 0; group < 8; group++)
			grow_group(site.topo, multicast, IB_LID_MULTICAST_BASE + group);
		route_multicast_destroy(multicast);
		site_close(&site);
	}
}

static void test_groups_spread_over_the_spines(UNUSED void **state)
{
	static const char *const spines[] = { "spine0", "spine1", "spine2", "spine3" };
	unsigned groups[ARRAY_SIZE(spines)] = { 0 };
	struct route_multicast *multicast;
	struct route_tree tree = { 0 };
	uint32_t members[2];
	struct site site;

	site_open(&site, "fat-tree:8,2", 0, NULL);
	members[0] = site_port(&site, "h0", 1);
	members[1] = site_port(&site, "h31", 1);
	multicast = route_multicast_create(site.topo);
	for (uint16_t group = 0; group < 200; group++) {
		assert_int_equal(route_multicast_span(multicast, IB_LID_MULTICAST_BASE + group,
						      members, 2, &tree),
				 0);
		for (size_t i = 0; i < ARRAY_SIZE(spines); i++)
			groups[i] += branch_of(&tree, site_node(&site, spines[i])) != NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(spines); i++)
		assert_in_range(groups[i], 30, 70);
	route_tree_free(&tree);
	route_multicast_destroy(multicast);
	site_close(&site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_member_gets_one_copy_and_a_join_only_adds_ports),
		cmocka_unit_test(test_groups_spread_over_the_spines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
