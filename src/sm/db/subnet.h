/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies snapshots to the tables of nodes, ports, links and LIDs, writing only what has changed. */
#pragma once

#include "sm/db/sql.h"
#include "sm/snapshot.h"

/* Starts as zeros. */
struct smdb_subnet {
	struct node_row *nodes; /* as the database has them, by the graph's indexes */
	struct port_row *ports;
	size_t node_capacity, port_capacity;
	uint32_t next_node;
};

/*
 * Writes the next few nodes, so that a join never waits for a whole subnet. Returns whether the
 * snapshot is done; until then each call must bring the same one.
 */
bool smdb_subnet_write(struct smdb_subnet *subnet, struct sql *sql,
		       const struct sm_snapshot *snapshot);

/* Forgets what was written, as is needed after a rollback, and frees. */
void smdb_subnet_reset(struct smdb_subnet *subnet);
