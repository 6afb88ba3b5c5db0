/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Checks any tables against a graph: an engine's, a file's, or those read back from switches. */
#pragma once

#include "route/tables.h"

enum {
	ROUTE_CYCLE_SHOWN = 8
};

/*
 * A route leads from a switch to a LID. Only LIDs that cables join to the switch count. The credit
 * check covers routes that start or end at an adapter, all on one virtual lane.
 */
struct route_verdict {
	uint64_t unreachable;	   /* routes that end at a dead port or the wrong node */
	uint64_t forwarding_loops; /* routes that never end */
	bool credit_loop;

	/* One example of each, where there is one. */
	uint32_t broken_node;
	uint16_t broken_lid;
	uint32_t cycle_length;
	uint32_t cycle[ROUTE_CYCLE_SHOWN]; /* the first output ports of the credit loop */
};

/* `threads` 0 means one for each processor. Returns 0 whatever the verdict, or -ENOMEM. */
int route_verify(const struct topo *topo, const struct route_tables *tables, unsigned threads,
		 struct route_verdict *verdict);

static inline bool route_verdict_delivers(const struct route_verdict *verdict)
{
	return !verdict->unreachable && !verdict->forwarding_loops;
}

static inline bool route_verdict_ok(const struct route_verdict *verdict)
{
	return route_verdict_delivers(verdict) && !verdict->credit_loop;
}

/* Says in one line what is wrong, with an example. Returns `out`. */
const char *route_verdict_format(const struct route_verdict *verdict, const struct topo *topo,
				 char *out, size_t size);
