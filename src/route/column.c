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
		.hops = calloc(count, sizeof(*trace->hops)),
	};
	if (trace->fate && trace->next && trace->order && trace->trail && trace->hops)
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
	free(trace->hops);
	*trace = (struct route_trace){ 0 };
}

/*
 * Fills `next`, and says whether each route is as long as in the last column, which had the same
 * home. Then everything else still holds. That is usual, and this loop has no branch to miss.
 */
static bool take_entries(struct route_trace *trace, const struct route_graph *graph,
			 const uint8_t *column)
{
	uint32_t *next = trace->next, nowhere = graph->switch_count, misfits = 0;
	const uint32_t *hops = trace->hops;

	for (uint32_t at = 0; at < nowhere; at++) {
		uint32_t to = route_next(graph, at, column[at]);

		next[at] = to = MIN(to, nowhere);
		misfits += hops[at] != hops[to] + 1;
	}
	return misfits == 1; /* the home */
}

/* Each fate has a range of hops to itself, so that take_entries() cannot mistake one for another.
 */
static void follow_routes(struct route_trace *trace, uint32_t nowhere)
{
	uint32_t *trail = trace->trail, *hops = trace->hops, count = trace->count;
	const uint32_t *next = trace->next;
	uint8_t *fate = trace->fate;

	for (uint32_t origin = 0; origin < nowhere; origin++) {
		uint32_t at = origin, length = 0, distance;
		uint8_t end;

		/* A route that meets its own trail loops, so the trail is marked as if it did. */
		for (; fate[at] == ROUTE_FATE_UNKNOWN; at = next[at]) {
			fate[at] = ROUTE_FATE_LOOPS;
			trail[length++] = at;
		}
		end = fate[at];
		distance = end == ROUTE_FATE_LOOPS ? 3 * nowhere : hops[at];
		while (length) {
			at = trail[--length];
			fate[at] = end;
			hops[at] = ++distance;
			count += end == ROUTE_FATE_ARRIVES;
		}
	}
	trace->count = count;
}

static void sort_by_hops(struct route_trace *trace, uint32_t nowhere)
{
	uint32_t *starts = memset(trace->trail, 0, (trace->count + 1) * sizeof(*starts));

	for (uint32_t at = 0; at < nowhere; at++)
		if (trace->fate[at] == ROUTE_FATE_ARRIVES)
			starts[trace->hops[at] + 1]++;
	for (uint32_t hops = 1; hops < trace->count && starts[hops]; hops++)
		starts[hops] += starts[hops - 1];
	for (uint32_t at = 0; at < nowhere; at++)
		if (trace->fate[at] == ROUTE_FATE_ARRIVES)
			trace->order[starts[trace->hops[at]]++] = at;
}

void route_trace_column(struct route_trace *trace, const struct route_graph *graph,
			const uint8_t *column, struct route_home home)
{
	uint32_t nowhere = graph->switch_count;
	bool delivers = column[home.at] == home.port;

	if (take_entries(trace, graph, column) && delivers && trace->count &&
	    trace->order[0] == home.at)
		return;
	memset(trace->fate, ROUTE_FATE_UNKNOWN, nowhere);
	trace->fate[nowhere] = ROUTE_FATE_LOST;
	trace->hops[nowhere] = nowhere;
	trace->count = delivers;
	if (delivers) {
		trace->fate[home.at] = ROUTE_FATE_ARRIVES;
		trace->hops[home.at] = 0;
	}
	follow_routes(trace, nowhere);
	sort_by_hops(trace, nowhere);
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
