/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/refine.h"

#include "route/balance.h"
#include "route/modulo.h"
#include "route/survey.h"

#include <errno.h>
#include <stdlib.h>

/* How long to go on: a small fabric can afford to chase small gains. */
struct effort {
	uint64_t pass_steps_max;
	unsigned passes;
	float gain_min;	       /* a pass that gains a smaller share of all tolls is the last */
	uint64_t search_steps; /* for turns that the order does not permit */
	bool thrifty;	       /* works only where a sample, or the last pass, shows a gain */
};

static const struct effort efforts[] = {
	{ 2000000, 16, 0.0002F, 20000000, false },
	{ 12000000, 8, 0.002F, 20000000, false },
	{ UINT64_MAX, 4, 0.02F, 0, true },
};

#define SURCHARGE      2.0F
#define THRESHOLD      0.8F  /* of the busiest link's load */
#define SETTLED_GAIN   0.02F /* of one destination's tolls */
#define PROBE_GAIN_MIN 0.005F

enum {
	PASSES_IN_ORDER = 2, /* before the first that may open other turns */
	PROBE_STRIDE = 37,   /* a prime, so as not to fall in step with the leaves */
	SIBLINGS_SHUNNED = 7,
};

struct destination {
	const struct route_target *target;
	uint32_t at;
	bool read;    /* its column is out of the rows */
	bool settled; /* its last turn gained little */
};

struct refiner {
	const struct route_graph *graph;
	uint8_t *const *rows;
	const struct effort *effort;
	struct route_balancer balancer;
	struct destination *destinations;
	uint32_t count;
	uint8_t *columns; /* one for each destination */
};

/* A switch with adapters has no column of its own: it is reached as its first adapter is. */
static int list_destinations(struct refiner *self, const struct route_shape *shape)
{
	const struct route_graph *graph = self->graph;
	uint32_t *sequence = calloc(graph->switch_count + 1, sizeof(*sequence));
	int rc = sequence ? route_modulo_sequence(sequence, graph, shape) : -ENOMEM;

	for (uint32_t i = 0; !rc && i < graph->switch_count; i++) {
		uint32_t at = sequence[i];

		for (uint32_t j = graph->first_target[at]; j < graph->first_target[at + 1]; j++)
			if (graph->targets[j].port || !graph->switches[at].adapter_count)
				self->destinations[self->count++] =
					(struct destination){ .target = &graph->targets[j],
							      .at = at };
	}
	free(sequence);
	return rc;
}

static uint8_t *column_of(const struct refiner *self, uint32_t index)
{
	return self->columns + (size_t)index * self->graph->switch_count;
}

static void take(struct refiner *self, uint32_t index)
{
	struct destination *destination = &self->destinations[index];

	if (!destination->read)
		route_column_read(column_of(self, index), self->rows, self->graph->switch_count,
				  destination->target->lid);
	destination->read = true;
	route_balancer_take(&self->balancer, column_of(self, index),
			    (struct route_home){ destination->at, destination->target->port });
}

static float busiest_load(const struct refiner *self)
{
	const struct route_balancer *balancer = &self->balancer;
	float most = 0;

	for (uint32_t channel = 0; channel < self->graph->channel_count; channel++)
		most = MAX(most, balancer->load[channel] * balancer->tolls.weight[channel]);
	return most;
}

/* A link that is no fuller than an adapter's own cable is left in peace. */
static void set_surcharge(struct refiner *self)
{
	struct route_tolls *tolls = &self->balancer.tolls;
	float threshold = THRESHOLD * busiest_load(self);

	tolls->threshold = MAX(threshold, tolls->full);
	tolls->surcharge = SURCHARGE;
	route_balancer_reprice(&self->balancer);
}

/* Closes the turns that no route takes, which makes room for others. */
static void reopen_turns(struct refiner *self)
{
	route_gate_clear(&self->balancer.gate);
	self->balancer.gate.step_limit = self->effort->search_steps;
	for (uint32_t i = 0; i < self->count; i++) {
		take(self, i);
		route_balancer_open_turns(&self->balancer);
	}
}

static void improve(struct refiner *self, uint32_t index)
{
	struct destination *destination = &self->destinations[index];
	struct route_balancer *balancer = &self->balancer;
	double paid = balancer->paid, saved = balancer->saved;

	take(self, index);
	if (destination->settled && !route_balancer_is_crowded(balancer))
		return;
	route_balancer_count(balancer, -1);
	route_balancer_improve(balancer);
	route_balancer_count(balancer, 1);
	destination->settled = self->effort->thrifty &&
			       balancer->saved - saved < (balancer->paid - paid) * SETTLED_GAIN;
}

/* Returns the share of their tolls that the routes saved. */
static float run_pass(struct refiner *self, uint32_t stride)
{
	struct route_balancer *balancer = &self->balancer;

	balancer->paid = 0;
	balancer->saved = 0;
	set_surcharge(self);
	for (uint32_t i = 0; i < self->count; i += stride)
		improve(self, i);
	return balancer->paid > 0 ? (float)(balancer->saved / balancer->paid) : 0;
}

