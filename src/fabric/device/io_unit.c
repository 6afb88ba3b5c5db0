/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device management agent of an adapter that poses as SRP storage. Nothing can log in to it. */
#include "fabric/device/device.h"
#include "fabric/device/general.h"
#include "ib/dm.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
	SEND_DEPTH = 128,
	READ_DEPTH = 4,
	SEND_SIZE = 4096,
	RDMA_SIZE = 65536,
	SRP_OPERATIONS = 0x2b, /* sends both ways, and RDMA reads and writes from the controller */
};

void io_unit_set(struct fabric *fabric, uint32_t adapter, uint8_t controllers)
{
	struct device_node *node = &fabric->device_nodes[adapter];

	node->controller_changes += node->controllers != controllers;
	node->controllers = controllers;
	topo_for_each_port (port, fabric->topo, adapter)
		device_set_capabilities(fabric, port, IB_CAP_DEVICE_MANAGEMENT, controllers);
}

/* The first controller has the node's GUID. The others must not meet the next node's. */
static uint64_t controller_guid(const struct fabric_node *node, unsigned slot)
{
	return node->guid ^ (uint64_t)(slot - 1) << 32;
}

static void io_unit_info(const struct device_node *node, struct ib_io_unit_info *info)
{
	info->change_id = htobe16(node->controller_changes);
	info->slot_count = node->controllers;
	for (unsigned i = 0; i < 2 * sizeof(info->slots); i++)
		ib_bits_set(&info->slots[i / 2], i % 2 ? 0x0f : 0xf0,
			    i < node->controllers ? IB_DM_SLOT_PRESENT : IB_DM_SLOT_ABSENT);
}

static void controller_profile(const struct fabric *fabric, const struct fabric_node *node,
			       unsigned slot, struct ib_controller_profile *profile)
{
	*profile = (struct ib_controller_profile){
		.guid = htobe64(controller_guid(node, slot)),
		.vendor_id = htobe32(node->vendor_id << 8),
		.device_id = htobe32(node->device_id),
		.subsystem_vendor_id = htobe32(node->vendor_id << 8),
		.io_class = htobe16(IB_SRP_IO_CLASS),
		.io_subclass = htobe16(IB_SRP_IO_SUBCLASS),
		.protocol = htobe16(IB_SRP_PROTOCOL),
		.protocol_version = htobe16(1),
		.send_depth = htobe16(SEND_DEPTH),
		.read_depth = READ_DEPTH,
		.send_size = htobe32(SEND_SIZE),
		.rdma_size = htobe32(RDMA_SIZE),
		.operations = SRP_OPERATIONS,
		.service_count = 1,
	};
	snprintf(profile->name, sizeof(profile->name), "%.40s target %hhu",
		 fabric->hosts[node->host].name, (uint8_t)slot);
}

static void service_entry(uint64_t guid, struct ib_service_entry *entry)
{
	snprintf(entry->name, sizeof(entry->name), IB_SRP_SERVICE_PREFIX "%016" PRIx64, guid);
	entry->id = htobe64(guid);
}

uint16_t general_io_unit(struct fabric *fabric, uint32_t port, struct wire_packet *packet)
{
	const struct device_node *device = &fabric->device_nodes[fabric->ports[port].node];
	const struct fabric_node *node = &fabric->nodes[fabric->ports[port].node];
	void *data = packet->bytes + offsetof(struct umad_dm_packet, data);
	uint32_t modifier = be32toh(packet->header.attr_mod);
	uint16_t attribute = be16toh(packet->header.attr_id);
	uint32_t slot = attribute == IB_DM_SERVICE_ENTRIES ? modifier >> 16 : modifier;

	if (packet->header.method != UMAD_METHOD_GET)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	memset(data, 0, UMAD_LEN_DM_DATA);
	switch (attribute) {
	case UMAD_ATTR_CLASS_PORT_INFO:
		return general_class_port_info(data, 0, 0);
	case IB_DM_IO_UNIT_INFO:
		io_unit_info(device, data);
		return 0;
	case IB_DM_CONTROLLER_PROFILE:
	case IB_DM_SERVICE_ENTRIES:
		break;
	default:
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	}
	if (!slot || slot > device->controllers)
		return IB_DM_STATUS_NO_CONTROLLER;
	if (attribute == IB_DM_CONTROLLER_PROFILE)
		controller_profile(fabric, node, slot, data);
	else if (modifier & 0xff) /* the first entry wanted */
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	else
		service_entry(controller_guid(node, slot), data);
	return 0;
}
