/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/device/device.h"

#include "base/array.h"
#include "fabric/counters.h"
#include "fabric/device/trap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	BASIC_QDR = 4,
	DEFAULT_SUBNET_TIMEOUT = 18,
	ERROR_THRESHOLD = 8,
};

static uint8_t supported_widths(unsigned lanes, enum ib_speed speed)
{
	uint8_t widths = ib_width_from_lanes(1) | ib_width_from_lanes(lanes);

	if (lanes >= 4)
		widths |= ib_width_from_lanes(4) | (speed >= IB_HDR ? ib_width_from_lanes(2) : 0);
	if (lanes >= 8)
		widths |= ib_width_from_lanes(8);
	return widths;
}

static void reset_rates(struct device_port *port)
{
	struct ib_port_info *info = &port->info;
	unsigned speed = port->cable_speed;
	unsigned basic = (2U << MIN(speed, IB_QDR)) - 1;
	unsigned extended = speed >= IB_FDR ? (2U << (MIN(speed, IB_NDR) - IB_FDR)) - 1 : 0;

	info->width_supported = info->width_enabled = supported_widths(port->cable_lanes, speed);
	ib_set(info, IB_PI_SPEED_SUPPORTED, basic);
	ib_set(info, IB_PI_SPEED_ENABLED, basic);
	ib_set(info, IB_PI_EXT_SUPPORTED, extended);
	ib_set(info, IB_PI_EXT_ENABLED, extended);
	ib_set(info, IB_PI_EXT2_SUPPORTED, speed == IB_XDR ? DEVICE_EXT2_XDR : 0);
	ib_set(info, IB_PI_EXT2_ENABLED, speed == IB_XDR ? DEVICE_EXT2_XDR : 0);
	port->fdr10_enabled = speed == IB_FDR10;
}

static void reset_port(struct fabric *fabric, uint32_t index)
{
	struct device_port *device = &fabric->device_ports[index];
	struct fabric_port *port = &fabric->ports[index];
	struct ib_port_info *info = &device->info;

	memset(info, 0, sizeof(*info));
	reset_rates(device);
	ib_set(info, IB_PI_DOWN_DEFAULT, IB_PHYS_POLLING);
	ib_set(info, IB_PI_VL_CAP, DEVICE_VL_CAP);
	ib_set(info, IB_PI_OPERATIONAL_VLS, DEVICE_VL_CAP);
	ib_set(info, IB_PI_MTU_CAP, FABRIC_MTU);
	ib_set(info, IB_PI_PHYS_ERRORS, ERROR_THRESHOLD);
	ib_set(info, IB_PI_OVERRUN_ERRORS, ERROR_THRESHOLD);
	info->vl_arb_high_cap = info->vl_arb_low_cap = DEVICE_VL_ARB_CAP;
	free(device->sl2vl);
	device->sl2vl = NULL;
	device->lease_expiry_ms = 0;
	memset(device->vl_arbitration, 0, sizeof(device->vl_arbitration));
	memset(port->pkeys, 0, sizeof(port->pkeys));
	port->pkeys[0] = IB_PKEY_DEFAULT;
	port->lid = port->sm_lid = port->lmc = port->sm_sl = 0;
	port->enforce_in = port->enforce_out = false;
	port->mtu = FABRIC_MTU;
	port->lanes = device->cable_lanes;
	port->speed = IB_SDR;
	port->state = IB_PORT_DOWN;
	port->phys_state = IB_PHYS_POLLING;
	if (fabric_end_port(fabric, index) == index) {
		port->gid_prefix = IB_SUBNET_PREFIX_DEFAULT;
		port->subnet_timeout = DEFAULT_SUBNET_TIMEOUT;
		info->guid_cap = FABRIC_GUIDS;
		ib_set(info, IB_PI_RESPONSE_TIME, DEVICE_RESPONSE_TIME);
	}
}

