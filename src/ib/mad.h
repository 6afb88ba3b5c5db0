/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What all management classes share, and RMPP (InfiniBand volume 1, chapter 13). */
#pragma once

#include "ib/sa.h"

enum {
	IB_MAD_COMMON_SIZE = sizeof(struct umad_hdr),
	IB_MAD_RMPP_SIZE = IB_MAD_COMMON_SIZE + sizeof(struct umad_rmpp_hdr),
	IB_BM_RESPONSE = 1, /* in the modifier of a baseboard management Send */
};

enum ib_rmpp_type {
	IB_RMPP_DATA = 1,
	IB_RMPP_ACK,
	IB_RMPP_STOP,
	IB_RMPP_ABORT
};

/* The low bits of rmpp_rtime_flags, beside UMAD_RMPP_FLAG_ACTIVE. */
enum {
	IB_RMPP_FIRST = 1 << 1,
	IB_RMPP_LAST = 1 << 2,
	IB_RMPP_NO_RESPONSE_TIME = 0x1f << 3,
};

enum ib_rmpp_status {
	IB_RMPP_NO_RESOURCES = 1,
	IB_RMPP_TOO_SLOW = 118,
	IB_RMPP_BAD_LENGTH,
	IB_RMPP_BAD_SEGMENT,
	IB_RMPP_BAD_TYPE,
	IB_RMPP_WINDOW_TOO_SMALL,
	IB_RMPP_SEGMENT_TOO_BIG,
	IB_RMPP_BAD_STATUS,
	IB_RMPP_BAD_VERSION,
	IB_RMPP_TOO_MANY_RETRIES,
};

static inline bool ib_class_is_smp(uint8_t mgmt_class)
{
	return mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
	       mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool ib_class_has_oui(uint8_t mgmt_class)
{
	return mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START &&
	       mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

/* The bytes that every segment of an RMPP message repeats; 0 for a class without RMPP. */
static inline size_t ib_rmpp_header_size(uint8_t mgmt_class)
{
	if (mgmt_class == UMAD_CLASS_SUBN_ADM)
		return IB_SA_HEADER_SIZE;
	if (mgmt_class == UMAD_CLASS_DEVICE_MGMT || mgmt_class == UMAD_CLASS_DEVICE_ADM ||
	    mgmt_class == UMAD_CLASS_BIS)
		return offsetof(struct umad_dm_packet, data);
	return ib_class_has_oui(mgmt_class) ? offsetof(struct umad_vendor_packet, data) : 0;
}

/* `mad` has at least IB_MAD_RMPP_SIZE bytes. */
static inline bool ib_rmpp_active(const void *mad)
{
	const struct umad_rmpp_packet *packet = mad;

	return ib_rmpp_header_size(packet->mad_hdr.mgmt_class) &&
	       (packet->rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE);
}

static inline bool ib_mad_is_response(const struct umad_hdr *header)
{
	return (header->method & UMAD_METHOD_RESP_MASK) ||
	       header->method == UMAD_METHOD_TRAP_REPRESS ||
	       (header->mgmt_class == UMAD_CLASS_BM &&
		(be32toh(header->attr_mod) & IB_BM_RESPONSE));
}
