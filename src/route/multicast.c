/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A group's tree is the part that its members need of a shortest-path tree from a root. The root
 * and each switch's parent depend on the MLID and the cabling alone, never on the members, so joins
 * and leaves disturb nobody else.
 */
#include "route/multicast.h"

#include "base/array.h"
#include "base/random.h"
#include "route/graph.h"
#include "route/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct route_multicast {
	struct route_graph graph;
	struct route_home *attachments; /* by port of the topology */
	uint32_t port_count;
	uint32_t *radius; /* by switch: hops to the farthest switch that was sampled */

	/* The rest serves one call, by switch. */
	uint32_t *queue, *hops, *root, *scratch;
	uint64_t (*ports)[4];
};

enum {
	RADIUS_SAMPLES = 16
};

static void find_attachments(struct route_multicast *multicast, const struct topo *topo)
{
	const struct route_graph *graph = &multicast->graph;

	for (uint32_t i = 0; i < topo->port_count; i++) {
		const struct topo_port *port = &topo->ports[i];
		struct route_home home = { ROUTE_NONE, 0 };

		if (topo_is_switch(topo, port->node))
			home.at = port->number ? ROUTE_NONE : graph->switch_of_node[port->node];
		else if (port->peer != TOPO_NONE)
			home = (struct route_home){
				graph->switch_of_node[topo->ports[port->peer].node],
				topo->ports[port->peer].number,
			};
		if (home.at != ROUTE_NONE && !graph->switches[home.at].present)
			home.at = ROUTE_NONE;
		multicast->attachments[i] = home;
	}
}

/* Roots should be near every leaf. Each sample is the leaf farthest from the samples before it. */
static void estimate_radii(struct route_multicast *multicast)
{
	const struct route_graph *graph = &multicast->graph;
	uint32_t *nearest = multicast->scratch;

	memset(nearest, 0xff, graph->switch_count * sizeof(*nearest));
	for (unsigned sample = 0; sample < RADIUS_SAMPLES; sample++) {
		uint64_t best = 0;
		uint32_t reached;

		for (uint32_t at = 0; at < graph->switch_count; at++) {
			uint64_t score = (uint64_t)nearest[at] * graph->switches[at].adapter_count;

			if (score > best) {
				best = score;
				multicast->queue[0] = at;
			}
		}
		if (!best)
			return;
		reached = route_graph_search(graph, multicast->queue, 1, multicast->hops);
		for (uint32_t i = 0; i < reached; i++) {
			uint32_t at = multicast->queue[i];

			nearest[at] = MIN(nearest[at], multicast->hops[at]);
			multicast->radius[at] = MAX(multicast->radius[at], multicast->hops[at]);
		}
	}
}

struct route_multicast *route_multicast_create(const struct topo *topo)
{
	struct route_multicast *multicast = calloc(1, sizeof(*multicast));
	size_t size;

	if (!multicast || route_graph_build(&multicast->graph, topo))
		goto err_destroy;
	size = multicast->graph.switch_count + 1;
	multicast->port_count = topo->port_count;
	multicast->attachments = calloc(topo->port_count + 1, sizeof(*multicast->attachments));
	multicast->radius = calloc(size, sizeof(*multicast->radius));
	multicast->queue = calloc(size, sizeof(*multicast->queue));
	multicast->hops = calloc(size, sizeof(*multicast->hops));
	multicast->root = calloc(size, sizeof(*multicast->root));
	multicast->scratch = calloc(size, sizeof(*multicast->scratch));
	multicast->ports = calloc(size, sizeof(*multicast->ports));
	if (!multicast->attachments || !multicast->radius || !multicast->queue ||
	    !multicast->hops || !multicast->root || !multicast->scratch || !multicast->ports)
		goto err_destroy;
	find_attachments(multicast, topo);
	estimate_radii(multicast);
	return multicast;

err_destroy:
	route_multicast_destroy(multicast);
	return NULL;
}

void route_multicast_destroy(struct route_multicast *multicast)
{
	if (!multicast)
		return;
	free(multicast->ports);
	free(multicast->scratch);
	free(multicast->root);
	free(multicast->hops);
	free(multicast->queue);
	free(multicast->radius);
	free(multicast->attachments);
	route_graph_free(&multicast->graph);
	free(multicast);
}

/* The best draw wins, so a choice stays as it is when some other candidate fails. */
static uint64_t draw(uint16_t mlid, uint32_t candidate)
{
	return random_mix((uint64_t)mlid << 32 | candidate);
}

