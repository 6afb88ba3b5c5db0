/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/toll.h"

#include <errno.h>
#include <stdlib.h>

#define HOP_SHARE 0.1F /* of a full link */

/* The speed of most cables between switches, if one has a majority (Boyer and Moore's vote). */
static uint32_t usual_mbps(const struct route_graph *graph)
{
	uint32_t leader = 1, lead = 0;

	for (uint32_t i = 0; i < graph->link_count; i++) {
		uint32_t mbps = graph->mbps[graph->links[i].back];

		if (!lead)
			leader = mbps;
		lead = mbps == leader ? lead + 1 : lead - 1;
	}
	return leader;
}

int route_tolls_init(struct route_tolls *tolls, const struct route_graph *graph)
{
	float usual = (float)usual_mbps(graph), full = (float)MAX(graph->adapter_count, 1);

	*tolls = (struct route_tolls){
		.weight = calloc(graph->channel_count + 1, sizeof(*tolls->weight)),
		.hop = full * HOP_SHARE,
		.full = full,
	};
	if (!tolls->weight)
		return -ENOMEM;
	for (uint32_t channel = 0; channel < graph->channel_count; channel++)
		tolls->weight[channel] =
			graph->to[channel] == ROUTE_NONE ? 1 : usual / (float)graph->mbps[channel];
	return 0;
}

void route_tolls_free(struct route_tolls *tolls)
{
	free(tolls->weight);
	tolls->weight = NULL;
}
