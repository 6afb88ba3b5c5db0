/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Device management attributes (InfiniBand volume 1, section 16.3), in a struct umad_dm_packet. */
#pragma once

#include "base/util.h"

#include <infiniband/umad_types.h>

enum {
	IB_DM_IO_UNIT_INFO = 0x10,
	IB_DM_CONTROLLER_PROFILE = 0x11, /* the modifier is the slot, from 1 */
	IB_DM_SERVICE_ENTRIES = 0x12,	 /* the modifier is slot << 16 | last << 8 | first */
	IB_DM_STATUS_NO_CONTROLLER = 0x0100,
};

/* A slot's four bits in ib_io_unit_info. */
enum ib_dm_slot {
	IB_DM_SLOT_EMPTY,
	IB_DM_SLOT_PRESENT,
	IB_DM_SLOT_ABSENT = 0xf
};

struct ib_io_unit_info {
	__be16 change_id;
	uint8_t slot_count;
	uint8_t flags;
	uint8_t slots[128]; /* slot 1 is the first byte's high half */
};
static_assert(sizeof(struct ib_io_unit_info) == 132, "IOUnitInfo is 132 bytes on the wire");

/* What marks a controller as a target of the SCSI RDMA protocol. */
enum {
	IB_SRP_IO_CLASS = 0x0100,
	IB_SRP_IO_SUBCLASS = 0x609e,
	IB_SRP_PROTOCOL = 0x0108,
};
#define IB_SRP_SERVICE_PREFIX "SRP.T10:"

struct ib_controller_profile {
	__be64 guid;
	__be32 vendor_id; /* in the high 24 bits */
	__be32 device_id;
	__be16 device_version, reserved0;
	__be32 subsystem_vendor_id, subsystem_id;
	__be16 io_class, io_subclass, protocol, protocol_version;
	__be32 reserved1;
	__be16 send_depth;
	uint8_t reserved2, read_depth;
	__be32 send_size, rdma_size;
	uint8_t operations, reserved3;
	uint8_t service_count, reserved4[9];
	char name[64]; /* anybody's text, and not always terminated */
};
static_assert(sizeof(struct ib_controller_profile) == 128,
	      "IOControllerProfile is 128 bytes on the wire");

struct ib_service_entries {
	struct ib_service_entry {
		char name[40];
		__be64 id;
	} entries[4];
};
static_assert(sizeof(struct ib_service_entries) == 192, "ServiceEntries is 192 bytes on the wire");
