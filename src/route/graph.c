/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/graph.h"

#include "route/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int compare_guids(const void *a, const void *b, void *context)
{
	const struct topo *topo = context;
	uint64_t left = topo->nodes[((const struct route_switch *)a)->node].guid;
	uint64_t right = topo->nodes[((const struct route_switch *)b)->node].guid;

	return COMPARE(left, right);
}

static int number_switches(struct route_graph *graph, const struct topo *topo)
{
	uint32_t count = 0;

	for (uint32_t node = 0; node < topo->node_count; node++)
		count += topo_is_switch(topo, node);
	graph->switches = calloc(count + 1, sizeof(*graph->switches));
	graph->switch_of_node = calloc(topo->node_count + 1, sizeof(*graph->switch_of_node));
	if (!graph->switches || !graph->switch_of_node)
		return -ENOMEM;

	for (uint32_t node = 0; node < topo->node_count; node++) {
		graph->switch_of_node[node] = ROUTE_NONE;
		if (topo_is_switch(topo, node))
			graph->switches[graph->switch_count++].node = node;
	}
	qsort_r(graph->switches, count, sizeof(*graph->switches), compare_guids, (void *)topo);

	for (uint32_t at = 0; at < count; at++) {
		struct route_switch *self = &graph->switches[at];
		const struct topo_node *node = &topo->nodes[self->node];

		graph->switch_of_node[self->node] = at;
		self->channel = graph->channel_count;
		self->port_count = MIN(node->port_count, IB_PORTS_MAX);
		self->present = topo->ports[node->first_port].lid != 0;
		graph->channel_count += self->port_count + 1U;
		graph->port_max = MAX(graph->port_max, self->port_count);
	}
	return 0;
}

static uint32_t lids_of(const struct topo_port *port)
{
	if (!port->lid || port->lid > IB_LID_UNICAST_MAX)
		return 0;
	return MIN(1U << (port->lmc & 7), IB_LID_MULTICAST_BASE - (uint32_t)port->lid);
}

static int allocate(struct route_graph *graph, const struct topo *topo)
{
	size_t channels = graph->channel_count + 1;
	uint32_t lid_end = 1;

	for (uint32_t i = 0; i < topo->port_count; i++)
		if (lids_of(&topo->ports[i]))
			lid_end = MAX(lid_end, topo->ports[i].lid + lids_of(&topo->ports[i]));
	graph->lid_count = ROUND_UP(lid_end, ROUTE_BLOCK_LIDS);

	graph->links = reallocarray(NULL, channels, sizeof(*graph->links));
	graph->to = reallocarray(NULL, channels, sizeof(*graph->to));
	graph->back = calloc(channels, sizeof(*graph->back));
	graph->mbps = calloc(channels, sizeof(*graph->mbps));
	graph->homes = calloc(graph->lid_count, sizeof(*graph->homes));
	graph->targets = calloc(graph->lid_count, sizeof(*graph->targets));
	graph->first_target = calloc(graph->switch_count + 1, sizeof(*graph->first_target));
	if (!graph->links || !graph->to || !graph->back || !graph->mbps || !graph->homes ||
	    !graph->targets || !graph->first_target)
		return -ENOMEM;

	memset(graph->to, 0xff, channels * sizeof(*graph->to));
	for (uint32_t lid = 0; lid < graph->lid_count; lid++)
		graph->homes[lid].at = ROUTE_NONE;
	return 0;
}

/* A LID that two ports claim stays with the first. */
static bool add_target(struct route_graph *graph, uint32_t at, uint8_t port,
		       const struct topo_port *owner)
{
	uint32_t count = 0;

	while (count < lids_of(owner) && graph->homes[owner->lid + count].at == ROUTE_NONE)
		graph->homes[owner->lid + count++] = (struct route_home){ at, port };
	if (count)
		graph->targets[graph->first_target[at + 1]++] =
			(struct route_target){ owner->lid, (uint16_t)count, port };
	return count;
}

