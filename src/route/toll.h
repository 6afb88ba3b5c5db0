/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What it costs to send one more route over a channel.
 *
 * Flows to one destination share that adapter's own cable anyway, so a route suffers only from the
 * routes to other destinations. Pricing just those makes a destination's routes merge early and
 * come down by one path, which is what gives fat trees their bandwidth. A surcharge on all load
 * above a threshold splits them again where that would overload a link.
 */
#pragma once

#include "route/graph.h"

struct route_tolls {
	float *weight; /* by channel: 1 at the usual speed, 2 at half of it */
	float hop;     /* the cost of a hop on an idle link */
	float full;    /* the routes that fill a link when each adapter sends at its rate */
	float threshold, surcharge;
};

/* Starts without a surcharge. Returns 0 or -ENOMEM. */
int route_tolls_init(struct route_tolls *tolls, const struct route_graph *graph);
void route_tolls_free(struct route_tolls *tolls);

/* A channel's toll, given the routes of other destinations, as a function of this one's. */
struct route_tariff {
	float base;
	float room, slope; /* each route beyond `room` adds `slope` */
};

static inline struct route_tariff route_tariff_of(const struct route_tolls *tolls, uint32_t channel,
						  float others)
{
	float weight = tolls->weight[channel];
	float slowness = MAX(weight - 1, 0.0F) * tolls->full;

	return (struct route_tariff){
		.base = tolls->hop + slowness + weight * others,
		.room = tolls->threshold / weight - others,
		.slope = tolls->surcharge * weight * weight,
	};
}

static inline float route_tariff_toll(struct route_tariff tariff, float own)
{
	float excess = own - tariff.room;

	/* As MAX(excess, 0), which compiles to a branch that is missed half of the time. */
	return tariff.base + tariff.slope * 0.5F * (excess + __builtin_fabsf(excess));
}

static inline float route_toll(const struct route_tolls *tolls, uint32_t channel, float others,
			       float own)
{
	return route_tariff_toll(route_tariff_of(tolls, channel, others), own);
}
