/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/device/sma.h"

#include "base/clock.h"
#include "fabric/counters.h"
#include "fabric/device/trap.h"
#include "fabric/report.h"

#include <string.h>

enum {
	PROTECT_HIDE = 1, /* M_KeyProtectBits: a Get with the wrong key sees the key as 0 */
	PROTECT_REFUSE = 2,
	LED_ON = 0x80,
	HALF_PPM = 500000,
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

	if (be16toh(wanted->linear_top) >= FABRIC_LFT_SIZE)
		return sma_refuse(request, "LinearFDBTop is past the table's end");
	/* One below the first multicast LID says that the table is empty. */
	if (multicast_top && (multicast_top < IB_LID_MULTICAST_BASE - 1 ||
			      multicast_top >= IB_LID_MULTICAST_BASE + DEVICE_MULTICAST_CAP))
		return sma_refuse(request, "MulticastFDBTop is outside the table");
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
	const char *name;
	uint16_t (*handle)(struct sma_request *request);
	uint16_t id;
	bool read_only, switch_only;
} attributes[] = {
	{ "LinearForwardingTable", sma_linear_table, UMAD_SM_ATTR_LINEAR_FT, .switch_only = true },
	{ "PortInfo", sma_port_info, .id = UMAD_SM_ATTR_PORT_INFO },
	{ "NodeInfo", node_info, UMAD_SM_ATTR_NODE_INFO, .read_only = true },
	{ "P_KeyTable", sma_pkey_table, .id = UMAD_SM_ATTR_PKEY_TABLE },
	{ "NodeDescription", node_description, UMAD_SM_ATTR_NODE_DESC, .read_only = true },
	{ "SwitchInfo", switch_info, UMAD_SM_ATTR_SWITCH_INFO, .switch_only = true },
	{ "MulticastForwardingTable", sma_multicast_table, UMAD_SM_ATTR_MCAST_FT,
	  .switch_only = true },
	{ "SLtoVLMappingTable", sma_sl2vl_table, .id = UMAD_SM_ATTR_SLVL_TABLE },
	{ "VLArbitrationTable", sma_vl_arbitration, .id = UMAD_SM_ATTR_VL_ARB_TABLE },
	{ "GUIDInfo", sma_guid_info, .id = UMAD_SM_ATTR_GUID_INFO },
	{ "ExtendedPortInfo", sma_vendor_port_info, .id = UMAD_SM_ATTR_MLNX_EXT_PORT_INFO },
	{ "LedInfo", led_info, .id = UMAD_SM_ATTR_LED_INFO },
};

static void explain(const struct sma_request *request, const char *what, const char *why)
{
	char name[REPORT_NAME_SIZE];

	if (log_limit_allows(&request->fabric->refused_smps, clock_now_ms()))
		log_info("%s %s: %s", report_node_name(request->fabric, request->node, name), what,
			 why);
}

static uint16_t handle(struct sma_request *request, const struct attribute *attribute)
{
	bool on_switch = request->fabric->nodes[request->node].type == IB_NODE_SWITCH;
	uint16_t status = UMAD_STATUS_ATTR_NOT_SUPPORTED;
	char what[96];

	if (attribute->switch_only && !on_switch)
		request->refusal = "only a switch has it";
	else if (attribute->read_only && request->set)
		request->refusal = "it is read-only";
	else
		status = attribute->handle(request);
	if (likely(!status) || !request->set)
		return status;
	snprintf(what, sizeof(what), "refused Set(%s) with modifier 0x%x", attribute->name,
		 request->modifier);
	explain(request, what,
		request->refusal ?: "the modifier names no port or block that it has");
	return status;
}

static uint16_t answer(struct sma_request *request, const struct umad_smp *smp)
{
	if (smp->base_version != UMAD_BASE_VERSION || smp->class_version != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (smp->method != UMAD_METHOD_GET && !request->set)
		return UMAD_STATUS_METHOD_NOT_SUPPORTED;
	if (!request->set)
		memset(request->data, 0, UMAD_LEN_SMP_DATA);
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		if (attributes[i].id == be16toh(smp->attr_id))
			return handle(request, &attributes[i]);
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
	explain(request, "dropped an SMP", "its M_Key is wrong");
	return false;
}

/*
 * VL15 has no flow control, so a switch drops a request when the agent's queue is full and the one
 * buffer of the port that it came in by is too.
 */
static bool enqueue(const struct sma_request *request, struct device_node *node)
{
	struct fabric *fabric = request->fabric;
	struct device_port *port = &fabric->device_ports[request->arrival];
	uint64_t round = wire_round(fabric);

	if (node->smp_round != round) {
		node->smp_round = round;
		node->smps_queued = 0;
	}
	if (node->smps_queued < (node->smp_queue_depth ?: DEVICE_SMP_QUEUE)) {
		node->smps_queued++;
		return true;
	}
	if (port->smp_round != round ||
	    (!node->smp_queue_depth && !fabric_on_switch(fabric, request->arrival))) {
		port->smp_round = round;
		return true;
	}
	fabric_count(fabric, request->arrival, FABRIC_VL15_DROPPED, 1);
	explain(request, "dropped an SMP", "more arrived at once than it can queue");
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
	struct device_node *node = &fabric->device_nodes[request.node];
	uint16_t status;
	bool lost;

	if ((smp->method & UMAD_METHOD_RESP_MASK) || smp->method == UMAD_METHOD_TRAP)
		return false;
	/* Half of the losses are of the response, after a Set has taken effect. */
	lost = unlikely(node->smp_loss_ppm) && wire_draw(fabric, node->smp_loss_ppm);
	if (node->mute || (lost && wire_draw(fabric, HALF_PPM)) || !enqueue(&request, node) ||
	    !check_m_key(&request, packet))
		return true;
	if (smp->method == UMAD_METHOD_TRAP_REPRESS) {
		trap_repress(fabric, fabric_end_port(fabric, port), smp);
		return true;
	}
	if (be16toh(smp->attr_id) == UMAD_SM_ATTR_SM_INFO && !fabric_on_switch(fabric, port))
		return lost;
	status = answer(&request, smp);
	if (!lost)
		wire_respond(fabric, port, packet, status);
	if (request.retrain)
		wire_then_retrain(fabric, request.target);
	return true;
}
