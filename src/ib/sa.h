/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Subnet administration records (InfiniBand volume 1, chapter 15), each padded to the multiple of
 * 8 bytes that it takes in a table. The packet, MCMemberRecord and PathRecord are rdma-core's:
 * struct umad_sa_packet, struct umad_sa_mcmember_record and struct ibv_path_record.
 */
#pragma once

#include "ib/smp.h"

#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <string.h>

enum {
	IB_SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data),
	IB_GID_SIZE = 16,
	IB_PRODUCER_CLASS_MANAGER = 4,
};

/* A UMAD_SA_STATUS_* code as the status of a MAD, in host order. */
#define IB_SA_STATUS(name) (UMAD_SA_STATUS_##name << 8)

/* ClassPortInfo's bits that rdma-core does not name. */
enum {
	IB_SA_CAP_NOTICE = 1 << 1,
	IB_SA_CAP2_SEND_ONLY_FULL_MEMBER = 1 << 12,
	IB_SA_CAP2_WIDTH_2X = 1 << 13,
	IB_SA_CAP2_HDR = 1 << 15,
	IB_SA_CAP2_NDR = 1 << 17,
};

static inline uint64_t ib_gid_half(const uint8_t *bytes)
{
	__be64 half;

	memcpy(&half, bytes, sizeof(half));
	return be64toh(half);
}

static inline uint64_t ib_gid_prefix(const uint8_t gid[IB_GID_SIZE])
{
	return ib_gid_half(gid);
}

static inline uint64_t ib_gid_guid(const uint8_t gid[IB_GID_SIZE])
{
	return ib_gid_half(gid + sizeof(__be64));
}

static inline void ib_gid_make(uint8_t gid[IB_GID_SIZE], uint64_t prefix, uint64_t guid)
{
	const __be64 halves[] = { htobe64(prefix), htobe64(guid) };

	memcpy(gid, halves, sizeof(halves));
}

static inline bool ib_gid_is_zero(const uint8_t gid[IB_GID_SIZE])
{
	return !ib_gid_prefix(gid) && !ib_gid_guid(gid);
}

static inline bool ib_gid_is_multicast(const uint8_t gid[IB_GID_SIZE])
{
	return gid[0] == 0xff;
}

/* PathRecord's component mask. */
enum {
	IB_PATH_BY_SERVICE_ID = 3 << 0,
	IB_PATH_BY_DGID = 1 << 2,
	IB_PATH_BY_SGID = 1 << 3,
	IB_PATH_BY_DLID = 1 << 4,
	IB_PATH_BY_SLID = 1 << 5,
	IB_PATH_BY_RAW = 1 << 6,
	IB_PATH_BY_FLOW_LABEL = 1 << 8,
	IB_PATH_BY_HOP_LIMIT = 1 << 9,
	IB_PATH_BY_TRAFFIC_CLASS = 1 << 10,
	IB_PATH_BY_REVERSIBLE = 1 << 11,
	IB_PATH_BY_COUNT = 1 << 12,
	IB_PATH_BY_PKEY = 1 << 13,
	IB_PATH_BY_QOS_CLASS = 1 << 14,
	IB_PATH_BY_SL = 1 << 15,
	IB_PATH_BY_MTU = 3 << 16, /* each of these three is a selector and a value */
	IB_PATH_BY_RATE = 3 << 18,
	IB_PATH_BY_LIFE = 3 << 20,
};

/* Fields of ibv_path_record's words, in host order. */
#define IB_PATH_RAW	   0x80000000U
#define IB_PATH_FLOW_LABEL 0x0fffff00U
#define IB_PATH_HOP_LIMIT  0x000000ffU
#define IB_PATH_QOS_CLASS  0xfff0U
#define IB_PATH_SL	   0x000fU
#define IB_PATH_COUNT	   0x7fU

/* The source GIDs follow, and then the destinations. */
struct ib_multipath_record {
	__be32 flowlabel_hoplimit;
	uint8_t tclass;
	uint8_t reversible_numpath;
	__be16 pkey;
	__be16 qosclass_sl;
	uint8_t mtu, rate, packetlifetime;
	uint8_t service_id_high;
	uint8_t independence;
	uint8_t sgid_count, dgid_count;
	uint8_t service_id_low[7];
	uint8_t gids[][IB_GID_SIZE];
};
static_assert(sizeof(struct ib_multipath_record) == 24, "24 bytes before the GIDs");

enum {
	/* Its first 16 components are PathRecord's from the raw traffic bit on. */
	IB_MULTIPATH_BY_PATH_FIELDS = 0xffff,
	IB_MULTIPATH_BY_SERVICE_ID = 1 << 16 | 1 << 21,
	IB_MULTIPATH_BY_GID_COUNTS = 3 << 19,
};

/* The first component of each record from here to SMInfoRecord. */
enum {
	IB_RECORD_BY_LID = 1 << 0
};

struct ib_node_record {
	__be16 lid, reserved;
	struct ib_node_info info;
	char description[IB_DESCRIPTION_SIZE];
	uint8_t pad[4];
};
static_assert(sizeof(struct ib_node_record) == 112, "NodeRecord takes 112 bytes");

struct ib_port_info_record {
	__be16 lid;
	uint8_t port, options;
	struct ib_port_info info;
	uint8_t pad[4];
};
static_assert(sizeof(struct ib_port_info_record) == 72, "PortInfoRecord takes 72 bytes");

