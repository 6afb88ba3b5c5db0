/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Unicast routing: a graph with LIDs goes in, verified tables come out.
 *
 * A router owns the current tables and what it needs to repair them quickly. It keeps no pointer
 * to the graph. From one call to the next the graph's indexes must stay: a node that left has no
 * cables and LID 0, and new nodes come last. One thread at a time may use a router.
 */
#pragma once

#include "base/error.h"
#include "route/plan.h"
#include "route/verify.h"

enum route_engine {
	ROUTE_ENGINE_AUTO,
	ROUTE_ENGINE_MINHOP,
	ROUTE_ENGINE_UPDN,
	ROUTE_ENGINE_FTREE,
	ROUTE_ENGINE_FILE,
	ROUTE_ENGINE_COUNT,
};

/* Zeros mean `auto`, on every processor. */
struct route_options {
	/* Tried in turn until one passes the checks; `auto` comes after the last. */
	enum route_engine engines[ROUTE_ENGINE_COUNT];
	unsigned engine_count;
	const char *root_guid_file; /* for updn and ftree; may be NULL */
	const char *lfts_file;	    /* for file */
	bool allow_credit_loops;    /* for an engine that was asked for by name */
	unsigned threads;
};

const char *route_engine_name(enum route_engine engine);

/*
 * Sets the engines from a list such as "ftree,updn". Other managers' names become `auto` and log a
 * warning. An unknown name gives -EINVAL and the nearest names.
 */
int route_options_set_engines(struct route_options *options, const char *list, struct error *error);

enum route_outcome {
	ROUTE_UNCHANGED,
	ROUTE_REPAIRED, /* only the routes that had to move did */
	ROUTE_COMPUTED, /* from nothing */
};

struct route_result {
	enum route_outcome outcome;
	enum route_engine engine; /* the one whose tables these are */
	struct route_verdict verdict;
	double route_seconds;
	double verify_seconds;
	const char *why_computed; /* if a repair gave way to a full reroute, and else NULL */
};

struct router;

/* Copies the options and their strings. NULL when out of memory. */
struct router *router_create(const struct route_options *options);
void router_destroy(struct router *router);

/* Empty at first. The next call that changes the router may move or change them. */
const struct route_tables *router_tables(const struct router *router);

/*
 * Routes from nothing, and reads the options' files anew. An engine that gives way is logged. On
 * success every connected pair is routed, and a credit loop remains only if the options allow it.
 * Given a `plan`, replaces it by the writes from the router's earlier tables to the new ones. On
 * failure the earlier tables stay.
 */
int router_compute(struct router *router, const struct topo *topo, struct route_plan *plan,
		   struct route_result *result, struct error *error);

/*
 * Brings the tables up to date with whatever has changed in the graph (cables, nodes, LIDs), moving
 * as few routes as it can, and verifies them. Falls back on router_compute() when that is not
 * possible or there are no tables yet. Replaces `plan`, which may be NULL. On failure the router
 * has no tables.
 *
 * When cables and switches return, so do the entries that were last computed or adopted. A switch
 * that was away gets its whole table again. A cable that those tables never had means a reroute.
 */
int router_repair(struct router *router, const struct topo *topo, struct route_plan *plan,
		  struct route_result *result, struct error *error);

/*
 * Takes a copy of tables that are already installed as the router's own, and says how good they
 * are. Follow it by router_repair(), which leaves sound tables alone and mends or replaces others.
 * Returns 0 or -ENOMEM.
 */
int router_adopt(struct router *router, const struct topo *topo, const struct route_tables *tables,
		 struct route_verdict *verdict);
