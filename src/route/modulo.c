/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/modulo.h"

#include "base/random.h"
#include "route/slots.h"
#include "route/sort.h"
#include "route/workers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	BATCH = 128, /* destination switches that are worked on side by side, as one vector */
	FAR = UINT16_MAX - 1,
};

struct choice {
	uint32_t to;
	uint8_t port;
	uint8_t slot;
	bool backward; /* towards the back of the order */
};

/* What all threads read. */
struct layout {
	const struct route_graph *graph;
	const struct route_shape *shape;
	const uint32_t *order;
	uint8_t *const *rows;
	struct choice *choices; /* like graph->links, but in an order that switches agree on */
	struct route_slots slots;
	uint32_t *sequence;
	uint32_t *divider;
	uint32_t *first_number; /* by switch: that of its first adapter */
};

/* Hops from one switch to each destination of the batch. */
struct distances {
	uint16_t any[BATCH];
	uint16_t backward[BATCH]; /* without going towards the front */
	uint16_t taken[2]
		      [BATCH]; /* by the routes that it may start forward, and backward; or FAR */
};

struct batch {
	const struct layout *layout;
	const uint32_t *homes;
	uint32_t size;
	struct distances *distances;
	uint32_t *queue, *hops;
};

static uint32_t least_nearby(const struct route_graph *graph, const struct route_shape *shape,
			     uint32_t at, bool above, const uint32_t *values)
{
	uint32_t least = ROUTE_NONE, level = shape->level[at];

	route_for_each_link (link, graph, at)
		if (above ? shape->level[link->to] > level : shape->level[link->to] < level)
			least = MIN(least, values[link->to]);
	return least;
}

/*
 * From the top down, each level is sorted by the place of its first parent, so pods stay together.
 * A switch that has lost the cable to that parent learns of it from its siblings.
 */
int route_modulo_sequence(uint32_t *sequence, const struct route_graph *graph,
			  const struct route_shape *shape)
{
	uint32_t *place = calloc(2 * (size_t)graph->switch_count + 1, sizeof(*place));
	uint32_t *parent = place + graph->switch_count, end = graph->switch_count;

	if (!place)
		return -ENOMEM;
	memcpy(sequence, shape->by_level, end * sizeof(*sequence));
	for (uint32_t above_end = end; end;) {
		uint32_t level = shape->level[sequence[end - 1]], start = end;

		for (; start && shape->level[sequence[start - 1]] == level; start--)
			parent[sequence[start - 1]] =
				least_nearby(graph, shape, sequence[start - 1], true, place);
		for (uint32_t i = end; i < above_end; i++)
			place[sequence[i]] = least_nearby(graph, shape, sequence[i], false, parent);
		for (uint32_t i = start; i < end; i++)
			parent[sequence[i]] = least_nearby(graph, shape, sequence[i], true, place);
		qsort_r(sequence + start, end - start, sizeof(*sequence), route_compare_switches,
			parent);
		for (uint32_t i = start; i < end; i++)
			place[sequence[i]] = i;
		above_end = end;
		end = start;
	}
	free(place);
	return 0;
}

/* Sorts cables by their slots, and those with none, such as the cables down, by neighbour. */
static void sort_choices(struct layout *layout, uint32_t at, const uint32_t *rank)
{
	const struct route_graph *graph = layout->graph;
	uint32_t first = graph->switches[at].first_link, count = 0;
	uint64_t keys[IB_PORTS_MAX];

	route_for_each_link (link, graph, at) {
		keys[count] = (uint64_t)layout->slots.of_link[first + count] << 56 |
			      (uint64_t)route_link_copy(graph, at, link) << 48 |
			      (uint64_t)link->to << 8 | count;
		count++;
	}
	qsort(keys, count, sizeof(*keys), route_compare_keys);
	for (uint32_t i = 0; i < count; i++) {
		const struct route_link *link = &graph->links[first + (uint8_t)keys[i]];

		layout->choices[first + i] =
			(struct choice){ link->to, link->port, (uint8_t)(keys[i] >> 56),
					 rank[link->to] > rank[at] };
	}
}

