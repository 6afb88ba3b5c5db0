/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Communication management messages (InfiniBand volume 1, chapter 12), and the header that puts
 * IP addresses in their private data (annex A11). Attribute numbers are rdma-core's UMAD_CM_ATTR_*.
 * A word that holds several fields is named for them from its high bits down.
 */
#pragma once

#include "ib/smp.h"

#include <infiniband/umad_cm.h>

enum {
	IB_CM_CLASS_VERSION = 2
};

/* Every message but SIDR's starts so. "Local" is the sender's. A REQ has no remote id. */
struct ib_cm_ids {
	__be32 local, remote;
};

struct ib_cm_path {
	__be16 local_lid, remote_lid;
	uint8_t local_gid[16], remote_gid[16];
	__be32 flow_label_rate; /* 20 bits, 6 reserved, 6 bits */
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t sl_subnet_local;
	uint8_t ack_timeout;
};
static_assert(sizeof(struct ib_cm_path) == 44, "a path is 44 bytes in a REQ");

enum ib_cm_transport {
	IB_CM_RC,
	IB_CM_UC
};

struct ib_cm_req {
	__be32 local_id;
	__be32 vendor_id; /* 24 bits */
	__be64 service_id;
	__be64 ca_guid;
	__be32 reserved;
	__be32 qkey;
	uint8_t qpn[3], responder_resources;
	uint8_t local_eecn[3], initiator_depth;
	uint8_t remote_eecn[3], remote_timeout_transport_flow;
	uint8_t psn[3], local_timeout_retries;
	__be16 pkey;
	uint8_t mtu_rnr_retries;
	uint8_t cm_retries_srq;
	struct ib_cm_path primary, alternate;
	uint8_t private_data[92];
};

enum ib_cm_subject {
	IB_CM_ABOUT_REQ,
	IB_CM_ABOUT_REP,
	IB_CM_ABOUT_OTHER
};

struct ib_cm_mra {
	struct ib_cm_ids ids;
	uint8_t subject;
	uint8_t service_timeout;
	uint8_t private_data[222];
};

enum ib_cm_reason {
	IB_CM_REJ_NO_RESOURCES = 3,
	IB_CM_REJ_TIMEOUT = 4,
	IB_CM_REJ_INVALID_COMM_ID = 6,
	IB_CM_REJ_INVALID_SERVICE_ID = 8,
	IB_CM_REJ_INVALID_TRANSPORT = 9,
	IB_CM_REJ_STALE_CONNECTION = 10,
	IB_CM_REJ_INVALID_GID = 12,
	IB_CM_REJ_CONSUMER = 28,
	IB_CM_REJ_VENDOR_OPTION = 35,
};

struct ib_cm_rej {
	struct ib_cm_ids ids;
	uint8_t subject;
	uint8_t info_length;
	__be16 reason;
	uint8_t info[72];
	uint8_t private_data[148];
};

struct ib_cm_rep {
	struct ib_cm_ids ids;
	__be32 qkey;
	uint8_t qpn[3], vendor_id_high;
	uint8_t eecn[3], vendor_id_middle;
	uint8_t psn[3], vendor_id_low;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t ack_delay_failover_flow;
	uint8_t rnr_retries_srq;
	__be64 ca_guid;
	uint8_t private_data[196];
} PACKED;

struct ib_cm_dreq {
	struct ib_cm_ids ids;
	uint8_t remote_qpn[3], reserved;
	uint8_t private_data[220];
};

struct ib_cm_sidr_req {
	__be32 request_id;
	__be16 pkey, reserved;
	__be64 service_id;
	uint8_t private_data[216];
};

enum ib_cm_sidr_status {
	IB_CM_SIDR_SUCCESS,
	IB_CM_SIDR_UNSUPPORTED,
	IB_CM_SIDR_REJECTED
};

struct ib_cm_sidr_rep {
	__be32 request_id;
	uint8_t status, info_length, reserved0[2];
	uint8_t qpn[3], reserved1;
	__be64 service_id;
	__be32 qkey;
	uint8_t info[72];
	uint8_t private_data[136];
} PACKED;

