/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/reach.h"

#include "base/log.h"
#include "base/text.h"
#include "topo/hosts.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	NAMED_MAX = 6
};

uint32_t *topo_distances(const struct topo *topo, uint32_t start)
{
	uint32_t *distances = malloc(2 * sizeof(uint32_t) * topo->node_count);
	uint32_t *queue, queued = 0;

	if (!distances)
		return NULL;
	queue = distances + topo->node_count;
	for (uint32_t node = 0; node < topo->node_count; node++)
		distances[node] = TOPO_NONE;
	distances[start] = 0;
	queue[queued++] = start;
	for (uint32_t head = 0; head < queued; head++) {
		uint32_t node = queue[head];

		topo_for_each_port (port, topo, node) {
			uint32_t peer = topo->ports[port].peer;

			if (peer == TOPO_NONE)
				continue;
			peer = topo->ports[peer].node;
			if (distances[peer] == TOPO_NONE) {
				distances[peer] = distances[node] + 1;
				if (topo_is_switch(topo, peer))
					queue[queued++] = peer;
			}
			if (!topo_is_switch(topo, node))
				break;
		}
	}
	return distances;
}

/* Warns of the nodes whose distance is from `least` to `most`, and returns their number. */
static int warn_within(const struct topo *topo, const uint32_t *distances, uint32_t least,
		       uint32_t most, const char *problem, const char *manager)
{
	char list[NAMED_MAX * (IB_DESCRIPTION_SIZE + 24) + 32] = "";
	int count = 0;

	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (distances[node] < least || distances[node] > most || count++ >= NAMED_MAX)
			continue;
		text_append(list, sizeof(list), "%s%s (0x%016" PRIx64 ")", *list ? ", " : "",
			    topo->nodes[node].description, topo->nodes[node].guid);
	}
	if (count > NAMED_MAX)
		text_append(list, sizeof(list), " and %d more", count - NAMED_MAX);
	if (count)
		log_warning("%s the manager on %s to %s", problem, manager, list);
	return count;
}

int topo_warn_unreachable(const struct topo *topo, uint32_t start)
{
	uint32_t *distances = topo_distances(topo, start);
	char manager[IB_DESCRIPTION_SIZE + 1];
	int count;

	if (!distances)
		return -ENOMEM;
	topo_node_name(topo, start, manager);
	count = warn_within(topo, distances, TOPO_NONE, TOPO_NONE, "no cable joins", manager);
	count += warn_within(topo, distances, TOPO_DIRECTED_HOPS_MAX + 1, TOPO_NONE - 1,
			     "no directed route, of at most 63 hops, joins", manager);
	free(distances);
	return count;
}
