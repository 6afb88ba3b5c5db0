/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/slots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A plane is named by one of its switches. */
struct plane {
	uint32_t parent; /* in the forest of switches that are known to be joined */
	uint32_t above;	 /* a switch's plane before this level was joined to it */
	uint32_t number; /* of such a plane, among the parts of the one that it is now in */
	uint32_t parts, copies;
};

struct slotter {
	struct route_slots *slots;
	const struct route_graph *graph;
	const struct route_shape *shape;
	struct plane *planes;
};

static uint32_t plane_of(struct plane *planes, uint32_t at)
{
	while (planes[at].parent != at)
		at = planes[at].parent = planes[planes[at].parent].parent;
	return at;
}

static bool leads_up(const struct slotter *self, uint32_t at, const struct route_link *link)
{
	return self->shape->level[link->to] > self->shape->level[at];
}

/* The level is by_level[start] to by_level[end - 1], and all after it are higher. */
static void join_level(struct slotter *self, uint32_t start, uint32_t end)
{
	const uint32_t *by_level = self->shape->by_level;
	struct plane *planes = self->planes;

	for (uint32_t i = end; i < self->graph->switch_count; i++) {
		struct plane *own = &planes[by_level[i]];

		own->above = plane_of(planes, by_level[i]);
		own->parts = 0;
		own->copies = 0;
	}
	for (uint32_t i = start; i < end; i++) {
		route_for_each_link (link, self->graph, by_level[i])
			if (leads_up(self, by_level[i], link))
				planes[plane_of(planes, by_level[i])].parent =
					plane_of(planes, link->to);
	}
	for (uint32_t i = end; i < self->graph->switch_count; i++)
		if (planes[by_level[i]].above == by_level[i])
			planes[by_level[i]].number = planes[plane_of(planes, by_level[i])].parts++;
}

static void number_cables(struct slotter *self, uint32_t at)
{
	const struct route_graph *graph = self->graph;
	struct plane *plane = &self->planes[plane_of(self->planes, at)];
	uint8_t copies[IB_PORTS_MAX] = { 0 };

	if (plane->parts > IB_PORTS_MAX)
		return;
	route_for_each_link (link, graph, at) {
		uint32_t part = self->planes[self->planes[link->to].above].number;

		if (!leads_up(self, at, link))
			continue;
		self->slots->of_link[link - graph->links] =
			(uint8_t)MIN(copies[part] * plane->parts + part, ROUTE_SLOT_NONE);
		copies[part]++;
		plane->copies = MAX(plane->copies, copies[part]);
	}
}

static void count_slots(struct slotter *self, uint32_t at)
{
	const struct plane *plane = &self->planes[plane_of(self->planes, at)];
	const struct route_switch *own = &self->graph->switches[at];

	if (plane->parts * plane->copies <= IB_PORTS_MAX)
		self->slots->count[at] = (uint8_t)(plane->parts * plane->copies);
	else
		memset(self->slots->of_link + own->first_link, ROUTE_SLOT_NONE, own->link_count);
}

static void find_slots(struct slotter *self)
{
	const uint32_t *by_level = self->shape->by_level, *level = self->shape->level;
	uint32_t end = self->graph->switch_count;

	for (uint32_t at = 0; at < end; at++)
		self->planes[at].parent = at;
	for (uint32_t start = end; end; end = start) {
		while (start && level[by_level[start - 1]] == level[by_level[end - 1]])
			start--;
		join_level(self, start, end);
		for (uint32_t i = start; i < end; i++)
			number_cables(self, by_level[i]);
		for (uint32_t i = start; i < end; i++)
			count_slots(self, by_level[i]);
	}
}

int route_slots_find(struct route_slots *slots, const struct route_graph *graph,
		     const struct route_shape *shape)
{
	struct slotter self = { slots, graph, shape,
				calloc(graph->switch_count + 1, sizeof(struct plane)) };
	bool ready;

	slots->of_link = malloc(graph->link_count + 1);
	slots->count = calloc(graph->switch_count + 1, 1);
	ready = self.planes && slots->of_link && slots->count;
	if (ready)
		memset(slots->of_link, ROUTE_SLOT_NONE, graph->link_count);
	if (ready && shape->kind != ROUTE_SHAPE_MESH)
		find_slots(&self);
	free(self.planes);
	return ready ? 0 : -ENOMEM;
}

void route_slots_free(struct route_slots *slots)
{
	free(slots->count);
	free(slots->of_link);
	*slots = (struct route_slots){ 0 };
}
