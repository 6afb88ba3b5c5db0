/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the SA asks of a snapshot's ports: their names, their abilities, and who may see them. */
#pragma once

#include "sm/sa/request.h"

static inline uint16_t sa_port_lid(const struct sm_snapshot *snapshot, uint32_t port)
{
	const struct topo_port *ports = snapshot->topo->ports;

	return ports[port].lid ?: ports[topo_end_port(snapshot->topo, port)].lid;
}

static inline const struct sm_node *sa_port_node(const struct sm_snapshot *snapshot, uint32_t port)
{
	return &snapshot->nodes[snapshot->topo->ports[port].node];
}

static inline const struct sm_pkeys *sa_port_pkeys(const struct sm_snapshot *snapshot,
						   uint32_t port)
{
	return sm_snapshot_port(snapshot, port)->pkeys;
}

/* The end port with this GID, under the subnet's prefix or the link-local one; or TOPO_NONE. */
uint32_t sa_find_gid(const struct sm_snapshot *snapshot, const uint8_t gid[IB_GID_SIZE]);
void sa_port_gid(const struct sm_snapshot *snapshot, uint32_t port, uint8_t gid[IB_GID_SIZE]);

/* Whether two tables let their ports talk. NULL, a port that enforces nothing, talks to all. */
bool sa_pkeys_meet(const struct sm_pkeys *a, const struct sm_pkeys *b);

/* Whether the port is in the subnet, and the requester shares a partition with it. */
bool sa_may_see(const struct sa_request *request, uint32_t port);

/* The same, and it is a switch's port 0. */
static inline bool sa_may_see_switch(const struct sa_request *request, uint32_t port)
{
	return !request->snapshot->topo->ports[port].number && sa_may_see(request, port);
}

/* Whether the requester is in that partition. */
static inline bool sa_is_member(const struct sa_request *request, uint16_t pkey)
{
	return sm_pkeys_find(sa_port_pkeys(request->snapshot, request->port), pkey);
}

/* The data rate of the port's link, or 0 for a switch's port 0 that shows none. */
uint32_t sa_port_mbps(const struct sm_snapshot *snapshot, uint32_t port);

/*
 * A find() for records that begin with a LID. The units are ports: all of them or, if the query
 * gives a LID, those that it names.
 */
int sa_find_ports(struct sa_request *request);
