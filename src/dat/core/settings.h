/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The DAPL_* variables. They are read here alone, each time that an adapter is opened. */
#pragma once

#include "base/util.h"

#define DAPL_UNSET UINT32_MAX

/* clang-format off */
/* The member, the variable without its DAPL_, the default, the least and the most. */
#define DAPL_NUMBER_SETTINGS(X) \
	X(low_memory_percent, "DBG_SYS_MEM", 5, 0, 100) \
	X(spin_us, "WAIT_SPIN_US", 20, 0, 1000000) \
	\
	X(ack_timer, "ACK_TIMER", 20, 0, 31) \
	X(ack_retries, "ACK_RETRY", 7, 0, 7) \
	X(rnr_timer, "RNR_TIMER", 12, 0, 31) \
	X(rnr_retries, "RNR_RETRY", 7, 0, 7) \
	X(mtu_bytes, "IB_MTU", 4096, 256, 4096) \
	X(inline_bytes, "MAX_INLINE", DAPL_UNSET, 0, 4096) \
	X(work_max, "WR_MAX", INT32_MAX, 1, INT32_MAX) \
	X(pkey, "IB_PKEY", 0, 0, 0xffff) \
	X(gid_index, "IB_GID_INDEX", 0, 0, 255) \
	X(service_level, "IB_SL", 0, 0, 15) \
	X(throughput_level, "IB_SL_HIGH_THROUGHPUT", DAPL_UNSET, 0, 15) \
	X(latency_level, "IB_SL_LOW_LATENCY", DAPL_UNSET, 0, 15) \
	X(economy_level, "IB_SL_ECONOMY", DAPL_UNSET, 0, 15) \
	X(premium_level, "IB_SL_PREMIUM", DAPL_UNSET, 0, 15) \
	X(global_routing, "GLOBAL_ROUTING", 0, 0, 1) \
	X(hop_limit, "HOP_LIMIT", 255, 1, 255) \
	X(traffic_class, "TCLASS", 0, 0, 255) \
	X(refused_retry_ms, "CM_REFUSED_RETRY_MS", 500, 0, 3600000) \
	\
	X(address_timeout_ms, "CM_ARP_TIMEOUT_MS", 4000, 1, 3600000) \
	X(address_retries, "CM_ARP_RETRY_COUNT", 15, 0, 1000) \
	X(route_timeout_ms, "CM_ROUTE_TIMEOUT_MS", 4000, 1, 3600000) \
	X(route_retries, "CM_ROUTE_RETRY_COUNT", 15, 0, 1000) \
	X(type_of_service, "CM_TOS", 0, 0, 255) \
	\
	X(reply_ms, "UCM_REP_TIME", 800, 1, 3600000) \
	X(ready_ms, "UCM_RTU_TIME", 800, 1, 3600000) \
	X(handshake_retries, "UCM_RETRY", 10, 0, 255) \
	X(disconnect_ms, "UCM_DREP_TIME", 200, 1, 3600000) \
	X(disconnect_retries, "UCM_DREQ_RETRY", 3, 0, 255) \
	X(remember_ms, "UCM_WAIT_TIME", 60000, 0, 3600000) \
	X(mailbox_depth, "UCM_QP_SIZE", 1024, 8, 65536) \
	X(burst, "UCM_TX_BURST", 128, 1, 65536) \
	X(keepalive_ms, "UCM_KEEPALIVE_MS", 1000, 0, 3600000) \
	X(use_ats, "UCM_ATS", 1, 0, 1) \
	\
	X(always_proxy, "MCM_ALWAYS_PROXY", 0, 0, 1) \
	X(full_offload, "MCM_MFO", 0, 0, 1) \
	X(mcm_segment_bytes, "MCM_SEGMENT_SIZE", 65536, 4096, 4194304) \
	X(mcm_slots, "MCM_SLOTS", 16, 8, 64)
/* clang-format on */

#define DAPL_SETTING_MEMBER(member, ...) uint32_t member;

struct dapl_settings {
	DAPL_NUMBER_SETTINGS(DAPL_SETTING_MEMBER)
	char scm_netdev[64], ucm_netdev[64], mcm_mode[16], proxy_socket[256];
};

/* Sets the log's types and destination too. A bad value is named, and the default is used. */
void dapl_settings_read(struct dapl_settings *settings);
