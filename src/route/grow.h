/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Joins loose switches to the sound part of one LID's tree, by turns that the gate lets through.
 * The work is in proportion to the loose switches, not to the fabric.
 *
 * Where adapters send to an adapter, a switch takes the shortest route; of those its old port, else
 * a turn that is open already, else the lowest toll. Other routes carry only management packets, so
 * there a switch keeps its old port if it can, however long the route becomes.
 */
#pragma once

#include "route/gate.h"
#include "route/heap.h"
#include "route/toll.h"

enum route_twig_state {
	ROUTE_TWIG_UNSEEN, /* has the route that the tables give it */
	ROUTE_TWIG_LOOSE,
	ROUTE_TWIG_JOINED,
	ROUTE_TWIG_PINNED, /* joined, and needed as it is by another switch */
};

/* What the grower knows of a switch. */
struct route_twig {
	uint64_t offer;	 /* while loose: the rank of `port` */
	uint32_t parent; /* the next switch */
	uint32_t flow;	 /* the adapters whose routes passed it before it came loose */
	float reserved;
	uint16_t hops;
	uint8_t depth; /* its hops to the break */
	uint8_t port;
	uint8_t state;
	bool was_loose;
};

struct route_grower {
	const struct route_graph *graph;
	uint8_t *const *rows; /* only read */
	struct route_gate *gate;
	const struct route_tolls *tolls;
	float *load;	     /* by channel; left as it was found */
	bool shun_new_turns; /* any route by open turns is then better than one by a new turn */

	uint32_t lid;
	uint32_t siblings; /* the aligned run of LIDs around it that its port has */
	struct route_home home;
	bool carries_data;
	struct route_twig *twigs;
	uint32_t *loosened; /* the switches whose `port` is a result */
	uint32_t loosened_count;

	uint32_t loose_count;
	uint32_t *seen, seen_count;
	uint32_t *stack;
	uint32_t *came_from, *frontier; /* by channel, for the search of a detour */
	struct route_heap offers;
};

/* Set the first five members and zero the rest. Returns 0 or -ENOMEM; either way, free it. */
int route_grower_init(struct route_grower *grower);
void route_grower_free(struct route_grower *grower);

/* Turns to a LID that has a home, whose own entry is right. */
void route_grower_begin(struct route_grower *grower, uint32_t lid);

/* Loosens a switch, and all whose routes pass it. */
void route_grower_loosen(struct route_grower *grower, uint32_t at);

/* Returns whether every loose switch was joined. Others may be loosened to make way. */
bool route_grower_grow(struct route_grower *grower);
