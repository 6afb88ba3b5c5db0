/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The attributes that are blocks of a table: forwarding, keys, GUIDs and virtual lanes. */
#include "fabric/device/sma.h"

#include <stdlib.h>
#include <string.h>

enum {
	ALL_OUTPUT_PORTS = 1 << 16, /* in the modifier of SLtoVLMappingTable */
	ALL_INPUT_PORTS = 1 << 17,
	VL_ARB_LOW = 1, /* the blocks that hold each table's first 32 entries */
	VL_ARB_HIGH = 3,
	MFT_BLOCK_MASK = 0x1ff,
	MFT_POSITION_SHIFT = 28,
};

uint16_t sma_linear_table(struct sma_request *request)
{
	struct fabric *fabric = request->fabric;
	uint8_t *restrict data = request->data;
	uint8_t *restrict entries;

	if (request->modifier >= FABRIC_LFT_SIZE / IB_LFT_BLOCK)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	entries = fabric_lft(fabric->state, &fabric->nodes[request->node]) +
		  (size_t)request->modifier * IB_LFT_BLOCK;
	if (!request->set) {
		for (int i = 0; i < IB_LFT_BLOCK; i++)
			data[i] = (uint8_t)(entries[i] - 1);
		return 0;
	}
	fabric_settle_traffic(fabric);
	for (int i = 0; i < IB_LFT_BLOCK; i++)
		entries[i] = (uint8_t)(data[i] + 1);
	fabric_advance_epoch(fabric);
	return 0;
}

uint16_t sma_multicast_table(struct sma_request *request)
{
	struct fabric *fabric = request->fabric;
	unsigned block = request->modifier & MFT_BLOCK_MASK;
	unsigned position = request->modifier >> MFT_POSITION_SHIFT;
	unsigned ports = fabric->nodes[request->node].port_count + 1U;
	__be16 masks[IB_MFT_BLOCK], *entries;

	if (block >= DEVICE_MULTICAST_CAP / IB_MFT_BLOCK || position * DEVICE_MASK_PORTS >= ports)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	if (request->set && device_grow_multicast(fabric, request->node, block))
		return UMAD_STATUS_BUSY;
	entries = device_multicast_block(fabric, request->node, block, position);
	if (request->set) {
		unsigned present = MIN(ports - position * DEVICE_MASK_PORTS, DEVICE_MASK_PORTS);

		fabric_settle_traffic(fabric);
		memcpy(masks, request->data, sizeof(masks));
		for (int i = 0; i < IB_MFT_BLOCK; i++)
			entries[i] = masks[i] & htobe16((uint16_t)((1U << present) - 1));
		fabric_advance_epoch(fabric);
	}
	if (entries)
		memcpy(request->data, entries, sizeof(masks));
	return 0;
}

uint16_t sma_pkey_table(struct sma_request *request)
{
	struct fabric *fabric = request->fabric;
	bool on_switch = fabric_on_switch(fabric, request->arrival);
	uint32_t port = sma_port(request, on_switch ? request->modifier >> 16 : 0);
	size_t block = request->modifier & 0xffff;
	__be16 keys[IB_PKEY_BLOCK];
	uint16_t *entries;

	if (port == FABRIC_NONE || block >= FABRIC_PKEYS / IB_PKEY_BLOCK)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	entries = fabric->ports[port].pkeys + block * IB_PKEY_BLOCK;
	for (int i = 0; i < IB_PKEY_BLOCK; i++)
		keys[i] = htobe16(entries[i]);
	if (!request->set) {
		memcpy(request->data, keys, sizeof(keys));
	} else if (memcmp(keys, request->data, sizeof(keys)) != 0) {
		fabric_settle_traffic(fabric);
		memcpy(keys, request->data, sizeof(keys));
		for (int i = 0; i < IB_PKEY_BLOCK; i++)
			entries[i] = be16toh(keys[i]);
		fabric_port_changed(fabric, port, 1U << FABRIC_EVENT_PKEY);
	}
	return 0;
}

