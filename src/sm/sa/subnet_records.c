/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records that describe nodes, ports, links and managers. */
#include "sm/sa/ports.h"

enum {
	RESPONSE_TIME = 16, /* 4.096 us << 16 is 268 ms */
	SPEED_QDR = 4,
};

static int find_class_port_info(struct sa_request *request)
{
	const struct sm_config *config = &request->snapshot->policy->config;
	uint16_t mask = IB_SA_CAP_NOTICE | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
			UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP |
			(config->disable_multicast ? 0 : UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP);
	uint32_t mask2 = UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
			 UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
			 UMAD_SA_CAP_MASK2_IS_MCAST_SERVICE_REC_SUP |
			 UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
			 IB_SA_CAP2_SEND_ONLY_FULL_MEMBER | IB_SA_CAP2_WIDTH_2X | IB_SA_CAP2_HDR |
			 IB_SA_CAP2_NDR | (config->qos ? UMAD_SA_CAP_MASK2_IS_QOS_SUP : 0) |
			 (config->use_mfttop ? UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP : 0);

	if (request->query.mad_hdr.method != UMAD_METHOD_GET)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	sa_add(request, &(struct umad_class_port_info){
				.base_ver = UMAD_BASE_VERSION,
				.class_ver = UMAD_SA_CLASS_VERSION,
				.cap_mask = htobe16(mask),
				.cap_mask2_resp_time = htobe32(mask2 << 5 | RESPONSE_TIME),
				.redir_qp = htobe32(1),
				.redir_qkey = htobe32(UMAD_QKEY),
				.trap_qkey = htobe32(UMAD_QKEY),
			});
	return 0;
}

const struct sa_record_type sa_class_port_info = {
	.name = "ClassPortInfo",
	.attribute = UMAD_ATTR_CLASS_PORT_INFO,
	.size = sizeof(struct umad_class_port_info),
	.find = find_class_port_info,
};

static int find_nodes(struct sa_request *request)
{
	struct ib_node_record *query = sa_query(request);
	size_t length = strnlen(query->description, sizeof(query->description));

	memset(query->description + length, 0, sizeof(query->description) - length);
	return sa_find_ports(request);
}

static void list_node(struct sa_request *request, size_t index)
{
	const struct topo *topo = request->snapshot->topo;
	const struct topo_port *port = &topo->ports[index];
	const char *description = topo->nodes[port->node].description;
	struct ib_node_record record = { .lid = htobe16(port->lid) };

	if (!port->lid || !sa_may_see(request, index))
		return;
	record.info = request->snapshot->nodes[port->node].info;
	record.info.port_guid = htobe64(port->guid);
	record.info.local_port = port->number;
	memcpy(record.description, description, strnlen(description, sizeof(record.description)));
	sa_offer(request, &record);
}

const struct sa_record_type sa_node_records = {
	.name = "NodeRecord",
	.attribute = UMAD_SA_ATTR_NODE_REC,
	.size = sizeof(struct ib_node_record),
	.widths = (const uint16_t[]){ 16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512, 0 },
	.find = find_nodes,
	.list = list_node,
};

static bool wants_subset(const struct sa_request *request)
{
	return be32toh(request->query.mad_hdr.attr_mod) & IB_PORT_RECORD_MATCH_SUBSET;
}

static int find_port_infos(struct sa_request *request)
{
	if (wants_subset(request))
		sa_ignore(request,
			  IB_PORT_RECORD_BY_CAPABILITIES | IB_PORT_RECORD_BY_CAPABILITIES2);
	return sa_find_ports(request);
}

static bool lacks_capabilities(struct sa_request *request, const struct ib_port_info *info)
{
	const struct ib_port_info_record *query = sa_query(request);

	return (sa_gives(request, IB_PORT_RECORD_BY_CAPABILITIES) &&
		(query->info.capabilities & ~info->capabilities)) ||
	       (sa_gives(request, IB_PORT_RECORD_BY_CAPABILITIES2) &&
		(query->info.capabilities2 & ~info->capabilities2));
}

/* A requester that knows no extended speeds must see the fastest that it does know. */
static void show_as_qdr(struct ib_port_info *info)
{
	ib_set(info, IB_PI_SPEED_SUPPORTED, ib_get(info, IB_PI_SPEED_SUPPORTED) | SPEED_QDR);
	ib_set(info, IB_PI_SPEED_ENABLED, ib_get(info, IB_PI_SPEED_ENABLED) | SPEED_QDR);
	ib_set(info, IB_PI_SPEED_ACTIVE, SPEED_QDR);
}

