/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Subnet management attributes (InfiniBand volume 1, chapter 14). The packet itself and the
 * attribute numbers are rdma-core's: struct umad_smp and UMAD_SM_ATTR_*.
 */
#pragma once

#include "ib/link.h"

#include <endian.h>
#include <infiniband/umad_sm.h>

enum {
	IB_MAD_SIZE = 256,
	IB_LFT_BLOCK = 64,  /* LIDs in a block of the linear table */
	IB_MFT_BLOCK = 32,  /* LIDs in a block of the multicast table */
	IB_PKEY_BLOCK = 32, /* keys in a block */
	IB_GUID_BLOCK = 8,
};

enum ib_port_state {
	IB_PORT_NO_CHANGE,
	IB_PORT_DOWN,
	IB_PORT_INIT,
	IB_PORT_ARMED,
	IB_PORT_ACTIVE
};

static inline const char *ib_port_state_name(enum ib_port_state state)
{
	static const char *const names[] = { "", "down", "init", "armed", "active" };

	return names[state];
}

enum ib_phys_state {
	IB_PHYS_NO_CHANGE,
	IB_PHYS_SLEEP,
	IB_PHYS_POLLING,
	IB_PHYS_DISABLED,
	IB_PHYS_TRAINING,
	IB_PHYS_LINK_UP
};

/* PortInfo:CapabilityMask */
enum {
	IB_CAP_IS_SM = 1 << 1,
	IB_CAP_NOTICE = 1 << 2,
	IB_CAP_TRAP = 1 << 3,
	IB_CAP_AUTO_MIGRATION = 1 << 5,
	IB_CAP_SL_MAPPING = 1 << 6,
	IB_CAP_LED_INFO = 1 << 9,
	IB_CAP_SM_DISABLED = 1 << 10,
	IB_CAP_SYSTEM_GUID = 1 << 11,
	IB_CAP_SWITCH_PKEY_TRAP = 1 << 12,
	IB_CAP_EXTENDED_SPEEDS = 1 << 14,
	IB_CAP_MASK2 = 1 << 15,
	IB_CAP_CM = 1 << 16,
	IB_CAP_DEVICE_MANAGEMENT = 1 << 19,
	IB_CAP_VENDOR_CLASS = 1 << 20,
	IB_CAP_MASK_NOTICE = 1 << 22,
	IB_CAP_CLIENT_REREGISTER = 1 << 25,
	IB_CAP_LOCAL_CHANGE_NOTICE = 1 << 26,
	IB_CAP_MULTICAST_TOP = 1 << 30,
};

/* PortInfo:CapabilityMask2 */
enum {
	IB_CAP2_WIDTH_2X = 1 << 4,
	IB_CAP2_HDR = 1 << 5,
	IB_CAP2_NDR = 1 << 10,
	IB_CAP2_EXTENDED_SPEEDS_2 = 1 << 11,
	IB_CAP2_XDR = 1 << 12,
};

struct ib_node_info {
	uint8_t base_version;
	uint8_t class_version;
	uint8_t node_type;
	uint8_t port_count;
	__be64 system_guid;
	__be64 node_guid;
	__be64 port_guid;
	__be16 partition_cap;
	__be16 device_id;
	__be32 revision;
	uint8_t local_port;
	uint8_t vendor_id[3];
} PACKED;
static_assert(sizeof(struct ib_node_info) == 40, "NodeInfo is 40 bytes on the wire");

struct ib_switch_info {
	__be16 linear_cap;
	__be16 random_cap;
	__be16 multicast_cap;
	__be16 linear_top;
	uint8_t default_port;
	uint8_t default_multicast_primary_port;
	uint8_t default_multicast_other_port;
	uint8_t life_state; /* IB_SWITCH_* fields */
	__be16 lids_per_port;
	__be16 enforcement_cap;
	uint8_t flags; /* IB_SWITCH_* fields */
	uint8_t reserved;
	__be16 multicast_top;
} PACKED;
static_assert(sizeof(struct ib_switch_info) == 20, "SwitchInfo is 20 bytes on the wire");