static void find_dividers(struct layout *layout)
{
	const struct route_graph *graph = layout->graph;
	const struct route_shape *shape = layout->shape;
	uint32_t *divider = layout->divider;

	for (uint32_t i = 0; i < graph->switch_count; i++) {
		uint32_t at = shape->by_level[i], above;

		divider[at] = MAX(divider[at], 1);
		if (shape->kind == ROUTE_SHAPE_MESH)
			continue;
		above = divider[at] * route_shape_fan(shape, graph, at).up_neighbours;
		route_for_each_link (link, graph, at)
			if (shape->level[link->to] > shape->level[at])
				divider[link->to] = MAX(divider[link->to], MIN(above, UINT16_MAX));
	}
}

static int lay_out(struct layout *layout)
{
	const struct route_graph *graph = layout->graph;
	uint32_t *rank = calloc(graph->switch_count + 1, sizeof(*rank)), number = 0;

	if (!rank || route_modulo_sequence(layout->sequence, graph, layout->shape) ||
	    route_slots_find(&layout->slots, graph, layout->shape)) {
		free(rank);
		return -ENOMEM;
	}
	for (uint32_t i = 0; layout->order && i < graph->switch_count; i++)
		rank[layout->order[i]] = i;
	for (uint32_t i = 0; i < graph->switch_count; i++) {
		uint32_t at = layout->sequence[i];

		sort_choices(layout, at, rank);
		layout->first_number[at] = number;
		number += graph->switches[at].adapter_count;
	}
	find_dividers(layout);
	free(rank);
	return 0;
}

static void measure_shortest(struct batch *batch)
{
	const struct route_graph *graph = batch->layout->graph;

	for (uint32_t k = 0; k < batch->size; k++) {
		batch->queue[0] = batch->homes[k];
		route_graph_search(graph, batch->queue, 1, batch->hops);
		for (uint32_t at = 0; at < graph->switch_count; at++) {
			struct distances *own = &batch->distances[at];

			own->any[k] = (uint16_t)MIN(batch->hops[at], FAR);
			own->taken[false][k] = own->any[k];
		}
	}
}

static inline void relax(uint16_t *restrict hops, const uint16_t *restrict neighbour)
{
	for (unsigned k = 0; k < BATCH; k++)
		hops[k] = MIN(hops[k], (uint16_t)(neighbour[k] + 1));
}

/*
 * A switch that a route may enter going backward must go on so. Where that keeps it from a way
 * that is as short, it claims one more hop, which sends the routes that have a choice elsewhere.
 */
static void choose_directions(const struct layout *layout, struct distances *all, uint32_t at)
{
	const struct route_switch *self = &layout->graph->switches[at];
	const struct choice *choices = layout->choices + self->first_link;
	uint16_t forward[BATCH], entered[BATCH] = { 0 };
	struct distances *own = &all[at];

	for (unsigned k = 0; k < BATCH; k++)
		forward[k] = FAR;
	for (unsigned j = 0; j < self->link_count; j++) {
		const struct distances *earlier = &all[choices[j].to];

		if (choices[j].backward)
			continue;
		relax(forward, earlier->any);
		for (unsigned k = 0; k < BATCH; k++)
			entered[k] |= earlier->taken[true][k] == (uint16_t)(own->backward[k] + 1);
	}
	for (unsigned k = 0; k < BATCH; k++) {
		uint16_t backward = own->backward[k];

		own->taken[false][k] = !entered[k] && forward[k] <= backward ? forward[k] : FAR;
		own->taken[true][k] = entered[k] || backward <= forward[k] ? backward : FAR;
		own->any[k] = entered[k] ? backward + (forward[k] <= backward)
					 : MIN(forward[k], backward);
	}
}

