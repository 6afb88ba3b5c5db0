/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/db/subnet.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
	ROWS_PER_CALL = 2048
};

/* Both are compared as bytes. All zeros means that there is no row. */
struct node_row {
	struct topo_node node;
	bool present;
};

struct port_row {
	uint64_t guid;
	uint32_t peer; /* plus one, at the end that holds the cable's row */
	uint16_t lid;
	uint8_t lmc, state, lanes, speed;
	bool known;
};

static size_t write_node(struct sql *sql, const struct sm_snapshot *snapshot, uint32_t index,
			 struct node_row *saved)
{
	const struct topo_node *node = &snapshot->topo->nodes[index];
	bool present = snapshot->nodes[index].present;

	if (saved->present == present && !memcmp(&saved->node, node, sizeof(*node)))
		return 0;
	memcpy(&saved->node, node, sizeof(*node));
	saved->present = present;
	sql_run(sql, "REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", SQL_INT(node->guid),
		SQL_INT(node->type), SQL_INT(node->system_guid), SQL_INT(node->vendor_id),
		SQL_INT(node->device_id), SQL_INT(node->port_count), SQL_TEXT(node->description),
		SQL_INT(present));
	return 1;
}

static bool holds_cable(const struct topo *topo, uint32_t port, uint32_t peer)
{
	uint64_t here = topo->nodes[topo->ports[port].node].guid;
	uint64_t there = topo->nodes[topo->ports[peer].node].guid;

	return here == there ? port < peer : here < there;
}

static void describe_port(const struct sm_snapshot *snapshot, uint32_t index, struct port_row *row)
{
	const struct topo_port *port = &snapshot->topo->ports[index];
	const struct sm_port *state = sm_snapshot_port(snapshot, index);

	memset(row, 0, sizeof(*row));
	if (!(state->flags & SM_PORT_KNOWN) || !snapshot->nodes[port->node].present)
		return;
	row->known = true;
	row->guid = port->guid;
	row->lid = port->lid;
	row->lmc = port->lmc;
	row->state = ib_get(&state->info, IB_PI_STATE);
	if (state->peer != TOPO_NONE && holds_cable(snapshot->topo, index, state->peer)) {
		row->peer = state->peer + 1;
		row->lanes = (uint8_t)ib_width_to_lanes(state->info.width_active);
		row->speed = sm_snapshot_speed(snapshot, index);
	}
}

static void write_link(struct sql *sql, const struct topo *topo, const struct topo_port *port,
		       const struct port_row *row)
{
	const struct topo_port *peer = row->peer ? &topo->ports[row->peer - 1] : NULL;
	uint64_t guid = topo->nodes[port->node].guid;

	if (peer)
		sql_run(sql, "REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(guid),
			SQL_INT(port->number), SQL_INT(topo->nodes[peer->node].guid),
			SQL_INT(peer->number), SQL_INT(row->lanes),
			SQL_TEXT(ib_speed_name(row->speed)));
	else
		sql_run(sql, "DELETE FROM links WHERE node_guid = ? AND number = ?", SQL_INT(guid),
			SQL_INT(port->number));
}

static size_t write_port(struct sql *sql, const struct sm_snapshot *snapshot, uint32_t index,
			 struct port_row *saved)
{
	const struct topo_port *port = &snapshot->topo->ports[index];
	uint64_t guid = snapshot->topo->nodes[port->node].guid;
	struct port_row row;

	describe_port(snapshot, index, &row);
	if (!memcmp(&row, saved, sizeof(row)))
		return 0;
	if (row.known)
		sql_run(sql, "REPLACE INTO ports VALUES (?, ?, ?, ?)", SQL_INT(guid),
			SQL_INT(port->number), SQL_INT(row.guid), SQL_INT(row.state));
	else
		sql_run(sql, "DELETE FROM ports WHERE node_guid = ? AND number = ?", SQL_INT(guid),
			SQL_INT(port->number));
	if (row.peer != saved->peer || row.lanes != saved->lanes || row.speed != saved->speed)
		write_link(sql, snapshot->topo, port, &row);
	/* A LID stays its port's until another port gets it. */
	if (row.lid && (row.lid != saved->lid || row.lmc != saved->lmc || row.guid != saved->guid))
		sql_run(sql, "REPLACE INTO lids VALUES (?, ?, ?)", SQL_INT(row.guid),
			SQL_INT(row.lid), SQL_INT(row.lmc));
	memcpy(saved, &row, sizeof(row));
	return 1;
}

bool smdb_subnet_write(struct smdb_subnet *subnet, struct sql *sql,
		       const struct sm_snapshot *snapshot)
{
	const struct topo *topo = snapshot->topo;
	size_t rows = 0;

	if (!subnet->nodes)
		sql_script(sql,
			   "UPDATE nodes SET present = 0; DELETE FROM ports; DELETE FROM links");
	if (array_reserve(subnet->nodes, subnet->node_capacity, topo->node_count) ||
	    array_reserve(subnet->ports, subnet->port_capacity, topo->port_count)) {
		sql_fail(sql, SQLITE_NOMEM, "out of memory");
		return false;
	}
	for (; subnet->next_node < topo->node_count; subnet->next_node++) {
		const struct topo_node *node = &topo->nodes[subnet->next_node];

		if (rows >= ROWS_PER_CALL)
			return false;
		rows += write_node(sql, snapshot, subnet->next_node,
				   &subnet->nodes[subnet->next_node]);
		for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
		     port++)
			rows += write_port(sql, snapshot, port, &subnet->ports[port]);
	}
	subnet->next_node = 0;
	return true;
}

void smdb_subnet_reset(struct smdb_subnet *subnet)
{
	free(subnet->nodes);
	free(subnet->ports);
	*subnet = (struct smdb_subnet){ 0 };
}
