/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/counters.h"

#include "fabric/device/trap.h"

const char *fabric_counter_name(enum fabric_counter counter)
{
	static const char *const names[FABRIC_COUNTER_COUNT] = {
		[FABRIC_XMIT_BYTES] = "port_xmit_data",
		[FABRIC_XMIT_PACKETS] = "port_xmit_packets",
		[FABRIC_RCV_BYTES] = "port_rcv_data",
		[FABRIC_RCV_PACKETS] = "port_rcv_packets",
		[FABRIC_XMIT_UNICAST] = "unicast_xmit_packets",
		[FABRIC_RCV_UNICAST] = "unicast_rcv_packets",
		[FABRIC_XMIT_MULTICAST] = "multicast_xmit_packets",
		[FABRIC_RCV_MULTICAST] = "multicast_rcv_packets",
		[FABRIC_SYMBOL_ERRORS] = "symbol_error",
		[FABRIC_LINK_RECOVERIES] = "link_error_recovery",
		[FABRIC_LINK_DOWNED] = "link_downed",
		[FABRIC_RCV_ERRORS] = "port_rcv_errors",
		[FABRIC_RCV_REMOTE_ERRORS] = "port_rcv_remote_physical_errors",
		[FABRIC_RCV_RELAY_ERRORS] = "port_rcv_switch_relay_errors",
		[FABRIC_XMIT_DISCARDS] = "port_xmit_discards",
		[FABRIC_XMIT_CONSTRAINT_ERRORS] = "port_xmit_constraint_errors",
		[FABRIC_RCV_CONSTRAINT_ERRORS] = "port_rcv_constraint_errors",
		[FABRIC_INTEGRITY_ERRORS] = "local_link_integrity_errors",
		[FABRIC_BUFFER_OVERRUNS] = "excessive_buffer_overrun_errors",
		[FABRIC_VL15_DROPPED] = "VL15_dropped",
		[FABRIC_XMIT_WAIT] = "port_xmit_wait",
	};

	return names[counter];
}

void fabric_count_hop(struct fabric *fabric, uint32_t port, uint64_t packets, uint64_t bytes,
		      bool multicast)
{
	uint32_t peer = fabric->ports[port].peer;

	fabric_count(fabric, port, FABRIC_XMIT_BYTES, bytes);
	fabric_count(fabric, port, FABRIC_XMIT_PACKETS, packets);
	fabric_count(fabric, port, multicast ? FABRIC_XMIT_MULTICAST : FABRIC_XMIT_UNICAST,
		     packets);
	fabric_count(fabric, peer, FABRIC_RCV_BYTES, bytes);
	fabric_count(fabric, peer, FABRIC_RCV_PACKETS, packets);
	fabric_count(fabric, peer, multicast ? FABRIC_RCV_MULTICAST : FABRIC_RCV_UNICAST, packets);
}

static enum fabric_counter drop_counter(const struct fabric *fabric, const struct fabric_walk *walk)
{
	bool inbound = walk->hop_count &&
		       fabric->ports[walk->hops[walk->hop_count - 1]].peer == walk->port;

	switch (walk->verdict) {
	case FABRIC_PKEY_FILTERED:
		return inbound ? FABRIC_RCV_CONSTRAINT_ERRORS : FABRIC_XMIT_CONSTRAINT_ERRORS;
	case FABRIC_PORT_NOT_ACTIVE:
		return inbound ? FABRIC_RCV_ERRORS : FABRIC_XMIT_DISCARDS;
	case FABRIC_WRONG_PORT:
		return FABRIC_RCV_ERRORS;
	case FABRIC_NO_ROUTE:
		return FABRIC_RCV_RELAY_ERRORS;
	default:
		return FABRIC_XMIT_DISCARDS;
	}
}

void fabric_count_walk(struct fabric *fabric, const struct fabric_walk *walk, uint64_t packets,
		       uint64_t bytes)
{
	for (unsigned hop = 0; hop < walk->hop_count; hop++)
		fabric_count_hop(fabric, walk->hops[hop], packets, bytes, false);
	if (walk->verdict != FABRIC_ARRIVES)
		fabric_count(fabric, walk->port, drop_counter(fabric, walk), packets);
}

void fabric_count_violation(struct fabric *fabric, uint32_t port,
			    const struct fabric_violation *violation, unsigned count)
{
	uint16_t *counter = violation->q_key ? &fabric->ports[port].q_key_violations
					     : &fabric->ports[port].p_key_violations;
	struct ib_notice notice = {
		.bad_key = {
			.source_lid = htobe16(violation->slid),
			.destination_lid = htobe16(violation->dlid),
			.key = htobe32(violation->key),
			.sl_source_qp = htobe32((uint32_t)violation->sl << 28 | violation->source_qpn),
			.destination_qp = htobe32(violation->destination_qpn),
		},
	};

	*counter = (uint16_t)MIN((uint64_t)*counter + count, UINT16_MAX);
	if (fabric->state->spans_machines)
		fabric_advance_epoch(fabric); /* which takes the count there */
	trap_raise(fabric, port, violation->q_key ? UMAD_SM_BAD_QKEY_TRAP : UMAD_SM_BAD_PKEY_TRAP,
		   &notice);
}
