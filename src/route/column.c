/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/column.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int route_trace_init(struct route_trace *trace, const struct route_graph *graph)
{
	size_t count = graph->switch_count + 1;

	*trace = (struct route_trace){
		.fate = calloc(count, sizeof(*trace->fate)),
		.next = calloc(count, sizeof(*trace->next)),
		.order = calloc(count, sizeof(*trace->order)),
		.trail = calloc(count, sizeof(*trace->trail)),
	};
	if (trace->fate && trace->next && trace->order && trace->trail)
		return 0;
	route_trace_free(trace);
	return -ENOMEM;
}

void route_trace_free(struct route_trace *trace)
{
	free(trace->fate);
	free(trace->next);
	free(trace->order);
	free(trace->trail);
	*trace = (struct route_trace){ 0 };
}

void route_trace_column(struct route_trace *trace, const struct route_graph *graph,
			const uint8_t *column, struct route_home home)
{
	uint32_t *next = trace->next, *order = trace->order, *trail = trace->trail;
	uint32_t nowhere = graph->switch_count, count = 0;
	uint8_t *fate = trace->fate;

	for (uint32_t at = 0; at < nowhere; at++) {
		uint32_t to = route_next(graph, at, column[at]);

		next[at] = MIN(to, nowhere);
	}
	memset(fate, ROUTE_FATE_UNKNOWN, nowhere);
	fate[nowhere] = ROUTE_FATE_LOST;
	if (column[home.at] == home.port) {
		fate[home.at] = ROUTE_FATE_ARRIVES;
		order[count++] = home.at;
	}

	for (uint32_t origin = 0; origin < nowhere; origin++) {
		uint32_t at = origin, length = 0;
		uint8_t end;

		/* A route that meets its own trail loops, so the trail is marked as if it did. */
		for (; fate[at] == ROUTE_FATE_UNKNOWN; at = next[at]) {
			fate[at] = ROUTE_FATE_LOOPS;
			trail[length++] = at;
		}
		end = fate[at];
		while (length) {
			at = trail[--length];
			fate[at] = end;
			order[count] = at;
			count += end == ROUTE_FATE_ARRIVES;
		}
	}
	trace->count = count;
}

void route_columns_read(uint8_t *columns, uint8_t *const *rows, uint32_t switch_count,
			uint32_t first, uint64_t wanted)
{
	enum {
		AHEAD = 16
	};

	for (uint32_t at = 0; at < switch_count; at++) {
		const uint8_t *block = rows[at] + first;

		if (at + AHEAD < switch_count)
			__builtin_prefetch(rows[at + AHEAD] + first);
		for (uint64_t left = wanted; left; left &= left - 1) {
			size_t offset = (size_t)__builtin_ctzll(left);

			columns[offset * switch_count + at] = block[offset];
		}
	}
}
