/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "checker.h"

#include <stdlib.h>
#include <string.h>

enum {
	NUMBERS = 256
};

struct checker {
	const struct topo *topo;
	const struct route_tables *tables;
	uint32_t *part;		/* by node: the same for switches that cables join */
	bool (*waits)[NUMBERS]; /* by port, and by the number of the next switch's port */
	struct findings findings;
};

static bool is_live_switch(const struct topo *topo, uint32_t node)
{
	return topo_is_switch(topo, node) && topo->ports[topo->nodes[node].first_port].lid;
}

static uint32_t peer_of(const struct topo *topo, uint32_t node, unsigned number)
{
	if (!number || number > topo->nodes[node].port_count)
		return TOPO_NONE;
	return topo->ports[topo_port_index(topo, node, number)].peer;
}

uint32_t check_next_switch(const struct topo *topo, uint32_t node, uint8_t number)
{
	uint32_t peer = peer_of(topo, node, number);

	if (peer == TOPO_NONE || !is_live_switch(topo, topo->ports[peer].node))
		return TOPO_NONE;
	return topo->ports[peer].node;
}

static void flood(struct checker *self, uint32_t node, uint32_t part)
{
	if (node == TOPO_NONE || self->part[node])
		return;
	self->part[node] = part;
	for (unsigned number = 1; number <= self->topo->nodes[node].port_count; number++)
		flood(self, check_next_switch(self->topo, node, (uint8_t)number), part);
}

static bool has_adapter(const struct topo *topo, uint32_t node)
{
	topo_for_each_port (port, topo, node) {
		uint32_t peer = topo->ports[port].peer;

		if (peer != TOPO_NONE && !topo_is_switch(topo, topo->ports[peer].node) &&
		    topo->ports[peer].lid)
			return true;
	}
	return false;
}

static void walk(struct checker *self, uint32_t node, uint32_t owner, uint16_t lid, bool counts)
{
	const struct topo *topo = self->topo;
	uint32_t came_by = TOPO_NONE;

	for (uint32_t hops = 0; hops <= self->tables->row_count; hops++) {
		uint8_t number = route_tables_get(self->tables, node, lid);
		uint32_t next = check_next_switch(topo, node, number);

		if (next == TOPO_NONE) {
			self->findings.lost += owner != (number ? peer_of(topo, node, number)
								: topo->nodes[node].first_port);
			return;
		}
		if (counts && came_by != TOPO_NONE)
			self->waits[came_by][number] = true;
		came_by = topo_port_index(topo, node, number);
		node = next;
	}
	self->findings.looping++;
}

static void walk_from(struct checker *self, uint32_t node)
{
	const struct topo *topo = self->topo;
	bool sends_data = has_adapter(topo, node);

	for (uint32_t owner = 0; owner < topo->port_count; owner++) {
		const struct topo_port *port = &topo->ports[owner];
		bool adapter = !topo_is_switch(topo, port->node);

		if (!port->lid || (adapter && port->peer == TOPO_NONE) ||
		    self->part[adapter ? topo->ports[port->peer].node : port->node] !=
			    self->part[node])
			continue;
		for (unsigned lid = port->lid; lid < port->lid + (1U << port->lmc); lid++)
			walk(self, node, owner, (uint16_t)lid, adapter || sends_data);
	}
}

enum colour {
	WHITE,
	GREY,
	BLACK,
};

static bool waits_for_itself(const struct checker *self, uint32_t port, uint8_t *colours)
{
	const struct topo *topo = self->topo;
	uint32_t next;

	if (colours[port] != WHITE || topo->ports[port].peer == TOPO_NONE)
		return colours[port] == GREY;
	colours[port] = GREY;
	next = topo->ports[topo->ports[port].peer].node;
	for (unsigned number = 1; number <= topo->nodes[next].port_count; number++)
		if (self->waits[port][number] &&
		    waits_for_itself(self, topo_port_index(topo, next, number), colours))
			return true;
	colours[port] = BLACK;
	return false;
}

struct findings check_tables(const struct topo *topo, const struct route_tables *tables)
{
	uint8_t *colours = calloc(topo->port_count, 1);
	struct checker self = {
		.topo = topo,
		.tables = tables,
		.part = calloc(topo->node_count, sizeof(*self.part)),
		.waits = calloc(topo->port_count, sizeof(*self.waits)),
	};

	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (!is_live_switch(topo, node))
			continue;
		flood(&self, node, node + 1);
		walk_from(&self, node);
	}
	for (uint32_t port = 0; port < topo->port_count && !self.findings.credit_loop; port++)
		self.findings.credit_loop = waits_for_itself(&self, port, colours);
	free(self.waits);
	free(self.part);
	free(colours);
	return self.findings;
}

/* During a wave, each switch has its entry from before the wave or from after it. */
struct wave {
	const struct topo *topo;
	const struct route_tables *sides[2];
	uint8_t *colours;
};

static bool returns_to_itself(const struct wave *wave, uint32_t node, uint16_t lid)
{
	if (node == TOPO_NONE || wave->colours[node] != WHITE)
		return node != TOPO_NONE && wave->colours[node] == GREY;
	wave->colours[node] = GREY;
	for (size_t side = 0; side < ARRAY_SIZE(wave->sides); side++) {
		uint8_t number = route_tables_get(wave->sides[side], node, lid);

		if (returns_to_itself(wave, check_next_switch(wave->topo, node, number), lid))
			return true;
	}
	wave->colours[node] = BLACK;
	return false;
}

static bool wave_can_loop(const struct wave *wave)
{
	for (uint32_t lid = 1; lid < wave->sides[0]->stride; lid++) {
		memset(wave->colours, WHITE, wave->topo->node_count);
		for (uint32_t node = 0; node < wave->topo->node_count; node++)
			if (route_tables_get(wave->sides[0], node, (uint16_t)lid) !=
				    route_tables_get(wave->sides[1], node, (uint16_t)lid) &&
			    returns_to_itself(wave, node, (uint16_t)lid))
				return true;
	}
	return false;
}

bool check_plan_can_loop(const struct topo *topo, const struct route_plan *plan,
			 struct route_tables *installed)
{
	size_t size = (size_t)installed->row_count * installed->stride, done = 0;
	struct route_tables before = *installed;
	struct wave wave = { topo, { &before, installed }, malloc(topo->node_count) };
	bool loops = false;

	before.ports = malloc(size);
	for (size_t number = 0; number < plan->wave_count; number++) {
		memcpy(before.ports, installed->ports, size);
		for (; done < plan->wave_ends[number]; done++) {
			const struct route_write *write = &plan->writes[done];

			memcpy(route_tables_row(installed, write->node) +
				       write->block * ROUTE_BLOCK_LIDS,
			       write->ports, ROUTE_BLOCK_LIDS);
		}
		loops |= wave_can_loop(&wave);
	}
	free(before.ports);
	free(wave.colours);
	return loops;
}
