/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/order.h"

#include "route/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct seating {
	const struct route_graph *graph;
	uint32_t *former, *rank;
	bool *called, *started; /* by switch, and by island */
	struct route_heap waiting;
};

/* Each island's first switch is called at the start, and every other by its first neighbour. */
static void seat(struct seating *self, uint32_t *order)
{
	const struct route_graph *graph = self->graph;

	for (uint32_t i = 0; i < graph->switch_count; i++) {
		uint32_t at = self->former[i];

		self->rank[at] = i;
		if (self->started[graph->switches[at].island])
			continue;
		self->started[graph->switches[at].island] = true;
		self->called[at] = true;
		route_heap_push(&self->waiting, i);
	}
	for (; self->waiting.count; order++) {
		*order = self->former[route_heap_pop(&self->waiting)];
		route_for_each_link (link, graph, *order) {
			if (!self->called[link->to])
				route_heap_push(&self->waiting, self->rank[link->to]);
			self->called[link->to] = true;
		}
	}
}

int route_order_mend(uint32_t *order, const struct route_graph *graph)
{
	size_t count = graph->switch_count;
	struct seating self = {
		.graph = graph,
		.former = calloc(count + 1, sizeof(*self.former)),
		.rank = calloc(count + 1, sizeof(*self.rank)),
		.called = calloc(count + 1, sizeof(*self.called)),
		.started = calloc(count + 1, sizeof(*self.started)),
		.waiting.keys = calloc(count + 1, sizeof(*self.waiting.keys)),
	};
	int rc = -ENOMEM;

	if (self.former && self.rank && self.called && self.started && self.waiting.keys) {
		memcpy(self.former, order, count * sizeof(*order));
		seat(&self, order);
		rc = memcmp(self.former, order, count * sizeof(*order)) != 0;
	}
	free(self.waiting.keys);
	free(self.started);
	free(self.called);
	free(self.rank);
	free(self.former);
	return rc;
}
