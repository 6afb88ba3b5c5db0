/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The fabric as the daemon publishes it in shared memory. Only the daemon writes. Programs read
 * without a lock, so a conclusion drawn from several fields holds only until `epoch` moves: read
 * the epoch first, then the fields. The daemon advances it after every change that can alter
 * where a packet goes, and before it acknowledges that change.
 */
#pragma once

#include "ib/link.h"

#include <stdatomic.h>

#define FABRIC_NONE UINT32_MAX

enum {
	FABRIC_MACHINE_HEAD = 1, /* where the daemon is */
	FABRIC_PKEYS = 64,	 /* table entries on each port */
	FABRIC_GUIDS = 8,
	FABRIC_MTU = 5, /* every port can carry 4096 bytes */
	FABRIC_LFT_SIZE = IB_LID_UNICAST_MAX + 1,
	FABRIC_QPN_BLOCK = 256, /* a process gets queue pair numbers this many at a time */
	FABRIC_QPN_BLOCKS = (1 << 24) / FABRIC_QPN_BLOCK,
};

/* What an adapter reports as asynchronous events. */
enum fabric_port_event {
	FABRIC_EVENT_ERROR, /* left the Active state */
	FABRIC_EVENT_LID,
	FABRIC_EVENT_PKEY,
	FABRIC_EVENT_GID,
	FABRIC_EVENT_SM,
	FABRIC_EVENT_REREGISTER,
	FABRIC_EVENT_ACTIVE,
	FABRIC_EVENT_COUNT,
};

/* Nodes and ports have the indexes of the topology's graph. */
struct fabric_node {
	uint64_t guid;
	uint64_t system_guid;
	char description[IB_DESCRIPTION_SIZE + 1];
	uint64_t lft_offset; /* a switch's table; see fabric_lft() */
	uint32_t first_port; /* the index of its port 0 */
	uint32_t host;	     /* FABRIC_NONE for a switch */
	uint32_t vendor_id;
	uint16_t device_id;
	uint16_t lft_top;
	uint8_t type; /* enum ib_node_type */
	uint8_t port_count;
};

struct fabric_port {
	uint64_t gid_prefix;
	uint32_t node;
	uint32_t peer; /* the port that its cable leads to, even while pulled, or FABRIC_NONE */
	uint32_t capabilities;
	uint32_t loss_ppm; /* injected: packets in a million that are lost on leaving this port */
	uint32_t delay_us; /* injected: added on leaving this port */
	uint16_t lid, sm_lid;
	uint16_t capabilities2;
	uint16_t p_key_violations, q_key_violations;
	uint8_t number;
	uint8_t lmc, sm_sl, subnet_timeout;
	uint8_t state;	    /* enum ib_port_state */
	uint8_t phys_state; /* enum ib_phys_state */
	uint8_t lanes;
	uint8_t speed; /* enum ib_speed */
	uint8_t mtu;   /* NeighborMTU */
	bool enforce_in, enforce_out;
	uint8_t events[FABRIC_EVENT_COUNT]; /* how often each has happened; wraps */
	uint16_t pkeys[FABRIC_PKEYS];
	uint64_t guids[FABRIC_GUIDS]; /* [0] is the port GUID */
};

struct fabric_host {
	char name[IB_DESCRIPTION_SIZE + 1];
	uint32_t address;	  /* of ib0, in host byte order */
	uint32_t interface_count; /* see address.h */
	uint32_t first_adapter;	  /* a node */
	uint32_t machine;	  /* that it lives on, or 0 until one runs it */
};

/* Which process owns a block of queue pair numbers. */
struct fabric_qpn_block {
	_Atomic uint32_t process; /* 0 while free */
	uint32_t index;		  /* among that process's blocks */
};

struct fabric_state {
	uint64_t size; /* of the whole mapping */
	uint64_t nodes_offset, ports_offset, hosts_offset;
	uint32_t node_count, port_count, host_count;
	_Atomic uint32_t epoch;
	_Atomic bool capturing; /* every packet must be shown to the daemon */
	_Atomic bool stopped;
	bool spans_machines;
	uint64_t loss_seed;
	struct fabric_qpn_block qpn_blocks[FABRIC_QPN_BLOCKS];
};

static inline struct fabric_node *fabric_nodes(const struct fabric_state *state)
{
	return (struct fabric_node *)((char *)state + state->nodes_offset);
}

static inline struct fabric_port *fabric_ports(const struct fabric_state *state)
{
	return (struct fabric_port *)((char *)state + state->ports_offset);
}

static inline struct fabric_host *fabric_hosts(const struct fabric_state *state)
{
	return (struct fabric_host *)((char *)state + state->hosts_offset);
}

/* FABRIC_LFT_SIZE bytes, each the output port plus one, so that untouched pages mean "none". */
static inline uint8_t *fabric_lft(const struct fabric_state *state, const struct fabric_node *node)
{
	return (uint8_t *)state + node->lft_offset;
}

/* Only such a process can send packets or be sent any. This reads the whole table. */
static inline bool fabric_has_qpns(const struct fabric_state *state, uint32_t process)
{
	for (uint32_t i = 0; i < FABRIC_QPN_BLOCKS; i++) {
		if (atomic_load_explicit(&state->qpn_blocks[i].process, memory_order_relaxed) ==
		    process)
			return true;
	}
	return false;
}
