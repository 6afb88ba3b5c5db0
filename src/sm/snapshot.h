/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The subnet as the manager last knew it. A snapshot never changes, so any thread that holds a
 * reference may read it without a lock, however long a sweep takes. Snapshots share whatever did
 * not change between them.
 *
 * Nodes and ports have the indexes of `topo`, which stay the same in every later snapshot. A node
 * that has left keeps its index, with no cables and no LID.
 */
#pragma once

#include "ib/smp.h"
#include "sm/policy/policy.h"
#include "topo/graph.h"

#include <infiniband/umad.h>

/* A P_Key table in host order, without its trailing zeros. Equal tables have equal addresses. */
struct sm_pkeys {
	uint16_t count;
	uint16_t keys[];
};

/* The table's key for that partition, the full one if it has both; or 0. Accepts NULL. */
uint16_t sm_pkeys_find(const struct sm_pkeys *pkeys, uint16_t pkey);

/* A port's QoS tables. On a switch, `sl2vl` is for packets that leave by this port. */
struct sm_vl_tables {
	uint8_t sl2vl[SM_SL_COUNT];
	struct sm_vl_weight arb_low[SM_VL_ARB_MAX], arb_high[SM_VL_ARB_MAX];
};

/* A switch's forwarding table. */
struct sm_row {
	_Atomic unsigned references;
	uint32_t size; /* in bytes */
	uint8_t bytes[];
};

enum sm_port_flag {
	SM_PORT_KNOWN = 1 << 0, /* `info` is valid, and the port is part of the subnet */
	SM_PORT_FDR10 = 1 << 1,
	SM_PORT_DRAINED = 1 << 2,   /* the operator keeps routes off its link */
	SM_PORT_DISABLED = 1 << 3,  /* the operator has switched it off */
	SM_PORT_DAMPED = 1 << 4,    /* its link flaps, so routes avoid it for now */
	SM_PORT_SILENT = 1 << 5,    /* its link is up, but the other end does not answer */
	SM_PORT_DUPLICATE = 1 << 6, /* the other end has a GUID that is in use elsewhere */
	SM_PORT_REFUSED = 1 << 7,   /* it did not take a setting */
};

struct sm_port {
	struct ib_port_info info;      /* with the port's true M_Key */
	const struct sm_pkeys *pkeys;  /* NULL on a switch port that enforces no partitions */
	const struct sm_vl_tables *vl; /* NULL while QoS is off */
	/* The cable. The graph lacks it while it is drained or damped; here it stays. */
	uint32_t peer;
	uint32_t last_peer; /* the most recent peer, also of a link that is down, or TOPO_NONE */
	uint32_t flags;
	uint32_t link_downs; /* since the manager started */
};

struct sm_node {
	struct ib_node_info info; /* port_guid and local_port vary by port: take them from `topo` */
	struct ib_switch_info switch_info;
	bool present;
	struct sm_row *unicast;	  /* read through sm_node_route() */
	struct sm_row *multicast; /* read through sm_node_multicast_mask() */
};

/* A subnet manager. */
struct sm_peer {
	uint64_t guid;
	uint64_t sm_key;
	uint32_t port;
	uint32_t activity;
	uint8_t priority;
	uint8_t state; /* enum ib_sm_state, or above those while it gives no SMInfo */
};

enum {
	SM_PAGE_PORTS = 128
};

struct sm_port_page {
	_Atomic unsigned references;
	struct sm_port ports[SM_PAGE_PORTS];
};

/* The graph and its indexes. */
struct sm_graph {
	_Atomic unsigned references;
	struct topo *topo;
	struct map port_by_guid;
	uint32_t port_by_lid[IB_LID_UNICAST_MAX + 1];
};

struct sm_snapshot {
	_Atomic unsigned references;
	uint64_t serial; /* grows by one with each snapshot */

	/* The cables that carry routes. They count as up even while their ports are only Armed. */
	const struct topo *topo;
	struct sm_policy *policy;
	struct sm_node *nodes;
	uint32_t local_port;
	uint16_t lid_top;
	uint16_t multicast_capacity; /* the multicast LIDs that every switch can hold */

	struct sm_peer *managers; /* this one comes first */
	size_t manager_count;

	struct sm_graph *graph;
	struct sm_port_page **pages;
};

/* Any thread. Release accepts NULL. All references must be gone before sm_destroy(). */
struct sm_snapshot *sm_snapshot_hold(struct sm_snapshot *snapshot);
void sm_snapshot_release(struct sm_snapshot *snapshot);

