/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Recognises a fabric: which switches are leaves, how far above them the rest stand. */
#pragma once

#include "route/graph.h"

enum route_shape_kind {
	ROUTE_SHAPE_MESH,	  /* anything that is not a tree */
	ROUTE_SHAPE_TREE,	  /* nearly every cable joins one level to the next */
	ROUTE_SHAPE_PERFECT_TREE, /* and all switches of a level are alike */
};

struct route_shape {
	enum route_shape_kind kind;
	uint32_t *level;    /* by switch; leaves have 0 */
	uint32_t *by_level; /* the switches, lowest first */
	uint32_t level_count;
	uint32_t flat_links; /* channels within a level */
};

/* With `roots`, those switches are the top level. Returns 0 or -ENOMEM. */
int route_shape_find(struct route_shape *shape, const struct route_graph *graph,
		     const uint32_t *roots, uint32_t root_count);
void route_shape_free(struct route_shape *shape);

/* What a switch has in each direction. Parallel cables count as one neighbour. */
struct route_fan {
	unsigned up_links, up_neighbours;
	unsigned down_links, down_neighbours;
	unsigned flat_links;
};

struct route_fan route_shape_fan(const struct route_shape *shape, const struct route_graph *graph,
				 uint32_t at);

/* How many of a switch's earlier links lead to the same neighbour as this one. */
unsigned route_link_copy(const struct route_graph *graph, uint32_t at,
			 const struct route_link *link);

/* For each switch, the number of ways up to a switch with nothing above it. */
void route_shape_count_ways(const struct route_shape *shape, const struct route_graph *graph,
			    double *ways);