static void measure_permitted(struct batch *batch)
{
	const struct layout *layout = batch->layout;
	const struct route_graph *graph = layout->graph;
	struct distances *all = batch->distances;

	for (uint32_t at = 0; at < graph->switch_count; at++)
		for (unsigned k = 0; k < BATCH; k++)
			all[at].backward[k] = FAR;
	for (uint32_t k = 0; k < batch->size; k++)
		all[batch->homes[k]].backward[k] = 0;
	for (uint32_t i = graph->switch_count; i--;) {
		const struct route_switch *self = &graph->switches[layout->order[i]];
		const struct choice *choices = layout->choices + self->first_link;

		for (unsigned j = 0; j < self->link_count; j++)
			if (choices[j].backward)
				relax(all[layout->order[i]].backward, all[choices[j].to].backward);
	}
	for (uint32_t i = 0; i < graph->switch_count; i++)
		choose_directions(layout, all, layout->order[i]);
}

/* Marks the destinations to which a choice starts a shortest permitted route. */
static inline void mark_useful(uint8_t *restrict useful, const struct distances *own,
			       const struct distances *next, bool backward)
{
	const uint16_t *hops = own->taken[backward],
		       *onward = backward ? next->backward : next->any;

	for (unsigned k = 0; k < BATCH; k++)
		useful[k] = (uint16_t)(onward[k] + 1) == hops[k];
}

/* Division by multiplication, exact for 16-bit operands. */
static inline uint64_t inverse_of(uint32_t divisor)
{
	return (UINT64_C(1) << 40) / divisor + 1;
}

struct picker {
	uint8_t ports[IB_PORTS_MAX]; /* IB_PORT_NONE in the slot of a cable that is of no use */
	uint8_t useful[IB_PORTS_MAX];
	uint32_t count, useful_count;
	uint32_t at;
	uint64_t count_inverse, divider_inverse;
};

/* The routes of a missing cable are scattered over the others, differently at each switch. */
static uint8_t stand_in(const struct picker *picker, uint32_t number)
{
	return picker
		->useful[random_mix((uint64_t)picker->at << 32 | number) % picker->useful_count];
}

/* `useful` has a row for each choice. Keeps the gaps if they are few. */
static void load_picker(struct picker *picker, const struct layout *layout, const uint8_t *useful)
{
	const struct route_switch *self = &layout->graph->switches[picker->at];
	const struct choice *choices = layout->choices + self->first_link;
	unsigned slot_count = layout->slots.count[picker->at], count = 0, slotted = 0;

	memset(picker->ports, IB_PORT_NONE, slot_count);
	for (size_t j = 0; j < self->link_count; j++) {
		if (!useful[j * (BATCH + 1)])
			continue;
		picker->useful[count++] = choices[j].port;
		if (choices[j].slot != ROUTE_SLOT_NONE) {
			picker->ports[choices[j].slot] = choices[j].port;
			slotted++;
		}
	}
	picker->useful_count = count;
	picker->count = slot_count;
	if (slotted < count || 4 * slotted < 3 * slot_count) {
		memcpy(picker->ports, picker->useful, count);
		picker->count = count;
	}
	picker->count_inverse = inverse_of(MAX(picker->count, 1));
}

static void fill_entries(const struct layout *layout, uint8_t *restrict row, uint32_t home,
			 const struct picker *picker)
{
	const struct route_graph *graph = layout->graph;
	const struct route_target *target = graph->targets + graph->first_target[home];
	const struct route_target *end = graph->targets + graph->first_target[home + 1];
	uint32_t next_number = layout->first_number[home];

	for (; target < end; target++) {
		uint32_t number = target->port ? next_number++ : home;

		for (uint32_t offset = 0; offset < target->lid_count; offset++) {
			uint64_t digits = (number + offset) * picker->divider_inverse >> 40;
			uint64_t above = digits * picker->count_inverse >> 40;
			uint8_t port = picker->ports[digits - above * picker->count];

			row[target->lid + offset] = likely(port != IB_PORT_NONE)
							    ? port
							    : stand_in(picker, number + offset);
		}
	}
}