/* Searches from a root on each island. Returns the number of switches in the queue. */
static uint32_t search_from_roots(struct route_multicast *multicast, uint16_t mlid)
{
	const struct route_graph *graph = &multicast->graph;
	const uint32_t *radius = multicast->radius;
	uint32_t count = 0;

	for (uint32_t at = 0; at < graph->switch_count; at++) {
		uint32_t island = graph->switches[at].island, *root = &multicast->root[island];

		if (at == island || radius[at] < radius[*root] ||
		    (radius[at] == radius[*root] && draw(mlid, at) > draw(mlid, *root)))
			*root = at;
	}
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (graph->switches[at].island == at)
			multicast->queue[count++] = multicast->root[at];
	return route_graph_search(graph, multicast->queue, count, multicast->hops);
}

/* A group runs at the rate of its slowest cable, so the fastest wins. */
static const struct route_link *find_parent(const struct route_multicast *multicast, uint16_t mlid,
					    uint32_t at)
{
	const uint32_t *mbps = multicast->graph.mbps;
	const struct route_link *best = NULL;

	route_for_each_link (link, &multicast->graph, at) {
		if (multicast->hops[link->to] >= multicast->hops[at])
			continue;
		if (!best || mbps[link->back] > mbps[best->back] ||
		    (mbps[link->back] == mbps[best->back] &&
		     draw(mlid, link->back) > draw(mlid, best->back)))
			best = link;
	}
	return best;
}

static void add_port(uint64_t *ports, uint8_t port)
{
	ports[port / 64] |= UINT64_C(1) << (port % 64);
}

static bool has_ports(const uint64_t *ports)
{
	return ports[0] | ports[1] | ports[2] | ports[3];
}

/* From the leaves towards the root, until a switch has all the members of its island behind it. */
static void join_up(struct route_multicast *multicast, uint16_t mlid, uint32_t *behind)
{
	const struct route_graph *graph = &multicast->graph;
	uint32_t count = search_from_roots(multicast, mlid), *total = multicast->root;

	memset(total, 0, graph->switch_count * sizeof(*total));
	for (uint32_t at = 0; at < graph->switch_count; at++)
		total[graph->switches[at].island] += behind[at];
	while (count--) {
		uint32_t at = multicast->queue[count];
		const struct route_link *link;

		if (!behind[at] || behind[at] == total[graph->switches[at].island])
			continue;
		link = find_parent(multicast, mlid, at);
		add_port(multicast->ports[at], link->port);
		add_port(multicast->ports[link->to], link->back_port);
		behind[link->to] += behind[at];
	}
}

static int compare_branches(const void *a, const void *b)
{
	uint32_t left = ((const struct route_branch *)a)->node;
	uint32_t right = ((const struct route_branch *)b)->node;

	return COMPARE(left, right);
}

int route_multicast_span(struct route_multicast *multicast, uint16_t mlid, const uint32_t *members,
			 size_t member_count, struct route_tree *tree)
{
	const struct route_graph *graph = &multicast->graph;
	uint32_t *behind = multicast->scratch;

	memset(behind, 0, graph->switch_count * sizeof(*behind));
	memset(multicast->ports, 0, graph->switch_count * sizeof(*multicast->ports));
	for (size_t i = 0; i < member_count; i++) {
		struct route_home home = { ROUTE_NONE, 0 };

		if (members[i] < multicast->port_count)
			home = multicast->attachments[members[i]];
		if (home.at == ROUTE_NONE)
			continue;
		add_port(multicast->ports[home.at], home.port);
		behind[home.at]++;
	}
	join_up(multicast, mlid, behind);

	tree->count = 0;
	for (uint32_t at = 0; at < graph->switch_count; at++) {
		if (!has_ports(multicast->ports[at]))
			continue;
		if (array_reserve(tree->branches, tree->capacity, tree->count + 1))
			return -ENOMEM;
		tree->branches[tree->count].node = graph->switches[at].node;
		memcpy(tree->branches[tree->count++].ports, multicast->ports[at],
		       sizeof(*multicast->ports));
	}
	if (tree->count)
		qsort(tree->branches, tree->count, sizeof(*tree->branches), compare_branches);
	return 0;
}

void route_tree_free(struct route_tree *tree)
{
	free(tree->branches);
	*tree = (struct route_tree){ 0 };
}
