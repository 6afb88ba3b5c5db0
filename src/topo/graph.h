/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A subnet's nodes and cables, in two flat arrays. Nodes and ports are named by their index,
 * which never changes; adding a node may move the arrays. Any number of threads may read a
 * graph that nobody changes.
 */
#pragma once

#include "base/map.h"
#include "ib/link.h"

#define TOPO_NONE UINT32_MAX

struct topo_node {
	uint64_t guid;
	uint64_t system_guid;
	uint32_t vendor_id;
	uint32_t first_port; /* the index of its port 0; ports 1 to port_count follow */
	uint16_t device_id;
	uint8_t type; /* enum ib_node_type */
	uint8_t port_count;
	bool enhanced_port0;
	char description[IB_DESCRIPTION_SIZE + 1]; /* anybody's text: escape it on the way out */
};

/* A switch has its GUID and LID on port 0. An adapter's port 0 is unused. */
struct topo_port {
	uint64_t guid;
	uint32_t node;
	uint32_t peer; /* the port at the cable's other end, or TOPO_NONE */
	uint16_t lid;  /* 0 if it has none */
	uint8_t lmc;
	uint8_t number;
	uint8_t lanes; /* 1, 2, 4, 8 or 12 while cabled */
	uint8_t speed; /* enum ib_speed */
};

struct topo {
	struct topo_node *nodes;
	struct topo_port *ports;
	uint32_t node_count;
	uint32_t port_count;
	size_t node_capacity;
	size_t port_capacity;
	struct map node_by_guid;
};

/* Both return NULL when out of memory. */
struct topo *topo_create(void);
struct topo *topo_clone(const struct topo *topo);
void topo_destroy(struct topo *topo);

/* Adds a node with no cables. Returns its index, -EEXIST for a known GUID, or -ENOMEM. */
int topo_add_node(struct topo *topo, enum ib_node_type type, uint64_t guid, uint8_t port_count);

/* The node with that node GUID, or TOPO_NONE. */
uint32_t topo_find_node(const struct topo *topo, uint64_t guid);

/* Cables two different ports, which must be free. */
void topo_connect(struct topo *topo, uint32_t a, uint32_t b, uint8_t lanes, enum ib_speed speed);

/* Removes the port's cable, if it has one. */
void topo_disconnect(struct topo *topo, uint32_t port);

static inline uint32_t topo_port_index(const struct topo *topo, uint32_t node, unsigned number)
{
	return topo->nodes[node].first_port + number;
}

static inline bool topo_is_switch(const struct topo *topo, uint32_t node)
{
	return topo->nodes[node].type == IB_NODE_SWITCH;
}

/* The port that has the GUID and the LID: port 0 on a switch. */
static inline uint32_t topo_end_port(const struct topo *topo, uint32_t port)
{
	return topo_is_switch(topo, topo->ports[port].node) ? port - topo->ports[port].number
							    : port;
}

/* Declares `port`, the index of each of the node's ports from number 1. */
#define topo_for_each_port(port, topo, node)                                                       \
	for (uint32_t port = (topo)->nodes[node].first_port + 1;                                   \
	     port <= (topo)->nodes[node].first_port + (topo)->nodes[node].port_count; port++)