static void run_passes(struct refiner *self)
{
	const struct route_gate *gate = &self->balancer.gate;
	const struct effort *effort = self->effort;

	for (unsigned pass = 0; pass < effort->passes; pass++) {
		bool others_to_come = effort->search_steps && pass < PASSES_IN_ORDER;

		if (pass >= PASSES_IN_ORDER && gate->search.steps < effort->search_steps)
			reopen_turns(self);
		if (run_pass(self, 1) < effort->gain_min && !others_to_come)
			break;
	}
}

static void store(struct refiner *self, uint32_t index, uint32_t lid)
{
	struct route_home home = self->graph->homes[lid];

	route_column_write(column_of(self, index), self->rows, self->graph->switch_count, lid);
	self->rows[home.at][lid] = home.port;
}

static void store_base_lids(struct refiner *self)
{
	const struct route_graph *graph = self->graph;

	for (uint32_t i = 0; i < self->count; i++) {
		const struct destination *destination = &self->destinations[i];
		const struct route_target *own =
			&graph->targets[graph->first_target[destination->at]];

		store(self, i, destination->target->lid);
		if (own->port || (i && destination[-1].at == destination->at))
			continue;
		for (uint32_t offset = 0; offset < own->lid_count; offset++)
			store(self, i, own->lid + offset);
	}
}

/* Makes the routes to a port's lower LIDs look busy, or with a sign of -1 undoes that. */
static void shun_siblings(struct refiner *self, uint32_t lid, uint32_t offset, float sign)
{
	struct route_balancer *balancer = &self->balancer;

	for (uint32_t i = 1; i < balancer->trace.count; i++) {
		uint32_t at = balancer->trace.order[i];

		for (uint32_t back = 1; back <= MIN(offset, SIBLINGS_SHUNNED); back++)
			route_balancer_add_load(
				balancer,
				route_channel(self->graph, at, self->rows[at][lid - back]),
				sign * 2 * balancer->tolls.full);
	}
}

/* The second LIDs of all ports are balanced among themselves, and so on. False after the last. */
static bool spread_lids(struct refiner *self, uint32_t offset)
{
	struct route_balancer *balancer = &self->balancer;
	bool any = false;

	balancer->tolls.surcharge = 0;
	route_balancer_unload(balancer);
	for (uint32_t i = 0; i < self->count; i++) {
		const struct route_target *target = self->destinations[i].target;

		if (!target->port || offset >= target->lid_count)
			continue;
		take(self, i);
		shun_siblings(self, target->lid + offset, offset, 1);
		route_balancer_improve(balancer);
		shun_siblings(self, target->lid + offset, offset, -1);
		route_balancer_count(balancer, 1);
		store(self, i, target->lid + offset);
		any = true;
	}
	return any;
}

static int count_loads(struct refiner *self, unsigned threads)
{
	struct route_survey survey = { 0 };
	struct route_lids lids = { 0 };
	int rc;

	for (uint32_t i = 0; i < self->count; i++)
		route_lids_add(&lids, self->destinations[i].target->lid);
	rc = route_survey_routes(&survey, &(struct route_subject){ .graph = self->graph,
								   .rows = self->rows,
								   .threads = threads,
								   .lids = &lids });
	for (uint32_t channel = 0; !rc && channel < self->graph->channel_count; channel++)
		self->balancer.load[channel] = (float)survey.load[channel];
	route_survey_free(&survey);
	return rc;
}

static void refine(struct refiner *self, float *busiest)
{
	*busiest = busiest_load(self);
	self->balancer.gate.step_limit = 0;
	self->balancer.thrifty = self->effort->thrifty;
	if (self->effort->thrifty && run_pass(self, PROBE_STRIDE) < PROBE_GAIN_MIN)
		return;

	run_passes(self);
	*busiest = busiest_load(self);
	store_base_lids(self);
	for (uint32_t offset = 1; spread_lids(self, offset);)
		offset++;
}

int route_refine(const struct route_graph *graph, const struct route_shape *shape,
		 const uint32_t *order, uint8_t *const *rows, unsigned threads, float *busiest)
{
	size_t most = graph->first_target[graph->switch_count] + 1;
	struct refiner self = {
		.graph = graph,
		.rows = rows,
		.effort = efforts,
		.destinations = calloc(most, sizeof(*self.destinations)),
		.columns = calloc(most, graph->switch_count + 1),
	};
	int rc = -ENOMEM;

	while (route_pass_steps(graph) > self.effort->pass_steps_max)
		self.effort++;
	if (self.destinations && self.columns && !list_destinations(&self, shape) &&
	    !route_balancer_init(&self.balancer, graph))
		rc = route_turns_add_order(&self.balancer.gate.open, graph, order);
	if (!rc)
		rc = count_loads(&self, threads);
	if (!rc)
		refine(&self, busiest);
	route_balancer_free(&self.balancer);
	free(self.columns);
	free(self.destinations);
	return rc;
}
