/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A set of turns that grows on request, but never by a turn that would make a credit loop. */
#pragma once

#include "route/turns.h"

/* Starts as zeros. */
struct route_gate {
	const struct route_graph *graph;
	struct route_turns open;
	struct route_turns refused;
	struct route_turn_search search;
	uint64_t step_limit; /* once its searches have taken this many steps, it opens no more */
};

/* Starts with no turns and no limit. Returns 0 or -ENOMEM; either way it is to be freed. */
int route_gate_init(struct route_gate *gate, const struct route_graph *graph);
void route_gate_free(struct route_gate *gate);

/* Forgets every turn, open or refused. */
void route_gate_clear(struct route_gate *gate);

bool route_gate_try(struct route_gate *gate, uint32_t channel, uint8_t port);

static inline bool route_gate_is_shut(const struct route_gate *gate)
{
	return gate->search.steps >= gate->step_limit;
}

static inline bool route_gate_is_refused(const struct route_gate *gate, uint32_t channel,
					 uint8_t port)
{
	return !route_turns_has(&gate->open, channel, port) &&
	       (route_gate_is_shut(gate) || route_turns_has(&gate->refused, channel, port));
}

/* Whether the turn is open, or can be and now is. */
static inline bool route_gate_pass(struct route_gate *gate, uint32_t channel, uint8_t port)
{
	return route_turns_has(&gate->open, channel, port) || route_gate_try(gate, channel, port);
}
