/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The pool of LIDs, the layout of P_Key tables, and snapshots. */
#include "harness/unit.h"
#include "sm/policy/pkey_table.h"
#include "sm/snapshot.h"
#include "sm/sweep/lid_pool.h"
#include "topo/load.h"

#include <stdlib.h>

static void a_remembered_lid_is_given_to_another_port_last(UNUSED void **state)
{
	struct lid_pool pool;

	assert_int_equal(lid_pool_init(&pool), 0);
	lid_pool_remember(&pool, 0xa, 2, 0);
	lid_pool_begin(&pool, 3);
	assert_true(lid_pool_is_reserved(&pool, 0xb, 2) && !lid_pool_is_reserved(&pool, 0xa, 2));
	assert_int_equal(lid_pool_allocate(&pool, 0), 1);
	assert_int_equal(lid_pool_allocate(&pool, 0), 3);
	assert_int_equal(lid_pool_allocate(&pool, 0), 2);
	assert_int_equal(lid_pool_allocate(&pool, 0), 0);
	lid_pool_remember(&pool, 0xb, 2, 1);
	assert_int_equal(lid_pool_recall(&pool, 0xa), 0);
	assert_int_equal(lid_pool_recall(&pool, 0xb), 2);
	lid_pool_free(&pool);
}

static void ranges_are_aligned_and_fill_a_whole_subnet(UNUSED void **state)
{
	struct lid_pool pool;
	unsigned count = 0;

	assert_int_equal(lid_pool_init(&pool), 0);
	lid_pool_begin(&pool, UINT16_MAX);
	assert_false(lid_pool_claim(&pool, 6, 2) || lid_pool_claim(&pool, 0, 0) ||
		     lid_pool_claim(&pool, 0xc000, 0));
	assert_true(lid_pool_claim(&pool, 5, 0));
	assert_int_equal(lid_pool_allocate(&pool, 2), 8);
	while (lid_pool_allocate(&pool, 0))
		count++;
	assert_int_equal(count + 5, IB_LID_UNICAST_MAX);
	lid_pool_free(&pool);
}

static void keys_keep_their_places(UNUSED void **state)
{
	static const struct {
		uint16_t held[4], keys[5], table[4];
		bool pin_first;
		size_t lost;
	} cases[] = {
		{ { 0 }, { 0xffff, 1, 2 }, { 0xffff, 1, 2 }, .lost = 0 },
		/* A change of membership stays in place; a vacated place is used last. */
		{ { 0xffff, 1, 2 }, { 0x7fff, 3, 0x8002 }, { 0x7fff, 0, 0x8002, 3 }, .lost = 0 },
		{ { 0xffff, 1, 2, 3 }, { 0xffff, 2, 3, 4 }, { 0xffff, 4, 2, 3 }, .lost = 0 },
		{ { 0xffff, 1 }, { 5, 0xffff, 1 }, { 5, 1, 0xffff }, .pin_first = true },
		{ { 4, 3 }, { 0xffff, 1, 2, 3, 4 }, { 0xffff, 3, 1, 2 }, .lost = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pkey_layout layout = { cases[i].keys, 0, cases[i].pin_first, cases[i].held,
					      4 };
		uint16_t table[4];

		while (layout.key_count < 5 && layout.keys[layout.key_count])
			layout.key_count++;
		assert_int_equal(pkey_table_lay_out(&layout, table, 4), cases[i].lost);
		assert_memory_equal(table, cases[i].table, sizeof(table));
	}
}

static void a_snapshot_never_changes_and_shares_what_did_not(UNUSED void **state)
{
	struct sm_policy_source files = { .config_file = "/dev/null" };
	struct sm_snapshot_source source = { 0 };
	struct sm_snapshot *first, *second;
	struct sm_node *nodes;
	struct sm_port *ports;
	struct topo *topo;

	assert_int_equal(topo_load("fat-tree:12,2", &topo, NULL), 0);
	assert_int_equal(sm_policy_load(&files, &source.policy, NULL), 0);
	source.topo = topo;
	source.nodes = nodes = calloc(topo->node_count, sizeof(*nodes));
	source.ports = ports = calloc(topo->port_count, sizeof(*ports));
	topo->ports[0].lid = 4;
	topo->ports[0].lmc = 1;
	assert_int_equal(sm_row_own(&nodes[0].unicast, IB_LFT_BLOCK, 7), 0);
	first = sm_snapshot_create(&source, NULL);

	assert_int_equal(sm_row_own(&nodes[0].unicast, IB_LFT_BLOCK, 0), 0);
	nodes[0].unicast->bytes[4] = 9;
	ports[SM_PAGE_PORTS].flags = SM_PORT_DRAINED;
	second = sm_snapshot_create(&source, first);
	assert_int_equal(sm_node_route(&first->nodes[0], 4), 7);
	assert_int_equal(sm_snapshot_port(first, SM_PAGE_PORTS)->flags, 0);
	assert_true(first->graph == second->graph && first->pages[0] == second->pages[0]);
	assert_int_equal(second->serial, first->serial + 1);
	sm_snapshot_release(first);
	assert_int_equal(sm_node_route(&second->nodes[0], 4), 9);
	assert_int_equal(sm_snapshot_find_lid(second, 5), 0);
	assert_int_equal(sm_snapshot_find_lid(second, 0xffff), TOPO_NONE);
	assert_int_equal(second->lid_top, 5);

	sm_snapshot_release(second);
	sm_row_release(nodes[0].unicast);
	sm_policy_release(source.policy);
	topo_destroy(topo);
	free(ports);
	free(nodes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_remembered_lid_is_given_to_another_port_last),
		cmocka_unit_test(ranges_are_aligned_and_fill_a_whole_subnet),
		cmocka_unit_test(keys_keep_their_places),
		cmocka_unit_test(a_snapshot_never_changes_and_shares_what_did_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