static void reset_switch(struct fabric *fabric, uint32_t index)
{
	struct device_node *device = &fabric->device_nodes[index];
	struct fabric_node *node = &fabric->nodes[index];
	struct fabric_port *port0 = &fabric->ports[node->first_port];
	bool enhanced = fabric->topo->nodes[index].enhanced_port0;

	device->info = (struct ib_switch_info){
		.linear_cap = htobe16(FABRIC_LFT_SIZE),
		.multicast_cap = htobe16(DEVICE_MULTICAST_CAP),
		.enforcement_cap = htobe16(FABRIC_PKEYS),
	};
	ib_set(&device->info, IB_SWITCH_OPTIMIZED_SL2VL, 1);
	ib_set(&device->info, IB_SWITCH_CAN_ENFORCE_IN, 1);
	ib_set(&device->info, IB_SWITCH_CAN_ENFORCE_OUT, 1);
	ib_set(&device->info, IB_SWITCH_ENHANCED_PORT0, enhanced);
	free(device->multicast);
	device->multicast = NULL;
	device->multicast_capacity = 0;
	node->lft_top = 0;
	/* Only an enhanced port 0 has a state for the manager to raise. */
	port0->state = enhanced ? IB_PORT_INIT : IB_PORT_ACTIVE;
	port0->phys_state = IB_PHYS_LINK_UP;
	port0->speed = fabric->device_ports[node->first_port].cable_speed;
}

static void reset_node(struct fabric *fabric, uint32_t node)
{
	reset_port(fabric, fabric->nodes[node].first_port);
	topo_for_each_port (port, fabric->topo, node)
		reset_port(fabric, port);
	if (topo_is_switch(fabric->topo, node))
		reset_switch(fabric, node);
}

static void set_capabilities(struct fabric_port *port, bool on_switch, enum ib_speed speed,
			     bool narrow)
{
	port->capabilities =
		IB_CAP_TRAP | IB_CAP_SL_MAPPING | IB_CAP_LED_INFO | IB_CAP_SYSTEM_GUID |
		IB_CAP_MASK_NOTICE |
		(on_switch ? IB_CAP_MULTICAST_TOP
			   : IB_CAP_CM | IB_CAP_VENDOR_CLASS | IB_CAP_CLIENT_REREGISTER);
	port->capabilities2 = (speed >= IB_HDR || narrow ? IB_CAP2_WIDTH_2X : 0) |
			      (speed >= IB_HDR ? IB_CAP2_HDR : 0) |
			      (speed >= IB_NDR ? IB_CAP2_NDR : 0) |
			      (speed >= IB_XDR ? IB_CAP2_EXTENDED_SPEEDS_2 | IB_CAP2_XDR : 0);
	port->capabilities |= (speed >= IB_FDR ? IB_CAP_EXTENDED_SPEEDS : 0) |
			      (port->capabilities2 ? IB_CAP_MASK2 : 0);
}

/* A port can do what its cable was found to do; one without a cable, the best of its node. */
static void build_node(struct fabric *fabric, uint32_t node)
{
	const struct topo_port *cables = fabric->topo->ports;
	uint32_t first = fabric->nodes[node].first_port;
	bool on_switch = topo_is_switch(fabric->topo, node), narrow = false;
	enum ib_speed best = IB_SDR;

	topo_for_each_port (port, fabric->topo, node) {
		if (cables[port].peer != TOPO_NONE) {
			best = MAX(best, cables[port].speed);
			narrow |= cables[port].lanes == 2;
		}
	}
	for (uint32_t port = first; port <= first + fabric->nodes[node].port_count; port++) {
		bool cabled = cables[port].peer != TOPO_NONE;

		fabric->device_ports[port].cable_lanes = cabled ? cables[port].lanes : 4;
		fabric->device_ports[port].cable_speed = cabled ? cables[port].speed : best;
	}
	reset_node(fabric, node);
	for (uint32_t port = first;
	     port <= first + (on_switch ? 0 : fabric->nodes[node].port_count); port++) {
		set_capabilities(&fabric->ports[port], on_switch, best, narrow);
		fabric->ports[port].lid = cables[port].lid;
		fabric->ports[port].lmc =
			cables[port].lid % (1U << cables[port].lmc) ? 0 : cables[port].lmc;
	}
}

unsigned device_set_state(struct fabric *fabric, uint32_t index, enum ib_port_state state)
{
	struct fabric_port *port = &fabric->ports[index];
	int change = (state == IB_PORT_ACTIVE) - (port->state == IB_PORT_ACTIVE);

	port->state = state;
	if (port->number)
		fabric->active_ports += (uint32_t)change;
	return change > 0 ? 1U << FABRIC_EVENT_ACTIVE : change < 0 ? 1U << FABRIC_EVENT_ERROR : 0;
}

