/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/device/sma.h"

#include "base/clock.h"
#include "fabric/device/trap.h"

#include <string.h>

enum {
	PROTECT_HIDE = 1, /* M_KeyProtectBits: a Get with the wrong key sees the key as 0 */
	PROTECT_REFUSE = 2,
	LED_ON = 0x80,
	NOTICE_DIRECTED = 0x80,
	NOTICE_PATH_CUT = 0x40,
};

uint32_t sma_port(const struct sma_request *request, unsigned number)
{
	const struct fabric_node *node = &request->fabric->nodes[request->node];

	if (number > node->port_count)
		return FABRIC_NONE;
	return number || node->type == IB_NODE_SWITCH ? node->first_port + number
						      : request->arrival;
}

static uint16_t node_description(struct sma_request *request)
{
	const char *description = request->fabric->topo->nodes[request->node].description;

	memcpy(request->data, description, strnlen(description, IB_DESCRIPTION_SIZE));
	return 0;
}

static uint16_t node_info(struct sma_request *request)
{
	const struct fabric *fabric = request->fabric;
	const struct fabric_node *node = &fabric->nodes[request->node];

	*(struct ib_node_info *)request->data = (struct ib_node_info){
		.base_version = UMAD_BASE_VERSION,
		.class_version = 1,
		.node_type = node->type,
		.port_count = node->port_count,
		.system_guid = htobe64(node->system_guid),
		.node_guid = htobe64(node->guid),
		.port_guid =
			htobe64(fabric->ports[fabric_end_port(fabric, request->arrival)].guids[0]),
		.partition_cap = htobe16(FABRIC_PKEYS),
		.device_id = htobe16(node->device_id),
		.local_port = fabric->ports[request->arrival].number,
		.vendor_id = { (uint8_t)(node->vendor_id >> 16), (uint8_t)(node->vendor_id >> 8),
			       (uint8_t)node->vendor_id },
	};
	return 0;
}

static uint16_t set_switch_info(struct sma_request *request, const struct ib_switch_info *wanted)
{
	struct ib_switch_info *info = &request->fabric->device_nodes[request->node].info;
	struct fabric_node *node = &request->fabric->nodes[request->node];
	unsigned multicast_top = be16toh(wanted->multicast_top);

	/* One below the first multicast LID says that the table is empty. */
	if (be16toh(wanted->linear_top) >= FABRIC_LFT_SIZE ||
	    (multicast_top && (multicast_top < IB_LID_MULTICAST_BASE - 1 ||
			       multicast_top >= IB_LID_MULTICAST_BASE + DEVICE_MULTICAST_CAP)))
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	fabric_settle_traffic(request->fabric);
	info->linear_top = wanted->linear_top;
	info->multicast_top = wanted->multicast_top;
	info->default_port = wanted->default_port;
	info->default_multicast_primary_port = wanted->default_multicast_primary_port;
	info->default_multicast_other_port = wanted->default_multicast_other_port;
	ib_set(info, IB_SWITCH_LIFETIME, ib_get(wanted, IB_SWITCH_LIFETIME));
	if (ib_get(wanted, IB_SWITCH_STATE_CHANGE))
		ib_set(info, IB_SWITCH_STATE_CHANGE, 0);
	node->lft_top = be16toh(wanted->linear_top);
	fabric_advance_epoch(request->fabric);
	return 0;
}

static uint16_t switch_info(struct sma_request *request)
{
	struct ib_switch_info *data = (struct ib_switch_info *)request->data;
	uint16_t status = request->set ? set_switch_info(request, data) : 0;

	*data = request->fabric->device_nodes[request->node].info;
	return status;
}

static uint16_t led_info(struct sma_request *request)
{
	struct device_node *node = &request->fabric->device_nodes[request->node];

	if (request->set)
		node->led = request->data[0] & LED_ON;
	request->data[0] = node->led ? LED_ON : 0;
	return 0;
}

/* The most frequent first. */
static const struct attribute {
	uint16_t (*handle)(struct sma_request *request);
	uint16_t id;
	bool read_only, switch_only;
} attributes[] = {
	{ sma_linear_table, UMAD_SM_ATTR_LINEAR_FT, .switch_only = true },
	{ sma_port_info, .id = UMAD_SM_ATTR_PORT_INFO },
	{ node_info, UMAD_SM_ATTR_NODE_INFO, .read_only = true },
	{ sma_pkey_table, .id = UMAD_SM_ATTR_PKEY_TABLE },
	{ node_description, UMAD_SM_ATTR_NODE_DESC, .read_only = true },
	{ switch_info, UMAD_SM_ATTR_SWITCH_INFO, .switch_only = true },
	{ sma_multicast_table, UMAD_SM_ATTR_MCAST_FT, .switch_only = true },
	{ sma_sl2vl_table, .id = UMAD_SM_ATTR_SLVL_TABLE },
	{ sma_vl_arbitration, .id = UMAD_SM_ATTR_VL_ARB_TABLE },
	{ sma_guid_info, .id = UMAD_SM_ATTR_GUID_INFO },
	{ sma_vendor_port_info, .id = UMAD_SM_ATTR_MLNX_EXT_PORT_INFO },
	{ led_info, .id = UMAD_SM_ATTR_LED_INFO },
};