/* A byte that holds several fields is named for them from its high bits down. */
struct ib_port_info {
	__be64 m_key;
	__be64 gid_prefix;
	__be16 lid;
	__be16 sm_lid;
	__be32 capabilities;
	__be16 diag_code;
	__be16 m_key_lease_s;
	uint8_t local_port;
	uint8_t width_enabled;
	uint8_t width_supported;
	uint8_t width_active;
	uint8_t speed_supported_state;
	uint8_t phys_state_default;
	uint8_t protect_lmc;
	uint8_t speed_active_enabled;
	uint8_t mtu_sm_sl;
	uint8_t vl_cap_init_type;
	uint8_t vl_high_limit;
	uint8_t vl_arb_high_cap;
	uint8_t vl_arb_low_cap;
	uint8_t init_reply_mtu_cap;
	uint8_t stall_hoq_life;
	uint8_t vls_enforcement;
	__be16 m_key_violations;
	__be16 p_key_violations;
	__be16 q_key_violations;
	uint8_t guid_cap;
	uint8_t reregister_subnet_timeout;
	uint8_t response_time;
	uint8_t error_thresholds;
	__be16 max_credit_hint;
	uint8_t ext2_speeds;
	uint8_t round_trip_latency[3];
	__be16 capabilities2;
	uint8_t ext_active_supported;
	uint8_t ext_enabled;
} PACKED;
static_assert(sizeof(struct ib_port_info) == 64, "PortInfo is 64 bytes on the wire");

/* Fields narrower than a byte, as "member, mask", for ib_get() and ib_set(). */
#define IB_SWITCH_LIFETIME	  life_state, 0xf8
#define IB_SWITCH_STATE_CHANGE	  life_state, 0x04
#define IB_SWITCH_OPTIMIZED_SL2VL life_state, 0x03
#define IB_SWITCH_CAN_ENFORCE_IN  flags, 0x80
#define IB_SWITCH_CAN_ENFORCE_OUT flags, 0x40
#define IB_SWITCH_ENHANCED_PORT0  flags, 0x08

#define IB_PI_SPEED_SUPPORTED speed_supported_state, 0xf0
#define IB_PI_STATE	      speed_supported_state, 0x0f
#define IB_PI_PHYS_STATE      phys_state_default, 0xf0
#define IB_PI_DOWN_DEFAULT    phys_state_default, 0x0f
#define IB_PI_M_KEY_PROTECT   protect_lmc, 0xc0
#define IB_PI_LMC	      protect_lmc, 0x07
#define IB_PI_SPEED_ACTIVE    speed_active_enabled, 0xf0
#define IB_PI_SPEED_ENABLED   speed_active_enabled, 0x0f
#define IB_PI_NEIGHBOR_MTU    mtu_sm_sl, 0xf0
#define IB_PI_SM_SL	      mtu_sm_sl, 0x0f
#define IB_PI_VL_CAP	      vl_cap_init_type, 0xf0
#define IB_PI_MTU_CAP	      init_reply_mtu_cap, 0x0f
#define IB_PI_VL_STALL	      stall_hoq_life, 0xe0
#define IB_PI_HOQ_LIFE	      stall_hoq_life, 0x1f
#define IB_PI_OPERATIONAL_VLS vls_enforcement, 0xf0
#define IB_PI_ENFORCE_IN      vls_enforcement, 0x08
#define IB_PI_ENFORCE_OUT     vls_enforcement, 0x04
#define IB_PI_REREGISTER      reregister_subnet_timeout, 0x80
#define IB_PI_SUBNET_TIMEOUT  reregister_subnet_timeout, 0x1f
#define IB_PI_RESPONSE_TIME   response_time, 0x1f
#define IB_PI_PHYS_ERRORS     error_thresholds, 0xf0
#define IB_PI_OVERRUN_ERRORS  error_thresholds, 0x0f
#define IB_PI_EXT2_ACTIVE     ext2_speeds, 0x60
#define IB_PI_EXT2_SUPPORTED  ext2_speeds, 0x18
#define IB_PI_EXT2_ENABLED    ext2_speeds, 0x07
#define IB_PI_EXT_ACTIVE      ext_active_supported, 0xf0
#define IB_PI_EXT_SUPPORTED   ext_active_supported, 0x0f
#define IB_PI_EXT_ENABLED     ext_enabled, 0x1f

/* ib_get(info, IB_PI_LMC) and ib_set(info, IB_PI_LMC, 2), where `info` is a pointer. */
#define ib_get(attribute, field)		      ib_get_member(attribute, field)
#define ib_set(attribute, field, value)		      ib_set_member(attribute, field, value)
#define ib_get_member(attribute, member, mask)	      ib_bits_get((attribute)->member, mask)
#define ib_set_member(attribute, member, mask, value) ib_bits_set(&(attribute)->member, mask, value)

