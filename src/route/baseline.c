/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/baseline.h"

#include "route/order.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int usage_init(struct route_usage *usage, const struct route_graph *graph)
{
	usage->load = calloc(graph->channel_count + 1, sizeof(*usage->load));
	usage->order = calloc(graph->switch_count + 1, sizeof(*usage->order));
	return usage->load && usage->order ? route_turns_reset(&usage->turns, graph) : -ENOMEM;
}

static void usage_free(struct route_usage *usage)
{
	route_turns_free(&usage->turns);
	free(usage->order);
	free(usage->load);
}

static int choose_order(struct route_usage *usage, const struct route_graph *graph,
			const uint32_t *order)
{
	struct route_shape shape;
	int rc;

	if (order) {
		memcpy(usage->order, order, graph->switch_count * sizeof(*order));
		return 0;
	}
	rc = route_shape_find(&shape, graph, NULL, 0);
	if (!rc)
		rc = route_order_tree(usage->order, graph, &shape);
	route_shape_free(&shape);
	return rc;
}

static void open_every_turn(struct route_turns *turns, const struct route_graph *graph)
{
	for (uint32_t at = 0; at < graph->switch_count; at++) {
		route_for_each_link (in, graph, at) {
			route_for_each_link (out, graph, at)
				route_turns_add(turns, in->back, out->port);
		}
	}
}

/* Takes the best cover, from `usage->cover` down, that has no cycle. */
static int choose_turns(struct route_usage *usage, const struct route_graph *graph,
			const struct route_survey *survey)
{
	struct route_turn_search search;
	int rc = route_turn_search_init(&search, graph);

	for (; !rc && usage->cover != ROUTE_COVER_NONE; usage->cover++) {
		route_turns_copy(&usage->turns, &survey->turns);
		if (usage->cover <= ROUTE_COVER_ALL)
			route_turns_merge(&usage->turns, &survey->switch_turns);
		if (usage->cover == ROUTE_COVER_ORDER)
			rc = route_turns_add_order(&usage->turns, graph, usage->order);
		if (!route_turns_find_cycle(&usage->turns, graph, &search))
			break;
	}
	if (usage->cover == ROUTE_COVER_NONE)
		open_every_turn(&usage->turns, graph);
	for (uint32_t channel = 0; channel < graph->channel_count; channel++)
		usage->load[channel] = (float)survey->load[channel];
	route_turn_search_free(&search);
	return rc;
}

int route_baseline_take(struct route_baseline *baseline, const struct topo *topo,
			const struct route_tables *tables, const struct route_survey *survey,
			const uint32_t *order)
{
	struct route_baseline fresh = { .faulty = survey->faulty };
	const struct route_graph *graph = &fresh.state.graph;

	if (route_state_init(&fresh.state, topo, tables, 0) || usage_init(&fresh.usage, graph) ||
	    usage_init(&fresh.present, graph) || choose_order(&fresh.usage, graph, order) ||
	    choose_turns(&fresh.usage, graph, survey)) {
		route_baseline_free(&fresh);
		return -ENOMEM;
	}
	route_baseline_rewind(&fresh);
	route_baseline_free(baseline);
	*baseline = fresh;
	return 0;
}

void route_baseline_free(struct route_baseline *baseline)
{
	usage_free(&baseline->present);
	usage_free(&baseline->usage);
	route_state_free(&baseline->state);
	*baseline = (struct route_baseline){ 0 };
}

void route_baseline_rewind(struct route_baseline *baseline)
{
	route_turns_copy(&baseline->present.turns, &baseline->usage.turns);
	baseline->present.cover = baseline->usage.cover;
	memcpy(baseline->present.order, baseline->usage.order,
	       baseline->state.graph.switch_count * sizeof(*baseline->usage.order));
	memcpy(baseline->present.load, baseline->usage.load,
	       baseline->state.graph.channel_count * sizeof(*baseline->usage.load));
}

/* The mended order nearly always permits all that the former one did. If not, it is given up. */
static int widen_to_order(struct route_usage *usage, const struct route_graph *graph)
{
	struct route_turn_search search = { 0 };
	struct route_turns wider = { 0 };
	int rc = -ENOMEM;

	if (!route_turns_reset(&wider, graph) && !route_turn_search_init(&search, graph)) {
		route_turns_copy(&wider, &usage->turns);
		rc = route_turns_add_order(&wider, graph, usage->order);
	}
	if (!rc && route_turns_find_cycle(&wider, graph, &search))
		usage->cover = ROUTE_COVER_ALL;
	else if (!rc)
		route_turns_copy(&usage->turns, &wider);
	route_turn_search_free(&search);
	route_turns_free(&wider);
	return rc;
}

int route_baseline_lose_cables(struct route_baseline *baseline, const struct route_graph *before,
			       const struct route_graph *graph)
{
	struct route_usage *usage = &baseline->present;
	int moved;

	for (uint32_t at = 0; at < graph->switch_count; at++) {
		route_for_each_link (link, before, at)
			if (route_next(graph, at, link->port) == ROUTE_NONE)
				route_turns_drop(&usage->turns, before, at, link->port);
	}
	moved = usage->cover == ROUTE_COVER_ORDER ? route_order_mend(usage->order, graph) : 0;
	return moved > 0 ? widen_to_order(usage, graph) : moved;
}

int route_baseline_tighten(struct route_baseline *baseline, const struct route_graph *graph,
			   const struct route_survey *survey)
{
	baseline->present.cover = MAX(baseline->usage.cover, ROUTE_COVER_ALL);
	return choose_turns(&baseline->present, graph, survey);
}
