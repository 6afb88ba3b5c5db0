/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/state.h"

#include <errno.h>
#include <stdlib.h>

int route_state_init(struct route_state *state, const struct topo *topo,
		     const struct route_tables *tables, uint16_t lid_top)
{
	*state = (struct route_state){ 0 };
	if (route_graph_build(&state->graph, topo) ||
	    (tables && route_tables_copy(&state->tables, tables)) ||
	    route_tables_fit(&state->tables, topo, lid_top))
		return -ENOMEM;
	state->rows = route_graph_rows(&state->graph, &state->tables);
	return state->rows ? 0 : -ENOMEM;
}

void route_state_free(struct route_state *state)
{
	free(state->rows);
	route_tables_free(&state->tables);
	route_graph_free(&state->graph);
	*state = (struct route_state){ 0 };
}

int route_state_fit(struct route_state *state, const struct topo *topo)
{
	if (route_tables_fit(&state->tables, topo, 0))
		return -ENOMEM;
	for (uint32_t at = 0; at < state->graph.switch_count; at++)
		state->rows[at] = route_tables_row(&state->tables, state->graph.switches[at].node);
	return 0;
}