enum {
	IB_PORT_RECORD_BY_OPTIONS = 1 << 2,
	IB_PORT_RECORD_BY_CAPABILITIES = 1 << 7,
	IB_PORT_RECORD_KNOWS_EXTENDED_SPEEDS = 0x80, /* in `options` */
};

#define IB_PORT_RECORD_BY_CAPABILITIES2 (UINT64_C(1) << 53)
/* In the attribute modifier: a port matches if it has at least the given capabilities. */
#define IB_PORT_RECORD_MATCH_SUBSET (UINT32_C(1) << 31)

struct ib_link_record {
	__be16 from_lid;
	uint8_t from_port, to_port;
	__be16 to_lid, reserved;
};
static_assert(sizeof(struct ib_link_record) == 8, "LinkRecord takes 8 bytes");

enum {
	IB_LINK_BY_TO_LID = 1 << 3
};

struct ib_switch_info_record {
	__be16 lid, reserved;
	struct ib_switch_info info;
};
static_assert(sizeof(struct ib_switch_info_record) == 24, "SwitchInfoRecord takes 24 bytes");

struct ib_guid_info_record {
	__be16 lid;
	uint8_t block, reserved[5];
	__be64 guids[IB_GUID_BLOCK];
};
static_assert(sizeof(struct ib_guid_info_record) == 72, "GUIDInfoRecord takes 72 bytes");

struct ib_pkey_table_record {
	__be16 lid, block;
	uint8_t port, reserved[3];
	__be16 keys[IB_PKEY_BLOCK];
};
static_assert(sizeof(struct ib_pkey_table_record) == 72, "P_KeyTableRecord takes 72 bytes");

struct ib_sl2vl_record {
	__be16 lid;
	uint8_t in_port, out_port, reserved[4];
	uint8_t vls[8]; /* two to a byte, the even SL's in the high half */
};
static_assert(sizeof(struct ib_sl2vl_record) == 16, "SLtoVLMappingTableRecord takes 16 bytes");

struct ib_vl_arbitration_record {
	__be16 lid;
	uint8_t port, block, reserved[4]; /* blocks 1 and 2 are of low priority, 3 and 4 of high */
	uint8_t entries[32][2];
};
static_assert(sizeof(struct ib_vl_arbitration_record) == 72, "VLArbitrationRecord takes 72 bytes");

enum {
	IB_PKEY_RECORD_BY_PORT = 1 << 2,
	IB_SL2VL_RECORD_BY_PORTS = 3 << 1,
	IB_VL_ARBITRATION_RECORD_BY_PORT = 1 << 1,
};

struct ib_lft_record {
	__be16 lid, block;
	uint8_t reserved[4];
	uint8_t ports[IB_LFT_BLOCK];
};
static_assert(sizeof(struct ib_lft_record) == 72, "a linear table's record takes 72 bytes");

struct ib_mft_record {
	__be16 lid;
	__be16 position_block; /* 4 bits, 3 reserved, 9 bits */
	uint8_t reserved[4];
	__be16 masks[IB_MFT_BLOCK];
};
static_assert(sizeof(struct ib_mft_record) == 72, "a multicast table's record takes 72 bytes");

struct ib_sm_info_record {
	__be16 lid, reserved;
	struct ib_sm_info info;
	uint8_t pad[7];
};
static_assert(sizeof(struct ib_sm_info_record) == 32, "SMInfoRecord takes 32 bytes");

/* The ID, GID and P_Key together name a service. */
struct ib_service_record {
	__be64 id;
	uint8_t gid[IB_GID_SIZE];
	__be16 pkey, reserved;
	__be32 lease_s;
	uint8_t key[16];
	char name[64]; /* anybody's text, and not always terminated */
	uint8_t data8[16];
	__be16 data16[8];
	__be32 data32[4];
	__be64 data64[2];
};
static_assert(sizeof(struct ib_service_record) == 176, "ServiceRecord takes 176 bytes");

#define IB_SERVICE_LEASE_FOREVER UINT32_MAX

enum {
	IB_SERVICE_BY_ID = 1 << 0,
	IB_SERVICE_BY_GID = 1 << 1,
	IB_SERVICE_BY_PKEY = 1 << 2,
	IB_SERVICE_BY_LEASE = 1 << 4,
	IB_SERVICE_BY_KEY = 1 << 5,
	IB_SERVICE_BY_NAME = 1 << 6,
	IB_SERVICE_BY_DATA8 = 0xffff << 7,
};

/* A subscription. A field of all ones matches any notice. */
struct ib_inform_info {
	uint8_t gid[IB_GID_SIZE]; /* of the issuer; if zero, the LIDs count */
	__be16 first_lid, last_lid, reserved0;
	uint8_t generic, subscribe;
	__be16 type;
	__be16 trap; /* or a vendor's device ID */
	__be32 qpn_response_time;
	uint8_t reserved1;
	uint8_t producer[3]; /* or a vendor ID */
};
static_assert(sizeof(struct ib_inform_info) == 36, "InformInfo is 36 bytes on the wire");

struct ib_inform_record {
	uint8_t subscriber[IB_GID_SIZE];
	__be16 number;
	uint8_t reserved[6];
	struct ib_inform_info info;
	uint8_t pad[4];
};
static_assert(sizeof(struct ib_inform_record) == 64, "InformInfoRecord takes 64 bytes");

/* What a Report carries. */
struct ib_sa_notice {
	struct ib_notice notice;
	uint8_t issuer[IB_GID_SIZE];
};
static_assert(sizeof(struct ib_sa_notice) == 80, "Notice is 80 bytes in a Report");
