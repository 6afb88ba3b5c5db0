/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/shared/walk.h"

#include "ib/smp.h"

int fabric_port_find_pkey(const struct fabric_port *port, uint16_t pkey)
{
	int limited = -1;

	for (int index = 0; index < FABRIC_PKEYS; index++) {
		if (!ib_pkey_match(port->pkeys[index], pkey))
			continue;
		if (port->pkeys[index] & IB_PKEY_FULL)
			return index;
		if (limited < 0)
			limited = index;
	}
	return limited;
}

/* A limited member's table must not let in a packet that claims full membership. */
static bool admits_inbound(const struct fabric_port *port, uint16_t pkey)
{
	for (int index = 0; index < FABRIC_PKEYS; index++) {
		uint16_t entry = port->pkeys[index];

		if ((pkey & 0x7fff) && (entry == pkey || entry == (pkey | IB_PKEY_FULL)))
			return true;
	}
	return false;
}

enum fabric_verdict fabric_cross(const struct fabric_state *state, uint32_t port, uint16_t pkey,
				 bool management, uint32_t *reached)
{
	const struct fabric_port *out = &fabric_ports(state)[port], *in;

	*reached = port;
	if (out->peer == FABRIC_NONE || out->state < (management ? IB_PORT_INIT : IB_PORT_ACTIVE))
		return FABRIC_PORT_NOT_ACTIVE;
	if (!management && out->enforce_out && fabric_port_find_pkey(out, pkey) < 0)
		return FABRIC_PKEY_FILTERED;
	*reached = out->peer;
	in = &fabric_ports(state)[out->peer];
	if (in->state < (management ? IB_PORT_INIT : IB_PORT_ARMED))
		return FABRIC_PORT_NOT_ACTIVE;
	if (!management && in->enforce_in && !admits_inbound(in, pkey))
		return FABRIC_PKEY_FILTERED;
	return FABRIC_ARRIVES;
}

static bool has_lid(const struct fabric_port *port, uint16_t lid)
{
	return port->lid && lid >> port->lmc == port->lid >> port->lmc;
}

/* The port by which a switch forwards `dlid`, or FABRIC_NONE. */
static uint32_t look_up(const struct fabric_state *state, const struct fabric_node *node,
			uint16_t dlid)
{
	unsigned entry =
		dlid <= MIN(node->lft_top, FABRIC_LFT_SIZE - 1) ? fabric_lft(state, node)[dlid] : 0;

	return entry && entry - 1 <= node->port_count ? node->first_port + entry - 1 : FABRIC_NONE;
}

static enum fabric_verdict take_hop(const struct fabric_state *state, uint32_t port, uint16_t pkey,
				    bool management, struct fabric_walk *walk)
{
	const struct fabric_port *out = &fabric_ports(state)[port];
	enum fabric_verdict verdict;

	if (walk->hop_count == FABRIC_HOPS_MAX)
		return FABRIC_LOOP;
	verdict = fabric_cross(state, port, pkey, management, &walk->port);
	if (walk->port != port) {
		walk->hops[walk->hop_count++] = port;
		walk->delay_us += out->delay_us;
		walk->lossy |= out->loss_ppm != 0;
		walk->mtu = MIN(walk->mtu, out->mtu);
	}
	return verdict;
}

static enum fabric_verdict follow(const struct fabric_state *state, uint16_t dlid, uint16_t pkey,
				  bool management, struct fabric_walk *walk)
{
	const struct fabric_port *ports = fabric_ports(state);
	enum fabric_verdict verdict = FABRIC_ARRIVES;

	while (verdict == FABRIC_ARRIVES) {
		const struct fabric_port *at = &ports[walk->port];
		const struct fabric_node *node = &fabric_nodes(state)[at->node];
		uint32_t out = walk->port;

		if (node->type == IB_NODE_SWITCH) {
			out = has_lid(&ports[node->first_port], dlid) ? node->first_port
								      : look_up(state, node, dlid);
			if (out == FABRIC_NONE)
				return FABRIC_NO_ROUTE;
			if (out == node->first_port) {
				walk->port = out;
				return has_lid(&ports[out], dlid) ? FABRIC_ARRIVES
								  : FABRIC_WRONG_PORT;
			}
		} else if (walk->hop_count) {
			return has_lid(at, dlid) ? FABRIC_ARRIVES : FABRIC_WRONG_PORT;
		} else if (has_lid(at, dlid)) {
			/* An adapter loops back what is addressed to itself. */
			walk->mtu = at->mtu;
			return management || at->state == IB_PORT_ACTIVE ? FABRIC_ARRIVES
									 : FABRIC_PORT_NOT_ACTIVE;
		}
		verdict = take_hop(state, out, pkey, management, walk);
	}
	return verdict;
}

void fabric_walk(const struct fabric_state *state, uint32_t source, uint16_t dlid, uint16_t pkey,
		 bool management, struct fabric_walk *walk)
{
	walk->port = source;
	walk->delay_us = 0;
	walk->lossy = false;
	walk->mtu = FABRIC_MTU;
	walk->hop_count = 0;
	walk->verdict = follow(state, dlid, pkey, management, walk);
}
