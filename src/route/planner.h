/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Builds a plan block by block, from the switches whose entries differ. */
#pragma once

#include "route/graph.h"
#include "route/plan.h"

/* One switch's block as it is installed. */
struct route_line {
	uint32_t at;
	uint32_t block;
	uint64_t edited; /* a bit for each entry; the planner does not need it */
	uint8_t ports[ROUTE_BLOCK_LIDS];
};

/*
 * Replaces `plan` by the way to `rows` from tables that are the same but for `lines`, which are
 * sorted by block. Returns 0 or -ENOMEM.
 */
int route_plan_from_lines(struct route_plan *plan, const struct route_graph *graph,
			  uint8_t *const *rows, const struct route_line *lines, size_t line_count);
