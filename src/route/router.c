/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/router.h"

#include "base/clock.h"
#include "base/log.h"
#include "route/engine.h"
#include "route/repair.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct router {
	struct route_options options;
	char *root_guid_file, *lfts_file;
	struct route_state state;
	struct route_baseline baseline;
	enum route_engine engine;
};

/* Tables that are not the router's yet. */
struct draft {
	struct route_state state;
	struct route_survey survey;
	uint32_t *order; /* NULL if the engine has none */
};

struct router *router_create(const struct route_options *options)
{
	struct router *router = calloc(1, sizeof(*router));

	if (!router)
		return NULL;
	router->options = *options;
	if (options->root_guid_file)
		router->root_guid_file = strdup(options->root_guid_file);
	if (options->lfts_file)
		router->lfts_file = strdup(options->lfts_file);
	router->options.root_guid_file = router->root_guid_file;
	router->options.lfts_file = router->lfts_file;
	if ((options->root_guid_file && !router->root_guid_file) ||
	    (options->lfts_file && !router->lfts_file)) {
		router_destroy(router);
		return NULL;
	}
	return router;
}

void router_destroy(struct router *router)
{
	if (!router)
		return;
	route_baseline_free(&router->baseline);
	route_state_free(&router->state);
	free(router->lfts_file);
	free(router->root_guid_file);
	free(router);
}

const struct route_tables *router_tables(const struct router *router)
{
	return &router->state.tables;
}

static void draft_free(struct draft *draft)
{
	free(draft->order);
	route_survey_free(&draft->survey);
	route_state_free(&draft->state);
	*draft = (struct draft){ 0 };
}

static int draft_survey(struct draft *draft, const struct router *router, const struct topo *topo)
{
	return route_survey_all(&draft->survey,
				&(struct route_subject){ topo, &draft->state.graph,
							 draft->state.rows, router->options.threads,
							 NULL });
}

/* Makes the draft's tables the router's, unless memory is short. */
static int draft_accept(struct draft *draft, struct router *router, const struct topo *topo)
{
	if (route_baseline_take(&router->baseline, topo, &draft->state.tables, &draft->survey,
				draft->order))
		return -ENOMEM;
	route_state_free(&router->state);
	router->state = draft->state;
	draft->state = (struct route_state){ 0 };
	return 0;
}

static int run_engine(const struct router *router, const struct topo *topo,
		      enum route_engine engine, struct draft *draft, struct error *error)
{
	struct route_state *state = &draft->state;
	int rc;

	if (route_state_init(state, topo, NULL, router->state.tables.lid_top))
		return -ENOMEM;
	draft->order = calloc(state->graph.switch_count + 1, sizeof(*draft->order));
	if (!draft->order)
		return -ENOMEM;
	draft->order[0] = ROUTE_NONE;
	rc = route_engine_run(engine,
			      &(struct route_job){ topo, &state->graph, &router->options,
						   state->rows, draft->order },
			      error);
	if (draft->order[0] == ROUTE_NONE) {
		free(draft->order);
		draft->order = NULL;
	}
	return rc;
}

/* Fills `draft` if the engine's tables pass the checks. */
static int try_engine(const struct router *router, const struct topo *topo, struct draft *draft,
		      struct route_result *result, struct error *error)
{
	const struct route_verdict *verdict = &draft->survey.verdict;
	uint64_t start_ns = clock_now_ns();
	char text[sizeof(error->message)];
	int rc = run_engine(router, topo, result->engine, draft, error);

	result->route_seconds += clock_seconds_since(start_ns);
	if (rc)
		return rc;

	start_ns = clock_now_ns();
	rc = draft_survey(draft, router, topo);
	result->verify_seconds += clock_seconds_since(start_ns);
	result->verdict = *verdict;
	if (rc || route_verdict_ok(verdict))
		return rc;

	route_verdict_format(verdict, topo, text, sizeof(text));
	if (!route_verdict_delivers(verdict) || !router->options.allow_credit_loops ||
	    result->engine == ROUTE_ENGINE_AUTO)
		return error_set(error, -EDEADLK, "%s", text);
	log_warning("routing engine %s: %s; allow_credit_loops lets it stand",
		    route_engine_name(result->engine), text);
	return 0;
}

static int try_engines(const struct router *router, const struct topo *topo, struct draft *draft,
		       struct route_result *result, struct error *error)
{
	const struct route_options *options = &router->options;

	for (unsigned i = 0;; i++) {
		struct error reason = { "out of memory" };
		enum route_engine next =
			i + 1 < options->engine_count ? options->engines[i + 1] : ROUTE_ENGINE_AUTO;
		int rc;

		result->engine =
			i < options->engine_count ? options->engines[i] : ROUTE_ENGINE_AUTO;
		rc = try_engine(router, topo, draft, result, &reason);
		if (!rc)
			return 0;
		draft_free(draft);
		if (rc == -ENOMEM || result->engine == ROUTE_ENGINE_AUTO)
			return error_set(error, rc, "cannot route: %s", reason.message);
		log_error("routing engine %s gives way to %s: %s",
			  route_engine_name(result->engine), route_engine_name(next),
			  reason.message);
	}
}

int router_compute(struct router *router, const struct topo *topo, struct route_plan *plan,
		   struct route_result *result, struct error *error)
{
	struct draft draft = { 0 };
	int rc;

	*result = (struct route_result){ .outcome = ROUTE_COMPUTED };
	rc = try_engines(router, topo, &draft, result, error);
	if (rc)
		return rc;
	if ((plan && route_plan_build(plan, topo, &router->state.tables, &draft.state.tables)) ||
	    draft_accept(&draft, router, topo))
		rc = error_set(error, -ENOMEM, "cannot route: out of memory");
	else
		router->engine = result->engine;
	draft_free(&draft);
	return rc;
}

int router_repair(struct router *router, const struct topo *topo, struct route_plan *plan,
		  struct route_result *result, struct error *error)
{
	const struct route_repair repair = {
		.topo = topo,
		.options = &router->options,
		.state = &router->state,
		.baseline = &router->baseline,
		.allow_credit_loop =
			router->options.allow_credit_loops && router->engine != ROUTE_ENGINE_AUTO,
		.plan = plan,
		.result = result,
	};
	const char *reason = NULL;
	int rc;

	*result = (struct route_result){ .engine = router->engine };
	rc = router->state.rows ? route_repair_run(&repair, &reason) : -EAGAIN;
	if (rc == -EAGAIN) {
		rc = router_compute(router, topo, plan, result, error);
		result->why_computed = reason;
	} else if (rc) {
		error_set(error, rc, "cannot repair the routes: out of memory");
	}
	if (rc) {
		route_baseline_free(&router->baseline);
		route_state_free(&router->state);
	}
	return rc;
}

int router_adopt(struct router *router, const struct topo *topo, const struct route_tables *tables,
		 struct route_verdict *verdict)
{
	struct draft draft = { 0 };
	int rc = -ENOMEM;

	if (!route_state_init(&draft.state, topo, tables, 0) && !draft_survey(&draft, router, topo))
		rc = draft_accept(&draft, router, topo);
	if (!rc) {
		router->engine = router->options.engine_count ? router->options.engines[0]
							      : ROUTE_ENGINE_AUTO;
		*verdict = draft.survey.verdict;
	}
	draft_free(&draft);
	return rc;
}
