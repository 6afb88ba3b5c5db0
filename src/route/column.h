/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A column is every switch's entry for one LID: a tree of routes, if all is well. */
#pragma once

#include "route/graph.h"

enum route_fate {
	ROUTE_FATE_UNKNOWN,
	ROUTE_FATE_ARRIVES,
	ROUTE_FATE_LOST,
	ROUTE_FATE_LOOPS,
};

/* What became of each switch's route. */
struct route_trace {
	uint8_t *fate;	 /* by switch: enum route_fate */
	uint32_t *next;	 /* by switch */
	uint32_t *hops;	 /* by switch, if its route arrives */
	uint32_t *order; /* the switches whose routes arrive, by their hops; home first */
	uint32_t *trail;
	uint32_t count; /* in `order` */
};

int route_trace_init(struct route_trace *trace, const struct route_graph *graph);
void route_trace_free(struct route_trace *trace);

/* Follows the route from every switch. Takes any entries. */
void route_trace_column(struct route_trace *trace, const struct route_graph *graph,
			const uint8_t *column, struct route_home home);

/*
 * Reads the columns of the LIDs `first + N`, for each bit N of `wanted`, to `columns + N *
 * switch_count`. They are all in one block, so each row costs one cache line.
 */
void route_columns_read(uint8_t *columns, uint8_t *const *rows, uint32_t switch_count,
			uint32_t first, uint64_t wanted);

static inline void route_column_read(uint8_t *column, uint8_t *const *rows, uint32_t switch_count,
				     uint32_t lid)
{
	for (uint32_t at = 0; at < switch_count; at++)
		column[at] = rows[at][lid];
}

static inline void route_column_write(const uint8_t *column, uint8_t *const *rows,
				      uint32_t switch_count, uint32_t lid)
{
	for (uint32_t at = 0; at < switch_count; at++)
		rows[at][lid] = column[at];
}

/* A set of LIDs: a word for each block. */
struct route_lids {
	uint64_t blocks[IB_LID_MULTICAST_BASE / ROUTE_BLOCK_LIDS];
};

static inline void route_lids_add(struct route_lids *lids, uint32_t lid)
{
	lids->blocks[lid / 64] |= UINT64_C(1) << (lid % 64);
}

static inline bool route_lids_has(const struct route_lids *lids, uint32_t lid)
{
	return lids->blocks[lid / 64] >> (lid % 64) & 1;
}
