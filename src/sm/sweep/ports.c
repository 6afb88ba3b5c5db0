/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* PortInfo: each port's settings, and its way from Init through Armed to Active. */
#include "sm/sweep/steps.h"

#include "base/array.h"
#include "sm/sweep/port_fields.h"
#include "sm/sweep/smp.h"

#include <string.h>

enum {
	TRIES = 3,
	ALL_SPEEDS = 15,
	ALL_EXTENDED_SPEEDS = 31,
	ALL_WIDTHS = 255,
};

/* Without this bit in a Set's modifier, a port takes the manager for one that predates FDR. */
#define KNOWS_EXTENDED_SPEEDS (1U << 31)

static uint32_t set_modifier(const struct subnet *subnet, uint32_t port)
{
	return subnet_port_number(subnet, port) |
	       (subnet_port_can(subnet, port, IB_CAP_EXTENDED_SPEEDS) ? KNOWS_EXTENDED_SPEEDS : 0);
}

static bool is_trunk(const struct subnet *subnet, uint32_t port)
{
	uint32_t peer = subnet->ports[port].peer;

	return subnet_on_switch(subnet, port) &&
	       (peer == TOPO_NONE || subnet_on_switch(subnet, peer));
}

/* A link's MTU and lanes are agreed before it is armed: changing them later would drop it. */
static bool link_is_negotiable(const struct subnet *subnet, uint32_t port)
{
	bool linked = subnet_port_number(subnet, port) ? subnet->ports[port].peer != TOPO_NONE
						       : !subnet_is_base_port0(subnet, port);

	return linked && subnet_port_state(subnet, port) == IB_PORT_INIT;
}

uint8_t ports_operational_vls(const struct subnet *subnet, uint32_t port)
{
	const struct sm_port *near = &subnet->ports[port];
	unsigned vls = ib_get(&near->info, IB_PI_VL_CAP);

	if (!link_is_negotiable(subnet, port))
		return MAX(ib_get(&near->info, IB_PI_OPERATIONAL_VLS), 1);
	if (near->peer != TOPO_NONE)
		vls = MIN(vls, ib_get(&subnet->ports[near->peer].info, IB_PI_VL_CAP));
	vls = MIN(vls, subnet->config->max_op_vls);
	return (uint8_t)MAX(vls, 1);
}

static void want_addresses(const struct subnet *subnet, uint32_t port, struct ib_port_info *info)
{
	const struct sm_config *config = subnet->config;

	info->m_key = htobe64(config->m_key);
	info->m_key_lease_s = htobe16(config->m_key_lease_period);
	info->gid_prefix = htobe64(config->subnet_prefix);
	info->lid = htobe16(subnet->topo->ports[port].lid);
	info->sm_lid = htobe16(subnet->topo->ports[subnet->local_port].lid);
	ib_set(info, IB_PI_M_KEY_PROTECT, config->m_key_protection_level);
	ib_set(info, IB_PI_LMC, subnet->topo->ports[port].lmc);
	ib_set(info, IB_PI_SM_SL, config->sm_sl);
	ib_set(info, IB_PI_SUBNET_TIMEOUT, config->subnet_timeout);
}

static void want_switch_port(const struct subnet *subnet, uint32_t port, struct ib_port_info *info)
{
	const struct sm_config *config = subnet->config;
	const struct ib_switch_info *can = &subnet->nodes[subnet_node_of(subnet, port)].switch_info;
	unsigned enforce = pkeys_are_enforced(subnet, port) ? config->part_enforce : 0;
	bool trunk = is_trunk(subnet, port);

	ib_set(info, IB_PI_HOQ_LIFE,
	       trunk ? config->head_of_queue_lifetime : config->leaf_head_of_queue_lifetime);
	ib_set(info, IB_PI_VL_STALL, trunk ? config->vl_stall_count : config->leaf_vl_stall_count);
	ib_set(info, IB_PI_ENFORCE_IN,
	       (enforce & SM_ENFORCE_IN) && ib_get(can, IB_SWITCH_CAN_ENFORCE_IN));
	ib_set(info, IB_PI_ENFORCE_OUT,
	       (enforce & SM_ENFORCE_OUT) && ib_get(can, IB_SWITCH_CAN_ENFORCE_OUT));
}

