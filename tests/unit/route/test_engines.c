/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the engines promise beyond sound tables, which site.c checks throughout. */
#include "base/random.h"
#include "route/quality.h"
#include "site.h"

#include <stdlib.h>

static uint32_t switch_of(const struct topo *topo, uint32_t adapter_port)
{
	return topo->ports[topo->ports[adapter_port].peer].node;
}

/* The adapters' cabled ports, in the order of their nodes. The caller frees them. */
static uint32_t *list_hosts(const struct topo *topo, uint32_t *count)
{
	uint32_t *hosts = calloc(topo->port_count, sizeof(*hosts));

	*count = 0;
	for (uint32_t port = 0; port < topo->port_count; port++)
		if (topo->ports[port].lid && !topo_is_switch(topo, topo->ports[port].node))
			hosts[(*count)++] = port;
	return hosts;
}

/* Counts a route on each port that it leaves by. Returns the highest of those counts. */
static unsigned send_flow(const struct site *site, uint32_t node, uint16_t lid, unsigned *flows)
{
	unsigned most = 0;

	for (;;) {
		uint8_t number = route_tables_get(&site->installed, node, lid);
		uint32_t port = topo_port_index(site->topo, node, number);

		node = check_next_switch(site->topo, node, number);
		if (node == TOPO_NONE)
			return most;
		flows[port]++;
		most = MAX(most, flows[port]);
	}
}

static void assert_shifts_have_no_contention(struct site *site)
{
	const struct topo *topo = site->topo;
	unsigned *flows = calloc(topo->port_count, sizeof(*flows));
	uint32_t count, *hosts = list_hosts(topo, &count);

	site_compute(site);
	for (uint32_t shift = 1; shift < count; shift++) {
		memset(flows, 0, topo->port_count * sizeof(*flows));
		for (uint32_t i = 0; i < count; i++)
			if (send_flow(site, switch_of(topo, hosts[i]),
				      topo->ports[hosts[(i + shift) % count]].lid, flows) > 1)
				fail_msg("%s: flows meet in a shift by %u", site->name, shift);
	}
	free(hosts);
	free(flows);
}

static void test_shifts_on_perfect_trees_have_no_contention(UNUSED void **state)
{
	static const char *const sources[] = { "fat-tree:4,2", "fat-tree:36,2", "fat-tree:6,3",
					       "fat-tree:12,3", "fat-tree:6,4" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct site site;

		site_open(&site, sources[i], 0, NULL);
		assert_shifts_have_no_contention(&site);
		site_close(&site);
	}
}

/* Half of fat-tree:8,2, in which each leaf has two cables to each of two spines. */
static void test_shifts_over_parallel_cables_have_no_contention(UNUSED void **state)
{
	static const char *const leaves[] = { "leaf0", "leaf1", "leaf2", "leaf3",
					      "leaf4", "leaf5", "leaf6", "leaf7" };
	struct site site;

	site_open(&site, "fat-tree:8,2", 0, NULL);
	for (unsigned leaf = 4; leaf < 8; leaf++) {
		for (unsigned number = 1; number <= 4; number++)
			site.topo
				->ports[site.topo->ports[site_port(&site, leaves[leaf], number)]
						.peer]
				.lid = 0;
		site_node_down(&site, site_node(&site, leaves[leaf]));
	}
	site_node_down(&site, site_node(&site, "spine2"));
	site_node_down(&site, site_node(&site, "spine3"));
	for (unsigned leaf = 0; leaf < 4; leaf++)
		for (unsigned spine = 0; spine < 2; spine++)
			topo_connect(site.topo, site_port(&site, leaves[leaf], 7 + spine),
				     site_port(&site, spine ? "spine1" : "spine0", 5 + leaf), 4,
				     IB_EDR);
	assert_shifts_have_no_contention(&site);
	site_close(&site);
}

/* The mean number of different ports by which a host's switch sends to another host's LIDs. */
static double first_hops_per_port(const struct site *site)
{
	const struct topo *topo = site->topo;
	uint32_t count, *hosts = list_hosts(topo, &count), pairs = 0, total = 0;

	for (uint32_t from = 0; from < count; from++) {
		for (uint32_t to = 0; to < count; to++) {
			const struct topo_port *target = &topo->ports[hosts[to]];
			uint32_t node = switch_of(topo, hosts[from]);
			uint64_t ports = 0;

			if (node == switch_of(topo, hosts[to]))
				continue;
			for (unsigned offset = 0; offset < 1U << target->lmc; offset++)
				ports |= UINT64_C(1) << route_tables_get(&site->installed, node,
									 target->lid + offset);
			total += (uint32_t)__builtin_popcountll(ports);
			pairs++;
		}
	}
	free(hosts);
	return (double)total / pairs;
}

