/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A perfect tree is routed in closed form, and that is all. Any other fabric starts the same way
 * and is then balanced. Which order of the switches will balance best is hard to foresee, so a
 * fabric that is small enough is routed with several, and simulated traffic picks the winner.
 */
#include "route/auto.h"

#include "route/modulo.h"
#include "route/order.h"
#include "route/refine.h"
#include "route/traffic.h"
#include "route/workers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	TREE_TRIALS = 2,
	MESH_TRIALS = 8,
	TRIAL_STEPS = 4000000,		  /* for one pass of all trials together */
	MESH_ORDER_STEPS_MAX = 400000000, /* switches times links */
	PERMUTATIONS = 300,
};

/* Halving the busiest link's load is worth about 3% of the bandwidth. */
#define BUSIEST_WORTH 0.04
/* A later trial must win by more than the simulation's noise. */
#define MARGIN 1.002

struct trial {
	uint8_t *entries;
	uint8_t **rows;
	uint32_t *order;
	float busiest;
	double bandwidth;
};

struct contest {
	const struct route_graph *graph;
	const struct route_shape *shape;
	struct trial trials[MESH_TRIALS];
};

/* The first trial has the order that suits the shape. */
static int choose_order(uint32_t *order, const struct route_graph *graph,
			const struct route_shape *shape, unsigned trial)
{
	bool mesh = shape->kind == ROUTE_SHAPE_MESH &&
		    (uint64_t)graph->switch_count * graph->link_count <= MESH_ORDER_STEPS_MAX;

	if (trial == (mesh ? 2 : 0))
		return route_order_tree(order, graph, shape);
	return route_order_mesh(order, graph, mesh ? trial : trial - 1);
}

static int route_once(const struct route_graph *graph, const struct route_shape *shape,
		      unsigned number, struct trial *trial, unsigned threads)
{
	int rc = choose_order(trial->order, graph, shape, number);

	if (!rc)
		rc = route_modulo(graph, shape, trial->order, trial->rows, threads);
	if (!rc && shape->kind != ROUTE_SHAPE_PERFECT_TREE)
		rc = route_refine(graph, shape, trial->order, trial->rows, threads,
				  &trial->busiest);
	return rc;
}

static int run_trial(struct contest *contest, unsigned number)
{
	const struct route_graph *graph = contest->graph;
	size_t size = (size_t)graph->switch_count * graph->lid_count;
	struct trial *trial = &contest->trials[number];
	struct route_throughput throughput;

	trial->entries = malloc(size);
	trial->rows = calloc(graph->switch_count, sizeof(*trial->rows));
	trial->order = calloc(graph->switch_count, sizeof(*trial->order));
	if (!trial->entries || !trial->rows || !trial->order)
		return -ENOMEM;
	memset(trial->entries, IB_PORT_NONE, size);
	for (size_t at = 0; at < graph->switch_count; at++)
		trial->rows[at] = trial->entries + at * graph->lid_count;
	if (route_once(graph, contest->shape, number, trial, 1) ||
	    route_traffic_simulate(&throughput, graph, trial->rows,
				   graph->adapter_count * PERMUTATIONS))
		return -ENOMEM;
	trial->bandwidth = throughput.mbps;
	return 0;
}

static int run_trials(void *context, struct route_jobs *jobs)
{
	unsigned number;
	int rc = 0;

	while (!rc && route_jobs_take(jobs, &number))
		rc = run_trial(context, number);
	return rc;
}

static bool beats(const struct trial *trial, const struct trial *best)
{
	double relief = 2 * (best->busiest - trial->busiest) / (best->busiest + trial->busiest + 1);

	return trial->bandwidth * (1 + BUSIEST_WORTH * relief) > best->bandwidth * MARGIN;
}

static int hold_contest(struct contest *contest, unsigned count, uint8_t *const *rows,
			uint32_t *order, unsigned threads)
{
	const struct trial *best = &contest->trials[0];
	int rc = route_workers_run(threads, count, run_trials, contest);

	for (unsigned i = 1; !rc && i < count; i++)
		if (beats(&contest->trials[i], best))
			best = &contest->trials[i];
	for (uint32_t at = 0; !rc && at < contest->graph->switch_count; at++) {
		memcpy(rows[at], best->rows[at], contest->graph->lid_count);
		order[at] = best->order[at];
	}
	for (unsigned i = 0; i < count; i++) {
		free(contest->trials[i].order);
		free(contest->trials[i].rows);
		free(contest->trials[i].entries);
	}
	return rc;
}

static unsigned count_trials(const struct route_graph *graph, const struct route_shape *shape)
{
	uint64_t affordable = TRIAL_STEPS / MAX(route_pass_steps(graph), 1);

	if (shape->kind == ROUTE_SHAPE_PERFECT_TREE || !graph->link_count)
		return 1;
	return (unsigned)MIN(affordable,
			     shape->kind == ROUTE_SHAPE_MESH ? MESH_TRIALS : TREE_TRIALS);
}

int route_auto(const struct route_graph *graph, uint8_t **rows, uint32_t *order, unsigned threads)
{
	struct route_shape shape;
	unsigned trials;
	int rc = route_shape_find(&shape, graph, NULL, 0);

	if (rc)
		return rc;
	trials = count_trials(graph, &shape);
	if (trials > 1)
		rc = hold_contest(&(struct contest){ .graph = graph, .shape = &shape }, trials,
				  rows, order, threads);
	else
		rc = route_once(graph, &shape, 0, &(struct trial){ .rows = rows, .order = order },
				threads);
	route_shape_free(&shape);
	return rc;
}