/* The value of an "enabled" field under a force_link_* option. */
static unsigned forced(unsigned option, unsigned all, unsigned enabled, unsigned supported)
{
	if (option == all)
		return supported ? supported : enabled;
	return option && !(option & ~supported) ? option : enabled;
}

static void want_link(const struct subnet *subnet, uint32_t port, struct ib_port_info *info)
{
	const struct sm_config *config = subnet->config;
	const struct ib_port_info *far = &subnet->ports[subnet->ports[port].peer].info;
	unsigned mtu = MIN(ib_get(info, IB_PI_MTU_CAP), ib_get(far, IB_PI_MTU_CAP));
	unsigned extended =
		forced(config->force_link_speed_ext, ALL_EXTENDED_SPEEDS,
		       ib_get(info, IB_PI_EXT_ENABLED), ib_get(info, IB_PI_EXT_SUPPORTED));

	if (link_is_negotiable(subnet, port))
		ib_set(info, IB_PI_NEIGHBOR_MTU, MAX(mtu, 1));
	info->width_enabled = (uint8_t)forced(config->force_link_width, ALL_WIDTHS,
					      info->width_enabled, info->width_supported);
	ib_set(info, IB_PI_SPEED_ENABLED,
	       forced(config->force_link_speed, ALL_SPEEDS, ib_get(info, IB_PI_SPEED_ENABLED),
		      ib_get(info, IB_PI_SPEED_SUPPORTED)));
	/* One below "all" switches the extended speeds off. */
	if (config->force_link_speed_ext == ALL_EXTENDED_SPEEDS - 1)
		extended = config->force_link_speed_ext;
	if (subnet_port_can(subnet, port, IB_CAP_EXTENDED_SPEEDS))
		ib_set(info, IB_PI_EXT_ENABLED, extended);
}

/* The port's PortInfo as policy would have it, with its states as they are. */
static struct ib_port_info wanted_info(const struct subnet *subnet, uint32_t port)
{
	const struct sm_config *config = subnet->config;
	struct ib_port_info info = subnet->ports[port].info;

	if (subnet_is_end_port(subnet, port))
		want_addresses(subnet, port, &info);
	else
		want_switch_port(subnet, port, &info);
	if (subnet_is_base_port0(subnet, port))
		return info;
	ib_set(&info, IB_PI_DOWN_DEFAULT, IB_PHYS_POLLING);
	ib_set(&info, IB_PI_PHYS_ERRORS, config->local_phy_errors_threshold);
	ib_set(&info, IB_PI_OVERRUN_ERRORS, config->overrun_errors_threshold);
	if (config->qos)
		info.vl_high_limit = qos_high_limit(subnet, port);
	if (link_is_negotiable(subnet, port))
		ib_set(&info, IB_PI_OPERATIONAL_VLS, ports_operational_vls(subnet, port));
	if (subnet->ports[port].peer != TOPO_NONE)
		want_link(subnet, port, &info);
	else if (!subnet_port_number(subnet, port))
		ib_set(&info, IB_PI_NEIGHBOR_MTU, ib_get(&info, IB_PI_MTU_CAP));
	return info;
}

static bool is_ready(const struct subnet *subnet, uint32_t port)
{
	return subnet->topo->ports[subnet_end_port(subnet, port)].lid &&
	       !(subnet->port_work[port].flags & PORT_HELD);
}

/* The state that a port can move on to now, if any. */
static enum ib_port_state next_state(const struct subnet *subnet, uint32_t port)
{
	enum ib_port_state state = subnet_port_state(subnet, port);
	uint32_t peer = subnet->ports[port].peer;

	if (state != IB_PORT_INIT && state != IB_PORT_ARMED)
		return IB_PORT_NO_CHANGE;
	if (subnet_is_base_port0(subnet, port) || !is_ready(subnet, port))
		return IB_PORT_NO_CHANGE;
	if (!subnet_port_number(subnet, port))
		return state + 1;
	if (peer == TOPO_NONE || !is_ready(subnet, peer) || subnet_port_state(subnet, peer) < state)
		return IB_PORT_NO_CHANGE;
	return state + 1;
}

static bool wants_reregistration(const struct subnet *subnet, uint32_t port)
{
	return (subnet->port_work[port].flags & PORT_REREGISTER) &&
	       subnet_port_can(subnet, port, IB_CAP_CLIENT_REREGISTER) &&
	       !subnet->config->no_clients_rereg;
}

