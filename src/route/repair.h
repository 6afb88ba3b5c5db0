/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A repair from start to end: what has changed, the edits, their check and the plan. */
#pragma once

#include "route/baseline.h"
#include "route/router.h"

struct route_repair {
	const struct topo *topo;
	const struct route_options *options;
	struct route_state *state;
	struct route_baseline *baseline;
	bool allow_credit_loop;
	struct route_plan *plan; /* may be NULL */
	struct route_result *result;
};

/*
 * Returns 0 or -ENOMEM; or -EAGAIN and the reason if the fabric must be routed afresh, and then the
 * entries are as they were but the baseline is spent.
 */
int route_repair_run(const struct route_repair *repair, const char **reason);
