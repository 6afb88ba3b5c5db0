/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/shape.h"

#include "route/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	TREE_FLAT_PERCENT_MAX = 10
};

unsigned route_link_copy(const struct route_graph *graph, uint32_t at,
			 const struct route_link *link)
{
	unsigned copy = 0;

	for (const struct route_link *earlier = graph->links + graph->switches[at].first_link;
	     earlier < link; earlier++)
		copy += earlier->to == link->to;
	return copy;
}

struct route_fan route_shape_fan(const struct route_shape *shape, const struct route_graph *graph,
				 uint32_t at)
{
	struct route_fan fan = { 0 };

	route_for_each_link (link, graph, at) {
		bool first = !route_link_copy(graph, at, link);

		if (shape->level[link->to] > shape->level[at]) {
			fan.up_links++;
			fan.up_neighbours += first;
		} else if (shape->level[link->to] < shape->level[at]) {
			fan.down_links++;
			fan.down_neighbours += first;
		} else {
			fan.flat_links++;
		}
	}
	return fan;
}

/*
 * A leaf has no fewer adapters than any neighbour, which tells it from a spine with a few hosts.
 * A lone adapter next to another is taken for the aggregation node that a switch has built in.
 */
static bool looks_like_leaf(const struct route_graph *graph, uint32_t at, unsigned most_anywhere)
{
	unsigned own = graph->switches[at].adapter_count, most_nearby = 0;

	route_for_each_link (link, graph, at)
		most_nearby = MAX(most_nearby, graph->switches[link->to].adapter_count);
	if (own == 1 && most_nearby == 1)
		return most_anywhere == 1;
	return own && own >= most_nearby;
}

static bool is_neighbour(const struct route_graph *graph, uint32_t at, uint32_t other)
{
	route_for_each_link (link, graph, at)
		if (link->to == other)
			return true;
	return false;
}

static bool covers(const struct route_graph *graph, uint32_t leaf, uint32_t at)
{
	route_for_each_link (link, graph, at)
		if (!is_neighbour(graph, leaf, link->to))
			return false;
	return true;
}

/* A leaf without hosts seems to stand above the spines, but is cabled like a real leaf. */
static bool is_idle_leaf(const struct route_graph *graph, const uint32_t *level, uint32_t at)
{
	if (level[at] != 2)
		return false;
	route_for_each_link (link, graph, at)
		if (level[link->to] != 1)
			return false;
	route_for_each_link (link, graph, graph->links[graph->switches[at].first_link].to)
		if (level[link->to] == 0 && covers(graph, link->to, at))
			return true;
	return false;
}

static void level_from_leaves(struct route_shape *shape, const struct route_graph *graph)
{
	uint32_t *queue = shape->by_level, leaves = 0, busy_leaves;
	unsigned most = 0;

	for (uint32_t at = 0; at < graph->switch_count; at++)
		most = MAX(most, graph->switches[at].adapter_count);
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (looks_like_leaf(graph, at, most))
			queue[leaves++] = at;
	route_graph_search(graph, queue, leaves, shape->level);

	busy_leaves = leaves;
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (is_idle_leaf(graph, shape->level, at))
			queue[leaves++] = at;
	if (leaves > busy_leaves)
		route_graph_search(graph, queue, leaves, shape->level);
}

static void level_from_roots(struct route_shape *shape, const struct route_graph *graph,
			     const uint32_t *roots, uint32_t root_count)
{
	uint32_t reached, depth;

	memcpy(shape->by_level, roots, root_count * sizeof(*roots));
	reached = route_graph_search(graph, shape->by_level, root_count, shape->level);
	depth = shape->level[shape->by_level[reached - 1]];
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (shape->level[at] != ROUTE_NONE)
			shape->level[at] = depth - shape->level[at];
}

void route_shape_count_ways(const struct route_shape *shape, const struct route_graph *graph,
			    double *ways)
{
	for (uint32_t i = graph->switch_count; i--;) {
		uint32_t at = shape->by_level[i];
		double sum = 0;

		route_for_each_link (link, graph, at)
			if (shape->level[link->to] > shape->level[at] &&
			    !route_link_copy(graph, at, link))
				sum += ways[link->to];
		ways[at] = MAX(sum, 1);
	}
}

static bool has_one_speed_up(const struct route_shape *shape, const struct route_graph *graph,
			     uint32_t at, uint32_t *mbps)
{
	route_for_each_link (link, graph, at) {
		if (shape->level[link->to] < shape->level[at])
			continue;
		if (*mbps && *mbps != graph->mbps[link->back])
			return false;
		*mbps = graph->mbps[link->back];
	}
	return true;
}

static bool is_perfect(const struct route_shape *shape, const struct route_graph *graph)
{
	uint32_t model = ROUTE_NONE, mbps = 0, tops = 0;
	struct route_fan model_fan = { 0 };
	double ways = 1;

	for (uint32_t i = 0; i < graph->switch_count; i++) {
		uint32_t at = shape->by_level[i];
		const struct route_switch *self = &graph->switches[at];
		struct route_fan fan = route_shape_fan(shape, graph, at);

		if (!self->link_count)
			continue;
		if (model == ROUTE_NONE || shape->level[model] != shape->level[at]) {
			model = at;
			model_fan = fan;
			mbps = 0;
			ways *= MAX(fan.up_neighbours, 1);
		}
		if (memcmp(&fan, &model_fan, sizeof(fan)) != 0 ||
		    self->adapter_count != graph->switches[model].adapter_count ||
		    (self->adapter_count && shape->level[at]) ||
		    !has_one_speed_up(shape, graph, at, &mbps))
			return false;
		tops += !fan.up_links;
	}
	return ways >= tops;
}

int route_shape_find(struct route_shape *shape, const struct route_graph *graph,
		     const uint32_t *roots, uint32_t root_count)
{
	*shape = (struct route_shape){
		.level = calloc(graph->switch_count + 1, sizeof(*shape->level)),
		.by_level = calloc(graph->switch_count + 1, sizeof(*shape->by_level)),
	};
	if (!shape->level || !shape->by_level) {
		route_shape_free(shape);
		return -ENOMEM;
	}
	if (root_count)
		level_from_roots(shape, graph, roots, root_count);
	else
		level_from_leaves(shape, graph);

	for (uint32_t at = 0; at < graph->switch_count; at++) {
		if (shape->level[at] == ROUTE_NONE)
			shape->level[at] = 0;
		shape->by_level[at] = at;
		shape->level_count = MAX(shape->level_count, shape->level[at] + 1);
	}
	qsort_r(shape->by_level, graph->switch_count, sizeof(*shape->by_level),
		route_compare_switches, shape->level);
	for (uint32_t at = 0; at < graph->switch_count; at++)
		route_for_each_link (link, graph, at)
			shape->flat_links += shape->level[link->to] == shape->level[at];

	if (shape->flat_links * UINT64_C(100) > graph->link_count * (uint64_t)TREE_FLAT_PERCENT_MAX)
		shape->kind = ROUTE_SHAPE_MESH;
	else if (!shape->flat_links && is_perfect(shape, graph))
		shape->kind = ROUTE_SHAPE_PERFECT_TREE;
	else
		shape->kind = ROUTE_SHAPE_TREE;
	return 0;
}

void route_shape_free(struct route_shape *shape)
{
	free(shape->level);
	free(shape->by_level);
	*shape = (struct route_shape){ 0 };
}
