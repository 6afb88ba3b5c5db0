/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Performance management attributes (InfiniBand volume 1, section 16.1). */
#pragma once

#include "base/util.h"

#include <infiniband/umad_types.h>

enum {
	IB_PERF_PORT_COUNTERS = 0x12,
	IB_PERF_PORT_COUNTERS_EXTENDED = 0x1d,
	IB_PERF_ALL_PORTS = 0xff, /* as a port_select */
};

/* ClassPortInfo's CapabilityMask and CapabilityMask2. */
enum {
	IB_PERF_CAP_ALL_PORTS = 1 << 8,
	IB_PERF_CAP_EXTENDED = 1 << 9,
	IB_PERF_CAP_XMIT_WAIT = 1 << 12,
	IB_PERF_CAP2_EXTENDED_ERRORS = 1 << 1,
};

struct ib_perf_mad {
	struct umad_hdr header;
	uint8_t reserved[40];
	uint8_t data[192];
};
static_assert(sizeof(struct ib_perf_mad) == 256, "a MAD is 256 bytes on the wire");

/* Counters stop at their largest value. A Set clears those that the selects name, in this order. */
struct ib_port_counters {
	uint8_t reserved, port_select;
	__be16 counter_select;
	__be16 symbol_errors;
	uint8_t link_recoveries, link_downed;
	__be16 rcv_errors, rcv_remote_errors, rcv_relay_errors, xmit_discards;
	uint8_t xmit_constraint_errors, rcv_constraint_errors;
	uint8_t counter_select2;    /* xmit_wait, then qp1_dropped */
	uint8_t integrity_overruns; /* four bits each */
	__be16 qp1_dropped, vl15_dropped;
	__be32 xmit_data, rcv_data; /* in units of four bytes */
	__be32 xmit_packets, rcv_packets, xmit_wait;
};
static_assert(sizeof(struct ib_port_counters) == 44, "PortCounters is 44 bytes on the wire");

enum ib_extended_counter {
	IB_EXTENDED_XMIT_DATA,
	IB_EXTENDED_RCV_DATA,
	IB_EXTENDED_XMIT_PACKETS,
	IB_EXTENDED_RCV_PACKETS,
	IB_EXTENDED_XMIT_UNICAST,
	IB_EXTENDED_RCV_UNICAST,
	IB_EXTENDED_XMIT_MULTICAST,
	IB_EXTENDED_RCV_MULTICAST,
	/* The rest need IB_PERF_CAP2_EXTENDED_ERRORS, and counter_select2 names them. */
	IB_EXTENDED_SYMBOL_ERRORS,
	IB_EXTENDED_LINK_RECOVERIES,
	IB_EXTENDED_LINK_DOWNED,
	IB_EXTENDED_RCV_ERRORS,
	IB_EXTENDED_RCV_REMOTE_ERRORS,
	IB_EXTENDED_RCV_RELAY_ERRORS,
	IB_EXTENDED_XMIT_DISCARDS,
	IB_EXTENDED_XMIT_CONSTRAINT_ERRORS,
	IB_EXTENDED_RCV_CONSTRAINT_ERRORS,
	IB_EXTENDED_INTEGRITY_ERRORS,
	IB_EXTENDED_BUFFER_OVERRUNS,
	IB_EXTENDED_VL15_DROPPED,
	IB_EXTENDED_XMIT_WAIT,
	IB_EXTENDED_QP1_DROPPED,
	IB_EXTENDED_COUNT
};

struct ib_port_counters_extended {
	uint8_t reserved, port_select;
	__be16 counter_select;
	__be32 counter_select2;
	__be64 counters[IB_EXTENDED_COUNT];
};
static_assert(sizeof(struct ib_port_counters_extended) == 184,
	      "PortCountersExtended is 184 bytes on the wire");
