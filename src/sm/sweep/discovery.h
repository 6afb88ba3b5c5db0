/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the two halves of discovery share: discover.c decides what to look at and when, and probe.c
 * makes sense of what is seen through a cable.
 */
#pragma once

#include "sm/sweep/discover.h"

struct discovery {
	enum discover_scope scope;
	uint32_t round;
	uint32_t *queue; /* for the search of paths */
	size_t queue_capacity;
};

static inline struct node_work *work_of(struct subnet *subnet, uint32_t port)
{
	return &subnet->node_work[subnet_node_of(subnet, port)];
}

/* Has the port read and looked through in a later round. */
void discovery_visit(struct subnet *subnet, uint32_t port);

/* Removes a cable, and has the switch at its far end checked. */
void discovery_lose_link(struct subnet *subnet, uint32_t port);

/* Asks the local port for its NodeInfo. */
void probe_local(struct subnet *subnet);

/* Asks for NodeInfo through a port whose link is up. */
void probe_through(struct subnet *subnet, uint32_t port);

/* Reads the description of the node that has this port. */
void probe_description(struct subnet *subnet, uint32_t port);

/* Looking through `port` gave a node which, asked by its own route, denies that cable. */
void probe_contradicted(struct subnet *subnet, uint32_t port, uint32_t claimed);

/* Keeps a PortInfo from a Get, and notes the work that any change in it makes. */
void probe_keep_port_info(struct subnet *subnet, uint32_t port, const struct ib_port_info *info);
