/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For most LIDs, no mixture of old and new entries has a loop, and their entries may be written at
 * any time. For the others a switch waits for every switch that changes further along its new
 * route. A packet then follows old entries until it meets a new one, and new ones from there on.
 */
#include "route/planner.h"

#include "base/array.h"
#include "route/column.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	ANY_WAVE = UINT16_MAX
};

struct planner {
	struct route_plan *plan;
	const struct route_graph *graph;
	uint8_t *const *rows;
	struct route_trace trace;
	uint8_t *before, *after;	     /* columns */
	uint32_t *counts, *queue;	     /* by switch */
	uint16_t (*waves)[ROUTE_BLOCK_LIDS]; /* by line of the current block */
	uint16_t *wave_of_write;
	size_t wave_of_write_capacity;
};

static uint64_t differences(const uint8_t *a, const uint8_t *b)
{
	uint64_t mask = 0;

	for (unsigned offset = 0; offset < ROUTE_BLOCK_LIDS; offset++)
		mask |= (uint64_t)(a[offset] != b[offset]) << offset;
	return mask;
}

static const uint8_t *wanted_block(const struct planner *planner, const struct route_line *line)
{
	return planner->rows[line->at] + (size_t)line->block * ROUTE_BLOCK_LIDS;
}

/* Peels off switches that nothing leads to. What remains lies on or behind a loop. */
static bool mixture_can_loop(struct planner *planner)
{
	const struct route_graph *graph = planner->graph;
	const uint8_t *const columns[] = { planner->before, planner->after };
	uint32_t *entering = planner->counts, peeled = 0;

	memset(entering, 0, graph->switch_count * sizeof(*entering));
	for (uint32_t at = 0; at < graph->switch_count; at++) {
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
			uint32_t next = route_next(graph, at, columns[i][at]);

			if (next != ROUTE_NONE)
				entering[next]++;
		}
	}
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (!entering[at])
			planner->queue[peeled++] = at;
	for (uint32_t done = 0; done < peeled; done++) {
		uint32_t at = planner->queue[done];

		for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
			uint32_t next = route_next(graph, at, columns[i][at]);

			if (next != ROUTE_NONE && !--entering[next])
				planner->queue[peeled++] = next;
		}
	}
	return peeled < graph->switch_count;
}

static void order_lid(struct planner *planner, const struct route_line *lines, size_t count,
		      uint32_t offset)
{
	const struct route_graph *graph = planner->graph;
	uint32_t lid = lines->block * ROUTE_BLOCK_LIDS + offset, *changes_ahead = planner->counts;
	struct route_home home = route_home_of(graph, lid);
	const struct route_trace *trace = &planner->trace;
	bool fills_gap = false, redirects = false;

	if (home.at == ROUTE_NONE)
		return;
	route_column_read(planner->after, planner->rows, graph->switch_count, lid);
	memcpy(planner->before, planner->after, graph->switch_count);
	for (size_t i = 0; i < count; i++) {
		uint8_t port = lines[i].ports[offset];

		if (port == planner->after[lines[i].at])
			continue;
		planner->before[lines[i].at] = port;
		fills_gap |= port == IB_PORT_NONE;
		redirects |= port != IB_PORT_NONE;
	}
	/* Working routes must not be sent through a switch before it has its entry. */
	if (!redirects || (!fills_gap && !mixture_can_loop(planner)))
		return;

	route_trace_column(&planner->trace, graph, planner->after, home);
	memset(changes_ahead, 0, graph->switch_count * sizeof(*changes_ahead));
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t next = trace->next[trace->order[i]];

		changes_ahead[trace->order[i]] =
			changes_ahead[next] + (planner->before[next] != planner->after[next]);
	}
	for (size_t i = 0; i < count; i++)
		planner->waves[i][offset] = (uint16_t)changes_ahead[lines[i].at];
}

static int add_write(struct planner *planner, const struct route_write *write, uint16_t wave)
{
	struct route_plan *plan = planner->plan;

	if (array_reserve(plan->writes, plan->write_capacity, plan->write_count + 1) ||
	    array_reserve(planner->wave_of_write, planner->wave_of_write_capacity,
			  plan->write_count + 1))
		return -ENOMEM;
	planner->wave_of_write[plan->write_count] = wave;
	plan->writes[plan->write_count++] = *write;
	plan->wave_count = MAX(plan->wave_count, wave + 1U);
	return 0;
}

/* One write for each wave that the line has entries in. The free entries go with the first. */
static int write_line(struct planner *planner, const struct route_line *line, const uint16_t *waves)
{
	const uint8_t *wanted = wanted_block(planner, line);
	uint64_t pending = differences(line->ports, wanted);
	struct route_write write = {
		.node = planner->graph->switches[line->at].node,
		.block = (uint16_t)line->block,
	};

	if (!planner->graph->switches[line->at].present)
		return 0;
	memcpy(write.ports, line->ports, ROUTE_BLOCK_LIDS);
	planner->plan->entries_changed += (uint64_t)__builtin_popcountll(pending);
	while (pending) {
		uint16_t wave = ANY_WAVE;

		for (uint64_t left = pending; left; left &= left - 1)
			wave = MIN(wave, waves[__builtin_ctzll(left)]);
		for (uint64_t left = pending; left; left &= left - 1) {
			int offset = __builtin_ctzll(left);

			if (waves[offset] != wave && waves[offset] != ANY_WAVE)
				continue;
			write.ports[offset] = wanted[offset];
			pending &= ~(UINT64_C(1) << offset);
		}
		if (add_write(planner, &write, wave == ANY_WAVE ? 0 : wave))
			return -ENOMEM;
	}
	return 0;
}