/* RTU and DREP are only `ids` and private data. */
struct ib_cm_mad {
	struct umad_hdr header;
	union {
		struct ib_cm_ids ids;
		struct ib_cm_req req;
		struct ib_cm_mra mra;
		struct ib_cm_rej rej;
		struct ib_cm_rep rep;
		struct ib_cm_dreq dreq;
		struct ib_cm_sidr_req sidr_req;
		struct ib_cm_sidr_rep sidr_rep;
	};
};

#define IB_CM_FILLS_MAD(type)                                                                      \
	static_assert(sizeof(struct umad_hdr) + sizeof(struct type) == IB_MAD_SIZE, #type)
IB_CM_FILLS_MAD(ib_cm_req);
IB_CM_FILLS_MAD(ib_cm_mra);
IB_CM_FILLS_MAD(ib_cm_rej);
IB_CM_FILLS_MAD(ib_cm_rep);
IB_CM_FILLS_MAD(ib_cm_dreq);
IB_CM_FILLS_MAD(ib_cm_sidr_req);
IB_CM_FILLS_MAD(ib_cm_sidr_rep);

/* For ib_get() and ib_set(). */
#define IB_CM_REQ_REMOTE_TIMEOUT remote_timeout_transport_flow, 0xf8
#define IB_CM_REQ_TRANSPORT	 remote_timeout_transport_flow, 0x06
#define IB_CM_REQ_FLOW_CONTROL	 remote_timeout_transport_flow, 0x01
#define IB_CM_REQ_LOCAL_TIMEOUT	 local_timeout_retries, 0xf8
#define IB_CM_REQ_RETRIES	 local_timeout_retries, 0x07
#define IB_CM_REQ_MTU		 mtu_rnr_retries, 0xf0
#define IB_CM_REQ_RNR_RETRIES	 mtu_rnr_retries, 0x07
#define IB_CM_REQ_CM_RETRIES	 cm_retries_srq, 0xf0
#define IB_CM_REQ_SRQ		 cm_retries_srq, 0x08

#define IB_CM_PATH_SL		sl_subnet_local, 0xf0
#define IB_CM_PATH_SUBNET_LOCAL sl_subnet_local, 0x08
#define IB_CM_PATH_ACK_TIMEOUT	ack_timeout, 0xf8

#define IB_CM_SUBJECT	      subject, 0xc0
#define IB_CM_MRA_TIMEOUT     service_timeout, 0xf8
#define IB_CM_REJ_INFO_LENGTH info_length, 0xfe

#define IB_CM_REP_FLOW_CONTROL ack_delay_failover_flow, 0x01
#define IB_CM_REP_RNR_RETRIES  rnr_retries_srq, 0xe0
#define IB_CM_REP_SRQ	       rnr_retries_srq, 0x10

/* Leads the private data of a REQ or SIDR_REQ. An IPv4 address is the last 4 bytes of its 16. */
struct ib_cm_ip_header {
	uint8_t version;
	uint8_t ip_version;
	__be16 source_port;
	uint8_t source[16], destination[16];
};
static_assert(sizeof(struct ib_cm_ip_header) == 36, "36 bytes on the wire");

#define IB_CM_IP_VERSION ip_version, 0xf0

static inline uint32_t ib_cm_get24(const uint8_t bytes[3])
{
	return (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
}

static inline void ib_cm_set24(uint8_t bytes[3], uint32_t value)
{
	bytes[0] = (uint8_t)(value >> 16);
	bytes[1] = (uint8_t)(value >> 8);
	bytes[2] = (uint8_t)value;
}

/* A time field means 4.096 microseconds times two to its power. Rounds up. */
static inline uint32_t ib_cm_time_ms(unsigned exponent)
{
	return (uint32_t)DIV_ROUND_UP(UINT64_C(4096) << MIN(exponent, 31), 1000000);
}