static uint16_t answer(struct sma_request *request, const struct umad_smp *smp)
{
	bool on_switch = request->fabric->nodes[request->node].type == IB_NODE_SWITCH;

	if (smp->base_version != UMAD_BASE_VERSION || smp->class_version != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (smp->method != UMAD_METHOD_GET && !request->set)
		return UMAD_STATUS_METHOD_NOT_SUPPORTED;
	if (!request->set)
		memset(request->data, 0, UMAD_LEN_SMP_DATA);
	for (const struct attribute *row = attributes; row < attributes + ARRAY_SIZE(attributes);
	     row++) {
		if (row->id != be16toh(smp->attr_id))
			continue;
		if ((row->read_only && request->set) || (row->switch_only && !on_switch))
			break;
		return row->handle(request);
	}
	return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static void report_bad_m_key(struct fabric *fabric, uint32_t port, const struct wire_packet *packet)
{
	struct device_port *device = &fabric->device_ports[port];
	const struct umad_smp *smp = &packet->smp;
	uint16_t violations = be16toh(device->info.m_key_violations);
	struct ib_notice notice = { .bad_m_key = { .lid = htobe16(packet->slid),
						   .method = smp->method,
						   .attribute = smp->attr_id,
						   .modifier = smp->attr_mod,
						   .m_key = smp->mkey } };

	if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
		size_t hops = MIN(smp->hop_cnt, sizeof(notice.bad_m_key.return_path));

		notice.bad_m_key.dr_slid = smp->dr_slid;
		notice.bad_m_key.directed_hop_count =
			(uint8_t)(NOTICE_DIRECTED | (hops < smp->hop_cnt ? NOTICE_PATH_CUT : 0) |
				  hops);
		memcpy(notice.bad_m_key.return_path, smp->return_path + 1, hops);
	}
	device->info.m_key_violations = htobe16(violations + (violations < UINT16_MAX));
	if (!device->lease_expiry_ms && device->info.m_key_lease_s)
		device->lease_expiry_ms =
			clock_now_ms() + be16toh(device->info.m_key_lease_s) * UINT64_C(1000);
	trap_raise(fabric, port, UMAD_SM_BAD_MKEY_TRAP, &notice);
}

/* A violation starts the lease. Unless the right key arrives in time, the protection lapses. */
static bool check_m_key(struct sma_request *request, const struct wire_packet *packet)
{
	uint32_t port = fabric_end_port(request->fabric, request->arrival);
	struct device_port *device = &request->fabric->device_ports[port];
	unsigned protection;

	if (device->lease_expiry_ms && clock_now_ms() >= device->lease_expiry_ms) {
		ib_set(&device->info, IB_PI_M_KEY_PROTECT, 0);
		device->lease_expiry_ms = 0;
	}
	if (!device->info.m_key || device->info.m_key == packet->smp.mkey) {
		device->lease_expiry_ms = 0;
		return true;
	}
	protection = ib_get(&device->info, IB_PI_M_KEY_PROTECT);
	if (packet->smp.method == UMAD_METHOD_GET && protection < PROTECT_REFUSE) {
		request->hide_m_key = protection == PROTECT_HIDE;
		return true;
	}
	report_bad_m_key(request->fabric, port, packet);
	return false;
}

bool sma_receive(struct fabric *fabric, uint32_t port, struct wire_packet *packet)
{
	struct umad_smp *smp = &packet->smp;
	struct sma_request request = {
		.fabric = fabric,
		.node = fabric->ports[port].node,
		.arrival = port,
		.modifier = be32toh(smp->attr_mod),
		.set = smp->method == UMAD_METHOD_SET,
		.data = smp->data,
	};

	if ((smp->method & UMAD_METHOD_RESP_MASK) || smp->method == UMAD_METHOD_TRAP)
		return false;
	if (!check_m_key(&request, packet))
		return true;
	if (smp->method == UMAD_METHOD_TRAP_REPRESS) {
		trap_repress(fabric, fabric_end_port(fabric, port), smp);
		return true;
	}
	if (be16toh(smp->attr_id) == UMAD_SM_ATTR_SM_INFO && !fabric_on_switch(fabric, port))
		return false;
	wire_respond(fabric, port, packet, answer(&request, smp));
	if (request.retrain)
		wire_then_retrain(fabric, request.target);
	return true;
}
