/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/router.h"

#include "base/clock.h"
#include "base/log.h"
#include "route/engine.h"
#include "route/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct router {
	struct route_options options;
	char *root_guid_file, *lfts_file;
	struct route_state state;
	enum route_engine engine;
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
	route_state_free(&router->state);
	free(router->lfts_file);
	free(router->root_guid_file);
	free(router);
}

const struct route_tables *router_tables(const struct router *router)
{
	return &router->state.tables;
}

/* Fills `state` if the engine's tables pass the checks. */
static int try_engine(const struct router *router, const struct topo *topo,
		      struct route_state *state, struct route_result *result, struct error *error)
{
	const struct route_verdict *verdict = &state->survey.verdict;
	uint64_t start_ns = clock_now_ns();
	char text[sizeof(error->message)];
	int rc = route_state_init(state, topo, NULL, router->state.tables.lid_top);

	if (!rc)
		rc = route_engine_run(
			result->engine,
			&(struct route_job){ topo, &state->graph, &router->options, state->rows },
			error);
	result->route_seconds += clock_seconds_since(start_ns);
	if (rc)
		return rc;

	start_ns = clock_now_ns();
	rc = route_state_survey(state, topo, router->options.threads);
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

static int try_engines(const struct router *router, const struct topo *topo,
		       struct route_state *state, struct route_result *result, struct error *error)
{
	const struct route_options *options = &router->options;

	for (unsigned i = 0;; i++) {
		struct error reason = { "out of memory" };
		enum route_engine next =
			i + 1 < options->engine_count ? options->engines[i + 1] : ROUTE_ENGINE_AUTO;
		int rc;

		result->engine =
			i < options->engine_count ? options->engines[i] : ROUTE_ENGINE_AUTO;
		rc = try_engine(router, topo, state, result, &reason);
		if (!rc)
			return 0;
		route_state_free(state);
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
	struct route_state state;
	int rc;

	*result = (struct route_result){ .outcome = ROUTE_COMPUTED };
	rc = try_engines(router, topo, &state, result, error);
	if (rc)
		return rc;
	if (plan && route_plan_build(plan, topo, &router->state.tables, &state.tables)) {
		route_state_free(&state);
		return error_set(error, -ENOMEM, "cannot route: out of memory");
	}
	route_state_free(&router->state);
	router->state = state;
	router->engine = result->engine;
	return 0;
}

int router_repair(struct router *router, const struct topo *topo, struct route_plan *plan,
		  struct route_result *result, struct error *error)
{
	return router_compute(router, topo, plan, result, error);
}

int router_adopt(struct router *router, const struct topo *topo, const struct route_tables *tables,
		 struct route_verdict *verdict)
{
	struct route_state state;

	if (route_state_init(&state, topo, tables, 0) ||
	    route_state_survey(&state, topo, router->options.threads)) {
		route_state_free(&state);
		return -ENOMEM;
	}
	route_state_free(&router->state);
	router->state = state;
	router->engine =
		router->options.engine_count ? router->options.engines[0] : ROUTE_ENGINE_AUTO;
	*verdict = state.survey.verdict;
	return 0;
}
