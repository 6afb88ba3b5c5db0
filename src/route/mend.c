/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/mend.h"

#include "base/array.h"
#include "route/grow.h"
#include "route/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	SEARCH_STEPS = 30000000,     /* for new turns, in one repair */
	NEWCOMER_STEPS = 50000000,   /* new LIDs times links */
	NEWCOMERS_ALWAYS_TAKEN = 32, /* ports */
};

struct mender {
	struct route_mending *task;
	const struct route_graph *graph;
	struct route_edits *edits;
	uint8_t *const *rows;
	const struct route_state *ideal;
	float *load;

	/* The routes that `load` counts at the start. */
	const struct route_graph *past;
	uint8_t *const *past_rows;

	struct route_gate gate;
	struct route_tolls tolls;
	struct route_grower grower;
	struct route_trace trace;
	uint8_t *column;
	uint64_t *breaks; /* entries that name a dead port: the LID, then 32 bits of switch */
	size_t break_count, break_capacity;
};

static void set_entry(struct mender *self, uint32_t at, uint32_t lid, uint8_t port)
{
	route_lids_add(&self->task->baseline->strayed, lid);
	route_edits_set(self->edits, at, lid, port);
}

/* Adds the routes of one switch's adapters to the loads, or with a sign of -1 takes them out. */
static void count_routes(struct mender *self, uint32_t at, uint32_t lid, float sign)
{
	const struct route_graph *graph = sign < 0 ? self->past : self->graph;
	uint8_t *const *rows = sign < 0 ? self->past_rows : self->rows;
	float routes = sign * (float)graph->switches[at].adapter_count;

	if (routes == 0 || !route_home_of(graph, lid).port)
		return;
	for (uint32_t hops = 0; hops < graph->switch_count; hops++) {
		uint32_t next = route_next(graph, at, rows[at][lid]);
		float *load;

		if (next == ROUTE_NONE)
			return;
		load = &self->load[route_channel(graph, at, rows[at][lid])];
		*load = MAX(*load + routes, 0.0F);
		at = next;
	}
}

static void count_column(struct mender *self, uint32_t lid, float sign)
{
	for (uint32_t at = 0; at < self->graph->switch_count; at++)
		count_routes(self, at, lid, sign);
}

static bool is_at_ideal_home(const struct mender *self, uint32_t lid)
{
	struct route_home home = route_home_of(self->graph, lid);

	return home.at != ROUTE_NONE &&
	       route_home_equal(home, route_home_of(&self->ideal->graph, lid));
}

static void rewind_block(struct mender *self, uint32_t first, uint64_t strayed)
{
	uint64_t at_home = 0;

	for (unsigned offset = 0; offset < ROUTE_BLOCK_LIDS; offset++)
		at_home |= (uint64_t)is_at_ideal_home(self, first + offset) << offset;
	for (uint32_t at = 0; at < self->graph->switch_count; at++) {
		const uint8_t *ideal = self->ideal->rows[at];
		uint64_t left =
			self->task->before->switches[at].present ? strayed & at_home : at_home;

		if (!self->graph->switches[at].present)
			continue;
		for (; left; left &= left - 1) {
			uint32_t lid = first + (uint32_t)__builtin_ctzll(left);

			if (self->rows[at][lid] != ideal[lid])
				route_edits_set(self->edits, at, lid, ideal[lid]);
		}
	}
	self->task->baseline->strayed.blocks[first / ROUTE_BLOCK_LIDS] &= ~at_home;
}

static int note_breaks(struct mender *self, uint32_t at, uint8_t port)
{
	const uint8_t *row = self->rows[at], *end = row + self->graph->lid_count;

	for (const uint8_t *entry = row; (entry = memchr(entry, port, end - entry)); entry++) {
		if (array_reserve(self->breaks, self->break_capacity, self->break_count + 1))
			return -ENOMEM;
		self->breaks[self->break_count++] = (uint64_t)(entry - row) << 32 | at;
	}
	return 0;
}

static int find_breaks(struct mender *self)
{
	for (uint32_t at = 0; at < self->graph->switch_count; at++) {
		route_for_each_link (link, self->past, at)
			if (route_next(self->graph, at, link->port) == ROUTE_NONE &&
			    self->graph->switches[at].present && note_breaks(self, at, link->port))
				return -ENOMEM;
	}
	if (self->break_count)
		qsort(self->breaks, self->break_count, sizeof(*self->breaks), route_compare_keys);
	return 0;
}

