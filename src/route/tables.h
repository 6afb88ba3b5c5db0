/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The linear forwarding tables of a subnet, in one flat array: a row for each switch, an output
 * port for each LID. Any number of threads may read tables that nobody changes.
 */
#pragma once

#include "topo/graph.h"

enum {
	ROUTE_BLOCK_LIDS = 64 /* the entries that one SMP carries */
};

/* Starts as zeros. Rows follow the order of the graph's switches, so they never move. */
struct route_tables {
	uint8_t *ports; /* row_count rows of `stride`; IB_PORT_NONE where there is no route */
	uint32_t *row_of_node; /* TOPO_NONE for an adapter */
	uint32_t node_count;
	uint32_t row_count;
	uint32_t stride;  /* a multiple of ROUTE_BLOCK_LIDS, above lid_top */
	uint16_t lid_top; /* the highest LID that the tables have had to hold */
};

/*
 * Grows the tables to hold every switch and LID of `topo`, and LIDs up to `lid_top` (which may be
 * 0). Entries stay; new ones are IB_PORT_NONE. Returns 0 or -ENOMEM.
 */
int route_tables_fit(struct route_tables *tables, const struct topo *topo, uint16_t lid_top);

/* Replaces `to`, which is zeros or valid, by a copy of `from`. Returns 0 or -ENOMEM. */
int route_tables_copy(struct route_tables *to, const struct route_tables *from);

/* Leaves the tables empty and usable. */
void route_tables_free(struct route_tables *tables);

/* The `stride` entries of a switch, or NULL if the tables do not know the node as a switch. */
static inline uint8_t *route_tables_row(const struct route_tables *tables, uint32_t node)
{
	if (node >= tables->node_count || tables->row_of_node[node] == TOPO_NONE)
		return NULL;
	return tables->ports + (size_t)tables->row_of_node[node] * tables->stride;
}

/* The output port, or IB_PORT_NONE. Takes any node and any LID. */
static inline uint8_t route_tables_get(const struct route_tables *tables, uint32_t node,
				       uint16_t lid)
{
	const uint8_t *row = route_tables_row(tables, node);

	return row && lid < tables->stride ? row[lid] : IB_PORT_NONE;
}

static inline uint32_t route_tables_block_count(const struct route_tables *tables)
{
	return tables->stride / ROUTE_BLOCK_LIDS;
}