/* A switch notes that a link came or went, and tells the manager. */
static void announce_link(struct fabric *fabric, uint32_t port, unsigned events)
{
	struct device_node *node = &fabric->device_nodes[fabric->ports[port].node];
	uint32_t port0 = fabric_end_port(fabric, port);

	fabric_port_changed(fabric, port, events);
	if (port0 == port || node->off)
		return;
	ib_set(&node->info, IB_SWITCH_STATE_CHANGE, 1);
	trap_raise(fabric, port0, UMAD_SM_LINK_STATE_CHANGED_TRAP,
		   &(struct ib_notice){ .link.lid = htobe16(fabric->ports[port0].lid) });
}

static void lose_link(struct fabric *fabric, uint32_t index)
{
	struct fabric_port *port = &fabric->ports[index];

	if (port->state == IB_PORT_DOWN)
		return;
	if (port->phys_state == IB_PHYS_LINK_UP)
		port->phys_state = IB_PHYS_POLLING;
	port->speed = IB_SDR;
	fabric_count(fabric, index, FABRIC_LINK_DOWNED, 1);
	announce_link(fabric, index, device_set_state(fabric, index, IB_PORT_DOWN));
}

/* 0 if the ends share no width. */
static unsigned common_lanes(const struct device_port *a, const struct device_port *b)
{
	static const uint8_t widest_first[] = { 12, 8, 4, 2, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(widest_first); i++) {
		if ((a->info.width_enabled & b->info.width_enabled &
		     ib_width_from_lanes(widest_first[i])) &&
		    (!a->lane_limit || widest_first[i] <= a->lane_limit))
			return widest_first[i];
	}
	return 0;
}

/* -1 if the ends share no speed. */
static int common_speed(const struct device_port *a, const struct device_port *b)
{
	unsigned basic =
		ib_get(&a->info, IB_PI_SPEED_ENABLED) & ib_get(&b->info, IB_PI_SPEED_ENABLED);
	unsigned extended =
		ib_get(&a->info, IB_PI_EXT_ENABLED) & ib_get(&b->info, IB_PI_EXT_ENABLED);

	if (extended &&
	    (ib_get(&a->info, IB_PI_EXT2_ENABLED) & ib_get(&b->info, IB_PI_EXT2_ENABLED)))
		return IB_XDR;
	if (extended)
		return IB_FDR + 31 - __builtin_clz(extended);
	if (a->fdr10_enabled && b->fdr10_enabled && (basic & BASIC_QDR))
		return IB_FDR10;
	return basic ? IB_SDR + 31 - __builtin_clz(basic) : -1;
}

static bool can_train(const struct fabric *fabric, uint32_t port)
{
	return !fabric->device_ports[port].unplugged &&
	       !fabric->device_nodes[fabric->ports[port].node].off &&
	       !fabric->device_nodes[fabric->ports[port].node].cut_off &&
	       fabric->ports[port].phys_state != IB_PHYS_DISABLED;
}

static void train(struct fabric *fabric, uint32_t port)
{
	uint32_t ends[] = { port, fabric->ports[port].peer };
	unsigned lanes;
	int speed;

	if (ends[1] == FABRIC_NONE || fabric->ports[port].state != IB_PORT_DOWN ||
	    !can_train(fabric, ends[0]) || !can_train(fabric, ends[1]))
		return;
	/* A sleeping port wakes only when the other end polls. */
	if (fabric->ports[ends[0]].phys_state == IB_PHYS_SLEEP &&
	    fabric->ports[ends[1]].phys_state == IB_PHYS_SLEEP)
		return;
	lanes = common_lanes(&fabric->device_ports[ends[0]], &fabric->device_ports[ends[1]]);
	speed = common_speed(&fabric->device_ports[ends[0]], &fabric->device_ports[ends[1]]);
	for (int i = 0; lanes && speed >= 0 && i < 2; i++) {
		fabric->ports[ends[i]].lanes = (uint8_t)lanes;
		fabric->ports[ends[i]].speed = (uint8_t)speed;
		fabric->ports[ends[i]].phys_state = IB_PHYS_LINK_UP;
		announce_link(fabric, ends[i], device_set_state(fabric, ends[i], IB_PORT_INIT));
	}
}

void device_retrain(struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric->ports[port].peer;

	if (peer == FABRIC_NONE)
		return;
	fabric_settle_traffic(fabric);
	lose_link(fabric, port);
	lose_link(fabric, peer);
	train(fabric, port);
}

