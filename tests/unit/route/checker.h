/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A second opinion on tables and plans. It walks the topology's own ports, one route at a time,
 * and calls nothing in src/route.
 */
#pragma once

#include "route/plan.h"

struct findings {
	unsigned lost, looping; /* routes from a switch to a LID that cables join it to */
	bool credit_loop;	/* among the routes that start or end at an adapter */
};

struct findings check_tables(const struct topo *topo, const struct route_tables *tables);

/*
 * Carries a plan out on `installed`, which must be big enough. Returns whether some order of the
 * writes within a wave would have made a forwarding loop.
 */
bool check_plan_can_loop(const struct topo *topo, const struct route_plan *plan,
			 struct route_tables *installed);

/* The switch that an entry leads to, or TOPO_NONE. */
uint32_t check_next_switch(const struct topo *topo, uint32_t node, uint8_t number);
