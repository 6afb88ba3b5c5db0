/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/route/rehearsal.h"
#include "route/column.h"

#include <errno.h>

static bool needs_lid(const struct topo *topo, const struct topo_port *port)
{
	return topo_is_switch(topo, port->node) ? !port->number : port->peer != TOPO_NONE;
}

static void take_lids(struct route_lids *taken, const struct topo_port *port)
{
	for (uint32_t lid = port->lid; lid < port->lid + (1U << port->lmc); lid++)
		route_lids_add(taken, MIN(lid, IB_LID_UNICAST_MAX));
}

/* The first free, aligned run of `count` LIDs from `lid` on, or IB_LID_MULTICAST_BASE. */
static uint32_t find_run(const struct route_lids *taken, uint32_t lid, uint32_t count)
{
	for (lid = ROUND_UP(lid, count); lid < IB_LID_MULTICAST_BASE; lid += count) {
		uint32_t free = 0;

		while (free < count && !route_lids_has(taken, lid + free))
			free++;
		if (free == count)
			break;
	}
	return lid;
}

int rehearsal_assign_lids(struct topo *topo, int lmc, struct error *error)
{
	uint32_t next[8] = { 1, 1, 1, 1, 1, 1, 1, 1 }; /* by LMC */
	struct route_lids taken = { 0 };

	for (uint32_t i = 0; i < topo->port_count; i++) {
		struct topo_port *port = &topo->ports[i];

		if (lmc >= 0 || !needs_lid(topo, port))
			port->lid = 0;
		if (port->lid)
			take_lids(&taken, port);
		else
			port->lmc = lmc > 0 && !topo_is_switch(topo, port->node) ? (uint8_t)lmc : 0;
	}
	for (uint32_t i = 0; i < topo->port_count; i++) {
		struct topo_port *port = &topo->ports[i];

		if (port->lid || !needs_lid(topo, port))
			continue;
		next[port->lmc] = find_run(&taken, next[port->lmc], 1U << port->lmc);
		if (next[port->lmc] > IB_LID_UNICAST_MAX)
			return error_set(error, -ENOSPC,
					 "the fabric needs more than the %d LIDs of a subnet%s",
					 IB_LID_UNICAST_MAX, lmc > 0 ? "; use a lower --lmc" : "");
		port->lid = (uint16_t)next[port->lmc];
		take_lids(&taken, port);
	}
	return 0;
}
