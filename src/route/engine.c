/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/engine.h"

#include "base/log.h"
#include "base/suggest.h"
#include "route/auto.h"
#include "route/dump.h"
#include "route/modulo.h"
#include "route/order.h"
#include "route/roots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int run_auto(const struct route_job *job, UNUSED struct error *error)
{
	return route_auto(job->graph, job->rows, job->order, job->options->threads);
}

static int run_minhop(const struct route_job *job, UNUSED struct error *error)
{
	struct route_shape shape;
	int rc = route_shape_find(&shape, job->graph, NULL, 0);

	if (!rc)
		rc = route_modulo(job->graph, &shape, NULL, job->rows, job->options->threads);
	route_shape_free(&shape);
	return rc;
}

static int run_from_roots(const struct route_job *job, bool needs_tree, struct error *error)
{
	const struct route_graph *graph = job->graph;
	uint32_t *roots = calloc(graph->switch_count + 1, sizeof(*roots)), root_count = 0;
	struct route_shape shape = { 0 };
	int rc = roots ? 0 : -ENOMEM;

	if (!rc && job->options->root_guid_file)
		rc = route_roots_read(job->options->root_guid_file, job->topo, graph, roots,
				      &root_count, error);
	if (!rc)
		rc = route_shape_find(&shape, graph, roots, root_count);
	if (!rc && needs_tree && shape.kind == ROUTE_SHAPE_MESH)
		rc = error_set(error, -EDOM,
			       "the fabric is not a tree: %u of %u cables between switches stay "
			       "within a level",
			       shape.flat_links / 2, graph->link_count / 2);
	if (!rc)
		rc = route_order_tree(job->order, graph, &shape);
	if (!rc)
		rc = route_modulo(graph, &shape, job->order, job->rows, job->options->threads);
	route_shape_free(&shape);
	free(roots);
	return rc;
}

static int run_updn(const struct route_job *job, struct error *error)
{
	return run_from_roots(job, false, error);
}

static int run_ftree(const struct route_job *job, struct error *error)
{
	return run_from_roots(job, true, error);
}

static int run_file(const struct route_job *job, struct error *error)
{
	const struct route_graph *graph = job->graph;
	struct route_tables tables = { 0 };
	int rc;

	if (!job->options->lfts_file)
		return error_set(error, -EINVAL, "no file of tables is set (lfts_file)");
	rc = route_dump_read(job->options->lfts_file, job->topo, &tables, error);
	for (uint32_t at = 0; !rc && at < graph->switch_count; at++)
		if (graph->switches[at].present)
			memcpy(job->rows[at], route_tables_row(&tables, graph->switches[at].node),
			       graph->lid_count);
	route_tables_free(&tables);
	return rc;
}

static const struct {
	const char *name;
	int (*run)(const struct route_job *job, struct error *error);
} engines[ROUTE_ENGINE_COUNT] = {
	[ROUTE_ENGINE_AUTO] = { "auto", run_auto },
	[ROUTE_ENGINE_MINHOP] = { "minhop", run_minhop },
	[ROUTE_ENGINE_UPDN] = { "updn", run_updn },
	[ROUTE_ENGINE_FTREE] = { "ftree", run_ftree },
	[ROUTE_ENGINE_FILE] = { "file", run_file },
};

/* Engines of OpenSM and of NVIDIA's version of it, whose work `auto` does. */
static const char *const foreign_names[] = {
	"dnup",	   "lash",     "dor",	   "torus-2QoS", "nue",	      "dfsssp",
	"sssp",	   "pqft",     "chain",	   "dfp",	 "dfp2",      "kdor-hc",
	"ar_updn", "ar_ftree", "ar_torus", "ar_dor",	 "ar_minhop",
};

const char *route_engine_name(enum route_engine engine)
{
	return engines[engine].name;
}

int route_engine_run(enum route_engine engine, const struct route_job *job, struct error *error)
{
	return engines[engine].run(job, error);
}

/* Returns the engine, or -EINVAL. */
static int find_engine(const char *name, struct error *error)
{
	struct suggest suggest = { .typed = name };
	char nearest[128];

	for (int engine = 0; engine < ROUTE_ENGINE_COUNT; engine++) {
		if (!strcasecmp(name, engines[engine].name))
			return engine;
		suggest_offer(&suggest, engines[engine].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(foreign_names); i++) {
		if (!strcasecmp(name, foreign_names[i]) || !strncmp(name, "ar_", 3)) {
			log_warning("routing engine '%s' is replaced by auto", name);
			return ROUTE_ENGINE_AUTO;
		}
		suggest_offer(&suggest, foreign_names[i]);
	}
	if (!suggest.count)
		return error_set(
			error, -EINVAL,
			"unknown routing engine '%s'; use auto, minhop, updn, ftree or file", name);
	return error_set(error, -EINVAL, "unknown routing engine '%s'; did you mean %s?", name,
			 suggest_format(&suggest, nearest, sizeof(nearest)));
}

static void add_engine(struct route_options *options, enum route_engine engine)
{
	for (unsigned i = 0; i < options->engine_count; i++)
		if (options->engines[i] == engine)
			return;
	options->engines[options->engine_count++] = engine;
}

int route_options_set_engines(struct route_options *options, const char *list, struct error *error)
{
	struct route_options parsed = *options;
	char *copy = strdup(list), *rest = NULL;
	int engine = 0;

	if (!copy)
		return error_set(error, -ENOMEM, "out of memory");
	parsed.engine_count = 0;
	for (char *name = strtok_r(copy, ", \t", &rest); name && engine >= 0;
	     name = strtok_r(NULL, ", \t", &rest)) {
		if (!strcmp(name, "no_fallback")) {
			log_warning("no_fallback is ignored: auto takes over from an engine that "
				    "fails");
			continue;
		}
		engine = find_engine(name, error);
		if (engine >= 0)
			add_engine(&parsed, (enum route_engine)engine);
	}
	free(copy);
	if (engine < 0)
		return engine;
	*options = parsed;
	return 0;
}
