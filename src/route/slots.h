/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Numbers the cables that lead up a tree as if none were missing.
 *
 * Cut a tree off below some level and the rest falls into planes. Cut one level higher and each
 * plane falls apart again. A cable's slot says which of those parts it leads to, so a slot means
 * the same part at every switch of the plane. Second cables to a part come after all first ones.
 */
#pragma once

#include "route/shape.h"

#define ROUTE_SLOT_NONE UINT8_MAX

struct route_slots {
	uint8_t *of_link; /* like graph->links */
	uint8_t *count;	  /* by switch; 0 if its cables have no slots */
};

/* Returns 0 or -ENOMEM; either way the slots are to be freed. */
int route_slots_find(struct route_slots *slots, const struct route_graph *graph,
		     const struct route_shape *shape);
void route_slots_free(struct route_slots *slots);
