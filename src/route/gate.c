/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/gate.h"

#include <errno.h>

int route_gate_init(struct route_gate *gate, const struct route_graph *graph)
{
	*gate = (struct route_gate){ .graph = graph, .step_limit = UINT64_MAX };
	if (route_turns_reset(&gate->open, graph) || route_turns_reset(&gate->refused, graph))
		return -ENOMEM;
	return route_turn_search_init(&gate->search, graph);
}

void route_gate_free(struct route_gate *gate)
{
	route_turn_search_free(&gate->search);
	route_turns_free(&gate->refused);
	route_turns_free(&gate->open);
}

void route_gate_clear(struct route_gate *gate)
{
	route_turns_clear(&gate->open);
	route_turns_clear(&gate->refused);
}

bool route_gate_try(struct route_gate *gate, uint32_t channel, uint8_t port)
{
	bool loops;

	if (route_gate_is_refused(gate, channel, port))
		return false;
	loops = route_turns_would_loop(&gate->open, gate->graph, &gate->search, channel, port);
	route_turns_add(loops ? &gate->refused : &gate->open, channel, port);
	return !loops;
}