/* In a Set, 0 leaves a state or an "enabled" field alone, and most other values are commands. */
static void write_request(struct subnet *subnet, uint32_t port, enum ib_port_state state,
			  struct ib_port_info *info)
{
	const struct ib_port_info *held = &subnet->ports[port].info;

	*info = wanted_info(subnet, port);
	ib_set(info, IB_PI_STATE, state);
	ib_set(info, IB_PI_PHYS_STATE, IB_PHYS_NO_CHANGE);
	ib_set(info, IB_PI_EXT2_ENABLED, 0);
	if (subnet_is_base_port0(subnet, port))
		ib_set(info, IB_PI_DOWN_DEFAULT, IB_PHYS_NO_CHANGE);
	if (info->width_enabled == held->width_enabled)
		info->width_enabled = 0;
	if (ib_get(info, IB_PI_SPEED_ENABLED) == ib_get(held, IB_PI_SPEED_ENABLED))
		ib_set(info, IB_PI_SPEED_ENABLED, 0);
	if (ib_get(info, IB_PI_EXT_ENABLED) == ib_get(held, IB_PI_EXT_ENABLED))
		ib_set(info, IB_PI_EXT_ENABLED, 0);
}

static void fill_lanes(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier, void *data)
{
	write_request(subnet, port, IB_PORT_NO_CHANGE, data);
}

static void fill_arm(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier, void *data)
{
	bool arm = next_state(subnet, port) == IB_PORT_ARMED;

	write_request(subnet, port, arm ? IB_PORT_ARMED : IB_PORT_NO_CHANGE, data);
}

static void fill_activate(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			  void *data)
{
	bool activate = next_state(subnet, port) == IB_PORT_ACTIVE;
	struct ib_port_info *info = data;

	write_request(subnet, port, activate ? IB_PORT_ACTIVE : IB_PORT_NO_CHANGE, info);
	ib_set(info, IB_PI_REREGISTER, wants_reregistration(subnet, port));
}

/* A Set that seems to fail may have worked the first time and been refused when it was repeated. */
static void on_set(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier, const void *data)
{
	bool own_prefix = subnet->config->subnet_prefix != IB_SUBNET_PREFIX_DEFAULT &&
			  subnet_is_end_port(subnet, port);

	if (data) {
		subnet->port_work[port].flags &= ~(uint32_t)PORT_UNSETTLED;
		subnet_store_port_info(subnet, port, data);
	}
	/* Some ports echo a prefix that they then ignore. */
	if (!data || own_prefix)
		smp_read_port(subnet, port);
}

static void on_activated(struct subnet *subnet, uint32_t port, uint32_t modifier, const void *data)
{
	if (data)
		subnet->port_work[port].flags &= ~(uint32_t)PORT_REREGISTER;
	on_set(subnet, port, modifier, data);
}

static const struct smp_op set_lanes = {
	.method = UMAD_METHOD_SET,
	.attribute = UMAD_SM_ATTR_PORT_INFO,
	.fill = fill_lanes,
	.done = on_set,
};

static const struct smp_op arm = {
	.method = UMAD_METHOD_SET,
	.attribute = UMAD_SM_ATTR_PORT_INFO,
	.fill = fill_arm,
	.done = on_set,
};

static const struct smp_op activate = {
	.method = UMAD_METHOD_SET,
	.attribute = UMAD_SM_ATTR_PORT_INFO,
	.fill = fill_activate,
	.done = on_activated,
};

static bool settings_differ(const struct subnet *subnet, uint32_t port)
{
	struct ib_port_info wanted = wanted_info(subnet, port);

	return memcmp(&wanted, &subnet->ports[port].info, sizeof(wanted)) != 0;
}

static bool is_working_adapter(const struct subnet *subnet, uint32_t port)
{
	return !subnet_on_switch(subnet, port) && subnet_port_state(subnet, port) == IB_PORT_ACTIVE;
}

/* New lanes restart flow control, so both ends have theirs before either is armed. */
static bool needs_lanes(const struct subnet *subnet, uint32_t port)
{
	return link_is_negotiable(subnet, port) &&
	       ports_operational_vls(subnet, port) !=
		       ib_get(&subnet->ports[port].info, IB_PI_OPERATIONAL_VLS);
}

