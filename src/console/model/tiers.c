/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Ranks switches by their distance from the leaves. A spine may have a host or two of its own, for
 * management, so not every switch with a host is a leaf. Cables that are down count, so that the
 * map keeps its shape.
 */
#include "console/model/view.h"

#include <errno.h>
#include <stdlib.h>

enum {
	/* A switch is surely a leaf with this share of the fullest one's hosts. */
	SURE_LEAF_DIVISOR = 4
};

static unsigned count_hosts(const struct view *view, uint32_t node)
{
	unsigned count = 0;

	if (!topo_is_switch(view->topo, node))
		return 0;
	topo_for_each_port (port, view->topo, node) {
		uint32_t other = view_neighbour(view, port);

		count += other != TOPO_NONE && !topo_is_switch(view->topo, other) &&
			 !view->nodes[other].inner;
	}
	return count;
}

static bool touches_leaf(const struct view *view, uint32_t node)
{
	topo_for_each_port (port, view->topo, node) {
		uint32_t other = view_neighbour(view, port);

		if (other != TOPO_NONE && view->nodes[other].tier == 1)
			return true;
	}
	return false;
}

static uint32_t find_leaves(struct view *view, uint32_t *queue)
{
	uint32_t count = 0;
	unsigned most = 0;

	for (uint32_t node = 0; node < view->topo->node_count; node++) {
		unsigned hosts = count_hosts(view, node);

		most = MAX(most, hosts);
	}
	for (int sure = 1; sure >= 0; sure--) {
		for (uint32_t node = 0; node < view->topo->node_count; node++) {
			unsigned hosts = view->nodes[node].tier ? 0 : count_hosts(view, node);

			if (hosts &&
			    (sure ? hosts * SURE_LEAF_DIVISOR > most : !touches_leaf(view, node))) {
				view->nodes[node].tier = 1;
				queue[count++] = node;
			}
		}
	}
	return count;
}

int view_assign_tiers(struct view *view)
{
	const struct topo *topo = view->topo;
	uint32_t *queue = calloc(topo->node_count + 1, sizeof(*queue)), count;

	if (!queue)
		return -ENOMEM;
	count = find_leaves(view, queue);
	for (uint32_t next = 0; next < count; next++) {
		uint32_t node = queue[next];

		topo_for_each_port (port, topo, node) {
			uint32_t other = view_neighbour(view, port);

			if (other == TOPO_NONE || !topo_is_switch(topo, other) ||
			    view->nodes[other].tier)
				continue;
			view->nodes[other].tier =
				(uint8_t)MIN(view->nodes[node].tier + 1, UINT8_MAX);
			queue[count++] = other;
		}
	}
	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (topo_is_switch(topo, node) && !view->nodes[node].tier)
			view->nodes[node].tier = 1;
	}
	free(queue);
	return 0;
}
