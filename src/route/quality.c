/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/quality.h"

#include "route/column.h"
#include "route/traffic.h"

#include <errno.h>
#include <stdlib.h>

enum {
	FLOWS_SAMPLED = 400000
};

struct meter {
	struct route_quality *quality;
	struct route_graph graph;
	uint8_t **rows;
	struct route_trace trace;
	uint8_t *column;
	uint32_t *queue, *shortest, *flow; /* by switch */
	uint64_t *load;			   /* by channel */
	uint64_t pairs, hop_total, shortest_total;
};

/* Returns the number of adapters whose routes arrive, with the destination itself. */
static uint32_t measure_lid(struct meter *meter, uint32_t lid)
{
	const struct route_graph *graph = &meter->graph;
	const struct route_trace *trace = &meter->trace;
	uint32_t arrived = 0;

	route_column_read(meter->column, meter->rows, graph->switch_count, lid);
	route_trace_column(&meter->trace, graph, meter->column, graph->homes[lid]);
	for (uint32_t i = 0; i < trace->count; i++) {
		uint32_t at = trace->order[i];
		uint64_t sources = graph->switches[at].adapter_count - !i;

		meter->flow[at] = (uint32_t)sources;
		meter->quality->pairs_by_hops[MIN(trace->hops[at], ROUTE_HOPS_COUNTED - 1)] +=
			sources;
		meter->hop_total += sources * trace->hops[at];
		meter->shortest_total += sources * meter->shortest[at];
		arrived += (uint32_t)sources;
	}
	for (uint32_t i = trace->count; i-- > 1;) {
		uint32_t at = trace->order[i];

		meter->load[route_channel(graph, at, meter->column[at])] += meter->flow[at];
		meter->flow[trace->next[at]] += meter->flow[at];
	}
	meter->pairs += arrived;
	return arrived + 1;
}

static void measure_home(struct meter *meter, uint32_t home)
{
	const struct route_graph *graph = &meter->graph;
	uint32_t reached, joined = 0;

	meter->queue[0] = home;
	reached = route_graph_search(graph, meter->queue, 1, meter->shortest);
	for (uint32_t i = 0; i < reached; i++)
		joined += graph->switches[meter->queue[i]].adapter_count;
	for (uint32_t i = graph->first_target[home]; i < graph->first_target[home + 1]; i++) {
		if (!graph->targets[i].port)
			continue;
		meter->quality->pairs_lost += joined - measure_lid(meter, graph->targets[i].lid);
		meter->quality->pairs_apart += graph->adapter_count - joined;
	}
}

static void find_busiest(struct meter *meter, const struct topo *topo)
{
	struct route_quality *quality = meter->quality;

	while (quality->busiest_count < ROUTE_BUSIEST_SHOWN) {
		uint32_t busiest = 0;

		for (uint32_t channel = 0; channel < meter->graph.channel_count; channel++)
			if (meter->load[channel] > meter->load[busiest])
				busiest = channel;
		if (!meter->load[busiest])
			return;
		quality->busiest[quality->busiest_count++] =
			(struct route_busy_link){ route_channel_port(&meter->graph, topo, busiest),
						  meter->load[busiest] };
		meter->load[busiest] = 0;
	}
}

static int measure(struct meter *meter, const struct topo *topo)
{
	struct route_quality *quality = meter->quality;
	struct route_throughput throughput;

	for (uint32_t home = 0; home < meter->graph.switch_count; home++)
		if (meter->graph.switches[home].adapter_count)
			measure_home(meter, home);
	find_busiest(meter, topo);
	quality->mean_hops = (double)meter->hop_total / (double)MAX(meter->pairs, 1);
	quality->stretch = meter->shortest_total
				   ? (double)meter->hop_total / (double)meter->shortest_total
				   : 1;
	if (route_traffic_simulate(&throughput, &meter->graph, meter->rows, FLOWS_SAMPLED))
		return -ENOMEM;
	quality->bandwidth = throughput.share;
	quality->gbps = throughput.mbps / 1000;
	return 0;
}

int route_quality_measure(struct route_quality *quality, const struct topo *topo,
			  const struct route_tables *tables)
{
	struct meter meter = { .quality = quality };
	int rc = -ENOMEM;
	size_t size;

	*quality = (struct route_quality){ 0 };
	if (route_graph_build(&meter.graph, topo))
		return -ENOMEM;
	size = meter.graph.switch_count + 1;
	meter.rows = route_graph_rows(&meter.graph, tables);
	meter.column = malloc(size);
	meter.queue = calloc(size, sizeof(*meter.queue));
	meter.shortest = calloc(size, sizeof(*meter.shortest));
	meter.flow = calloc(size, sizeof(*meter.flow));
	meter.load = calloc(meter.graph.channel_count + 1, sizeof(*meter.load));
	if (meter.rows && meter.column && meter.queue && meter.shortest && meter.flow &&
	    meter.load && !route_trace_init(&meter.trace, &meter.graph))
		rc = measure(&meter, topo);

	route_trace_free(&meter.trace);
	free(meter.load);
	free(meter.flow);
	free(meter.shortest);
	free(meter.queue);
	free(meter.column);
	free(meter.rows);
	route_graph_free(&meter.graph);
	return rc;
}
