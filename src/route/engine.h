/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The routing engines. */
#pragma once

#include "route/graph.h"
#include "route/router.h"

struct route_job {
	const struct topo *topo;
	const struct route_graph *graph;
	const struct route_options *options;
	uint8_t **rows;	 /* IB_PORT_NONE throughout, for the engine to fill */
	uint32_t *order; /* for an engine whose routes follow an order (see order.h) to fill */
};

/* Returns 0, -ENOMEM, or another negative errno with the reason why the engine does not apply. */
int route_engine_run(enum route_engine engine, const struct route_job *job, struct error *error);
