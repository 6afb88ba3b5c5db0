/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A set of turns. A turn is a channel and the port by which a route leaves the switch at its far
 * end: the first waits for the second's credits. A cycle of turns is a credit loop.
 */
#pragma once

#include "route/graph.h"

/* Starts as zeros. */
struct route_turns {
	uint64_t *bits; /* for each channel, `words` words with a bit for each port */
	uint32_t channel_count;
	unsigned words;
};

/* Makes the set empty and sizes it for the graph. Returns 0 or -ENOMEM. */
int route_turns_reset(struct route_turns *turns, const struct route_graph *graph);
void route_turns_clear(struct route_turns *turns);
void route_turns_free(struct route_turns *turns);

/* Replaces the turns by those of `from`, which has the same size. */
void route_turns_copy(struct route_turns *turns, const struct route_turns *from);

/* Adds every turn that an order of the switches permits (see order.h). Returns 0 or -ENOMEM. */
int route_turns_add_order(struct route_turns *turns, const struct route_graph *graph,
			  const uint32_t *order);

/* Adds the turns of `from`, which has the same size. */
void route_turns_merge(struct route_turns *turns, const struct route_turns *from);

/* Drops the turns into and out of the channel that leaves `at` by `port`. */
void route_turns_drop(struct route_turns *turns, const struct route_graph *graph, uint32_t at,
		      uint8_t port);

static inline uint64_t *route_turns_word(const struct route_turns *turns, uint32_t channel,
					 uint8_t port)
{
	return &turns->bits[(size_t)channel * turns->words + port / 64];
}

static inline bool route_turns_has(const struct route_turns *turns, uint32_t channel, uint8_t port)
{
	return *route_turns_word(turns, channel, port) >> (port % 64) & 1;
}

static inline void route_turns_add(struct route_turns *turns, uint32_t channel, uint8_t port)
{
	*route_turns_word(turns, channel, port) |= UINT64_C(1) << (port % 64);
}

static inline void route_turns_remove(struct route_turns *turns, uint32_t channel, uint8_t port)
{
	*route_turns_word(turns, channel, port) &= ~(UINT64_C(1) << (port % 64));
}

/* Room for searches in sets of one size. Starts as zeros. */
struct route_turn_search {
	uint64_t *seen, *open; /* by switch, a bit for each port */
	uint32_t *stack;
	uint64_t steps; /* the channels visited so far */
};

int route_turn_search_init(struct route_turn_search *search, const struct route_graph *graph);
void route_turn_search_free(struct route_turn_search *search);

/* The length of a cycle, whose channels are then at the start of search->stack, or 0. */
uint32_t route_turns_find_cycle(const struct route_turns *turns, const struct route_graph *graph,
				struct route_turn_search *search);

/* Whether adding this turn would close a cycle. */
bool route_turns_would_loop(const struct route_turns *turns, const struct route_graph *graph,
			    struct route_turn_search *search, uint32_t channel, uint8_t port);
