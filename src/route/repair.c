/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/repair.h"

#include "base/clock.h"
#include "route/audit.h"

#include <errno.h>
#include <string.h>

/* From the least to the most that can have happened to the switches and their cables. */
enum change {
	CHANGE_LOSSES, /* or nothing */
	CHANGE_RETURNS,
	CHANGE_NEWS, /* something that the baseline does not know */
};

static bool has_cable(const struct route_graph *graph, const struct route_graph *other,
		      uint32_t channel)
{
	return graph->to[channel] == other->to[channel] &&
	       graph->back[channel] == other->back[channel] &&
	       graph->mbps[channel] == other->mbps[channel];
}

static enum change classify(const struct route_graph *ideal, const struct route_graph *before,
			    const struct route_graph *graph)
{
	enum change change = CHANGE_LOSSES;

	if (graph->switch_count != ideal->switch_count)
		return CHANGE_NEWS;
	for (uint32_t at = 0; at < graph->switch_count; at++) {
		const struct route_switch *now = &graph->switches[at], *then = &ideal->switches[at];

		if (now->node != then->node || now->port_count != then->port_count ||
		    now->present > then->present)
			return CHANGE_NEWS;
		if (now->present > before->switches[at].present)
			change = CHANGE_RETURNS;
	}
	for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
		if (graph->to[channel] == ROUTE_NONE)
			continue;
		if (!has_cable(ideal, graph, channel))
			return CHANGE_NEWS;
		if (before->to[channel] == ROUTE_NONE)
			change = CHANGE_RETURNS;
	}
	return change;
}

static bool has_faults(const struct route_baseline *baseline)
{
	static const struct route_lids none;

	return memcmp(&baseline->faulty, &none, sizeof(none)) != 0;
}

static int survey_tables(const struct route_repair *repair, const struct route_graph *graph,
			 struct route_survey *survey)
{
	return route_survey_all(survey,
				&(struct route_subject){ repair->topo, graph, repair->state->rows,
							 repair->options->threads, NULL });
}

/* Adopted tables that needed mending are a baseline only once they are mended. */
static int verify(const struct route_repair *repair, const struct route_mending *mending)
{
	struct route_verdict *verdict = &repair->result->verdict;
	struct route_baseline *baseline = repair->baseline;
	struct route_survey survey = { 0 };
	bool sound;
	int rc;

	if (baseline->present.cover <= ROUTE_COVER_ALL && !has_faults(baseline)) {
		rc = route_audit(mending, repair->topo, verdict);
		return rc || route_verdict_ok(verdict) ? rc : -EDEADLK;
	}
	rc = survey_tables(repair, mending->graph, &survey);
	*verdict = survey.verdict;
	sound = route_verdict_delivers(verdict) &&
		(!verdict->credit_loop ||
		 (repair->allow_credit_loop && baseline->present.cover == ROUTE_COVER_NONE));
	if (!rc && sound && has_faults(baseline))
		rc = route_baseline_take(baseline, repair->topo, &repair->state->tables, &survey,
					 NULL);
	route_survey_free(&survey);
	return rc || sound ? rc : -EDEADLK;
}

static int attempt(const struct route_repair *repair, const struct route_graph *graph, bool rewind)
{
	struct route_state *state = repair->state;
	struct route_result *result = repair->result;
	struct route_lids strayed = repair->baseline->strayed;
	struct route_edits edits;
	struct route_mending mending = {
		.baseline = repair->baseline,
		.before = &state->graph,
		.graph = graph,
		.edits = &edits,
		.rewind = rewind,
	};
	int rc = route_edits_init(&edits, state->rows, graph->switch_count,
				  route_tables_block_count(&state->tables));

	if (!rc)
		rc = route_mend(&mending);
	if (!rc) {
		uint64_t start_ns = clock_now_ns();

		route_edits_sort(&edits);
		rc = verify(repair, &mending);
		result->verify_seconds += clock_seconds_since(start_ns);
	}
	if (!rc && repair->plan)
		rc = route_plan_from_lines(repair->plan, graph, state->rows, edits.lines,
					   edits.line_count);
	if (rc) {
		route_edits_undo(&edits);
		repair->baseline->strayed = strayed;
	}
	result->outcome = route_edits_changed(&edits) ? ROUTE_REPAIRED : ROUTE_UNCHANGED;
	route_edits_free(&edits);
	return rc;
}

/* Turns that are open but unused can stand in the way. Finding them takes a whole survey. */
static int attempt_tightly(const struct route_repair *repair, const struct route_graph *graph)
{
	const struct route_graph *before = &repair->state->graph;
	struct route_survey survey = { 0 };
	int rc = survey_tables(repair, before, &survey);

	if (!rc)
		rc = route_baseline_tighten(repair->baseline, before, &survey);
	route_survey_free(&survey);
	return rc ? rc : attempt(repair, graph, false);
}

/* A switch that returns may have lost its table, so it is written whole. */
static void forget_absent_switches(struct route_state *state, const struct route_graph *graph)
{
	for (uint32_t at = 0; at < graph->switch_count; at++)
		if (state->graph.switches[at].present && !graph->switches[at].present)
			memset(state->rows[at], IB_PORT_NONE, state->tables.stride);
}

static int repair_for(const struct route_repair *repair, const struct route_graph *graph,
		      const char **reason)
{
	struct route_baseline *baseline = repair->baseline;
	enum change change = classify(&baseline->state.graph, &repair->state->graph, graph);
	int rc;

	*reason = "there are new switches, cables or speeds";
	if (change == CHANGE_NEWS)
		return -EAGAIN;
	*reason = "the tables have a credit loop";
	if (baseline->usage.cover == ROUTE_COVER_NONE && !repair->allow_credit_loop)
		return -EAGAIN;
	if (route_state_fit(repair->state, repair->topo) ||
	    route_state_fit(&baseline->state, repair->topo))
		return -ENOMEM;

	if (change == CHANGE_RETURNS)
		route_baseline_rewind(baseline);
	rc = attempt(repair, graph, change == CHANGE_RETURNS);
	if (rc == -EDEADLK && change == CHANGE_LOSSES)
		rc = attempt_tightly(repair, graph);
	*reason = rc == -E2BIG ? "too many ports have no routes yet"
			       : "no repair is free of credit loops";
	return rc && rc != -ENOMEM ? -EAGAIN : rc;
}

int route_repair_run(const struct route_repair *repair, const char **reason)
{
	struct route_result *result = repair->result;
	uint64_t start_ns = clock_now_ns();
	struct route_graph graph;
	int rc = route_graph_build(&graph, repair->topo);

	if (!rc)
		rc = repair_for(repair, &graph, reason);
	if (rc) {
		route_graph_free(&graph);
	} else {
		forget_absent_switches(repair->state, &graph);
		route_graph_free(&repair->state->graph);
		repair->state->graph = graph;
	}
	result->route_seconds = clock_seconds_since(start_ns) - result->verify_seconds;
	return rc;
}