static inline const struct sm_port *sm_snapshot_port(const struct sm_snapshot *snapshot,
						     uint32_t port)
{
	return &snapshot->pages[port / SM_PAGE_PORTS]->ports[port % SM_PAGE_PORTS];
}

/* The speed of a port's link, given its end port. The graph lacks that of a link that it avoids. */
static inline enum ib_speed sm_port_speed(const struct sm_port *port, const struct sm_port *end)
{
	enum ib_speed speed = ib_port_info_speed(&port->info, &end->info);

	return speed == IB_QDR && (port->flags & SM_PORT_FDR10) ? IB_FDR10 : speed;
}

static inline enum ib_speed sm_snapshot_speed(const struct sm_snapshot *snapshot, uint32_t port)
{
	return sm_port_speed(sm_snapshot_port(snapshot, port),
			     sm_snapshot_port(snapshot, topo_end_port(snapshot->topo, port)));
}

/* The end port (an adapter's port or a switch's port 0) that answers to any LID, or TOPO_NONE. */
static inline uint32_t sm_snapshot_find_lid(const struct sm_snapshot *snapshot, uint16_t lid)
{
	return lid <= IB_LID_UNICAST_MAX ? snapshot->graph->port_by_lid[lid] : TOPO_NONE;
}

/* The end port that has this port GUID and a LID, or TOPO_NONE. */
static inline uint32_t sm_snapshot_find_guid(const struct sm_snapshot *snapshot, uint64_t guid)
{
	uintptr_t port;

	return map_get(&snapshot->graph->port_by_guid, guid, &port) ? (uint32_t)port : TOPO_NONE;
}

/* The port by which the switch forwards this LID, or IB_PORT_NONE. */
static inline uint8_t sm_node_route(const struct sm_node *node, uint16_t lid)
{
	return node->unicast && lid < node->unicast->size ? node->unicast->bytes[lid]
							  : IB_PORT_NONE;
}

/* A multicast table has a mask of 16 ports at each position. */
static inline unsigned sm_node_multicast_positions(const struct sm_node *node)
{
	return node->info.port_count / 16U + 1;
}

/* The row holds the table's blocks as they are on the wire, each position after the other. */
static inline uint16_t sm_node_multicast_mask(const struct sm_node *node, uint16_t mlid,
					      unsigned position)
{
	unsigned index = mlid - IB_LID_MULTICAST_BASE;
	size_t block =
		(size_t)(index / IB_MFT_BLOCK) * sm_node_multicast_positions(node) + position;
	size_t at = (block * IB_MFT_BLOCK + index % IB_MFT_BLOCK) * sizeof(uint16_t);

	if (!node->multicast || at >= node->multicast->size)
		return 0;
	return (uint16_t)(node->multicast->bytes[at] << 8 | node->multicast->bytes[at + 1]);
}

/*
 * Makes `*row`, which may be NULL, the caller's alone and at least `size` bytes long, copying it if
 * a snapshot shares it. New bytes are `fill`. Returns 0 or -ENOMEM.
 */
int sm_row_own(struct sm_row **row, size_t size, uint8_t fill);
void sm_row_release(struct sm_row *row);

/* The index of the manager's own key for that partition; failing that, for the default one. */
uint16_t sm_snapshot_pkey_index(const struct sm_snapshot *snapshot, uint16_t pkey);

/* For a request from the manager's port to the agents behind that LID's QP1. */
ib_mad_addr_t sm_snapshot_gsi_address(const struct sm_snapshot *snapshot, uint16_t lid);

struct sm_name {
	char text[160];
};

/* Such as `"leaf3" (0x0002c90200000013) port 21`, by the node name map; with no port for port 0. */
struct sm_name sm_port_name(const struct topo *topo, const struct sm_policy *policy, uint32_t port);

/* What a snapshot is made from. */
struct sm_snapshot_source {
	const struct topo *topo;
	const struct sm_node *nodes;
	const struct sm_port *ports;
	struct sm_policy *policy;
	const struct sm_peer *managers;
	size_t manager_count;
	uint32_t local_port;
};

/* Copies the source, sharing what it can with `previous`, if any. NULL without memory. */
struct sm_snapshot *sm_snapshot_create(const struct sm_snapshot_source *source,
				       const struct sm_snapshot *previous);