static bool needs_arming(const struct subnet *subnet, uint32_t port)
{
	return next_state(subnet, port) == IB_PORT_ARMED ||
	       (!is_working_adapter(subnet, port) && settings_differ(subnet, port));
}

static bool needs_trunk_activation(const struct subnet *subnet, uint32_t port)
{
	return is_trunk(subnet, port) && next_state(subnet, port) == IB_PORT_ACTIVE;
}

static bool needs_edge_activation(const struct subnet *subnet, uint32_t port)
{
	return subnet_on_switch(subnet, port) && next_state(subnet, port) == IB_PORT_ACTIVE;
}

static bool needs_host_activation(const struct subnet *subnet, uint32_t port)
{
	return wants_reregistration(subnet, port) ||
	       (!subnet_on_switch(subnet, port) && next_state(subnet, port) == IB_PORT_ACTIVE) ||
	       (is_working_adapter(subnet, port) && settings_differ(subnet, port));
}

/* Sends a Set to each port that needs it, and again to those where it failed. */
static void run_stage(struct subnet *subnet, const struct smp_op *op,
		      bool (*needs)(const struct subnet *subnet, uint32_t port))
{
	for (unsigned try = 0; try < TRIES && !subnet->fault; try++) {
		for (size_t i = 0; i < subnet->dirty_count; i++) {
			uint32_t port = subnet->dirty[i];
			uint32_t *flags = &subnet->port_work[port].flags;

			if (try && !(*flags & PORT_UNSETTLED))
				continue;
			if (!needs(subnet, port)) {
				*flags &= try ? ~(uint32_t)PORT_UNSETTLED : UINT32_MAX;
				continue;
			}
			*flags |= PORT_UNSETTLED;
			smp_submit(subnet, op, port, set_modifier(subnet, port));
		}
		smp_drain(subnet);
	}
}

static void describe(struct subnet *subnet, uint32_t port)
{
	struct ib_port_info wanted = wanted_info(subnet, port);
	char fields[512];

	/* The manager's own LID is no news, and a port's own has been reported. */
	wanted.lid = subnet->ports[port].info.lid;
	wanted.sm_lid = subnet->ports[port].info.sm_lid;
	if (next_state(subnet, port))
		subnet_would(subnet, CHANGE_PORT, port, "it becomes Active");
	else if (port_fields_describe(&subnet->ports[port].info, &wanted, false, fields,
				      sizeof(fields)))
		subnet_would(subnet, CHANGE_PORT, port, "%s", fields);
}

static bool is_configurable(const struct subnet *subnet, uint32_t port)
{
	if (!subnet_knows(subnet, port))
		return false;
	if (subnet_is_end_port(subnet, port))
		return subnet->topo->ports[port].lid;
	return subnet->ports[port].peer != TOPO_NONE;
}

void ports_collect(struct subnet *subnet)
{
	subnet->dirty_count = 0;
	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		uint32_t peer = subnet->ports[port].peer;
		uint32_t *flags = &subnet->port_work[port].flags;

		if (!(*flags & PORT_DIRTY) &&
		    (peer == TOPO_NONE || !(subnet->port_work[peer].flags & PORT_DIRTY)))
			continue;
		*flags &= ~(uint32_t)(PORT_HELD | PORT_UNSETTLED);
		if (!is_configurable(subnet, port))
			continue;
		/* Clients of a port that is only now activated will register anyway. */
		if (subnet_is_end_port(subnet, port) && !subnet_is_base_port0(subnet, port) &&
		    subnet_port_state(subnet, port) == IB_PORT_ACTIVE &&
		    (subnet->taking_over || be16toh(subnet->ports[port].info.sm_lid) !=
						    subnet->topo->ports[subnet->local_port].lid))
			*flags |= PORT_REREGISTER;
		if (subnet_check(subnet, array_reserve(subnet->dirty, subnet->dirty_capacity,
						       subnet->dirty_count + 1)))
			subnet->dirty[subnet->dirty_count++] = port;
	}
	for (uint32_t port = 0; port < subnet->topo->port_count; port++)
		subnet->port_work[port].flags &= ~(uint32_t)PORT_DIRTY;
}

