/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Hosts' IP interfaces. Each cabled port has one, as has port 1 of an adapter with no cable. They
 * are ib0, ib1 and so on in the order in which a program sees its adapters, and take consecutive
 * addresses. Addresses are in host byte order.
 */
#pragma once

#include "fabric/shared/protocol.h"
#include "fabric/shared/state.h"

#include <endian.h>
#include <string.h>

enum {
	FABRIC_INTERFACES_MAX = 64,
	FABRIC_IB0_INDEX = 4093, /* an interface index above those of most machines */
	FABRIC_IB0_MTU = 2044,
	FABRIC_SUBNET_ADDRESSES = 254, /* no address ends in .0 or .255 */
};

/* The address that comes `steps` after another. */
static inline uint32_t fabric_address_after(uint32_t address, uint32_t steps)
{
	uint32_t place = (address & 0xff) - 1 + steps;

	return ((address >> 8) + place / FABRIC_SUBNET_ADDRESSES) << 8 |
	       (place % FABRIC_SUBNET_ADDRESSES + 1);
}

/* The host with that address, or FABRIC_NONE. `interface` gets N for its ibN. */
static inline uint32_t fabric_host_at(const struct fabric_state *state, uint32_t address,
				      uint32_t *interface)
{
	const struct fabric_host *hosts = fabric_hosts(state);
	uint32_t low = 0, high = state->host_count;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (hosts[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	for (*interface = 0; *interface < hosts[low].interface_count; ++*interface)
		if (fabric_address_after(hosts[low].address, *interface) == address)
			return low;
	return FABRIC_NONE;
}

/* An adapter's first port with a cable, even a pulled one, or else its port 1. */
static inline uint32_t fabric_ib0_port(const struct fabric_state *state, uint32_t adapter)
{
	const struct fabric_node *node = &fabric_nodes(state)[adapter];

	for (uint32_t port = node->first_port + 1; port <= node->first_port + node->port_count;
	     port++)
		if (fabric_ports(state)[port].peer != FABRIC_NONE)
			return port;
	return node->first_port + 1;
}

/* The ports of a host's interfaces. */
struct fabric_interfaces {
	uint32_t count;
	uint32_t ports[FABRIC_INTERFACES_MAX];
};

/* For a program that sees these adapters of one host, in this order. */
static inline struct fabric_interfaces
fabric_list_interfaces(const struct fabric_state *state, const uint32_t *adapters, uint32_t count)
{
	const struct fabric_node *nodes = fabric_nodes(state);
	uint32_t most = fabric_hosts(state)[nodes[adapters[0]].host].interface_count;
	struct fabric_interfaces list = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		uint32_t first = fabric_ib0_port(state, adapters[i]);
		uint32_t last = nodes[adapters[i]].first_port + nodes[adapters[i]].port_count;

		for (uint32_t port = first; port <= last && list.count < most; port++)
			if (port == first || fabric_ports(state)[port].peer != FABRIC_NONE)
				list.ports[list.count++] = port;
	}
	return list;
}

static inline struct fabric_interfaces fabric_view_interfaces(const struct fabric_state *state,
							      const struct fabric_view *view)
{
	return fabric_list_interfaces(state, view->adapters, view->adapter_count);
}

/* A port's first GID, in network byte order. */
static inline void fabric_first_gid(const struct fabric_port *port, uint8_t gid[16])
{
	const uint64_t halves[] = { htobe64(port->gid_prefix), htobe64(port->guids[0]) };

	memcpy(gid, halves, sizeof(halves));
}
