/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How little a repair changes. site.c checks that its tables and its plan are sound. */
#include "site.h"

static void open_routed(struct site *site, const char *source, struct route_tables *first)
{
	site_open(site, source, 0, NULL);
	site_compute(site);
	*first = (struct route_tables){ 0 };
	assert_int_equal(route_tables_copy(first, &site->installed), 0);
}

static void close_routed(struct site *site, struct route_tables *first)
{
	route_tables_free(first);
	site_close(site);
}

static bool arrives(const struct topo *topo, const struct route_tables *tables, uint32_t node,
		    uint16_t lid)
{
	for (;;) {
		uint8_t number = route_tables_get(tables, node, lid);
		uint32_t next = check_next_switch(topo, node, number);

		if (next == TOPO_NONE)
			return !number ||
			       (number != IB_PORT_NONE &&
				topo->ports[topo_port_index(topo, node, number)].peer != TOPO_NONE);
		node = next;
	}
}

/* The entries that changed although their routes still worked. */
static unsigned count_needless_changes(const struct site *site, const struct route_tables *first)
{
	unsigned count = 0;

	for (uint32_t node = 0; node < site->topo->node_count; node++)
		for (uint16_t lid = 1; topo_is_switch(site->topo, node) && lid <= first->lid_top;
		     lid++)
			count += route_tables_get(first, node, lid) !=
					 route_tables_get(&site->installed, node, lid) &&
				 arrives(site->topo, first, node, lid);
	return count;
}

static bool starts_switch_cable(const struct topo *topo, uint32_t port)
{
	uint32_t peer = topo->ports[port].peer;

	return peer != TOPO_NONE && peer > port && topo_is_switch(topo, topo->ports[port].node) &&
	       topo_is_switch(topo, topo->ports[peer].node);
}

static void test_only_broken_routes_move_and_they_return(UNUSED void **state)
{
	static const char *const sources[] = { "fat-tree:8,2", "fat-tree:6,3" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct route_tables first;
		struct site site;

		open_routed(&site, sources[i], &first);
		for (uint32_t port = 0; port < site.topo->port_count; port++) {
			if (!starts_switch_cable(site.topo, port))
				continue;
			topo_disconnect(site.topo, port);
			assert_int_equal(site_repair(&site), ROUTE_REPAIRED);
			assert_int_equal(count_needless_changes(&site, &first), 0);
			assert_int_equal(site.plan.entries_changed,
					 tables_differences(&first, &site.installed));
			site_plug(&site, port);
			assert_int_equal(site_repair(&site), ROUTE_REPAIRED);
			assert_int_equal(tables_differences(&first, &site.installed), 0);
		}
		close_routed(&site, &first);
	}
}

static void test_no_change_writes_nothing(UNUSED void **state)
{
	struct route_tables first;
	struct site site;

	open_routed(&site, "torus:3x3,2", &first);
	assert_int_equal(site_repair(&site), ROUTE_UNCHANGED);
	assert_int_equal(site.plan.write_count, 0);
	site_fail_over(&site, NULL);
	assert_int_equal(site_repair(&site), ROUTE_UNCHANGED);
	assert_int_equal(site.plan.write_count, 0);
	close_routed(&site, &first);
}

/* Repairs, and expects a change to this LID on every switch and to no other. */
static void assert_changes_one_lid(struct site *site, uint16_t lid)
{
	struct route_tables before = { 0 };
	unsigned own = 0;

	assert_int_equal(route_tables_copy(&before, &site->installed), 0);
	assert_int_equal(site_repair(site), ROUTE_REPAIRED);
	for (uint32_t node = 0; node < site->topo->node_count; node++)
		own += route_tables_get(&before, node, lid) !=
		       route_tables_get(&site->installed, node, lid);
	assert_int_equal(own, before.row_count);
	assert_int_equal(site->plan.entries_changed, own);
	assert_int_equal(site->plan.write_count, own);
	route_tables_free(&before);
}

