/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows routes through the tables, to judge them and to learn what they use. */
#pragma once

#include "route/column.h"
#include "route/turns.h"
#include "route/verify.h"

/* Starts as zeros. */
struct route_survey {
	struct route_turns turns;	 /* of routes that start or end at an adapter */
	struct route_turns switch_turns; /* of the others */
	uint64_t *load;			 /* by channel: routes from adapter to adapter LID */
	struct route_lids faulty;	 /* LIDs with a route that does not arrive */
	struct route_verdict verdict;
};

struct route_subject {
	const struct topo *topo;
	const struct route_graph *graph;
	uint8_t *const *rows;
	unsigned threads;
	const struct route_lids *lids; /* NULL for all */
};

/* Surveys afresh, and looks for a credit loop or does not. Each returns 0 or -ENOMEM. */
int route_survey_all(struct route_survey *survey, const struct route_subject *subject);
int route_survey_routes(struct route_survey *survey, const struct route_subject *subject);

/* Fills in what the verdict says of credit loops. Returns 0 or -ENOMEM. */
int route_survey_credits(struct route_verdict *verdict, const struct route_turns *turns,
			 const struct route_subject *subject);

void route_survey_free(struct route_survey *survey);