static void clear_loosened(struct mender *self, uint32_t lid)
{
	const struct route_grower *grower = &self->grower;

	for (uint32_t i = 0; i < grower->loosened_count; i++)
		count_routes(self, grower->loosened[i], lid, -1);
	for (uint32_t i = 0; i < grower->loosened_count; i++)
		set_entry(self, grower->loosened[i], lid, IB_PORT_NONE);
}

static int store_grown(struct mender *self, uint32_t lid)
{
	const struct route_grower *grower = &self->grower;

	for (uint32_t i = 0; i < grower->loosened_count; i++)
		set_entry(self, grower->loosened[i], lid, grower->twigs[grower->loosened[i]].port);
	return self->edits->out_of_memory ? -ENOMEM : 0;
}

/* Loosens the broken switches that are cut off from the LID, or else the others. */
static void loosen_breaks(struct mender *self, const uint64_t *breaks, size_t count, bool cut_off)
{
	uint32_t lid = (uint32_t)(breaks[0] >> 32);

	route_grower_begin(&self->grower, lid);
	for (size_t i = 0; i < count; i++)
		if (route_reaches(self->graph, (uint32_t)breaks[i], self->grower.home) != cut_off)
			route_grower_loosen(&self->grower, (uint32_t)breaks[i]);
}

static int mend_breaks(struct mender *self, const uint64_t *breaks, size_t count)
{
	const struct route_grower *grower = &self->grower;
	uint32_t lid = (uint32_t)(breaks[0] >> 32);
	int rc;

	loosen_breaks(self, breaks, count, true);
	clear_loosened(self, lid);
	loosen_breaks(self, breaks, count, false);
	for (uint32_t i = 0; i < grower->loosened_count; i++)
		count_routes(self, grower->loosened[i], lid, -1);
	if (!route_grower_grow(&self->grower))
		return -EDEADLK;
	rc = store_grown(self, lid);
	for (uint32_t i = 0; i < grower->loosened_count; i++)
		count_routes(self, grower->loosened[i], lid, 1);
	return rc;
}

static bool turn_passes(struct mender *self, uint32_t at, struct route_home home)
{
	uint32_t next = self->trace.next[at];

	if (!home.port && self->task->baseline->present.cover >= ROUTE_COVER_CHECKED)
		return true;
	return at == home.at || next == home.at ||
	       route_gate_pass(&self->gate, route_channel(self->graph, at, self->column[at]),
			       self->column[next]);
}

/* Keeps what is sound of the entries in `source`, whatever they are, and grows the rest. */
static int review_column(struct mender *self, uint32_t lid, uint8_t *const *source)
{
	const struct route_graph *graph = self->graph;
	struct route_home home = graph->homes[lid];
	int rc;

	route_lids_add(&self->task->reviewed, lid);
	route_column_read(self->column, source, graph->switch_count, lid);
	self->column[home.at] = home.port;
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (graph->switches[at].present)
			set_entry(self, at, lid,
				  route_reaches(graph, at, home) ? self->column[at] : IB_PORT_NONE);
	if (self->edits->out_of_memory)
		return -ENOMEM;

	route_trace_column(&self->trace, graph, self->column, home);
	route_grower_begin(&self->grower, lid);
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (route_reaches(graph, at, home) &&
		    (self->trace.fate[at] != ROUTE_FATE_ARRIVES || !turn_passes(self, at, home)))
			route_grower_loosen(&self->grower, at);
	if (!route_grower_grow(&self->grower))
		return -EDEADLK;
	rc = store_grown(self, lid);
	count_column(self, lid, 1);
	return rc;
}

static bool has_moved(const struct mender *self, uint32_t lid)
{
	return !route_home_equal(route_home_of(self->past, lid), route_home_of(self->graph, lid));
}

static bool is_faulty(const struct mender *self, uint32_t lid)
{
	return route_lids_has(&self->task->baseline->faulty, lid);
}

/* For a LID that has come, gone or moved, or whose adopted routes are not sound. */
static int replace_column(struct mender *self, uint32_t lid)
{
	count_column(self, lid, -1);
	if (route_home_of(self->graph, lid).at != ROUTE_NONE)
		return review_column(self, lid,
				     is_at_ideal_home(self, lid) ? self->ideal->rows : self->rows);
	if (route_home_of(self->task->before, lid).at != ROUTE_NONE)
		for (uint32_t at = 0; at < self->graph->switch_count; at++)
			set_entry(self, at, lid, IB_PORT_NONE);
	return self->edits->out_of_memory ? -ENOMEM : 0;
}

