/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Edits tables so that they fit a fabric that has changed. */
#pragma once

#include "route/baseline.h"
#include "route/edits.h"

/* Both graphs have the baseline's switches, and no cable between them that it lacks. */
struct route_mending {
	struct route_baseline *baseline;
	const struct route_graph *before, *graph;
	struct route_edits *edits;
	bool rewind; /* start again from the baseline, which is needed if a cable has returned */

	struct route_lids reviewed; /* a result: LIDs whose turns were not known to be open */
};

/*
 * Keeps the baseline's present usage up to date. Returns 0, -ENOMEM, -EDEADLK if it finds no way
 * without a credit loop, or -E2BIG if so many LIDs are new that routing afresh is better.
 */
int route_mend(struct route_mending *mending);
