/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* SL-to-VL mapping and VL arbitration. */
#include "sm/sweep/steps.h"

#include "sm/sweep/smp.h"

#include <string.h>

enum {
	VL_MANAGEMENT = 15, /* as a mapping: drop the packet */
	ARB_BLOCK = 32,
	ARB_BLOCK_SHIFT = 16,
	ARB_FIRST_LOW_BLOCK = 1,
	ARB_FIRST_HIGH_BLOCK = 3,
	MAP_INPUT_SHIFT = 8,
	MAP_ALL_INPUTS = 1 << 17,
};

static const struct sm_qos_config *scope_of(const struct subnet *subnet, uint32_t port)
{
	uint8_t type = subnet->topo->nodes[subnet_node_of(subnet, port)].type;
	enum sm_qos_scope scope = type == IB_NODE_ROUTER ? SM_QOS_ROUTER : SM_QOS_ADAPTER;

	if (type == IB_NODE_SWITCH)
		scope = subnet_port_number(subnet, port) ? SM_QOS_SWITCH : SM_QOS_SWITCH_PORT0;
	return &subnet->config->qos_for[scope];
}

uint8_t qos_high_limit(const struct subnet *subnet, uint32_t port)
{
	return (uint8_t)scope_of(subnet, port)->high_limit;
}

static void fold_weights(const struct sm_vl_weights *weights, unsigned capacity, unsigned vl_count,
			 struct sm_vl_weight *table)
{
	for (unsigned i = 0; i < MIN(weights->count, capacity); i++) {
		table[i].vl = (uint8_t)(weights->entries[i].vl % vl_count);
		table[i].weight = weights->entries[i].weight;
	}
}

/* Lanes that the link lacks are folded onto those that it has. */
static const struct sm_vl_tables *wanted_tables(struct subnet *subnet, uint32_t port)
{
	const struct sm_qos_config *qos = scope_of(subnet, port);
	const struct ib_port_info *info = &subnet->ports[port].info;
	unsigned vl_count = MIN(1U << (ports_operational_vls(subnet, port) - 1), qos->max_vls);
	struct sm_vl_tables tables = { 0 };

	for (unsigned sl = 0; sl < SM_SL_COUNT; sl++) {
		uint8_t vl = qos->sl2vl.vls[sl];

		tables.sl2vl[sl] = vl == VL_MANAGEMENT ? vl : (uint8_t)(vl % vl_count);
	}
	fold_weights(&qos->vlarb_low, info->vl_arb_low_cap, vl_count, tables.arb_low);
	fold_weights(&qos->vlarb_high, info->vl_arb_high_cap, vl_count, tables.arb_high);
	return subnet_intern(subnet, &tables, sizeof(tables));
}

static void fill_map(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier, void *data)
{
	const uint8_t *vls = subnet->ports[port].vl->sl2vl;
	uint8_t *pairs = data;

	for (unsigned sl = 0; sl < SM_SL_COUNT; sl += 2)
		pairs[sl / 2] = (uint8_t)(vls[sl] << 4 | vls[sl + 1]);
}

static void fill_weights(struct subnet *subnet, uint32_t port, uint32_t modifier, void *data)
{
	const struct sm_vl_tables *tables = subnet->ports[port].vl;
	size_t block = modifier >> ARB_BLOCK_SHIFT;
	const struct sm_vl_weight *table =
		block >= ARB_FIRST_HIGH_BLOCK ? tables->arb_high : tables->arb_low;

	memcpy(data, table + (block - 1) % 2 * ARB_BLOCK, ARB_BLOCK * sizeof(*table));
}

static void on_written(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
		       const void *data)
{
	if (!data)
		subnet->port_work[port].flags |= PORT_UNSETTLED;
}

/* A switch need have no tables to or from its port 0, unless that claims to map service levels. */
static bool map_is_optional(const struct subnet *subnet, uint32_t port, uint32_t modifier)
{
	bool from_port0 = !(modifier >> MAP_INPUT_SHIFT);

	return (from_port0 || !subnet_port_number(subnet, port)) &&
	       !subnet_port_can(subnet, port, IB_CAP_SL_MAPPING);
}

static void on_map_written(struct subnet *subnet, uint32_t port, uint32_t modifier,
			   const void *data)
{
	if (!map_is_optional(subnet, port, modifier))
		on_written(subnet, port, modifier, data);
}

static void on_map_read(struct subnet *subnet, uint32_t port, uint32_t modifier, const void *data)
{
	uint8_t wanted[SM_SL_COUNT / 2];

	fill_map(subnet, port, modifier, wanted);
	if (data ? memcmp(data, wanted, sizeof(wanted)) != 0
		 : !map_is_optional(subnet, port, modifier))
		subnet->port_work[port].flags |= PORT_UNSETTLED;
}