static bool has_too_many_newcomers(const struct mender *self)
{
	const struct route_graph *graph = self->graph;
	uint32_t target_count = graph->first_target[graph->switch_count], ports = 0;
	uint64_t lids = 0;

	for (uint32_t i = 0; i < target_count; i++) {
		uint32_t lid = graph->targets[i].lid;

		if (is_faulty(self, lid) ||
		    (has_moved(self, lid) && !is_at_ideal_home(self, lid))) {
			ports++;
			lids += graph->targets[i].lid_count;
		}
	}
	if (ports == target_count)
		return ports;
	return ports > NEWCOMERS_ALWAYS_TAKEN &&
	       (ports > target_count / 2 || lids * graph->link_count > NEWCOMER_STEPS);
}

/* Turns are scarce, so LIDs that have a tree go before those that are free to grow any. */
static int mend_lids(struct mender *self)
{
	uint32_t lid_count = MAX(MAX(self->past->lid_count, self->graph->lid_count),
				 self->task->before->lid_count);
	int rc = 0;

	for (size_t start = 0, end = 0; !rc && start < self->break_count; start = end) {
		uint32_t lid = (uint32_t)(self->breaks[start] >> 32);

		while (end < self->break_count && self->breaks[end] >> 32 == lid)
			end++;
		if (self->graph->homes[lid].at != ROUTE_NONE && !has_moved(self, lid) &&
		    !is_faulty(self, lid))
			rc = mend_breaks(self, self->breaks + start, end - start);
	}
	for (uint32_t lid = 1; !rc && lid < lid_count; lid++)
		if (has_moved(self, lid) || is_faulty(self, lid) ||
		    (route_home_of(self->graph, lid).at == ROUTE_NONE &&
		     route_home_of(self->task->before, lid).at != ROUTE_NONE))
			rc = replace_column(self, lid);
	return rc;
}

static int mend(struct mender *self)
{
	struct route_baseline *baseline = self->task->baseline;
	int rc;

	if (has_too_many_newcomers(self))
		return -E2BIG;
	for (uint32_t lid = 0; self->task->rewind && lid < self->graph->lid_count;
	     lid += ROUTE_BLOCK_LIDS)
		rewind_block(self, lid, baseline->strayed.blocks[lid / ROUTE_BLOCK_LIDS]);
	if (self->edits->out_of_memory ||
	    route_baseline_lose_cables(baseline, self->past, self->graph))
		return -ENOMEM;

	self->grower.shun_new_turns = baseline->present.cover == ROUTE_COVER_ORDER;
	route_turns_copy(&self->gate.open, &baseline->present.turns);
	self->gate.step_limit = SEARCH_STEPS;
	rc = find_breaks(self);
	if (!rc)
		rc = mend_lids(self);
	route_turns_copy(&baseline->present.turns, &self->gate.open);
	return rc;
}

int route_mend(struct route_mending *mending)
{
	struct route_baseline *baseline = mending->baseline;
	const struct route_graph *graph = mending->graph;
	uint8_t *const *rows = mending->edits->rows;
	struct mender self = {
		.task = mending,
		.graph = graph,
		.edits = mending->edits,
		.rows = rows,
		.ideal = &baseline->state,
		.load = baseline->present.load,
		.past = mending->rewind ? &baseline->state.graph : mending->before,
		.past_rows = mending->rewind ? baseline->state.rows : rows,
		.column = malloc(graph->switch_count + 1),
	};
	int rc = -ENOMEM;

	self.grower = (struct route_grower){
		.graph = graph,
		.rows = rows,
		.gate = &self.gate,
		.tolls = &self.tolls,
		.load = self.load,
	};
	if (self.column && !route_gate_init(&self.gate, graph) &&
	    !route_tolls_init(&self.tolls, graph) && !route_grower_init(&self.grower) &&
	    !route_trace_init(&self.trace, graph))
		rc = mend(&self);
	free(self.breaks);
	route_trace_free(&self.trace);
	route_grower_free(&self.grower);
	route_tolls_free(&self.tolls);
	route_gate_free(&self.gate);
	free(self.column);
	return rc;
}