uint16_t sma_guid_info(struct sma_request *request)
{
	uint32_t port = fabric_end_port(request->fabric, request->arrival);
	uint64_t *entries = request->fabric->ports[port].guids;
	__be64 guids[IB_GUID_BLOCK];
	bool changed = false;

	static_assert((int)FABRIC_GUIDS == IB_GUID_BLOCK, "the table is one block");
	if (request->modifier)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	memcpy(guids, request->data, sizeof(guids));
	for (int i = 0; i < IB_GUID_BLOCK; i++) {
		/* The port GUID is read-only. */
		if (request->set && i && entries[i] != be64toh(guids[i])) {
			entries[i] = be64toh(guids[i]);
			changed = true;
		}
		guids[i] = htobe64(entries[i]);
	}
	memcpy(request->data, guids, sizeof(guids));
	if (changed)
		fabric_port_changed(request->fabric, port, 1U << FABRIC_EVENT_GID);
	return 0;
}

/* Until a manager says otherwise, SL n takes VL n modulo 8. */
static const uint8_t default_sl2vl[DEVICE_SL2VL_SIZE] = { 0x01, 0x23, 0x45, 0x67,
							  0x01, 0x23, 0x45, 0x67 };

/* Maps the input ports from `first` to `last`, of `inputs` in all. */
static bool set_sl2vl(struct device_port *out, size_t inputs, size_t first, size_t last,
		      const uint8_t *map)
{
	if (!out->sl2vl) {
		out->sl2vl = malloc(inputs * DEVICE_SL2VL_SIZE);
		if (!out->sl2vl)
			return false;
		for (size_t in = 0; in < inputs; in++)
			memcpy(out->sl2vl + in * DEVICE_SL2VL_SIZE, default_sl2vl,
			       DEVICE_SL2VL_SIZE);
	}
	for (size_t in = first; in <= last; in++)
		memcpy(out->sl2vl + in * DEVICE_SL2VL_SIZE, map, DEVICE_SL2VL_SIZE);
	return true;
}

uint16_t sma_sl2vl_table(struct sma_request *request)
{
	struct fabric *fabric = request->fabric;
	const struct fabric_node *node = &fabric->nodes[request->node];
	uint32_t modifier = node->type == IB_NODE_SWITCH ? request->modifier : 0;
	size_t inputs = node->type == IB_NODE_SWITCH ? node->port_count + 1U : 1;
	bool all_in = modifier & ALL_INPUT_PORTS, all_out = modifier & ALL_OUTPUT_PORTS;
	size_t in = all_in ? 0 : modifier >> 8 & 0xff;
	uint32_t first = sma_port(request, all_out ? 0 : modifier & 0xff);
	uint32_t last = all_out ? first + node->port_count : first;
	const uint8_t *table;

	if (first == FABRIC_NONE || in >= inputs)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	for (uint32_t port = first; request->set && port <= last; port++) {
		if (!set_sl2vl(&fabric->device_ports[port], inputs, in, all_in ? inputs - 1 : in,
			       request->data))
			return UMAD_STATUS_BUSY;
	}
	table = fabric->device_ports[last].sl2vl;
	memcpy(request->data, table ? table + in * DEVICE_SL2VL_SIZE : default_sl2vl,
	       DEVICE_SL2VL_SIZE);
	return 0;
}

uint16_t sma_vl_arbitration(struct sma_request *request)
{
	struct fabric *fabric = request->fabric;
	bool on_switch = fabric_on_switch(fabric, request->arrival);
	uint32_t port = sma_port(request, on_switch ? request->modifier & 0xffff : 0);
	unsigned block = request->modifier >> 16;
	size_t size = sizeof(fabric->device_ports->vl_arbitration[0]);
	uint8_t *table;

	if (port == FABRIC_NONE || (block != VL_ARB_LOW && block != VL_ARB_HIGH))
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	table = fabric->device_ports[port].vl_arbitration[block == VL_ARB_HIGH];
	if (request->set)
		memcpy(table, request->data, size);
	memset(request->data, 0, UMAD_LEN_SMP_DATA);
	memcpy(request->data, table, size);
	return 0;
}