static void on_weights_read(struct subnet *subnet, uint32_t port, uint32_t modifier,
			    const void *data)
{
	const struct ib_port_info *info = &subnet->ports[port].info;
	unsigned block = modifier >> ARB_BLOCK_SHIFT;
	unsigned capacity =
		block >= ARB_FIRST_HIGH_BLOCK ? info->vl_arb_high_cap : info->vl_arb_low_cap;
	size_t count = MIN(capacity - (block - 1) % 2 * ARB_BLOCK, ARB_BLOCK);
	struct sm_vl_weight wanted[ARB_BLOCK];

	fill_weights(subnet, port, modifier, wanted);
	if (!data || memcmp(data, wanted, count * sizeof(*wanted)) != 0)
		subnet->port_work[port].flags |= PORT_UNSETTLED;
}

/*
 * By whether this is a dry run. To write a table costs no more than to read it, so only a dry run
 * compares. Either way PORT_UNSETTLED marks a port that does not hold what it should.
 */
static const struct smp_op map_ops[] = {
	{ UMAD_METHOD_SET, UMAD_SM_ATTR_SLVL_TABLE, .fill = fill_map, .done = on_map_written },
	{ UMAD_METHOD_GET, UMAD_SM_ATTR_SLVL_TABLE, .done = on_map_read },
};

static const struct smp_op weight_ops[] = {
	{ UMAD_METHOD_SET, UMAD_SM_ATTR_VL_ARB_TABLE, .fill = fill_weights, .done = on_written },
	{ UMAD_METHOD_GET, UMAD_SM_ATTR_VL_ARB_TABLE, .done = on_weights_read },
};

static void write_map(struct subnet *subnet, uint32_t port)
{
	const struct smp_op *op = &map_ops[subnet_is_dry(subnet)];
	const struct sm_node *node = &subnet->nodes[subnet_node_of(subnet, port)];
	uint32_t out = subnet_port_number(subnet, port);

	if (!subnet_on_switch(subnet, port)) {
		if (subnet_port_can(subnet, port, IB_CAP_SL_MAPPING))
			smp_submit(subnet, op, port, 0);
	} else if (subnet->config->use_optimized_slvl && !subnet_is_dry(subnet) &&
		   (ib_get(&node->switch_info, IB_SWITCH_OPTIMIZED_SL2VL) & 1)) {
		smp_submit(subnet, op, port, MAP_ALL_INPUTS | out);
	} else {
		for (uint32_t in = 0; in <= node->info.port_count; in++)
			smp_submit(subnet, op, port, in << MAP_INPUT_SHIFT | out);
	}
}

static void write_weights(struct subnet *subnet, uint32_t port, uint32_t block, unsigned capacity)
{
	uint32_t number = subnet_on_switch(subnet, port) ? subnet_port_number(subnet, port) : 0;

	for (unsigned at = 0; at < MIN(capacity, SM_VL_ARB_MAX); at += ARB_BLOCK)
		smp_submit(subnet, &weight_ops[subnet_is_dry(subnet)], port,
			   block++ << ARB_BLOCK_SHIFT | number);
}

/* A port with a single data lane has neither table, and nor has a base port 0. */
static bool has_tables(const struct subnet *subnet, uint32_t port)
{
	return ib_get(&subnet->ports[port].info, IB_PI_VL_CAP) > 1 &&
	       !subnet_is_base_port0(subnet, port);
}

static void program_port(struct subnet *subnet, uint32_t port)
{
	struct sm_port *stored = &subnet->ports[port];
	const struct sm_vl_tables *wanted = subnet->config->qos && has_tables(subnet, port)
						    ? wanted_tables(subnet, port)
						    : NULL;

	if (wanted == stored->vl)
		return;
	stored->vl = wanted;
	if (!wanted)
		return;
	write_map(subnet, port);
	write_weights(subnet, port, ARB_FIRST_LOW_BLOCK, stored->info.vl_arb_low_cap);
	write_weights(subnet, port, ARB_FIRST_HIGH_BLOCK, stored->info.vl_arb_high_cap);
}

void qos_program(struct subnet *subnet)
{
	for (size_t i = 0; i < subnet->dirty_count; i++)
		program_port(subnet, subnet->dirty[i]);
	smp_drain(subnet);

	for (size_t i = 0; i < subnet->dirty_count; i++) {
		uint32_t port = subnet->dirty[i];
		uint32_t *flags = &subnet->port_work[port].flags;

		if (!(*flags & PORT_UNSETTLED))
			continue;
		*flags = (*flags & ~(uint32_t)PORT_UNSETTLED) | PORT_DIRTY;
		if (subnet_is_dry(subnet)) {
			subnet_would(subnet, CHANGE_QOS, port,
				     "its SL-to-VL or VL arbitration tables change");
			continue;
		}
		subnet->ports[port].vl = NULL;
		subnet->incomplete = true;
		subnet_report(subnet, SM_EVENT_PROBLEM, port, "%s did not take its QoS tables",
			      subnet_name(subnet, port).text);
	}
}
