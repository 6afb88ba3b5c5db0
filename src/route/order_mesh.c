/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/order.h"

#include "base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define IDLE_SWITCH_WEIGHT 0.01F /* in adapters */
#define NOISE		   0.3F

struct sieve {
	const struct route_graph *graph;
	bool split;    /* routes split over all shortest ways, or else take the lowest port */
	float *demand; /* by channel and the port after it: the routes that want this turn */

	/* By switch. */
	uint32_t *queue, *hops;
	float *flow, *ways;
	float *loss; /* the demand that would be refused if it came last of those that are left */
	bool *placed, *holds_together, *seen;
};

static float *demand_of(const struct sieve *sieve, uint32_t channel, uint8_t port)
{
	return &sieve->demand[(size_t)channel * (sieve->graph->port_max + 1) + port];
}

static float traffic_of(const struct sieve *sieve, uint32_t at)
{
	return (float)sieve->graph->switches[at].adapter_count + IDLE_SWITCH_WEIGHT;
}

static void send_on(struct sieve *sieve, uint32_t channel, float routes)
{
	uint32_t at = sieve->graph->to[channel];

	sieve->flow[at] += routes;
	route_for_each_link (link, sieve->graph, at) {
		if (sieve->hops[link->to] >= sieve->hops[at])
			continue;
		*demand_of(sieve, channel, link->port) += routes / sieve->ways[at];
		if (!sieve->split)
			break;
	}
}

static void add_demand(struct sieve *sieve, uint32_t home)
{
	const struct route_graph *graph = sieve->graph;
	const uint32_t *hops = sieve->hops;
	uint32_t count;

	sieve->queue[0] = home;
	count = route_graph_search(graph, sieve->queue, 1, sieve->hops);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t at = sieve->queue[i], ways = 0;

		route_for_each_link (link, graph, at)
			ways += hops[link->to] < hops[at];
		sieve->ways[at] = sieve->split ? (float)ways : 1;
		sieve->flow[at] = traffic_of(sieve, at) * traffic_of(sieve, home);
	}
	while (count-- > 1) {
		uint32_t at = sieve->queue[count];

		route_for_each_link (link, graph, at) {
			if (hops[link->to] >= hops[at])
				continue;
			send_on(sieve, route_channel(graph, at, link->port),
				sieve->flow[at] / sieve->ways[at]);
			if (!sieve->split)
				break;
		}
	}
}

static float loss_of(const struct sieve *sieve, uint32_t at)
{
	float loss = 0;

	route_for_each_link (in, sieve->graph, at) {
		if (sieve->placed[in->to])
			continue;
		route_for_each_link (out, sieve->graph, at)
			if (!sieve->placed[out->to])
				loss += *demand_of(sieve, in->back, out->port);
	}
	return loss;
}

/* Whether the neighbours that are left can reach each other without this switch. */
static bool is_dispensable(struct sieve *sieve, uint32_t at)
{
	const struct route_graph *graph = sieve->graph;
	uint32_t count = 0;

	memcpy(sieve->seen, sieve->placed, graph->switch_count * sizeof(*sieve->seen));
	sieve->seen[at] = true;
	route_for_each_link (link, graph, at) {
		if (!count && !sieve->seen[link->to]) {
			sieve->seen[link->to] = true;
			sieve->queue[count++] = link->to;
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		route_for_each_link (link, graph, sieve->queue[i]) {
			if (!sieve->seen[link->to])
				sieve->queue[count++] = link->to;
			sieve->seen[link->to] = true;
		}
	}
	route_for_each_link (link, graph, at)
		if (!sieve->seen[link->to])
			return false;
	return true;
}

/* Every graph has a dispensable switch, and one that is not stays so until a neighbour goes. */
static uint32_t take_cheapest(struct sieve *sieve, float noise, uint64_t *seed)
{
	for (;;) {
		uint32_t best = ROUTE_NONE;
		float least = 0;

		for (uint32_t at = 0; at < sieve->graph->switch_count; at++) {
			float loss;

			if (sieve->placed[at] || sieve->holds_together[at])
				continue;
			loss = sieve->loss[at] *
			       (1 + noise * (float)random_below(seed, 1024) / 1024);
			if (best == ROUTE_NONE || loss < least) {
				best = at;
				least = loss;
			}
		}
		if (is_dispensable(sieve, best))
			return best;
		sieve->holds_together[best] = true;
	}
}

static void sift(struct sieve *sieve, uint32_t *order, unsigned variant)
{
	const struct route_graph *graph = sieve->graph;
	uint64_t seed = variant;

	for (uint32_t at = 0; at < graph->switch_count; at++)
		add_demand(sieve, at);
	for (uint32_t at = 0; at < graph->switch_count; at++)
		sieve->loss[at] = loss_of(sieve, at);
	for (uint32_t left = graph->switch_count; left--;) {
		order[left] = take_cheapest(sieve, variant < 2 ? 0 : NOISE, &seed);
		sieve->placed[order[left]] = true;
		route_for_each_link (link, graph, order[left]) {
			if (sieve->placed[link->to])
				continue;
			sieve->holds_together[link->to] = false;
			sieve->loss[link->to] = loss_of(sieve, link->to);
		}
	}
}

int route_order_mesh(uint32_t *order, const struct route_graph *graph, unsigned variant)
{
	size_t size = graph->switch_count + 1;
	struct sieve sieve = {
		.graph = graph,
		.split = variant % 2 == 0,
		.demand = calloc(graph->channel_count + 1, (graph->port_max + 1) * sizeof(float)),
		.queue = calloc(size, sizeof(uint32_t)),
		.hops = calloc(size, sizeof(uint32_t)),
		.flow = calloc(size, sizeof(float)),
		.ways = calloc(size, sizeof(float)),
		.loss = calloc(size, sizeof(float)),
		.placed = calloc(size, sizeof(bool)),
		.holds_together = calloc(size, sizeof(bool)),
		.seen = calloc(size, sizeof(bool)),
	};
	bool ready = sieve.demand && sieve.queue && sieve.hops && sieve.flow && sieve.ways &&
		     sieve.loss && sieve.placed && sieve.holds_together && sieve.seen;

	if (ready)
		sift(&sieve, order, variant);
	free(sieve.seen);
	free(sieve.holds_together);
	free(sieve.placed);
	free(sieve.loss);
	free(sieve.ways);
	free(sieve.flow);
	free(sieve.hops);
	free(sieve.queue);
	free(sieve.demand);
	return ready ? 0 : -ENOMEM;
}
