/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Where a packet goes. A route is what the switches do with a LID, and a path adds the process
 * that holds the queue pair at its end. Both are worked out once for each epoch of the fabric.
 */
#pragma once

#include "fabric/shared/verbs.h"
#include "fabric/shared/walk.h"
#include "hca/verbs/peer.h"

#include <infiniband/verbs.h>

struct route {
	struct segment_flow *flow;
	uint32_t epoch;
	uint32_t source; /* a port */
	uint32_t end;	 /* the port where packets arrive, or where they are dropped */
	uint32_t delay_us;
	uint16_t dlid, pkey;
	uint8_t verdict; /* enum fabric_verdict */
	uint8_t mtu;
	bool lossy;
	uint64_t loss_seed, loss_random;
	/* For a multicast LID: the processes that listen, and where. */
	struct verbs_member *members;
	uint32_t member_count;
};

/* An address handle's attributes, or those of a connected queue pair. */
struct address {
	union ibv_gid dgid;
	uint32_t flow_label;
	uint16_t dlid;
	uint8_t sl, path_bits, static_rate, port_number;
	uint8_t sgid_index, hop_limit, traffic_class;
	bool global;
};

struct path {
	struct route *route; /* NULL until resolved */
	struct peer *peer;   /* NULL if no process has that queue pair */
	struct route *back;  /* set if one-sided operations may skip the peer's engine */
	uint32_t epoch;
	uint32_t peer_index; /* of the queue pair in the peer's segment */
	uint16_t slid;
	bool arrives;
	bool fast; /* it arrives, with no fault to inject and no capture */
};

/* Resolves a unicast path to queue pair `qpn`, for packets of up to `mtu`. False if out of memory.
 */
bool path_resolve(struct path *path, uint32_t port, uint16_t pkey, const struct address *address,
		  uint32_t qpn, uint8_t mtu);

/* The same for a connected queue pair, which may also get a way around the peer's engine. */
void path_resolve_back(struct path *path);

static inline bool path_is_current(const struct path *path)
{
	return path->peer &&
	       path->epoch == atomic_load_explicit(&engine.fabric->epoch, memory_order_relaxed);
}

/* Valid for the life of the process. NULL if out of memory. */
struct route *route_get(uint32_t port, uint16_t dlid, uint16_t pkey);

/* Says in words why packets do not arrive, and returns `out`. */
const char *route_explain(const struct route *route, char *out, size_t size);

void routes_forget(void);

static inline void route_count(const struct route *route, uint64_t packets, uint64_t bytes)
{
	struct segment_flow *flow = route->flow;

	/* We are the only writer, so these need not be atomic additions. */
	atomic_store_explicit(&flow->packets,
			      atomic_load_explicit(&flow->packets, memory_order_relaxed) + packets,
			      memory_order_relaxed);
	atomic_store_explicit(&flow->bytes,
			      atomic_load_explicit(&flow->bytes, memory_order_relaxed) + bytes,
			      memory_order_relaxed);
}

static inline const struct fabric_port *port_at(uint32_t port)
{
	return &fabric_ports(engine.fabric)[port];
}

static inline uint16_t port_path_bits(const struct fabric_port *port, unsigned lid)
{
	return (uint16_t)(lid & ((1U << port->lmc) - 1));
}

static inline bool port_has_lid(const struct fabric_port *port, uint16_t lid)
{
	return lid >> port->lmc == port->lid >> port->lmc;
}

/* The wire packets, and so the sequence numbers, that a payload takes. */
static inline uint32_t packets_for(uint32_t length, uint8_t mtu)
{
	return length ? ((length - 1) >> (7 + mtu)) + 1 : 1;
}
