/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each port's performance counters, which the performance agent and sysfs show. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/shared/walk.h"

enum fabric_counter {
	FABRIC_XMIT_BYTES,
	FABRIC_XMIT_PACKETS,
	FABRIC_RCV_BYTES,
	FABRIC_RCV_PACKETS,
	FABRIC_XMIT_UNICAST,
	FABRIC_RCV_UNICAST,
	FABRIC_XMIT_MULTICAST,
	FABRIC_RCV_MULTICAST,
	FABRIC_SYMBOL_ERRORS,
	FABRIC_LINK_RECOVERIES,
	FABRIC_LINK_DOWNED,
	FABRIC_RCV_ERRORS,
	FABRIC_RCV_REMOTE_ERRORS,
	FABRIC_RCV_RELAY_ERRORS,
	FABRIC_XMIT_DISCARDS,
	FABRIC_XMIT_CONSTRAINT_ERRORS,
	FABRIC_RCV_CONSTRAINT_ERRORS,
	FABRIC_INTEGRITY_ERRORS,
	FABRIC_BUFFER_OVERRUNS,
	FABRIC_VL15_DROPPED,
	FABRIC_XMIT_WAIT,
	FABRIC_COUNTER_COUNT,
};

struct fabric_counters {
	uint64_t values[FABRIC_COUNTER_COUNT];
};

static inline void fabric_count(struct fabric *fabric, uint32_t port, enum fabric_counter counter,
				uint64_t amount)
{
	fabric->counters[port].values[counter] += amount;
}

/* Packets that left by `port` and reached its peer. `bytes` includes their headers. */
void fabric_count_hop(struct fabric *fabric, uint32_t port, uint64_t packets, uint64_t bytes,
		      bool multicast);

/* The same for each hop of a walk. If it did not arrive, also counts the drop where it happened. */
void fabric_count_walk(struct fabric *fabric, const struct fabric_walk *walk, uint64_t packets,
		       uint64_t bytes);

struct fabric_violation {
	bool q_key; /* otherwise a P_Key */
	uint32_t key;
	uint16_t slid, dlid;
	uint32_t source_qpn, destination_qpn;
	uint8_t sl;
};

/* An end port refused `count` packets: counts them in its PortInfo and raises trap 257 or 258. */
void fabric_count_violation(struct fabric *fabric, uint32_t port,
			    const struct fabric_violation *violation, unsigned count);

/* As sysfs names it. */
const char *fabric_counter_name(enum fabric_counter counter);

/* In the unit that agents report, which for data is four bytes. */
static inline uint64_t fabric_counter_read(const struct fabric_counters *counters,
					   enum fabric_counter counter)
{
	bool data = counter == FABRIC_XMIT_BYTES || counter == FABRIC_RCV_BYTES;

	return counters->values[counter] / (data ? 4 : 1);
}