static inline uint8_t ib_bits_get(uint8_t byte, uint8_t mask)
{
	return (uint8_t)((byte & mask) >> __builtin_ctz(mask));
}

static inline void ib_bits_set(uint8_t *byte, uint8_t mask, unsigned value)
{
	*byte = (uint8_t)((*byte & ~mask) | ((value << __builtin_ctz(mask)) & mask));
}

/* The vendor attribute UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, the only place that shows FDR10 (bit 0). */
struct ib_vendor_port_info {
	uint8_t reserved0[3], state_change_enable;
	uint8_t reserved1[3], speed_supported;
	uint8_t reserved2[3], speed_enabled;
	uint8_t reserved3[3], speed_active;
};
static_assert(sizeof(struct ib_vendor_port_info) == 16, "16 bytes on the wire");

enum ib_sm_state {
	IB_SM_NOT_ACTIVE,
	IB_SM_DISCOVERING,
	IB_SM_STANDBY,
	IB_SM_MASTER
};

struct ib_sm_info {
	__be64 guid;
	__be64 sm_key;
	__be32 activity;
	uint8_t priority_state;
} PACKED;
static_assert(sizeof(struct ib_sm_info) == 21, "SMInfo is 21 bytes on the wire");

#define IB_SM_PRIORITY priority_state, 0xf0
#define IB_SM_STATE    priority_state, 0x0f

enum ib_notice_type {
	IB_NOTICE_FATAL,
	IB_NOTICE_URGENT,
	IB_NOTICE_SECURITY,
	IB_NOTICE_SUBNET,
	IB_NOTICE_INFO
};

/* Notice, as a trap carries it. The SA's form adds the issuer's GID. */
struct ib_notice {
	uint8_t generic_type;
	uint8_t producer[3]; /* the issuer's node type, or 4 for a class manager */
	__be16 trap;
	__be16 issuer_lid;
	__be16 toggle_count;
	union {
		uint8_t raw[54];
		struct {
			uint8_t reserved[6];
			uint8_t gid[16];
		} PACKED gid; /* 64 to 67 */
		struct {
			__be16 lid;
		} PACKED link; /* 128 */
		struct {
			__be16 reserved, lid;
			uint8_t port;
		} PACKED threshold; /* 129 to 131 */
		struct {
			__be16 reserved0, lid;
			uint8_t reserved1, other_changes;
			__be32 capabilities;
			__be16 change_flags, capabilities2;
		} PACKED local_change; /* 144 */
		struct {
			__be16 reserved0, lid, dr_slid;
			uint8_t method, reserved1;
			__be16 attribute;
			__be32 modifier;
			__be64 m_key;
			uint8_t reserved2, directed_hop_count, return_path[30];
		} PACKED bad_m_key; /* 256 */
		struct {
			__be16 reserved, source_lid, destination_lid;
			__be32 key, sl_source_qp, destination_qp;
			uint8_t source_gid[16], destination_gid[16];
		} PACKED bad_key; /* 257 and 258 */
	};
} PACKED;
static_assert(sizeof(struct ib_notice) == 64, "Notice is 64 bytes in an SMP");

#define IB_NOTICE_GENERIC generic_type, 0x80
#define IB_NOTICE_TYPE	  generic_type, 0x7f

/*
 * A port's active speed. `capable` is the PortInfo that holds the capability masks: port 0's on a
 * switch. FDR10 reads as QDR here.
 */
static inline enum ib_speed ib_port_info_speed(const struct ib_port_info *info,
					       const struct ib_port_info *capable)
{
	uint32_t capabilities = be32toh(capable->capabilities);
	uint8_t extended = ib_get(info, IB_PI_EXT_ACTIVE), basic = ib_get(info, IB_PI_SPEED_ACTIVE);

	if ((capabilities & IB_CAP_MASK2) &&
	    (be16toh(capable->capabilities2) & IB_CAP2_EXTENDED_SPEEDS_2) &&
	    ib_get(info, IB_PI_EXT2_ACTIVE))
		return IB_XDR;
	if ((capabilities & IB_CAP_EXTENDED_SPEEDS) && extended)
		return (enum ib_speed)(IB_FDR + __builtin_ctz(extended));
	return basic & 7 ? (enum ib_speed)(IB_SDR + __builtin_ctz(basic)) : IB_SDR;
}