static void test_the_lids_of_a_port_take_different_paths(UNUSED void **state)
{
	static const struct {
		const char *source, *damaged;
		double least; /* of 4; in a mesh most other ways would make a credit loop */
	} cases[] = {
		{ "fat-tree:8,2", NULL, 4 },	   { "fat-tree:8,3", NULL, 4 },
		{ "fat-tree:12,2", "leaf3", 3.9 }, { "fat-tree:10,3", "leaf3", 3.9 },
		{ "torus:4x4,2", NULL, 1.5 },	   { "random:24,5,2,1", NULL, 1.5 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct site site;

		site_open(&site, cases[i].source, 2, NULL);
		if (cases[i].damaged)
			topo_disconnect(site.topo, site_port(&site, cases[i].damaged, 8));
		site_compute(&site);
		if (first_hops_per_port(&site) < cases[i].least)
			fail_msg("%s: %.2f first hops", site.name, first_hops_per_port(&site));
		site_close(&site);
	}
}

static void route_damaged(struct site *site, const char *source, unsigned threads)
{
	struct error error;
	uint64_t seed = 1;

	site_open(site, source, 0, &(struct route_options){ .threads = threads });
	for (uint32_t left = site->topo->port_count / 100; left--;)
		topo_disconnect(site->topo, random_below(&seed, site->topo->port_count));
	assert_int_equal(router_compute(site->router, site->topo, NULL, &site->result, &error), 0);
}

static void assert_threads_do_not_matter(const char *source)
{
	struct site one, many;

	route_damaged(&one, source, 1);
	for (unsigned threads = 2; threads <= 5; threads += 3) {
		route_damaged(&many, source, threads);
		assert_int_equal(
			tables_differences(router_tables(one.router), router_tables(many.router)),
			0);
		site_close(&many);
	}
	site_close(&one);
}

static void test_threads_do_not_change_the_tables(UNUSED void **state)
{
	assert_threads_do_not_matter("torus:4x3x3,2");
	assert_threads_do_not_matter("fat-tree:12,3");
}

static void test_slow_threads_do_not_change_large_tables(UNUSED void **state)
{
	assert_threads_do_not_matter("fat-tree:20,3");
	assert_threads_do_not_matter("dragonfly:8,4,4");
}

/* The same fabric, as a manager at its other end would discover it. */
static struct topo *reversed(const struct topo *topo)
{
	struct topo *copy = topo_create();
	uint32_t last = topo->node_count - 1;

	for (uint32_t node = topo->node_count; node--;)
		topo_add_node(copy, topo->nodes[node].type, topo->nodes[node].guid,
			      topo->nodes[node].port_count);
	for (uint32_t i = 0; i < topo->port_count; i++) {
		const struct topo_port *port = &topo->ports[i];
		uint32_t own = topo_port_index(copy, last - port->node, port->number);

		copy->ports[own].lid = port->lid;
		if (port->peer < i)
			topo_connect(copy, own,
				     topo_port_index(copy, last - topo->ports[port->peer].node,
						     topo->ports[port->peer].number),
				     port->lanes, port->speed);
	}
	return copy;
}

static void test_the_order_of_discovery_does_not_change_the_tables(UNUSED void **state)
{
	static const char *const sources[] = { "fat-tree:8,3", "dragonfly:4,2,2" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct router *router = router_create(&(struct route_options){ 0 });
		struct error error;
		struct site site;
		struct topo *other;

		route_damaged(&site, sources[i], 1);
		other = reversed(site.topo);
		assert_int_equal(router_compute(router, other, NULL, &site.result, &error), 0);
		for (uint32_t node = 0; node < other->node_count; node++)
			if (topo_is_switch(other, node))
				assert_memory_equal(route_tables_row(router_tables(router), node),
						    route_tables_row(router_tables(site.router),
								     other->node_count - 1 - node),
						    router_tables(router)->stride);
		router_destroy(router);
		topo_destroy(other);
		site_close(&site);
	}
}

static void test_a_slow_cable_carries_less(UNUSED void **state)
{
	struct site site;
	uint32_t slow, fast, count, *hosts;
	unsigned *flows;

	site_open(&site, "fat-tree:12,2", 0, NULL);
	slow = site_port(&site, "leaf3", 7);
	fast = site_port(&site, "leaf3", 8);
	site.topo->ports[slow].lanes = site.topo->ports[site.topo->ports[slow].peer].lanes = 1;
	site_compute(&site);
	hosts = list_hosts(site.topo, &count);
	flows = calloc(site.topo->port_count, sizeof(*flows));
	for (uint32_t from = 0; from < count; from++)
		for (uint32_t to = 0; to < count; to++)
			send_flow(&site, switch_of(site.topo, hosts[from]),
				  site.topo->ports[hosts[to]].lid, flows);
	assert_true(flows[slow] * 4 <= flows[fast]);
	assert_true(flows[site.topo->ports[slow].peer] * 4 <= flows[site.topo->ports[fast].peer]);
	free(flows);
	free(hosts);
	site_close(&site);
}

static void test_minhop_takes_shortest_paths(UNUSED void **state)
{
	struct route_options options = { .engines = { ROUTE_ENGINE_MINHOP },
					 .engine_count = 1,
					 .allow_credit_loops = true };
	struct route_quality quality;
	struct site site;

	site_open(&site, "random:40,4,2,7", 0, &options);
	site_compute(&site);
	assert_int_equal(site.result.engine, ROUTE_ENGINE_MINHOP);
	assert_true(site.result.verdict.credit_loop);
	assert_int_equal(route_quality_measure(&quality, site.topo, &site.installed), 0);
	assert_true(quality.stretch == 1);
	site_close(&site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shifts_on_perfect_trees_have_no_contention),
		cmocka_unit_test(test_shifts_over_parallel_cables_have_no_contention),
		cmocka_unit_test(test_the_lids_of_a_port_take_different_paths),
		cmocka_unit_test(test_threads_do_not_change_the_tables),
		cmocka_unit_test(test_slow_threads_do_not_change_large_tables),
		cmocka_unit_test(test_the_order_of_discovery_does_not_change_the_tables),
		cmocka_unit_test(test_a_slow_cable_carries_less),
		cmocka_unit_test(test_minhop_takes_shortest_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
