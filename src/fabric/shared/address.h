/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hosts' IP addresses, and the port that a host's ib0 stands on. */
#pragma once

#include "fabric/shared/state.h"

#include <endian.h>
#include <string.h>

/* The host with that address, in host byte order, or FABRIC_NONE. Addresses ascend. */
static inline uint32_t fabric_host_at(const struct fabric_state *state, uint32_t address)
{
	const struct fabric_host *hosts = fabric_hosts(state);
	uint32_t low = 0, high = state->host_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (hosts[middle].address == address)
			return middle;
		if (hosts[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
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

/* A port's first GID, in network byte order. */
static inline void fabric_first_gid(const struct fabric_port *port, uint8_t gid[16])
{
	const uint64_t halves[] = { htobe64(port->gid_prefix), htobe64(port->guids[0]) };

	memcpy(gid, halves, sizeof(halves));
}
