/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Orders of switches that rule out credit loops.
 *
 * Put the switches in a line so that each, but for the first of its island, has a neighbour before
 * it. Let a route go towards the front and then towards the back, but never to the front again.
 * Then every pair has a route, and no set of such routes has a credit loop. The art is to choose a
 * line that forbids only turns which good routes do not want.
 */
#pragma once

#include "route/shape.h"

/*
 * Fills `order` for a tree: a leaf, all that is above it, and then always the highest switch that
 * can come next. The other leaves come last, so routes may go up and down as usual, while those
 * that must go down and up again (from one spine to another) all turn at the first leaf.
 */
int route_order_tree(uint32_t *order, const struct route_graph *graph,
		     const struct route_shape *shape);

/*
 * Mends an order after cables were lost: a switch with no neighbour before it moves back to just
 * after the first that it has. Returns 1 if any moved, 0 or -ENOMEM.
 */
int route_order_mend(uint32_t *order, const struct route_graph *graph);

/*
 * Fills `order` for any graph, from the back: each time with the switch whose forbidden turns the
 * fewest shortest routes would want. Each `variant` weighs them a little differently.
 */
int route_order_mesh(uint32_t *order, const struct route_graph *graph, unsigned variant);