void ports_arm(struct subnet *subnet)
{
	for (size_t i = 0; i < subnet->dirty_count && subnet_is_dry(subnet); i++)
		describe(subnet, subnet->dirty[i]);
	run_stage(subnet, &set_lanes, needs_lanes);
	run_stage(subnet, &arm, needs_arming);
}

void ports_activate_trunks(struct subnet *subnet)
{
	run_stage(subnet, &activate, needs_trunk_activation);
}

/* Reports a port that is not as it was told to be. One that may yet be gets another sweep. */
static void review(struct subnet *subnet, uint32_t port)
{
	struct sm_port *stored = &subnet->ports[port];
	struct ib_port_info wanted = wanted_info(subnet, port);
	uint32_t *flags = &subnet->port_work[port].flags;
	bool stuck = subnet_port_state(subnet, port) != IB_PORT_ACTIVE &&
		     stored->peer != TOPO_NONE && is_ready(subnet, port) &&
		     is_ready(subnet, stored->peer);
	bool known = stored->flags & SM_PORT_REFUSED;
	char fields[512];

	stored->flags &= ~(uint32_t)SM_PORT_REFUSED;
	if (stuck || (*flags & (PORT_UNSETTLED | PORT_HELD))) {
		*flags |= PORT_DIRTY | PORT_TRAPPED;
		subnet->incomplete = true;
		if (subnet_port_state(subnet, port) == IB_PORT_DOWN || !(*flags & PORT_UNSETTLED))
			return;
		stored->flags |= SM_PORT_REFUSED;
		if (!known)
			subnet_report(subnet, SM_EVENT_PROBLEM, port,
				      "%s does not take its PortInfo (check its M_Key); the next "
				      "sweep tries again",
				      subnet_name(subnet, port).text);
	} else if (port_fields_describe(&wanted, &stored->info, true, fields, sizeof(fields))) {
		stored->flags |= SM_PORT_REFUSED;
		if (!known)
			subnet_report(subnet, SM_EVENT_PROBLEM, port,
				      "%s did not take its settings; read back, %s",
				      subnet_name(subnet, port).text, fields);
	}
}

void ports_activate_hosts(struct subnet *subnet)
{
	/* A host that sees its port Active can use it at once. */
	run_stage(subnet, &activate, needs_edge_activation);
	run_stage(subnet, &activate, needs_host_activation);
	for (size_t i = 0; i < subnet->dirty_count && !subnet_is_dry(subnet) && !subnet->fault; i++)
		review(subnet, subnet->dirty[i]);
}

static void fill_power(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier, void *data)
{
	bool off = subnet->ports[port].flags & SM_PORT_DISABLED;
	struct ib_port_info *info = data;

	*info = subnet->ports[port].info;
	info->width_enabled = 0;
	ib_set(info, IB_PI_SPEED_ENABLED, 0);
	ib_set(info, IB_PI_EXT_ENABLED, 0);
	ib_set(info, IB_PI_EXT2_ENABLED, 0);
	ib_set(info, IB_PI_STATE, IB_PORT_NO_CHANGE);
	ib_set(info, IB_PI_PHYS_STATE, off ? IB_PHYS_DISABLED : IB_PHYS_POLLING);
}

/* No response comes back through a port that has just been switched off, so look either way. */
static void on_power_set(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			 UNUSED const void *data)
{
	subnet->port_work[port].flags |= PORT_TRAPPED;
}

void ports_set_power(struct subnet *subnet)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_SET,
		.attribute = UMAD_SM_ATTR_PORT_INFO,
		.fill = fill_power,
		.done = on_power_set,
	};

	subnet->power_due = false;
	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		const struct sm_port *stored = &subnet->ports[port];
		uint32_t *flags = &subnet->port_work[port].flags;
		bool is_off = ib_get(&stored->info, IB_PI_PHYS_STATE) == IB_PHYS_DISABLED;
		bool off = stored->flags & SM_PORT_DISABLED;

		if (!(*flags & PORT_POWER_DUE))
			continue;
		/* An earlier Set has outdated its PortInfo, and perhaps the way to its switch. */
		if (*flags & PORT_TRAPPED) {
			subnet->power_due = true;
			continue;
		}
		*flags &= ~(uint32_t)PORT_POWER_DUE;
		if (off != is_off && subnet_knows(subnet, port))
			smp_submit(subnet, &op, port, set_modifier(subnet, port));
		smp_drain(subnet);
	}
}
