/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How good a set of tables is for traffic between adapters, by their base LIDs. */
#pragma once

#include "route/tables.h"

enum {
	ROUTE_HOPS_COUNTED = 64,
	ROUTE_BUSIEST_SHOWN = 5,
};

struct route_busy_link {
	uint32_t port; /* by which the routes leave */
	uint64_t routes;
};

/* Pairs are ordered. Hops are cables between switches. */
struct route_quality {
	uint64_t pairs_lost;			    /* that cables join, but the tables do not */
	uint64_t pairs_apart;			    /* that no cables join */
	uint64_t pairs_by_hops[ROUTE_HOPS_COUNTED]; /* the last counts longer routes too */
	double mean_hops;
	double stretch; /* over the shortest paths between the same pairs */
	struct route_busy_link busiest[ROUTE_BUSIEST_SHOWN];
	unsigned busiest_count;

	/* Means over the flows of seeded random permutations, which share each link equally. */
	double bandwidth; /* the share of a link */
	double gbps;	  /* the same at each cable's nominal rate */
};

/* The tables must fit the graph. Returns 0 or -ENOMEM. */
int route_quality_measure(struct route_quality *quality, const struct topo *topo,
			  const struct route_tables *tables);
