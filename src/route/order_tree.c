/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/order.h"

#include "route/heap.h"

#include <errno.h>
#include <stdlib.h>

struct lineup {
	const struct route_graph *graph;
	const struct route_shape *shape;
	uint32_t *order;
	uint32_t count;
	bool *taken;	  /* in the order, or waiting to be */
	uint32_t *offers; /* the switches that have waited, in turn */
	uint32_t offer_count;
	struct route_heap waiting;
};

static void offer_neighbours(struct lineup *lineup, uint32_t at)
{
	route_for_each_link (link, lineup->graph, at) {
		uint64_t depth = lineup->shape->level_count - lineup->shape->level[link->to];

		if (lineup->taken[link->to])
			continue;
		lineup->taken[link->to] = true;
		route_heap_push(&lineup->waiting, depth << 32 | lineup->offer_count);
		lineup->offers[lineup->offer_count++] = link->to;
	}
}

static void line_up_island(struct lineup *lineup, uint32_t first)
{
	const uint32_t *level = lineup->shape->level;
	uint32_t start = lineup->count, *order = lineup->order;

	lineup->taken[first] = true;
	order[lineup->count++] = first;
	for (uint32_t i = start; i < lineup->count; i++) {
		route_for_each_link (link, lineup->graph, order[i]) {
			if (lineup->taken[link->to] || level[link->to] <= level[order[i]])
				continue;
			lineup->taken[link->to] = true;
			order[lineup->count++] = link->to;
		}
	}
	for (uint32_t i = start; i < lineup->count; i++)
		offer_neighbours(lineup, order[i]);
	while (lineup->waiting.count) {
		uint32_t at = lineup->offers[(uint32_t)route_heap_pop(&lineup->waiting)];

		order[lineup->count++] = at;
		offer_neighbours(lineup, at);
	}
}

/* Each island starts at the leaf that has the most ways up, and then the fewest hosts. */
static void line_up(struct lineup *lineup, const double *ways, uint32_t *first)
{
	const struct route_graph *graph = lineup->graph;

	for (uint32_t at = 0; at < graph->switch_count; at++)
		first[at] = ROUTE_NONE;
	for (uint32_t i = 0; i < graph->switch_count; i++) {
		uint32_t at = lineup->shape->by_level[i],
			 *best = &first[graph->switches[at].island];

		if (*best == ROUTE_NONE || ways[at] > ways[*best] ||
		    (ways[at] == ways[*best] && !lineup->shape->level[at] &&
		     graph->switches[at].adapter_count < graph->switches[*best].adapter_count))
			*best = at;
	}
	for (uint32_t island = 0; island < graph->switch_count; island++)
		if (first[island] != ROUTE_NONE)
			line_up_island(lineup, first[island]);
}

int route_order_tree(uint32_t *order, const struct route_graph *graph,
		     const struct route_shape *shape)
{
	size_t size = graph->switch_count + 1;
	double *ways = calloc(size, sizeof(*ways));
	uint32_t *first = calloc(size, sizeof(*first));
	struct lineup lineup = {
		.graph = graph,
		.shape = shape,
		.order = order,
		.taken = calloc(size, sizeof(*lineup.taken)),
		.offers = calloc(size, sizeof(*lineup.offers)),
		.waiting.keys = calloc(size, sizeof(*lineup.waiting.keys)),
	};
	int rc = -ENOMEM;

	if (ways && first && lineup.taken && lineup.offers && lineup.waiting.keys) {
		route_shape_count_ways(shape, graph, ways);
		line_up(&lineup, ways, first);
		rc = 0;
	}
	free(lineup.waiting.keys);
	free(lineup.offers);
	free(lineup.taken);
	free(first);
	free(ways);
	return rc;
}
