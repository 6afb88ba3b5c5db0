/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Improves a column, one switch's choice at a time. The column is sound before and after each
 * step, so the work can stop at any point.
 */
#pragma once

#include "route/column.h"
#include "route/gate.h"
#include "route/toll.h"

struct route_balancer {
	const struct route_graph *graph;
	struct route_gate gate; /* holds every turn of every column */
	struct route_tolls tolls;
	float *load;	    /* by channel: the routes of the columns that are counted in */
	float *price;	    /* by channel: its toll at that load */
	double paid, saved; /* the tolls of the columns that were improved, and what came off */

	bool thrifty; /* a switch whose route is shortest and not overloaded tries no longer one */

	/* What is known of the last home. */
	uint32_t *nearest, *hops;  /* the switches by their distance from it, and that distance */
	struct route_link *inward; /* like graph->links, but only those that lead nearer */
	uint8_t *inward_count;

	/* The column in hand. */
	struct route_trace trace;
	uint8_t *column;
	uint32_t home;
	uint8_t *entering;	      /* by switch: the neighbours that route to it */
	struct route_tariff *tariffs; /* by switch: that of its exit */
	float *flow;		      /* by switch: the routes that leave it */
	float *cost; /* by switch: the tolls from there to home, when last added up */
};

/* Returns 0 or -ENOMEM; either way it is to be freed. */
int route_balancer_init(struct route_balancer *balancer, const struct route_graph *graph);
void route_balancer_free(struct route_balancer *balancer);

/* Follows a change to the loads or the tolls. */
void route_balancer_reprice(struct route_balancer *balancer);

void route_balancer_unload(struct route_balancer *balancer);

static inline void route_balancer_add_load(struct route_balancer *balancer, uint32_t channel,
					   float routes)
{
	balancer->load[channel] += routes;
	balancer->price[channel] =
		route_toll(&balancer->tolls, channel, balancer->load[channel], 0);
}

/* Takes a column in hand. Only routes to adapters weigh anything. */
void route_balancer_take(struct route_balancer *balancer, uint8_t *column, struct route_home home);

/* Adds the column's routes to the loads, or with a sign of -1 takes them out. */
void route_balancer_count(struct route_balancer *balancer, float sign);

/* Whether the column's routes pass a link whose load is above the threshold. */
bool route_balancer_is_crowded(const struct route_balancer *balancer);

/* Opens the column's turns, unchecked. */
void route_balancer_open_turns(struct route_balancer *balancer);

/* Lets each switch choose anew, while the column is counted out. */
void route_balancer_improve(struct route_balancer *balancer);
