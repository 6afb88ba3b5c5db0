/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `weft route` finds out, and the two ways in which it shows that. */
#pragma once

#include "base/text.h"
#include "cli/cli.h"
#include "route/outline.h"
#include "route/quality.h"
#include "route/router.h"

/* One set of tables, judged. */
struct assessment {
	struct route_verdict verdict;
	struct route_quality quality;
	struct route_result result; /* not for the site's own tables */
};

struct rehearsal {
	struct topo *topo;
	struct route_outline outline;
	struct assessment ours;

	const char *site_file; /* NULL without --tables */
	struct assessment site;
	uint64_t site_entries_differing;

	struct topo *damaged; /* NULL without --fail */
	struct assessment repaired;
	struct route_plan plan;
	uint32_t switches_changed;
	double repair_seconds;
};

void rehearsal_print(const struct rehearsal *rehearsal);
json_t *rehearsal_json(const struct rehearsal *rehearsal);

/*
 * Gives a LID to each switch and cabled port that lacks one, as a manager would. With `lmc` of 0
 * or more, first takes all LIDs away and gives adapters that LMC.
 */
int rehearsal_assign_lids(struct topo *topo, int lmc, struct error *error);
