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
