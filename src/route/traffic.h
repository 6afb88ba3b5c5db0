/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends random permutations through the tables: each adapter sends one flow and receives one. */
#pragma once

#include "route/graph.h"

/* Means over the flows. One that does not arrive gets nothing. */
struct route_throughput {
	double share; /* of the fullest link between switches on its route */
	double mbps;
};

/* Draws the same permutations each time, until about `flows` are sent. Returns 0 or -ENOMEM. */
int route_traffic_simulate(struct route_throughput *throughput, const struct route_graph *graph,
			   uint8_t *const *rows, uint32_t flows);
