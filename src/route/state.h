/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tables together with the graph that they are for. */
#pragma once

#include "route/graph.h"

/* All zeros means no tables. */
struct route_state {
	struct route_graph graph;
	struct route_tables tables;
	uint8_t **rows;
};

/*
 * Starts with a copy of `tables`, or with empty ones for NULL, that reach at least `lid_top`.
 * Returns 0 or -ENOMEM; either way the state is to be freed.
 */
int route_state_init(struct route_state *state, const struct topo *topo,
		     const struct route_tables *tables, uint16_t lid_top);
void route_state_free(struct route_state *state);

/* Makes room for the LIDs of `topo`, which has the same switches. Returns 0 or -ENOMEM. */
int route_state_fit(struct route_state *state, const struct topo *topo);