static void fill_own_entries(const struct route_graph *graph, uint8_t *row, uint32_t at)
{
	for (uint32_t i = graph->first_target[at]; i < graph->first_target[at + 1]; i++)
		memset(row + graph->targets[i].lid, graph->targets[i].port,
		       graph->targets[i].lid_count);
}

/* Neighbouring destinations mostly share their useful ports, which are then listed once. */
static void fill_row(const struct batch *batch, uint32_t at)
{
	const struct layout *layout = batch->layout;
	const struct route_switch *self = &layout->graph->switches[at];
	const struct choice *choices = layout->choices + self->first_link;
	struct picker picker = { .at = at, .divider_inverse = inverse_of(layout->divider[at]) };
	uint8_t useful[IB_PORTS_MAX][BATCH + 1], differs[BATCH] = { 1 };

	for (unsigned j = 0; j < self->link_count; j++) {
		useful[j][0] = 0;
		mark_useful(useful[j] + 1, &batch->distances[at], &batch->distances[choices[j].to],
			    choices[j].backward);
		for (unsigned k = 0; k < BATCH; k++)
			differs[k] |= useful[j][k] ^ useful[j][k + 1];
	}
	for (uint32_t k = 0; k < batch->size; k++) {
		if (differs[k])
			load_picker(&picker, layout, (const uint8_t *)useful + k + 1);
		if (batch->homes[k] == at)
			fill_own_entries(layout->graph, layout->rows[at], at);
		else if (picker.useful_count)
			fill_entries(layout, layout->rows[at], batch->homes[k], &picker);
	}
}

static void route_batch(struct batch *batch)
{
	uint32_t switch_count = batch->layout->graph->switch_count;

	if (batch->layout->order)
		measure_permitted(batch);
	else
		measure_shortest(batch);
	for (uint32_t at = 0; at < switch_count; at++)
		fill_row(batch, at);
}

static int route_batches(void *context, struct route_jobs *jobs)
{
	const struct layout *layout = context;
	uint32_t switch_count = layout->graph->switch_count;
	struct batch batch = {
		.layout = layout,
		.distances = calloc(switch_count, sizeof(*batch.distances)),
		.queue = calloc(switch_count, sizeof(*batch.queue)),
		.hops = calloc(switch_count, sizeof(*batch.hops)),
	};
	int rc = batch.distances && batch.queue && batch.hops ? 0 : -ENOMEM;
	unsigned job;

	while (!rc && route_jobs_take(jobs, &job)) {
		batch.homes = layout->sequence + (size_t)job * BATCH;
		batch.size = MIN(switch_count - job * BATCH, BATCH);
		route_batch(&batch);
	}
	free(batch.hops);
	free(batch.queue);
	free(batch.distances);
	return rc;
}

int route_modulo(const struct route_graph *graph, const struct route_shape *shape,
		 const uint32_t *order, uint8_t *const *rows, unsigned threads)
{
	size_t size = graph->switch_count + 1;
	struct layout layout = {
		.graph = graph,
		.shape = shape,
		.order = order,
		.rows = rows,
		.choices = calloc(graph->link_count + 1, sizeof(*layout.choices)),
		.sequence = calloc(size, sizeof(*layout.sequence)),
		.divider = calloc(size, sizeof(*layout.divider)),
		.first_number = calloc(size, sizeof(*layout.first_number)),
	};
	int rc = -ENOMEM;

	if (layout.choices && layout.sequence && layout.divider && layout.first_number)
		rc = lay_out(&layout);
	if (!rc)
		rc = route_workers_run(threads, DIV_ROUND_UP(graph->switch_count, BATCH),
				       route_batches, &layout);
	route_slots_free(&layout.slots);
	free(layout.first_number);
	free(layout.divider);
	free(layout.sequence);
	free(layout.choices);
	return rc;
}
