/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Random fabrics under random damage. site.c checks every set of tables and every plan. */
#include "base/log.h"
#include "base/random.h"
#include "site.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	DAMAGE_PERCENT_MAX = 20,
	CHAIN_LENGTH = 24,
};

struct tally {
	unsigned losses, rerouted;
};

static unsigned between(uint64_t *seed, unsigned least, unsigned most)
{
	return least + random_below(seed, most - least + 1);
}

static void invent_source(char *source, size_t size, uint64_t *seed)
{
	unsigned a = between(seed, 2, 4), b = between(seed, 2, 4), hosts = between(seed, 1, 3);

	switch (random_below(seed, 5)) {
	case 0:
		snprintf(source, size, "fat-tree:%u,2", 2 * (a + hosts));
		break;
	case 1:
		snprintf(source, size, "fat-tree:%u,3", 2 * a);
		break;
	case 2:
		snprintf(source, size, "torus:%ux%ux2,%u", a + 1, b, hosts);
		break;
	case 3:
		snprintf(source, size, "dragonfly:%u,%u,%u", a, hosts, b / 2);
		break;
	default:
		snprintf(source, size, "random:%u,%u,%u,%u", 2 * a * b, b + 1, hosts,
			 between(seed, 1, 1000));
	}
}

static uint32_t any_cable(const struct topo *topo, uint64_t *seed)
{
	for (;;) {
		uint32_t port = random_below(seed, topo->port_count);

		if (topo->ports[port].peer != TOPO_NONE)
			return port;
	}
}

static unsigned count_cables(const struct topo *topo)
{
	unsigned ends = 0;

	for (uint32_t port = 0; port < topo->port_count; port++)
		ends += topo->ports[port].peer != TOPO_NONE;
	return ends / 2;
}

/* Swapped ends make parallel cables, loopbacks, hosts on spines and cables within a level. */
static void miscable(struct topo *topo, uint64_t *seed)
{
	uint32_t a = any_cable(topo, seed), b = any_cable(topo, seed);
	uint32_t a_peer = topo->ports[a].peer, b_peer = topo->ports[b].peer;
	struct topo_port model = topo->ports[a];

	if (a == b || a == b_peer)
		return;
	topo_disconnect(topo, a);
	topo_disconnect(topo, b);
	topo_connect(topo, a, b_peer, model.lanes, model.speed);
	topo_connect(topo, b, a_peer, 1, model.speed);
}

static void open_any(struct site *site, unsigned number, uint64_t *seed, bool any_engine)
{
	struct route_options options = { .threads = 1, .engine_count = 1 };
	char source[64];

	*seed = number;
	log_set_level(LOG_LEVEL_ERROR);
	invent_source(source, sizeof(source), seed);
	if (any_engine) {
		options.engines[0] = between(seed, ROUTE_ENGINE_MINHOP, ROUTE_ENGINE_FTREE);
		options.allow_credit_loops = random_below(seed, 2);
	}
	site_open(site, source, random_below(seed, 4) ? 0 : between(seed, 1, 2), &options);
	snprintf(site->name, sizeof(site->name), "seed %u, %s", number, source);
	for (unsigned left = random_below(seed, 2) * between(seed, 1, 4); left--;)
		miscable(site->whole, seed);
	site_restore(site);
}

static void route_damaged(unsigned first, unsigned count)
{
	for (unsigned number = first; number < first + count; number++) {
		struct site site;
		uint64_t seed;
		unsigned cuts;

		open_any(&site, number, &seed, false);
		cuts = count_cables(site.topo) * between(&seed, 0, DAMAGE_PERCENT_MAX) / 100;
		while (cuts--)
			topo_disconnect(site.topo, any_cable(site.topo, &seed));
		site_compute(&site);
		site_close(&site);
	}
}

/* Returns whether it only took something away. */
static bool change_something(struct site *site, uint64_t *seed)
{
	unsigned whole = count_cables(site->whole), gone = whole - count_cables(site->topo);
	unsigned lot = random_below(seed, 10);

	if (gone * 100 >= whole * DAMAGE_PERCENT_MAX || lot < 2) {
		for (uint32_t left = site->topo->node_count / 8 + 1; left--;)
			site_node_up(site, random_below(seed, site->topo->node_count));
		if (lot % 2)
			topo_disconnect(site->topo, any_cable(site->topo, seed));
		return false;
	}
	if (lot == 2)
		site_node_down(site, random_below(seed, site->topo->node_count));
	else
		for (unsigned left = lot == 3 ? 4 : 1; left--;)
			topo_disconnect(site->topo, any_cable(site->topo, seed));
	return true;
}

