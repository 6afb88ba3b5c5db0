/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The performance agent. Both attributes show the same counters, so clearing one clears both. */
#include "fabric/counters.h"
#include "fabric/device/general.h"
#include "ib/perf.h"

#include <string.h>

enum {
	BASIC_SELECT_BITS = 16,
	EXTENDED_SELECT_BITS = IB_EXTENDED_SYMBOL_ERRORS,
	NIBBLE_MAX = 15,
};

/* Each in the order of its select bits. */
static const uint8_t basic_counters[] = {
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
	FABRIC_XMIT_BYTES,
	FABRIC_RCV_BYTES,
	FABRIC_XMIT_PACKETS,
	FABRIC_RCV_PACKETS,
	FABRIC_XMIT_WAIT,
};
static const uint8_t extended_counters[] = {
	FABRIC_XMIT_BYTES,
	FABRIC_RCV_BYTES,
	FABRIC_XMIT_PACKETS,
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
};

/* The ports that a request is about. */
struct selection {
	struct fabric *fabric;
	uint32_t first, last;
};

static bool select_ports(struct selection *selection, uint32_t arrival, unsigned number)
{
	struct fabric *fabric = selection->fabric;
	const struct fabric_node *node = &fabric->nodes[fabric->ports[arrival].node];
	bool on_switch = node->type == IB_NODE_SWITCH;

	if (number == IB_PERF_ALL_PORTS && on_switch) {
		selection->first = node->first_port;
		selection->last = node->first_port + node->port_count;
		return true;
	}
	selection->first = selection->last =
		number || on_switch ? node->first_port + number : arrival;
	return number <= node->port_count;
}

static void clear(const struct selection *selection, const uint8_t *counters, size_t count,
		  uint64_t bits)
{
	for (uint32_t port = selection->first; port <= selection->last; port++) {
		for (size_t i = 0; i < count; i++) {
			if (bits >> i & 1)
				selection->fabric->counters[port].values[counters[i]] = 0;
		}
	}
}

static uint64_t total(const struct selection *selection, enum fabric_counter counter,
		      uint64_t limit)
{
	uint64_t sum = 0;

	for (uint32_t port = selection->first; port <= selection->last; port++)
		sum += fabric_counter_read(&selection->fabric->counters[port], counter);
	return MIN(sum, limit);
}

static void port_counters(const struct selection *ports, bool set, struct ib_port_counters *data)
{
	if (set)
		clear(ports, basic_counters, ARRAY_SIZE(basic_counters),
		      be16toh(data->counter_select) | (uint64_t)data->counter_select2
							      << BASIC_SELECT_BITS);
#define BITS8(counter)	(uint8_t) total(ports, counter, UINT8_MAX)
#define BITS16(counter) htobe16((uint16_t)total(ports, counter, UINT16_MAX))
#define BITS32(counter) htobe32((uint32_t)total(ports, counter, UINT32_MAX))
	data->symbol_errors = BITS16(FABRIC_SYMBOL_ERRORS);
	data->link_recoveries = BITS8(FABRIC_LINK_RECOVERIES);
	data->link_downed = BITS8(FABRIC_LINK_DOWNED);
	data->rcv_errors = BITS16(FABRIC_RCV_ERRORS);
	data->rcv_remote_errors = BITS16(FABRIC_RCV_REMOTE_ERRORS);
	data->rcv_relay_errors = BITS16(FABRIC_RCV_RELAY_ERRORS);
	data->xmit_discards = BITS16(FABRIC_XMIT_DISCARDS);
	data->xmit_constraint_errors = BITS8(FABRIC_XMIT_CONSTRAINT_ERRORS);
	data->rcv_constraint_errors = BITS8(FABRIC_RCV_CONSTRAINT_ERRORS);
	data->integrity_overruns =
		(uint8_t)(total(ports, FABRIC_INTEGRITY_ERRORS, NIBBLE_MAX) << 4 |
			  total(ports, FABRIC_BUFFER_OVERRUNS, NIBBLE_MAX));
	data->qp1_dropped = 0;
	data->vl15_dropped = BITS16(FABRIC_VL15_DROPPED);
	data->xmit_data = BITS32(FABRIC_XMIT_BYTES);
	data->rcv_data = BITS32(FABRIC_RCV_BYTES);
	data->xmit_packets = BITS32(FABRIC_XMIT_PACKETS);
	data->rcv_packets = BITS32(FABRIC_RCV_PACKETS);
	data->xmit_wait = BITS32(FABRIC_XMIT_WAIT);
#undef BITS8
#undef BITS16
#undef BITS32
}

static void port_counters_extended(const struct selection *ports, bool set,
				   struct ib_port_counters_extended *data)
{
	if (set)
		clear(ports, extended_counters, ARRAY_SIZE(extended_counters),
		      be16toh(data->counter_select) % (1U << EXTENDED_SELECT_BITS) |
			      (uint64_t)be32toh(data->counter_select2) << EXTENDED_SELECT_BITS);
	for (size_t i = 0; i < ARRAY_SIZE(extended_counters); i++)
		data->counters[i] = htobe64(total(ports, extended_counters[i], UINT64_MAX));
	data->counters[IB_EXTENDED_QP1_DROPPED] = 0;
}

uint16_t general_performance(struct fabric *fabric, uint32_t port, struct wire_packet *packet)
{
	void *data = packet->bytes + offsetof(struct ib_perf_mad, data);
	uint16_t attribute = be16toh(packet->header.attr_id);
	bool set = packet->header.method == UMAD_METHOD_SET;
	struct selection selection = { .fabric = fabric };

	if (attribute == UMAD_ATTR_CLASS_PORT_INFO && !set)
		return general_class_port_info(
			data,
			IB_PERF_CAP_EXTENDED | IB_PERF_CAP_XMIT_WAIT |
				(fabric_on_switch(fabric, port) ? IB_PERF_CAP_ALL_PORTS : 0),
			IB_PERF_CAP2_EXTENDED_ERRORS);
	if (attribute != IB_PERF_PORT_COUNTERS && attribute != IB_PERF_PORT_COUNTERS_EXTENDED)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	/* The two begin alike. */
	if (!select_ports(&selection, port, ((struct ib_port_counters *)data)->port_select))
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	fabric_settle_traffic(fabric);
	if (attribute == IB_PERF_PORT_COUNTERS)
		port_counters(&selection, set, data);
	else
		port_counters_extended(&selection, set, data);
	return 0;
}
