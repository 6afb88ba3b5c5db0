/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/outline.h"

#include "base/array.h"
#include "route/sort.h"

#include <errno.h>
#include <stdlib.h>

struct inspector {
	struct route_outline *outline;
	const struct topo *topo;
	struct route_graph graph;
	struct route_shape shape;
	uint32_t *values; /* room for one for each channel */
	int rc;
};

static void note(struct inspector *self, enum route_oddity_kind kind, uint32_t channel,
		 uint32_t found, uint32_t usual)
{
	struct route_outline *outline = self->outline;

	if (array_reserve(outline->oddities, outline->oddity_capacity, outline->oddity_count + 1))
		self->rc = -ENOMEM;
	else
		outline->oddities[outline->oddity_count++] = (struct route_oddity){
			kind, route_channel_port(&self->graph, self->topo, channel), found, usual
		};
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Sorts the values. Of two that are as common, the greater wins. */
static uint32_t commonest(uint32_t *values, size_t count)
{
	size_t run = 0, longest = 0;
	uint32_t best = 0;

	qsort(values, count, sizeof(*values), compare_values);
	for (size_t i = 0; i < count; i++) {
		run = i && values[i] == values[i - 1] ? run + 1 : 1;
		if (run >= longest) {
			longest = run;
			best = values[i];
		}
	}
	return best;
}

static void check_islands(struct inspector *self)
{
	const struct route_graph *graph = &self->graph;
	uint32_t *sizes = self->values, largest = 0;

	for (uint32_t at = 0; at < graph->switch_count; at++) {
		sizes[at] = 0;
		sizes[graph->switches[at].island] += graph->switches[at].present;
	}
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (sizes[at] > sizes[largest])
			largest = at;
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (sizes[at] && at != largest)
			note(self, ROUTE_ODD_ISLAND, graph->switches[at].channel, sizes[at], 0);
}

/* Cables between switches are compared with each other, and so are the rest. */
static void check_speeds(struct inspector *self, bool between_switches)
{
	const struct route_graph *graph = &self->graph;
	uint32_t count = 0, usual;

	for (uint32_t channel = 0; channel < graph->channel_count; channel++)
		if (graph->mbps[channel] && (graph->to[channel] != ROUTE_NONE) == between_switches)
			self->values[count++] = graph->mbps[channel];
	usual = commonest(self->values, count);
	for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
		if (!graph->mbps[channel] || graph->mbps[channel] >= usual ||
		    (graph->to[channel] != ROUTE_NONE) != between_switches)
			continue;
		if (!between_switches || channel < graph->back[channel])
			note(self, ROUTE_ODD_SLOW_CABLE, channel, graph->mbps[channel], usual);
	}
}

static void check_loopbacks(struct inspector *self, uint32_t at)
{
	const struct topo *topo = self->topo;
	uint32_t node = self->graph.switches[at].node;

	topo_for_each_port (port, topo, node) {
		uint32_t peer = topo->ports[port].peer;

		if (peer != TOPO_NONE && peer > port && topo->ports[peer].node == node)
			note(self, ROUTE_ODD_LOOPBACK,
			     route_channel(&self->graph, at, topo->ports[port].number), 0, 0);
	}
}

static unsigned cables_between(const struct route_graph *graph, uint32_t at, uint32_t other)
{
	unsigned count = 0;

	route_for_each_link (link, graph, at)
		count += link->to == other;
	return count;
}

static void check_place_in_tree(struct inspector *self, uint32_t at, unsigned usual_uplinks,
				unsigned built_in_adapters)
{
	const struct route_graph *graph = &self->graph;
	const struct route_switch *own = &graph->switches[at];
	unsigned uplinks = route_shape_fan(&self->shape, graph, at).up_links;
	unsigned fewest = IB_PORTS_MAX, most = 0;
	const uint32_t *level = self->shape.level;

	route_for_each_link (link, graph, at) {
		unsigned cables = cables_between(graph, at, link->to);

		if (level[link->to] == level[at] && link->to > at)
			note(self, ROUTE_ODD_LEVEL_CABLE, own->channel + link->port, 0, 0);
		if (level[link->to] > level[at]) {
			fewest = MIN(fewest, cables);
			most = MAX(most, cables);
		}
	}
	if (own->link_count && uplinks < usual_uplinks)
		note(self, ROUTE_ODD_FEW_UPLINKS, own->channel, uplinks, usual_uplinks);
	else if (fewest < most)
		note(self, ROUTE_ODD_UNEVEN_CABLES, own->channel, fewest, most);
	if (level[at] && own->adapter_count > built_in_adapters)
		note(self, ROUTE_ODD_SPINE_HOSTS, own->channel,
		     own->adapter_count - built_in_adapters, 0);
}

/* Where most switches of a level have one adapter, that is their aggregation node. */
static void check_level(struct inspector *self, const uint32_t *switches, uint32_t count)
{
	const struct route_graph *graph = &self->graph;
	unsigned usual_uplinks, built_in_adapters;

	for (uint32_t i = 0; i < count; i++)
		self->values[i] = route_shape_fan(&self->shape, graph, switches[i]).up_links;
	usual_uplinks = commonest(self->values, count);
	for (uint32_t i = 0; i < count; i++)
		self->values[i] = graph->switches[switches[i]].adapter_count;
	built_in_adapters = commonest(self->values, count) == 1;
	for (uint32_t i = 0; i < count; i++) {
		self->outline->level_sizes[self->shape.level[switches[i]]] +=
			graph->switches[switches[i]].present;
		check_place_in_tree(self, switches[i], usual_uplinks, built_in_adapters);
	}
}

static void inspect(struct inspector *self)
{
	const struct route_graph *graph = &self->graph;
	const struct route_shape *shape = &self->shape;
	struct route_outline *outline = self->outline;

	outline->kind = shape->kind;
	outline->adapters = graph->adapter_count;
	outline->cables = graph->link_count / 2;
	check_islands(self);
	check_speeds(self, true);
	check_speeds(self, false);
	for (uint32_t at = 0; at < graph->switch_count; at++) {
		outline->switches += graph->switches[at].present;
		check_loopbacks(self, at);
	}
	if (shape->kind == ROUTE_SHAPE_MESH)
		return;
	outline->level_count = shape->level_count;
	for (uint32_t start = 0, end = 0; start < graph->switch_count; start = end) {
		while (end < graph->switch_count &&
		       shape->level[shape->by_level[end]] == shape->level[shape->by_level[start]])
			end++;
		check_level(self, shape->by_level + start, end - start);
	}
}

int route_outline_draw(struct route_outline *outline, const struct topo *topo)
{
	struct inspector self = { .outline = outline, .topo = topo };

	*outline = (struct route_outline){ 0 };
	if (!route_graph_build(&self.graph, topo) &&
	    !route_shape_find(&self.shape, &self.graph, NULL, 0)) {
		self.values = calloc(self.graph.channel_count + 1, sizeof(*self.values));
		outline->level_sizes = calloc(self.shape.level_count + 1, sizeof(uint32_t));
	}
	if (self.values && outline->level_sizes)
		inspect(&self);
	else
		self.rc = -ENOMEM;
	free(self.values);
	route_shape_free(&self.shape);
	route_graph_free(&self.graph);
	return self.rc;
}

void route_outline_free(struct route_outline *outline)
{
	free(outline->oddities);
	free(outline->level_sizes);
	*outline = (struct route_outline){ 0 };
}
