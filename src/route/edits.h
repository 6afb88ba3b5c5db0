/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Changes tables in place, and keeps each block as it was: for the plan, or to undo it all. */
#pragma once

#include "route/planner.h"

struct route_edits {
	uint8_t *const *rows;
	uint32_t switch_count;
	uint32_t *line_of; /* by block and switch: the line's index plus one */
	struct route_line *lines;
	size_t line_count, line_capacity;
	bool out_of_memory; /* some edits were not made */
};

/* Returns 0 or -ENOMEM; either way the edits are to be freed. */
int route_edits_init(struct route_edits *edits, uint8_t *const *rows, uint32_t switch_count,
		     uint32_t block_count);
void route_edits_free(struct route_edits *edits);

void route_edits_set(struct route_edits *edits, uint32_t at, uint32_t lid, uint8_t port);

/* Each of these two ends the editing. */
void route_edits_undo(const struct route_edits *edits);
void route_edits_sort(struct route_edits *edits);

/* Whether any entry is now other than it was. */
bool route_edits_changed(const struct route_edits *edits);
