/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The headers of a packet on a cable (InfiniBand volume 1, chapters 7 to 9). */
#pragma once

#include "base/util.h"

#include <endian.h>
#include <linux/types.h>

enum {
	IB_LRH_NEXT_BTH = 2,
	IB_LRH_NEXT_GRH = 3,
	IB_GRH_NEXT_BTH = 0x1b,
	IB_ICRC_SIZE = 4,
	IB_VCRC_SIZE = 2,
	IB_QPN_MULTICAST = 0xffffff,
	IB_24_BITS = 0xffffff, /* of a queue pair number or a sequence number */
};

/* A BTH opcode is a transport plus an operation. */
enum {
	IB_BTH_RC = 0x00,
	IB_BTH_UC = 0x20,
	IB_BTH_UD = 0x60
};

enum ib_bth_operation {
	IB_BTH_SEND_FIRST,
	IB_BTH_SEND_MIDDLE,
	IB_BTH_SEND_LAST,
	IB_BTH_SEND_LAST_IMMEDIATE,
	IB_BTH_SEND_ONLY,
	IB_BTH_SEND_ONLY_IMMEDIATE,
	IB_BTH_WRITE_FIRST,
	IB_BTH_WRITE_MIDDLE,
	IB_BTH_WRITE_LAST,
	IB_BTH_WRITE_LAST_IMMEDIATE,
	IB_BTH_WRITE_ONLY,
	IB_BTH_WRITE_ONLY_IMMEDIATE,
	IB_BTH_READ_REQUEST,
	IB_BTH_READ_RESPONSE_FIRST,
	IB_BTH_READ_RESPONSE_MIDDLE,
	IB_BTH_READ_RESPONSE_LAST,
	IB_BTH_READ_RESPONSE_ONLY,
	IB_BTH_ACKNOWLEDGE,
	IB_BTH_ATOMIC_ACKNOWLEDGE,
	IB_BTH_COMPARE_SWAP,
	IB_BTH_FETCH_ADD,
	IB_BTH_SEND_LAST_INVALIDATE = 0x16,
	IB_BTH_SEND_ONLY_INVALIDATE,
};

struct ib_lrh {
	uint8_t vl_version;
	uint8_t sl_next;
	__be16 dlid;
	__be16 words; /* from the LRH through the ICRC */
	__be16 slid;
};
static_assert(sizeof(struct ib_lrh) == 8, "the LRH is 8 bytes on the wire");

struct ib_grh {
	__be32 version_class_flow;
	__be16 transport_size; /* from the BTH through the ICRC */
	uint8_t next;
	uint8_t hop_limit;
	uint8_t source_gid[16], destination_gid[16];
};
static_assert(sizeof(struct ib_grh) == 40, "the GRH is 40 bytes on the wire");

enum {
	IB_GRH_VERSION = 6 << 28,
	IB_GRH_CLASS_SHIFT = 20,
	IB_GRH_FLOW_MASK = 0xfffff
};

/* Leaves the GIDs zero. */
static inline struct ib_grh ib_grh_make(uint8_t traffic_class, uint32_t flow_label,
					uint8_t hop_limit, size_t transport_size)
{
	return (struct ib_grh){
		.version_class_flow =
			htobe32(IB_GRH_VERSION | (uint32_t)traffic_class << IB_GRH_CLASS_SHIFT |
				(flow_label & IB_GRH_FLOW_MASK)),
		.transport_size = htobe16((uint16_t)transport_size),
		.next = IB_GRH_NEXT_BTH,
		.hop_limit = hop_limit,
	};
}

struct ib_bth {
	uint8_t opcode;
	uint8_t solicited_migrated_pad_version;
	__be16 pkey;
	__be32 qpn;
	__be32 ack_psn;
};
static_assert(sizeof(struct ib_bth) == 12, "the BTH is 12 bytes on the wire");

enum {
	IB_BTH_SOLICITED = 0x80,
	IB_BTH_MIGRATED = 0x40,
	IB_BTH_PAD_SHIFT = 4
};
#define IB_BTH_ACK_REQUEST UINT32_C(0x80000000)

struct ib_deth {
	__be32 qkey;
	__be32 source_qpn;
};
static_assert(sizeof(struct ib_deth) == 8, "the DETH is 8 bytes on the wire");

struct ib_reth {
	__be64 address;
	__be32 key;
	__be32 size;
};
static_assert(sizeof(struct ib_reth) == 16, "the RETH is 16 bytes on the wire");

struct ib_atomic_eth {
	__be64 address;
	__be32 key;
	__be64 swap_add;
	__be64 compare;
} PACKED;
static_assert(sizeof(struct ib_atomic_eth) == 28, "the AtomicETH is 28 bytes on the wire");