/* Half of the chains start with some hosts away, which are then new to the router. */
static void run_chain(struct tally *tally, unsigned number, bool any_engine)
{
	struct route_tables first = { 0 };
	bool same_baseline = number % 2;
	struct site site;
	uint64_t seed;

	open_any(&site, number, &seed, any_engine);
	for (uint32_t node = 0; !same_baseline && node < site.topo->node_count; node++)
		if (!topo_is_switch(site.topo, node) && !random_below(&seed, 8))
			site_node_down(&site, node);
	site_compute(&site);
	assert_int_equal(route_tables_copy(&first, &site.installed), 0);
	for (unsigned step = 0; step < CHAIN_LENGTH; step++) {
		bool loss = change_something(&site, &seed);
		bool rerouted = site_repair(&site) == ROUTE_COMPUTED;

		same_baseline &= !rerouted;
		tally->losses += loss;
		tally->rerouted += loss && rerouted;
	}
	site_restore(&site);
	site_repair(&site);
	if (same_baseline && tables_differences(&first, &site.installed))
		fail_msg("%s: the first tables did not return", site.name);
	route_tables_free(&first);
	site_close(&site);
}

static void run_chains(unsigned first, unsigned count, bool any_engine)
{
	struct tally tally = { 0 };

	for (unsigned number = first; number < first + count; number++)
		run_chain(&tally, number, any_engine);
	print_message("%u of %u losses needed a full reroute\n", tally.rerouted, tally.losses);
	assert_true(tally.rerouted * 10 < tally.losses);
}

static void test_damaged_fabrics_are_routed(UNUSED void **state)
{
	route_damaged(0, 40);
}

static void test_chains_of_repairs(UNUSED void **state)
{
	run_chains(100, 30, false);
}

static void test_chains_of_repairs_after_named_engines(UNUSED void **state)
{
	run_chains(200, 20, true);
}

static void test_slow_more_seeds(UNUSED void **state)
{
	route_damaged(1000, 150);
	run_chains(2000, 150, false);
	run_chains(3000, 60, true);
}

/* Large fabrics get one trial and a thriftier balancer. */
static void test_slow_large_fabrics(UNUSED void **state)
{
	static const char *const sources[] = { "fat-tree:20,3", "dragonfly:10,3,4",
					       "torus:8x8x8,2" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		uint64_t seed = i;
		struct site site;

		site_open(&site, sources[i], i == 1, NULL);
		for (unsigned cuts = count_cables(site.topo) * (DAMAGE_PERCENT_MAX - 2) / 100;
		     cuts--;)
			topo_disconnect(site.topo, any_cable(site.topo, &seed));
		site_compute(&site);
		for (unsigned step = 0; step < 4; step++) {
			change_something(&site, &seed);
			site_repair(&site);
		}
		site_close(&site);
	}
}

/* The library's verifier and the checker must agree on tables that are wrong, too. */
static void test_scrambled_tables_are_judged_and_mended(UNUSED void **state)
{
	unsigned lost = 0, looping = 0, credit_loops = 0;

	for (unsigned number = 300; number < 340; number++) {
		struct route_verdict verdict;
		struct findings findings;
		struct site site;
		uint64_t seed;

		open_any(&site, number, &seed, false);
		site_compute(&site);
		for (unsigned left = between(&seed, 1, 30); left--;) {
			struct route_tables *tables = &site.installed;

			tables->ports[random_below(&seed, tables->row_count) * tables->stride +
				      between(&seed, 1, tables->lid_top)] =
				(uint8_t)between(&seed, 0, 8);
		}
		findings = check_tables(site.topo, &site.installed);
		verdict = site_fail_over(&site, NULL);
		assert_int_equal(verdict.unreachable + verdict.forwarding_loops,
				 findings.lost + findings.looping);
		if (route_verdict_delivers(&verdict))
			assert_int_equal(verdict.credit_loop, findings.credit_loop);
		lost += findings.lost;
		looping += findings.looping;
		credit_loops += verdict.credit_loop;

		site.starts_with_loops = true;
		site_repair(&site);
		site.starts_with_loops = false;
		change_something(&site, &seed);
		site_repair(&site);
		site_close(&site);
	}
	assert_true(lost && looping && credit_loops);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_damaged_fabrics_are_routed),
		cmocka_unit_test(test_chains_of_repairs),
		cmocka_unit_test(test_chains_of_repairs_after_named_engines),
		cmocka_unit_test(test_scrambled_tables_are_judged_and_mended),
		cmocka_unit_test(test_slow_more_seeds),
		cmocka_unit_test(test_slow_large_fabrics),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
