/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Addresses, link widths, speeds and MTUs. */
#pragma once

#include "base/util.h"

enum {
	IB_LID_UNICAST_MAX = 0xbfff,
	IB_LID_MULTICAST_BASE = 0xc000,
	IB_LID_PERMISSIVE = 0xffff,
	IB_PORTS_MAX = 254,
	IB_PORT_NONE = 255, /* a forwarding entry that leads nowhere */
	IB_DESCRIPTION_SIZE = 64,
	IB_PKEY_DEFAULT = 0xffff,
	IB_PKEY_FULL = 0x8000,
};

#define IB_SUBNET_PREFIX_DEFAULT UINT64_C(0xfe80000000000000)

/* As NodeInfo encodes them. */
enum ib_node_type {
	IB_NODE_ADAPTER = 1,
	IB_NODE_SWITCH,
	IB_NODE_ROUTER
};

/* Slowest first. Not a wire encoding. */
enum ib_speed {
	IB_SDR,
	IB_DDR,
	IB_QDR,
	IB_FDR10,
	IB_FDR,
	IB_EDR,
	IB_HDR,
	IB_NDR,
	IB_XDR,
	IB_SPEED_COUNT,
};

const char *ib_speed_name(enum ib_speed speed);

/* The nominal rate, as the diagnostics show it: 4 lanes of EDR give 100,000. */
uint32_t ib_link_mbps(unsigned lanes, enum ib_speed speed);

/* The rate code of SA records, and back. A rate without a code gets the next lower one. */
uint8_t ib_rate_from_mbps(uint32_t mbps);
uint32_t ib_rate_to_mbps(uint8_t rate); /* 0 for an unknown code */

/* PortInfo's width bit for 1, 2, 4, 8 or 12 lanes, and back; 0 for anything else. */
uint8_t ib_width_from_lanes(unsigned lanes);
unsigned ib_width_to_lanes(uint8_t width);

static inline bool ib_lid_is_multicast(uint16_t lid)
{
	return lid >= IB_LID_MULTICAST_BASE && lid != IB_LID_PERMISSIVE;
}

/* Codes 1 to 5 mean 256 to 4096 bytes. */
static inline uint32_t ib_mtu_bytes(uint8_t mtu)
{
	return 128U << mtu;
}

/* Whether two P_Keys may talk: the same valid partition, and at least one full member. */
static inline bool ib_pkey_match(uint16_t a, uint16_t b)
{
	return (a & 0x7fff) && !((a ^ b) & 0x7fff) && ((a | b) & IB_PKEY_FULL);
}

/*
 * Orders partitions by the key's low byte first. That is OpenSM's order, so a site that moves from
 * it keeps its P_Key indexes, and its traffic stays in the same partitions.
 */
static inline uint16_t ib_pkey_rank(uint16_t pkey)
{
	return __builtin_bswap16(pkey & 0x7fff);
}
