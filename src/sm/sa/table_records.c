/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records that each hold one block of a port's or a switch's table. */
#include "sm/sa/ports.h"

enum {
	VL_ARBITRATION_BLOCKS = 4,
	MFT_POSITION_SHIFT = 12,
};

static bool is_adapter_port(const struct sm_snapshot *snapshot, uint32_t port)
{
	return !topo_is_switch(snapshot->topo, snapshot->topo->ports[port].node);
}

/* The manager assigns no further GUIDs, so each table holds the port's own alone. */
static void list_guids(struct sa_request *request, size_t index)
{
	const struct topo_port *port = &request->snapshot->topo->ports[index];
	unsigned capacity = sm_snapshot_port(request->snapshot, index)->info.guid_cap;

	if (!port->lid || !sa_may_see(request, index))
		return;
	for (unsigned block = 0; block * IB_GUID_BLOCK < capacity; block++)
		sa_offer(request, &(struct ib_guid_info_record){
					  .lid = htobe16(port->lid),
					  .block = (uint8_t)block,
					  .guids = { block ? 0 : htobe64(port->guid) },
				  });
}

const struct sa_record_type sa_guid_info_records = {
	.name = "GUIDInfoRecord",
	.attribute = UMAD_SA_ATTR_GUID_INFO_REC,
	.size = sizeof(struct ib_guid_info_record),
	.widths = (const uint16_t[]){ 16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64, 0 },
	.find = sa_find_ports,
	.list = list_guids,
};

/* A LID names an adapter's port by itself, so the port numbers of a query count only on switches.
 */
static int find_numbered_ports(struct sa_request *request, uint64_t by_number)
{
	sa_find_ports(request);
	if (sa_gives(request, IB_RECORD_BY_LID) && request->end_unit &&
	    is_adapter_port(request->snapshot, request->next_unit))
		sa_ignore(request, by_number);
	return 0;
}

static int find_pkeys(struct sa_request *request)
{
	if (!request->trusted)
		return sa_refuse(request, IB_SA_STATUS(REQ_INVALID), "these need sa_key");
	return find_numbered_ports(request, IB_PKEY_RECORD_BY_PORT);
}

static void list_pkeys(struct sa_request *request, size_t port)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	const struct sm_node *node = sa_port_node(snapshot, port);
	const struct sm_pkeys *pkeys = sa_port_pkeys(snapshot, port);
	size_t capacity = be16toh(port == topo_end_port(snapshot->topo, port)
					  ? node->info.partition_cap
					  : node->switch_info.enforcement_cap);

	if (!sa_may_see(request, port) ||
	    (!pkeys && sm_snapshot_port(snapshot, port)->peer == TOPO_NONE))
		return;
	for (size_t first = 0; first < capacity; first += IB_PKEY_BLOCK) {
		struct ib_pkey_table_record record = { .lid = htobe16(sa_port_lid(snapshot, port)),
						       .block = htobe16(first / IB_PKEY_BLOCK),
						       .port = snapshot->topo->ports[port].number };

		for (size_t i = 0; pkeys && i < IB_PKEY_BLOCK && first + i < pkeys->count; i++)
			record.keys[i] = htobe16(pkeys->keys[first + i]);
		/* The manager leaves a port that enforces nothing as it was at power-on. */
		if (!pkeys && !first)
			record.keys[0] = htobe16(IB_PKEY_DEFAULT);
		if (!sa_matches(request, &record))
			continue;
		/* Queries have it in network order, but OpenSM answers so, and saquery expects it.
		 */
		record.block = (__be16)htole16(first / IB_PKEY_BLOCK);
		sa_add(request, &record);
	}
}

const struct sa_record_type sa_pkey_records = {
	.name = "P_KeyTableRecord",
	.attribute = UMAD_SA_ATTR_PKEY_TABLE_REC,
	.size = sizeof(struct ib_pkey_table_record),
	.widths = (const uint16_t[]){ 16, 16, 8, 0 },
	.find = find_pkeys,
	.list = list_pkeys,
};

static int find_sl2vl(struct sa_request *request)
{
	return find_numbered_ports(request, IB_SL2VL_RECORD_BY_PORTS);
}

