/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/edits.h"

#include "base/array.h"
#include "route/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int route_edits_init(struct route_edits *edits, uint8_t *const *rows, uint32_t switch_count,
		     uint32_t block_count)
{
	*edits = (struct route_edits){
		.rows = rows,
		.switch_count = switch_count,
		.line_of = calloc((size_t)switch_count * block_count + 1, sizeof(*edits->line_of)),
	};
	return edits->line_of ? 0 : -ENOMEM;
}

void route_edits_free(struct route_edits *edits)
{
	free(edits->lines);
	free(edits->line_of);
	*edits = (struct route_edits){ 0 };
}

static uint8_t *block_of(const struct route_edits *edits, const struct route_line *line)
{
	return edits->rows[line->at] + (size_t)line->block * ROUTE_BLOCK_LIDS;
}

void route_edits_set(struct route_edits *edits, uint32_t at, uint32_t lid, uint8_t port)
{
	uint32_t block = lid / ROUTE_BLOCK_LIDS;
	uint32_t *index = &edits->line_of[(size_t)block * edits->switch_count + at];

	if (edits->rows[at][lid] == port)
		return;
	if (!*index) {
		struct route_line *line;

		if (array_reserve(edits->lines, edits->line_capacity, edits->line_count + 1)) {
			edits->out_of_memory = true;
			return;
		}
		line = &edits->lines[edits->line_count++];
		*line = (struct route_line){ .at = at, .block = block };
		memcpy(line->ports, block_of(edits, line), ROUTE_BLOCK_LIDS);
		*index = (uint32_t)edits->line_count;
	}
	edits->lines[*index - 1].edited |= UINT64_C(1) << (lid % ROUTE_BLOCK_LIDS);
	edits->rows[at][lid] = port;
}

void route_edits_undo(const struct route_edits *edits)
{
	for (size_t i = 0; i < edits->line_count; i++)
		memcpy(block_of(edits, &edits->lines[i]), edits->lines[i].ports, ROUTE_BLOCK_LIDS);
}

static int compare_lines(const void *a, const void *b)
{
	const struct route_line *left = a, *right = b;

	return COMPARE(left->block, right->block) ?: COMPARE(left->at, right->at);
}

void route_edits_sort(struct route_edits *edits)
{
	if (edits->line_count)
		qsort(edits->lines, edits->line_count, sizeof(*edits->lines), compare_lines);
}

bool route_edits_changed(const struct route_edits *edits)
{
	for (size_t i = 0; i < edits->line_count; i++)
		if (memcmp(block_of(edits, &edits->lines[i]), edits->lines[i].ports,
			   ROUTE_BLOCK_LIDS) != 0)
			return true;
	return false;
}
