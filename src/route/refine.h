/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Balances whole tables, by passes of the balancer over every destination. */
#pragma once

#include "route/shape.h"

/* The size of one pass. All limits are counted in such steps and never in time, so runs agree. */
static inline uint64_t route_pass_steps(const struct route_graph *graph)
{
	return (uint64_t)graph->first_target[graph->switch_count] * graph->link_count;
}

/*
 * Improves rows whose routes `order` permits. They stay free of credit loops. Gives the load on the
 * busiest link, weighted by its speed. Returns 0 or -ENOMEM.
 */
int route_refine(const struct route_graph *graph, const struct route_shape *shape,
		 const uint32_t *order, uint8_t *const *rows, unsigned threads, float *busiest);
