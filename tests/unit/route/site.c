/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "site.h"

#include "topo/load.h"

#include <stdio.h>

static void assign_lids(struct topo *topo, unsigned lmc)
{
	unsigned next = 1;

	for (uint32_t i = 0; i < topo->port_count; i++) {
		struct topo_port *port = &topo->ports[i];
		bool on_switch = topo_is_switch(topo, port->node);

		if (on_switch ? port->number != 0 : port->peer == TOPO_NONE)
			continue;
		port->lmc = on_switch ? 0 : (uint8_t)lmc;
		port->lid = (uint16_t)ROUND_UP(next, 1U << port->lmc);
		next = port->lid + (1U << port->lmc);
	}
}

void site_open(struct site *site, const char *source, unsigned lmc,
	       const struct route_options *options)
{
	struct error error;

	*site = (struct site){
		.router =
			router_create(options ? options : &(struct route_options){ .threads = 1 }),
		.allow_credit_loop = options && options->allow_credit_loops,
	};
	snprintf(site->name, sizeof(site->name), "%s", source);
	if (topo_load(source, &site->whole, &error))
		fail_msg("%s", error.message);
	assign_lids(site->whole, lmc);
	site->topo = topo_clone(site->whole);
}

void site_close(struct site *site)
{
	route_plan_free(&site->plan);
	route_tables_free(&site->installed);
	router_destroy(site->router);
	topo_destroy(site->topo);
	topo_destroy(site->whole);
}

static uint16_t *lid_of(const struct topo *topo, uint32_t node)
{
	return &topo->ports[topo->nodes[node].first_port].lid;
}

static void install(struct site *site)
{
	const struct route_tables *tables = router_tables(site->router);
	struct findings findings = check_tables(site->topo, tables);
	struct route_tables *installed = &site->installed;

	if (findings.lost || findings.looping || (findings.credit_loop && !site->allow_credit_loop))
		fail_msg("%s: %u routes are lost, %u loop, credit loop: %d", site->name,
			 findings.lost, findings.looping, findings.credit_loop);
	assert_true(route_verdict_delivers(&site->result.verdict));
	assert_int_equal(site->result.verdict.credit_loop, findings.credit_loop);

	assert_int_equal(route_tables_fit(installed, site->topo, tables->lid_top), 0);
	if (check_plan_can_loop(site->topo, &site->plan, installed) && !site->starts_with_loops)
		fail_msg("%s: the plan can make a passing loop", site->name);
	for (uint32_t node = 0; node < site->topo->node_count; node++) {
		if (!topo_is_switch(site->topo, node))
			continue;
		/* A switch that is down loses its table. */
		if (!*lid_of(site->topo, node))
			memset(route_tables_row(installed, node), IB_PORT_NONE, installed->stride);
		else if (memcmp(route_tables_row(installed, node), route_tables_row(tables, node),
				tables->stride) != 0)
			fail_msg("%s: the plan does not lead to the router's tables", site->name);
	}
}

void site_compute(struct site *site)
{
	struct error error;

	if (router_compute(site->router, site->topo, &site->plan, &site->result, &error))
		fail_msg("%s: %s", site->name, error.message);
	install(site);
}

enum route_outcome site_repair(struct site *site)
{
	struct error error;

	if (router_repair(site->router, site->topo, &site->plan, &site->result, &error))
		fail_msg("%s: %s", site->name, error.message);
	install(site);
	return site->result.outcome;
}

struct route_verdict site_fail_over(struct site *site, const struct route_options *options)
{
	struct route_verdict verdict;

	router_destroy(site->router);
	site->router = router_create(options ? options : &(struct route_options){ .threads = 1 });
	site->allow_credit_loop = options && options->allow_credit_loops;
	assert_int_equal(router_adopt(site->router, site->topo, &site->installed, &verdict), 0);
	return verdict;
}

uint32_t site_node(const struct site *site, const char *name)
{
	for (uint32_t node = 0; node < site->topo->node_count; node++) {
		const char *description = site->topo->nodes[node].description;

		if (strcspn(description, " ") == strlen(name) &&
		    !strncmp(description, name, strlen(name)))
			return node;
	}
	fail_msg("%s has no node %s", site->name, name);
	return 0;
}

uint32_t site_port(const struct site *site, const char *name, unsigned number)
{
	return topo_port_index(site->topo, site_node(site, name), number);
}

static bool is_free(const struct topo *topo, uint32_t port)
{
	uint32_t node = topo->ports[port].node;

	return topo->ports[port].peer == TOPO_NONE &&
	       (!topo_is_switch(topo, node) || *lid_of(topo, node));
}

void site_plug(struct site *site, uint32_t port)
{
	const struct topo_port *built = &site->whole->ports[port];

	if (built->peer != TOPO_NONE && is_free(site->topo, port) &&
	    is_free(site->topo, built->peer))
		topo_connect(site->topo, port, built->peer, built->lanes, built->speed);
}

void site_node_down(struct site *site, uint32_t node)
{
	*lid_of(site->topo, node) = 0;
	topo_for_each_port (port, site->topo, node)
		topo_disconnect(site->topo, port);
}

void site_node_up(struct site *site, uint32_t node)
{
	*lid_of(site->topo, node) = *lid_of(site->whole, node);
	topo_for_each_port (port, site->topo, node)
		site_plug(site, port);
}

void site_restore(struct site *site)
{
	topo_destroy(site->topo);
	site->topo = topo_clone(site->whole);
}

unsigned tables_differences(const struct route_tables *a, const struct route_tables *b)
{
	unsigned count = 0;

	for (size_t row = 0; row < MIN(a->row_count, b->row_count); row++)
		for (size_t lid = 0; lid < MIN(a->stride, b->stride); lid++)
			count += a->ports[row * a->stride + lid] != b->ports[row * b->stride + lid];
	return count;
}
