/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/traffic.h"

#include "base/array.h"
#include "base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct flow {
	uint16_t from, to; /* LIDs */
	bool arrives;
	size_t end; /* of its channels in `hops` */
};

struct simulation {
	const struct route_graph *graph;
	uint8_t *const *rows;
	struct flow *flows;
	uint32_t *sharing; /* by channel */
	uint32_t *hops;
	size_t hop_capacity;
	struct route_throughput sum;
};

static int send_flows(struct simulation *simulation)
{
	const struct route_graph *graph = simulation->graph;
	size_t count = 0;

	memset(simulation->sharing, 0, graph->channel_count * sizeof(*simulation->sharing));
	for (uint32_t i = 0; i < graph->adapter_count; i++) {
		struct flow *flow = &simulation->flows[i];
		struct route_home home = graph->homes[flow->to];
		uint32_t at = graph->homes[flow->from].at;
		size_t start = count;

		if (array_reserve(simulation->hops, simulation->hop_capacity,
				  count + graph->switch_count))
			return -ENOMEM;
		while (at != home.at && at != ROUTE_NONE && count - start < graph->switch_count) {
			uint8_t port = simulation->rows[at][flow->to];

			simulation->hops[count++] = route_channel(graph, at, port);
			at = route_next(graph, at, port);
		}
		flow->arrives = at == home.at && simulation->rows[at][flow->to] == home.port;
		flow->end = count = flow->arrives ? count : start;
		for (size_t hop = start; hop < count; hop++)
			simulation->sharing[simulation->hops[hop]]++;
	}
	return 0;
}

static uint32_t adapter_mbps(const struct route_graph *graph, uint16_t lid)
{
	return graph->mbps[route_channel(graph, graph->homes[lid].at, graph->homes[lid].port)];
}

static void share_links(struct simulation *simulation)
{
	const struct route_graph *graph = simulation->graph;
	size_t hop = 0;

	for (uint32_t i = 0; i < graph->adapter_count; i++) {
		const struct flow *flow = &simulation->flows[i];
		uint32_t mbps = MIN(adapter_mbps(graph, flow->from), adapter_mbps(graph, flow->to));
		uint32_t most = 1;

		if (!flow->arrives)
			continue;
		for (; hop < flow->end; hop++) {
			uint32_t channel = simulation->hops[hop];

			most = MAX(most, simulation->sharing[channel]);
			mbps = MIN(mbps, graph->mbps[channel] / simulation->sharing[channel]);
		}
		simulation->sum.share += 1.0 / most;
		simulation->sum.mbps += mbps;
	}
}

static void shuffle_destinations(struct flow *flows, uint32_t count, uint64_t *seed)
{
	for (uint32_t left = count; left > 1; left--) {
		struct flow *other = &flows[random_below(seed, left)];
		uint16_t to = other->to;

		other->to = flows[left - 1].to;
		flows[left - 1].to = to;
	}
}

int route_traffic_simulate(struct route_throughput *throughput, const struct route_graph *graph,
			   uint8_t *const *rows, uint32_t flows)
{
	struct simulation simulation = {
		.graph = graph,
		.rows = rows,
		.flows = calloc(graph->adapter_count + 1, sizeof(*simulation.flows)),
		.sharing = calloc(graph->channel_count + 1, sizeof(*simulation.sharing)),
	};
	int rc = simulation.flows && simulation.sharing ? 0 : -ENOMEM;
	uint32_t count = 0, sent = 0;
	uint64_t seed = 0;

	for (uint32_t i = 0; !rc && i < graph->first_target[graph->switch_count]; i++)
		if (graph->targets[i].port)
			simulation.flows[count++] = (struct flow){ .from = graph->targets[i].lid,
								   .to = graph->targets[i].lid };
	for (; !rc && count && sent < flows; sent += count) {
		shuffle_destinations(simulation.flows, count, &seed);
		rc = send_flows(&simulation);
		if (!rc)
			share_links(&simulation);
	}
	throughput->share = simulation.sum.share / MAX(sent, 1);
	throughput->mbps = simulation.sum.mbps / MAX(sent, 1);
	free(simulation.hops);
	free(simulation.sharing);
	free(simulation.flows);
	return rc;
}