static void list_sl2vl(struct sa_request *request, size_t port)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	const struct sm_vl_tables *tables = sm_snapshot_port(snapshot, port)->vl;
	struct ib_sl2vl_record record = { .lid = htobe16(sa_port_lid(snapshot, port)) };

	if (!sa_may_see(request, port))
		return;
	for (unsigned sl = 0; tables && sl < SM_SL_COUNT; sl++)
		ib_bits_set(&record.vls[sl / 2], sl % 2 ? 0x0f : 0xf0, tables->sl2vl[sl]);
	if (is_adapter_port(snapshot, port)) {
		sa_offer(request, &record);
		return;
	}
	record.out_port = snapshot->topo->ports[port].number;
	for (unsigned in = 0; in <= sa_port_node(snapshot, port)->info.port_count; in++) {
		record.in_port = (uint8_t)in;
		sa_offer(request, &record);
	}
}

const struct sa_record_type sa_sl2vl_records = {
	.name = "SLtoVLMappingTableRecord",
	.attribute = UMAD_SA_ATTR_SLVL_REC,
	.size = sizeof(struct ib_sl2vl_record),
	.widths = (const uint16_t[]){ 16, 8, 8, 0 },
	.find = find_sl2vl,
	.list = list_sl2vl,
};

static int find_vl_arbitration(struct sa_request *request)
{
	return find_numbered_ports(request, IB_VL_ARBITRATION_RECORD_BY_PORT);
}

static void list_vl_arbitration(struct sa_request *request, size_t port)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	const struct sm_vl_tables *tables = sm_snapshot_port(snapshot, port)->vl;
	struct ib_vl_arbitration_record record = { .lid = htobe16(sa_port_lid(snapshot, port)),
						   .port = snapshot->topo->ports[port].number };

	if (!sa_may_see(request, port))
		return;
	for (size_t i = 0; i < VL_ARBITRATION_BLOCKS; i++) {
		record.block = (uint8_t)(i + 1);
		if (tables)
			memcpy(record.entries,
			       (i < 2 ? tables->arb_low : tables->arb_high) +
				       i % 2 * ARRAY_SIZE(record.entries),
			       sizeof(record.entries));
		sa_offer(request, &record);
	}
}

const struct sa_record_type sa_vl_arbitration_records = {
	.name = "VLArbitrationTableRecord",
	.attribute = UMAD_SA_ATTR_VL_ARB_REC,
	.size = sizeof(struct ib_vl_arbitration_record),
	.widths = (const uint16_t[]){ 16, 8, 8, 0 },
	.find = find_vl_arbitration,
	.list = list_vl_arbitration,
};

static void list_lft(struct sa_request *request, size_t port)
{
	const struct sm_node *node = sa_port_node(request->snapshot, port);
	struct ib_lft_record record = { .lid = htobe16(sa_port_lid(request->snapshot, port)) };

	if (!sa_may_see_switch(request, port))
		return;
	for (unsigned first = 0; first <= be16toh(node->switch_info.linear_top);
	     first += IB_LFT_BLOCK) {
		record.block = htobe16(first / IB_LFT_BLOCK);
		for (unsigned i = 0; i < IB_LFT_BLOCK; i++)
			record.ports[i] = sm_node_route(node, first + i);
		sa_offer(request, &record);
	}
}

const struct sa_record_type sa_lft_records = {
	.name = "LinearForwardingTableRecord",
	.attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
	.size = sizeof(struct ib_lft_record),
	.widths = (const uint16_t[]){ 16, 16, 0 },
	.find = sa_find_ports,
	.list = list_lft,
};

static void list_mft(struct sa_request *request, size_t port)
{
	const struct sm_node *node = sa_port_node(request->snapshot, port);
	struct ib_mft_record record = { .lid = htobe16(sa_port_lid(request->snapshot, port)) };
	unsigned positions = sm_node_multicast_positions(node);

	if (!sa_may_see_switch(request, port) || !node->multicast)
		return;
	for (unsigned i = 0; i < node->multicast->size / sizeof(record.masks); i++) {
		record.position_block =
			htobe16(i % positions << MFT_POSITION_SHIFT | i / positions);
		memcpy(record.masks, node->multicast->bytes + i * sizeof(record.masks),
		       sizeof(record.masks));
		sa_offer(request, &record);
	}
}

const struct sa_record_type sa_mft_records = {
	.name = "MulticastForwardingTableRecord",
	.attribute = UMAD_SA_ATTR_MCAST_FT_REC,
	.size = sizeof(struct ib_mft_record),
	.widths = (const uint16_t[]){ 16, 4, 3, 9, 0 },
	.find = sa_find_ports,
	.list = list_mft,
};