void device_plug(struct fabric *fabric, uint32_t port, bool plugged)
{
	if (fabric->device_ports[port].unplugged != plugged)
		return;
	fabric->device_ports[port].unplugged = !plugged;
	fabric->device_ports[fabric->ports[port].peer].unplugged = !plugged;
	device_retrain(fabric, port);
}

void device_cut_off(struct fabric *fabric, uint32_t node, bool cut)
{
	fabric->device_nodes[node].cut_off = cut;
	topo_for_each_port (port, fabric->topo, node)
		device_retrain(fabric, port);
}

void device_power(struct fabric *fabric, uint32_t node, bool on)
{
	if (fabric->device_nodes[node].off != on)
		return;
	fabric->device_nodes[node].off = !on;
	topo_for_each_port (port, fabric->topo, node)
		device_retrain(fabric, port);
	if (!on && topo_is_switch(fabric->topo, node)) {
		reset_node(fabric, node);
		memset(fabric_lft(fabric->state, &fabric->nodes[node]), 0, FABRIC_LFT_SIZE);
		fabric_advance_epoch(fabric);
	}
}

void device_set_capabilities(struct fabric *fabric, uint32_t index, uint32_t bits, bool on)
{
	struct fabric_port *port = &fabric->ports[index];
	uint32_t capabilities = on ? port->capabilities | bits : port->capabilities & ~bits;

	if (capabilities == port->capabilities)
		return;
	port->capabilities = capabilities;
	fabric_port_changed(fabric, index, 0);
	trap_raise(fabric, index, UMAD_SM_LOCAL_CHANGES_TRAP,
		   &(struct ib_notice){
			   .local_change = { .lid = htobe16(port->lid),
					     .capabilities = htobe32(capabilities),
					     .capabilities2 = htobe16(port->capabilities2) } });
}

static size_t multicast_offset(const struct fabric_node *node, unsigned block, unsigned position)
{
	return ((size_t)block * (node->port_count / DEVICE_MASK_PORTS + 1) + position) *
	       IB_MFT_BLOCK;
}

__be16 *device_multicast_block(const struct fabric *fabric, uint32_t node, unsigned block,
			       unsigned position)
{
	const struct device_node *device = &fabric->device_nodes[node];
	size_t offset = multicast_offset(&fabric->nodes[node], block, position);

	return offset + IB_MFT_BLOCK <= device->multicast_capacity ? device->multicast + offset
								   : NULL;
}

int device_grow_multicast(struct fabric *fabric, uint32_t node, unsigned block)
{
	struct device_node *device = &fabric->device_nodes[node];

	return array_reserve(device->multicast, device->multicast_capacity,
			     multicast_offset(&fabric->nodes[node], block + 1, 0));
}

bool device_forwards_multicast(const struct fabric *fabric, uint32_t index, uint16_t mlid)
{
	const struct fabric_port *port = &fabric->ports[index];
	uint16_t top = be16toh(fabric->device_nodes[port->node].info.multicast_top);
	unsigned entry = (uint16_t)(mlid - IB_LID_MULTICAST_BASE);
	const __be16 *block = device_multicast_block(fabric, port->node, entry / IB_MFT_BLOCK,
						     port->number / DEVICE_MASK_PORTS);

	/* A top of 0 means that the manager does not use it. */
	return block && (!top || mlid <= top) &&
	       (be16toh(block[entry % IB_MFT_BLOCK]) >> port->number % DEVICE_MASK_PORTS & 1);
}

int devices_start(struct fabric *fabric)
{
	fabric->device_nodes = calloc(fabric->topo->node_count, sizeof(*fabric->device_nodes));
	fabric->device_ports = calloc(fabric->topo->port_count, sizeof(*fabric->device_ports));
	if (!fabric->device_nodes || !fabric->device_ports)
		return -ENOMEM;
	for (uint32_t node = 0; node < fabric->topo->node_count; node++)
		build_node(fabric, node);
	for (uint32_t port = 0; port < fabric->topo->port_count; port++)
		train(fabric, port);
	return 0;
}

void devices_stop(struct fabric *fabric)
{
	for (uint32_t node = 0; fabric->device_nodes && node < fabric->topo->node_count; node++)
		free(fabric->device_nodes[node].multicast);
	for (uint32_t port = 0; fabric->device_ports && port < fabric->topo->port_count; port++)
		free(fabric->device_ports[port].sl2vl);
	free(fabric->device_nodes);
	free(fabric->device_ports);
}