static void add_cable(struct route_graph *graph, const struct topo *topo, uint32_t at,
		      const struct topo_port *port)
{
	struct route_switch *self = &graph->switches[at];
	const struct topo_port *peer = &topo->ports[port->peer];
	uint32_t to = graph->switch_of_node[peer->node];
	uint32_t channel = self->channel + port->number;

	if (to == at)
		return;
	graph->mbps[channel] = MAX(ib_link_mbps(port->lanes, port->speed), 1);
	if (to == ROUTE_NONE) {
		self->adapter_count += add_target(graph, at, port->number, peer);
	} else if (graph->switches[to].present && peer->number <= IB_PORTS_MAX) {
		graph->to[channel] = to;
		graph->back[channel] = route_channel(graph, to, peer->number);
		graph->links[graph->link_count++] =
			(struct route_link){ to, graph->back[channel], port->number, peer->number };
		self->link_count++;
	}
}

static void add_switch(struct route_graph *graph, const struct topo *topo, uint32_t at)
{
	struct route_switch *self = &graph->switches[at];
	const struct topo_port *ports = &topo->ports[topo->nodes[self->node].first_port];

	self->first_link = graph->link_count;
	self->island = ROUTE_NONE;
	graph->first_target[at + 1] = graph->first_target[at];
	if (!self->present)
		return;
	add_target(graph, at, 0, &ports[0]);
	for (unsigned number = 1; number <= self->port_count; number++)
		if (ports[number].peer != TOPO_NONE)
			add_cable(graph, topo, at, &ports[number]);
	graph->adapter_count += self->adapter_count;
}

static int find_islands(struct route_graph *graph)
{
	uint32_t *queue = calloc(graph->switch_count + 1, sizeof(*queue));

	if (!queue)
		return -ENOMEM;
	for (uint32_t first = 0; first < graph->switch_count; first++) {
		uint32_t count = 0;

		if (graph->switches[first].island != ROUTE_NONE)
			continue;
		graph->switches[first].island = first;
		queue[count++] = first;
		for (uint32_t i = 0; i < count; i++) {
			route_for_each_link (link, graph, queue[i]) {
				if (graph->switches[link->to].island != ROUTE_NONE)
					continue;
				graph->switches[link->to].island = first;
				queue[count++] = link->to;
			}
		}
	}
	free(queue);
	return 0;
}

int route_graph_build(struct route_graph *graph, const struct topo *topo)
{
	*graph = (struct route_graph){ 0 };
	if (number_switches(graph, topo) || allocate(graph, topo))
		goto err_free;
	for (uint32_t at = 0; at < graph->switch_count; at++)
		add_switch(graph, topo, at);
	if (find_islands(graph))
		goto err_free;
	return 0;

err_free:
	route_graph_free(graph);
	return -ENOMEM;
}

void route_graph_free(struct route_graph *graph)
{
	free(graph->switches);
	free(graph->links);
	free(graph->to);
	free(graph->back);
	free(graph->mbps);
	free(graph->homes);
	free(graph->targets);
	free(graph->first_target);
	free(graph->switch_of_node);
	*graph = (struct route_graph){ 0 };
}

static uint32_t switch_of_channel(const struct route_graph *graph, uint32_t channel)
{
	uint32_t low = 0, high = graph->switch_count;

	while (high - low > 1) {
		uint32_t middle = (low + high) / 2;

		if (graph->switches[middle].channel <= channel)
			low = middle;
		else
			high = middle;
	}
	return low;
}

uint32_t route_channel_port(const struct route_graph *graph, const struct topo *topo,
			    uint32_t channel)
{
	const struct route_switch *self = &graph->switches[switch_of_channel(graph, channel)];

	return topo_port_index(topo, self->node, channel - self->channel);
}

uint32_t route_graph_search(const struct route_graph *graph, uint32_t *queue, uint32_t seeds,
			    uint32_t *hops)
{
	uint32_t count = seeds;

	memset(hops, 0xff, graph->switch_count * sizeof(*hops));
	for (uint32_t i = 0; i < seeds; i++)
		hops[queue[i]] = 0;
	for (uint32_t i = 0; i < count; i++) {
		route_for_each_link (link, graph, queue[i]) {
			if (hops[link->to] != ROUTE_NONE)
				continue;
			hops[link->to] = hops[queue[i]] + 1;
			queue[count++] = link->to;
		}
	}
	return count;
}

uint8_t **route_graph_rows(const struct route_graph *graph, const struct route_tables *tables)
{
	uint8_t **rows = calloc(graph->switch_count + 1, sizeof(*rows));

	for (uint32_t at = 0; rows && at < graph->switch_count; at++)
		rows[at] = route_tables_row(tables, graph->switches[at].node);
	return rows;
}