static int plan_block(struct planner *planner, const struct route_line *lines, size_t count)
{
	uint64_t changed = 0, changed_twice = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t mask = differences(lines[i].ports, wanted_block(planner, &lines[i]));

		changed_twice |= changed & mask;
		changed |= mask;
	}
	memset(planner->waves, 0xff, count * sizeof(*planner->waves));
	for (; changed_twice; changed_twice &= changed_twice - 1)
		order_lid(planner, lines, count, (uint32_t)__builtin_ctzll(changed_twice));
	for (size_t i = 0; i < count; i++)
		if (write_line(planner, &lines[i], planner->waves[i]))
			return -ENOMEM;
	return 0;
}

static int sort_by_wave(struct planner *planner)
{
	struct route_plan *plan = planner->plan;
	size_t start = 0, kept = 0, *ends;
	struct route_write *sorted;

	if (!plan->write_count)
		return 0;
	if (array_reserve(plan->wave_ends, plan->wave_capacity, plan->wave_count))
		return -ENOMEM;
	sorted = reallocarray(NULL, plan->write_count, sizeof(*sorted));
	if (!sorted)
		return -ENOMEM;

	ends = memset(plan->wave_ends, 0, plan->wave_count * sizeof(*ends));
	for (size_t i = 0; i < plan->write_count; i++)
		ends[planner->wave_of_write[i]]++;
	for (size_t wave = 0; wave < plan->wave_count; wave++) {
		start += ends[wave];
		ends[wave] = start - ends[wave];
	}
	for (size_t i = 0; i < plan->write_count; i++)
		sorted[ends[planner->wave_of_write[i]]++] = plan->writes[i];
	for (size_t wave = 0; wave < plan->wave_count; wave++)
		if (ends[wave] > (kept ? ends[kept - 1] : 0))
			ends[kept++] = ends[wave];

	free(plan->writes);
	plan->writes = sorted;
	plan->write_capacity = plan->write_count;
	plan->wave_count = kept;
	return 0;
}

static int planner_start(struct planner *planner)
{
	size_t size = planner->graph->switch_count + 1;

	planner->plan->write_count = 0;
	planner->plan->wave_count = 0;
	planner->plan->entries_changed = 0;
	planner->before = malloc(size);
	planner->after = malloc(size);
	planner->counts = calloc(size, sizeof(*planner->counts));
	planner->queue = calloc(size, sizeof(*planner->queue));
	planner->waves = calloc(size, sizeof(*planner->waves));
	if (!planner->rows || !planner->before || !planner->after || !planner->counts ||
	    !planner->queue || !planner->waves)
		return -ENOMEM;
	return route_trace_init(&planner->trace, planner->graph);
}

static int planner_finish(struct planner *planner, int rc)
{
	if (!rc)
		rc = sort_by_wave(planner);
	if (rc)
		route_plan_free(planner->plan);
	route_trace_free(&planner->trace);
	free(planner->wave_of_write);
	free(planner->waves);
	free(planner->queue);
	free(planner->counts);
	free(planner->after);
	free(planner->before);
	return rc;
}

int route_plan_from_lines(struct route_plan *plan, const struct route_graph *graph,
			  uint8_t *const *rows, const struct route_line *lines, size_t line_count)
{
	struct planner planner = { .plan = plan, .graph = graph, .rows = rows };
	int rc = planner_start(&planner);

	for (size_t start = 0, end = 0; !rc && start < line_count; start = end) {
		while (end < line_count && lines[end].block == lines[start].block)
			end++;
		rc = plan_block(&planner, lines + start, end - start);
	}
	return planner_finish(&planner, rc);
}

static size_t find_lines(const struct planner *planner, const struct route_tables *installed,
			 uint32_t block, struct route_line *lines)
{
	size_t count = 0, first = (size_t)block * ROUTE_BLOCK_LIDS;

	for (uint32_t at = 0; at < planner->graph->switch_count; at++) {
		const uint8_t *row = route_tables_row(installed, planner->graph->switches[at].node);
		struct route_line *line = &lines[count];

		line->at = at;
		line->block = block;
		if (row && first < installed->stride)
			memcpy(line->ports, row + first, ROUTE_BLOCK_LIDS);
		else
			memset(line->ports, IB_PORT_NONE, ROUTE_BLOCK_LIDS);
		count += memcmp(line->ports, wanted_block(planner, line), ROUTE_BLOCK_LIDS) != 0;
	}
	return count;
}

int route_plan_build(struct route_plan *plan, const struct topo *topo,
		     const struct route_tables *installed, const struct route_tables *wanted)
{
	struct route_graph graph;
	struct planner planner = { .plan = plan, .graph = &graph };
	struct route_line *lines;
	uint8_t **rows;
	int rc;

	assert(wanted->node_count >= topo->node_count);
	if (route_graph_build(&graph, topo))
		return -ENOMEM;
	planner.rows = rows = route_graph_rows(&graph, wanted);
	lines = calloc(graph.switch_count + 1, sizeof(*lines));
	rc = lines ? planner_start(&planner) : -ENOMEM;
	for (uint32_t block = 0; !rc && block < route_tables_block_count(wanted); block++)
		rc = plan_block(&planner, lines, find_lines(&planner, installed, block, lines));
	rc = planner_finish(&planner, rc);
	free(lines);
	free(rows);
	route_graph_free(&graph);
	return rc;
}

void route_plan_free(struct route_plan *plan)
{
	free(plan->writes);
	free(plan->wave_ends);
	*plan = (struct route_plan){ 0 };
}