static void list_port_info(struct sa_request *request, size_t port)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	const struct ib_port_info_record *query = sa_query(request);
	struct ib_port_info_record record = {
		.lid = htobe16(sa_port_lid(snapshot, port)),
		.port = snapshot->topo->ports[port].number,
		.options = sa_gives(request, IB_PORT_RECORD_BY_OPTIONS) ? query->options : 0,
		.info = sm_snapshot_port(snapshot, port)->info,
	};

	if (!sa_may_see(request, port) ||
	    (wants_subset(request) && lacks_capabilities(request, &record.info)))
		return;
	/* Before the comparison, so that nobody can test guesses. */
	if (!request->trusted)
		record.info.m_key = 0;
	if (!(record.options & IB_PORT_RECORD_KNOWS_EXTENDED_SPEEDS) &&
	    sm_snapshot_speed(snapshot, port) >= IB_FDR)
		show_as_qdr(&record.info);
	sa_offer(request, &record);
}

const struct sa_record_type sa_port_info_records = {
	.name = "PortInfoRecord",
	.attribute = UMAD_SA_ATTR_PORT_INFO_REC,
	.size = sizeof(struct ib_port_info_record),
	.widths =
		(const uint16_t[]){
			16, 8,	8,				   /* the record's own */
			64, 64, 16, 16, 32, 16, 16, 8,	8, 8,  8,  /* to the widths */
			4,  4,	4,  4,	2,  3,	3,  4,	4, 4,  4,  /* to MasterSMSL */
			4,  4,	8,  8,	8,  4,	4,  3,	5, 4,	   /* to OperationalVLs */
			1,  1,	1,  1,	16, 16, 16, 8,		   /* to GUIDCap */
			1,  2,	5,  3,	5,  4,	4,  16, 8, 24, 16, /* to CapabilityMask2 */
			4,  4,	3,  5,	0 },
	.find = find_port_infos,
	.list = list_port_info,
};

static int find_links(struct sa_request *request)
{
	struct ib_link_record *query = sa_query(request);
	uint32_t to = sm_snapshot_find_lid(request->snapshot, be16toh(query->to_lid));

	if (sa_gives(request, IB_LINK_BY_TO_LID) && to != TOPO_NONE)
		query->to_lid = htobe16(sa_port_lid(request->snapshot, to));
	return sa_find_ports(request);
}

static void list_link(struct sa_request *request, size_t from)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	uint32_t to = sm_snapshot_port(snapshot, from)->peer;

	if (!sa_may_see(request, from) || to == TOPO_NONE || !sa_may_see(request, to) ||
	    !sa_pkeys_meet(sa_port_pkeys(snapshot, from), sa_port_pkeys(snapshot, to)))
		return;
	sa_offer(request, &(struct ib_link_record){
				  .from_lid = htobe16(sa_port_lid(snapshot, from)),
				  .from_port = snapshot->topo->ports[from].number,
				  .to_port = snapshot->topo->ports[to].number,
				  .to_lid = htobe16(sa_port_lid(snapshot, to)),
			  });
}

const struct sa_record_type sa_link_records = {
	.name = "LinkRecord",
	.attribute = UMAD_SA_ATTR_LINK_REC,
	.size = sizeof(struct ib_link_record),
	.widths = (const uint16_t[]){ 16, 8, 8, 16, 0 },
	.find = find_links,
	.list = list_link,
};

static void list_switch_info(struct sa_request *request, size_t port)
{
	const struct sm_snapshot *snapshot = request->snapshot;

	if (sa_may_see_switch(request, port))
		sa_offer(request, &(struct ib_switch_info_record){
					  .lid = htobe16(sa_port_lid(snapshot, port)),
					  .info = sa_port_node(snapshot, port)->switch_info,
				  });
}

const struct sa_record_type sa_switch_info_records = {
	.name = "SwitchInfoRecord",
	.attribute = UMAD_SA_ATTR_SWITCH_INFO_REC,
	.size = sizeof(struct ib_switch_info_record),
	.widths = (const uint16_t[]){ 16, 16, 16, 16, 16, 16, 8, 8, 8, 5,
				      1,  2,  16, 16, 1,  1,  1, 1, 1, 0 },
	.find = sa_find_ports,
	.list = list_switch_info,
};

static int find_managers(struct sa_request *request)
{
	const struct sm_snapshot *snapshot = request->snapshot;

	sa_find_ports(request);
	for (size_t i = 0; i < snapshot->manager_count; i++) {
		const struct sm_peer *manager = &snapshot->managers[i];
		struct ib_sm_info_record record = { .info.guid = htobe64(manager->guid),
						    .info.activity = htobe32(manager->activity) };

		if (manager->port == TOPO_NONE || manager->state > IB_SM_MASTER ||
		    !sa_may_see(request, manager->port))
			continue;
		record.lid = htobe16(sa_port_lid(snapshot, manager->port));
		ib_set(&record.info, IB_SM_PRIORITY, manager->priority);
		ib_set(&record.info, IB_SM_STATE, manager->state);
		sa_offer(request, &record);
	}
	request->end_unit = 0;
	return 0;
}

const struct sa_record_type sa_sm_info_records = {
	.name = "SMInfoRecord",
	.attribute = UMAD_SA_ATTR_SM_INFO_REC,
	.size = sizeof(struct ib_sm_info_record),
	.widths = (const uint16_t[]){ 16, 16, 64, 64, 32, 4, 4, 0 },
	.find = find_managers,
};
