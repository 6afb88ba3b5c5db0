/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What repairs work from: the tables as they were last computed or adopted, to which the fabric
 * returns when its cables do, and how far the present tables have strayed from them.
 */
#pragma once

#include "route/state.h"
#include "route/survey.h"

/* How the turns relate to the routes, from the best case to the worst. */
enum route_cover {
	ROUTE_COVER_ORDER,   /* every route's turns, and all that the engine's order permits */
	ROUTE_COVER_ALL,     /* every route's turns */
	ROUTE_COVER_CHECKED, /* not those from switch to switch, which would make a cycle */
	ROUTE_COVER_NONE,    /* the tables have a credit loop, so every turn is open */
};

/* What a set of tables makes of the channels. */
struct route_usage {
	struct route_turns turns;
	enum route_cover cover;
	uint32_t *order; /* for ROUTE_COVER_ORDER */
	float *load;	 /* by channel: routes between adapters, as an estimate */
};

/* Starts as zeros. */
struct route_baseline {
	struct route_state state;
	struct route_usage usage;
	struct route_lids faulty; /* LIDs with a route that does not arrive */

	struct route_usage present;
	struct route_lids strayed; /* LIDs whose present entries may differ */
};

/*
 * Replaces the baseline by a copy of surveyed tables. `order` (see order.h) is the one that their
 * routes follow, or NULL for a guess. Returns 0, or -ENOMEM and leaves it as it was.
 */
int route_baseline_take(struct route_baseline *baseline, const struct topo *topo,
			const struct route_tables *tables, const struct route_survey *survey,
			const uint32_t *order);
void route_baseline_free(struct route_baseline *baseline);

/* Sets the present usage back to the baseline's. */
void route_baseline_rewind(struct route_baseline *baseline);

/*
 * Takes the turns of lost cables out of the present usage, and opens those that its order needs to
 * keep every pair connected. Returns 0 or -ENOMEM.
 */
int route_baseline_lose_cables(struct route_baseline *baseline, const struct route_graph *before,
			       const struct route_graph *graph);

/* Closes the present turns that no route of the surveyed tables takes. Returns 0 or -ENOMEM. */
int route_baseline_tighten(struct route_baseline *baseline, const struct route_graph *graph,
			   const struct route_survey *survey);