static void test_a_host_changes_only_its_own_entries(UNUSED void **state)
{
	static const char *const sources[] = { "fat-tree:6,3", "torus:4x3,2", "dragonfly:3,2,1" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		uint32_t known, unknown;
		struct site site;

		site_open(&site, sources[i], 0, NULL);
		known = site_port(&site, "h3", 1);
		unknown = site_port(&site, "h8", 1);
		topo_disconnect(site.topo, unknown);
		site_compute(&site);
		topo_disconnect(site.topo, known);
		assert_changes_one_lid(&site, site.topo->ports[known].lid);
		site_plug(&site, unknown);
		assert_changes_one_lid(&site, site.topo->ports[unknown].lid);
		site_plug(&site, known);
		assert_changes_one_lid(&site, site.topo->ports[known].lid);
		site_close(&site);
	}
}

static void test_a_new_cable_is_put_to_use(UNUSED void **state)
{
	struct route_tables first;
	struct site whole, site;

	open_routed(&whole, "fat-tree:8,2", &first);
	site_open(&site, "fat-tree:8,2", 0, NULL);
	topo_disconnect(site.topo, site_port(&site, "leaf2", 6));
	site_compute(&site);
	site_restore(&site);
	assert_int_equal(site_repair(&site), ROUTE_COMPUTED);
	assert_contains(site.result.why_computed, "new switches, cables");
	assert_int_equal(tables_differences(&first, &site.installed), 0);
	site_close(&site);
	close_routed(&whole, &first);
}

/* On a ring, routes turn round when a cable fails, and their switches must do so in turn. */
static void test_routes_that_turn_round_are_written_in_waves(UNUSED void **state)
{
	struct route_tables first;
	struct site site;

	open_routed(&site, "torus:9,1", &first);
	topo_disconnect(site.topo, site_port(&site, "s4", 2));
	site_repair(&site);
	assert_true(site.plan.wave_count > 1);

	site.plan.wave_ends[0] = site.plan.write_count;
	site.plan.wave_count = 1;
	assert_true(check_plan_can_loop(site.topo, &site.plan, &first));
	close_routed(&site, &first);
}

static void assert_loss_is_small(struct site *site, const char *name, unsigned number)
{
	uint32_t port = site_port(site, name, number);
	struct route_result result;
	struct error error;

	topo_disconnect(site->topo, port);
	assert_int_equal(router_repair(site->router, site->topo, &site->plan, &result, &error), 0);
	assert_int_equal(result.outcome, ROUTE_REPAIRED);
	assert_in_range(site->plan.entries_changed, 1, 5000);
	assert_in_range(site->plan.write_count, 1, 2000);
	site_plug(site, port);
	assert_int_equal(router_repair(site->router, site->topo, NULL, &result, &error), 0);
}

/* Routes between spines turn at the first leaf, so its uplinks and its pod's are the worst. */
static void test_an_uplink_of_a_large_tree_moves_few_entries(UNUSED void **state)
{
	static const char *const names[] = { "leaf0",  "leaf1",	  "leaf647",
					     "spine0", "spine17", "spine647" };
	struct error error;
	struct site site;

	site_open(&site, "fat-tree:36,3", 0, &(struct route_options){ 0 });
	assert_int_equal(router_compute(site.router, site.topo, NULL, &site.result, &error), 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_loss_is_small(&site, names[i], 19);
		assert_loss_is_small(&site, names[i], 36);
	}
	site_close(&site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_broken_routes_move_and_they_return),
		cmocka_unit_test(test_no_change_writes_nothing),
		cmocka_unit_test(test_a_host_changes_only_its_own_entries),
		cmocka_unit_test(test_a_new_cable_is_put_to_use),
		cmocka_unit_test(test_routes_that_turn_round_are_written_in_waves),
		cmocka_unit_test(test_an_uplink_of_a_large_tree_moves_few_entries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
