/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/audit.h"

#include <string.h>

struct auditor {
	const struct route_graph *graph;
	uint8_t *const *rows;
	struct route_turns *turns;
	struct route_verdict *verdict;
};

static void note_fault(struct auditor *self, uint64_t *counter, uint32_t at, uint32_t lid)
{
	++*counter;
	self->verdict->broken_node = self->graph->switches[at].node;
	self->verdict->broken_lid = (uint16_t)lid;
}

/* Returns whether the route arrives. One that cannot is no fault. */
static bool follow(struct auditor *self, uint32_t origin, uint32_t lid)
{
	const struct route_graph *graph = self->graph;
	struct route_home home = route_home_of(graph, lid);
	uint32_t at = origin;

	if (!route_reaches(graph, origin, home))
		return false;
	for (uint32_t hops = 0; at != home.at || self->rows[at][lid] != home.port; hops++) {
		at = route_next(graph, at, self->rows[at][lid]);
		if (at == ROUTE_NONE || hops == graph->switch_count) {
			note_fault(self,
				   at == ROUTE_NONE ? &self->verdict->unreachable
						    : &self->verdict->forwarding_loops,
				   origin, lid);
			return false;
		}
	}
	return true;
}

static void note_turn(struct auditor *self, uint32_t channel, uint32_t lid)
{
	uint32_t at = self->graph->to[channel];

	if (at != self->graph->homes[lid].at)
		route_turns_add(self->turns, channel, self->rows[at][lid]);
}

static bool check_entry(struct auditor *self, uint32_t at, uint32_t lid)
{
	if (!follow(self, at, lid) || at == self->graph->homes[lid].at)
		return false;
	note_turn(self, route_channel(self->graph, at, self->rows[at][lid]), lid);
	return true;
}

static void check_line(struct auditor *self, const struct route_line *line,
		       const struct route_lids *done)
{
	for (uint64_t left = line->edited & ~done->blocks[line->block]; left; left &= left - 1) {
		uint32_t lid = line->block * ROUTE_BLOCK_LIDS + (uint32_t)__builtin_ctzll(left);

		if (!check_entry(self, line->at, lid))
			continue;
		route_for_each_link (link, self->graph, line->at)
			if (self->rows[link->to][lid] == link->back_port)
				note_turn(self, link->back, lid);
	}
}

static void check_lost_cables(struct auditor *self, const struct route_graph *before, uint32_t at)
{
	const uint8_t *row = self->rows[at], *end = row + self->graph->lid_count;

	route_for_each_link (link, before, at) {
		if (route_next(self->graph, at, link->port) == link->to)
			continue;
		for (const uint8_t *entry = row; (entry = memchr(entry, link->port, end - entry));
		     entry++)
			follow(self, at, (uint32_t)(entry - row));
	}
}

static bool islands_have_joined(const struct route_graph *graph, const struct route_graph *before)
{
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (before->switches[at].island !=
		    before->switches[graph->switches[at].island].island)
			return true;
	return false;
}

/* Follows the routes to a switch's LIDs from those that had no way to it. */
static void check_new_company(struct auditor *self, const struct route_graph *before, uint32_t home)
{
	const struct route_graph *graph = self->graph;

	for (uint32_t at = 0; at < graph->switch_count; at++) {
		if (before->switches[at].island == before->switches[home].island)
			continue;
		for (uint32_t i = graph->first_target[home]; i < graph->first_target[home + 1]; i++)
			for (uint32_t offset = 0; offset < graph->targets[i].lid_count; offset++)
				follow(self, at, graph->targets[i].lid + offset);
	}
}

int route_audit(const struct route_mending *mending, const struct topo *topo,
		struct route_verdict *verdict)
{
	const struct route_graph *graph = mending->graph, *before = mending->before;
	const struct route_edits *edits = mending->edits;
	struct auditor self = { graph, edits->rows, &mending->baseline->present.turns, verdict };
	struct route_lids whole = mending->reviewed;

	*verdict = (struct route_verdict){ .broken_node = TOPO_NONE };
	for (uint32_t lid = 1; lid < graph->lid_count; lid++) {
		if (!route_home_equal(graph->homes[lid], route_home_of(before, lid)))
			route_lids_add(&whole, lid);
		if (graph->homes[lid].at == ROUTE_NONE || !route_lids_has(&whole, lid))
			continue;
		for (uint32_t at = 0; at < graph->switch_count; at++)
			check_entry(&self, at, lid);
	}
	for (size_t i = 0; i < edits->line_count; i++)
		check_line(&self, &edits->lines[i], &whole);
	for (uint32_t at = 0; at < graph->switch_count; at++)
		check_lost_cables(&self, before, at);
	if (islands_have_joined(graph, before))
		for (uint32_t at = 0; at < graph->switch_count; at++)
			check_new_company(&self, before, at);
	return route_survey_credits(verdict, self.turns,
				    &(struct route_subject){ topo, graph, edits->rows, 1, NULL });
}
