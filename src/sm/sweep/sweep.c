/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/sweep.h"

#include "base/clock.h"
#include "sm/sweep/links.h"
#include "sm/sweep/multicast.h"
#include "sm/sweep/smp.h"
#include "sm/sweep/steps.h"

static void publish(struct subnet *subnet)
{
	if (!subnet->fault)
		subnet->hooks.publish(subnet->hooks.context);
}

/* New switches and cables are ready before any route moves to them. */
static void install_routes(struct subnet *subnet, struct sweep_result *result)
{
	switches_configure(subnet, multicast_top(subnet->multicast));
	routes_fill_blanks(subnet);
	ports_collect(subnet);
	pkeys_program(subnet);
	qos_program(subnet);
	ports_arm(subnet);
	ports_activate_trunks(subnet);
	routes_follow_plan(subnet);

	result->routed = !subnet->fault;
	result->routed_ns = clock_now_ns();
	result->smps_by_then = smp_link_counts(subnet->link)->sent;
	result->entries_changed = subnet->plan.entries_changed;
	route_plan_free(&subnet->plan);
}

void sweep_configure(struct subnet *subnet, struct sweep_result *result)
{
	*result = (struct sweep_result){ 0 };
	links_update_graph(subnet);
	lids_assign(subnet);
	if (subnet->taking_over)
		routes_adopt(subnet);
	if (!routes_update(subnet))
		return;
	install_routes(subnet, result);
	multicast_program(subnet, true);

	/* A host turns to the SA as soon as its port is Active. */
	publish(subnet);
	ports_activate_hosts(subnet);
	publish(subnet);
	if (!subnet->fault)
		links_announce(subnet);
	subnet->changed = subnet->taking_over = false;
}

void sweep_multicast(struct subnet *subnet)
{
	multicast_program(subnet, false);
	switches_configure(subnet, multicast_top(subnet->multicast));
	publish(subnet);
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

void sweep_set_power(struct subnet *subnet, uint32_t port, bool on)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_SET,
		.attribute = UMAD_SM_ATTR_PORT_INFO,
		.fill = fill_power,
		.done = on_power_set,
	};
	bool is_on = ib_get(&subnet->ports[port].info, IB_PI_PHYS_STATE) != IB_PHYS_DISABLED;

	if (on != is_on && subnet_knows(subnet, port))
		smp_submit(subnet, &op, port, subnet_port_number(subnet, port));
}
