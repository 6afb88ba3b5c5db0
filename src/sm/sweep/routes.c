/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Unicast routes, from the routing library to the switches. A switch's row is changed first and
 * sent from; `unicast_blocks` says how much of it the switch is known to hold.
 */
#include "sm/sweep/steps.h"

#include "sm/sweep/smp.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
	MULTICAST_TOP_NONE = IB_LID_MULTICAST_BASE - 1,
	LIFETIME_MAX = 0x1f,
};

static uint8_t *block_of(const struct subnet *subnet, uint32_t node, uint32_t block)
{
	return subnet->nodes[node].unicast->bytes + (size_t)block * IB_LFT_BLOCK;
}

static bool own_row(struct subnet *subnet, uint32_t node, uint32_t blocks)
{
	return subnet_check(subnet, sm_row_own(&subnet->nodes[node].unicast,
					       (size_t)blocks * IB_LFT_BLOCK, IB_PORT_NONE));
}

static uint16_t installed_top(const struct subnet *subnet, uint32_t node)
{
	return MIN(be16toh(subnet->nodes[node].switch_info.linear_top), IB_LID_UNICAST_MAX);
}

static void distrust_from(struct subnet *subnet, uint32_t node, uint32_t block)
{
	uint16_t *known = &subnet->node_work[node].unicast_blocks;

	*known = (uint16_t)MIN(*known, block);
}

static void on_block_read(struct subnet *subnet, uint32_t port, uint32_t block, const void *data)
{
	uint32_t node = subnet_node_of(subnet, port);

	if (data)
		memcpy(block_of(subnet, node, block), data, IB_LFT_BLOCK);
	else
		distrust_from(subnet, node, block);
}

/* Returns the highest LID that any switch forwards, which is 0 on a subnet that never ran. */
static uint16_t read_rows(struct subnet *subnet)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_LINEAR_FT,
		.done = on_block_read,
	};
	uint16_t highest = 0;

	for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
		uint16_t top = installed_top(subnet, node);
		uint16_t blocks = top / IB_LFT_BLOCK + 1;

		sm_row_release(subnet->nodes[node].unicast);
		subnet->nodes[node].unicast = NULL;
		if (!subnet_has_switch(subnet, node) || !top || !own_row(subnet, node, blocks))
			continue;
		highest = MAX(highest, top);
		subnet->node_work[node].unicast_blocks = blocks;
		smp_submit_run(subnet, &op, subnet_port0(subnet, node), 0, blocks);
	}
	smp_drain(subnet);
	return highest;
}

/* The rows, as far as the switches obey them. */
static int gather_rows(struct subnet *subnet, uint16_t highest, struct route_tables *tables)
{
	if (route_tables_fit(tables, subnet->topo, highest))
		return -ENOMEM;
	for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
		const struct sm_row *row = subnet->nodes[node].unicast;
		uint32_t count = installed_top(subnet, node) + 1U;

		if (!row || !subnet_has_switch(subnet, node))
			continue;
		count = MIN(count, MIN(row->size, tables->stride));
		memcpy(route_tables_row(tables, node), row->bytes, count);
		/* What lies above the top would come to life when the top is raised. */
		for (uint32_t lid = count; lid < row->size; lid++) {
			if (row->bytes[lid] != IB_PORT_NONE)
				distrust_from(subnet, node, lid / IB_LFT_BLOCK);
		}
	}
	return 0;
}

static bool replace_router(struct subnet *subnet)
{
	router_destroy(subnet->router);
	subnet->router = router_create(&subnet->config->routing);
	return subnet_check(subnet, subnet->router ? 0 : -ENOMEM);
}

struct routing {
	struct subnet *subnet;
	struct route_tables tables;
	struct route_verdict verdict;
	struct error error;
	int rc;
};

static void adopt_work(void *argument)
{
	struct routing *job = argument;

	job->rc = router_adopt(job->subnet->router, job->subnet->topo, &job->tables, &job->verdict);
}

/* Gives a new router the rows as its starting point. */
static void adopt_rows(struct routing *job, uint16_t highest)
{
	struct subnet *subnet = job->subnet;

	if (replace_router(subnet) &&
	    subnet_check(subnet, gather_rows(subnet, highest, &job->tables))) {
		smp_offload(subnet, adopt_work, job);
		subnet_check(subnet, job->rc);
	}
	route_tables_free(&job->tables);
}

static bool has_active_link(const struct subnet *subnet)
{
	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		if (subnet->ports[port].peer != TOPO_NONE &&
		    subnet_port_state(subnet, port) == IB_PORT_ACTIVE)
			return true;
	}
	return false;
}

void routes_adopt(struct subnet *subnet)
{
	struct routing job = { .subnet = subnet };
	uint16_t highest = has_active_link(subnet) ? read_rows(subnet) : 0;
	char why[384];

	subnet->reroute = false;
	if (!highest) {
		replace_router(subnet);
		return;
	}
	adopt_rows(&job, highest);
	if (subnet->fault)
		return;
	subnet->reroute = !subnet->config->adopt_routes || subnet->config->routing.lfts_file;
	if (route_verdict_ok(&job.verdict))
		subnet_report(subnet, SM_EVENT_ROUTES, TOPO_NONE,
			      "the installed routes are sound, and are %s",
			      subnet->reroute ? "replaced as configured" : "adopted");
	else
		subnet_report(subnet, SM_EVENT_ROUTES, TOPO_NONE,
			      "the installed routes need mending: %s",
			      route_verdict_format(&job.verdict, subnet->topo, why, sizeof(why)));
}

static void route_work(void *argument)
{
	struct routing *job = argument;
	struct subnet *subnet = job->subnet;
	/* Without earlier tables every block is blank, and a plan would only repeat them. */
	struct route_plan *plan = router_tables(subnet->router)->row_count ? &subnet->plan : NULL;

	job->rc = (subnet->reroute ? router_compute : router_repair)(
		subnet->router, subnet->topo, plan, &subnet->routed, &job->error);
}

bool routes_update(struct subnet *subnet)
{
	struct routing job = { .subnet = subnet };

	route_plan_free(&subnet->plan);
	if (subnet->reroute && !subnet->taking_over)
		adopt_rows(&job, router_tables(subnet->router)->lid_top);
	if (subnet->fault)
		return false;
	smp_offload(subnet, route_work, &job);
	if (job.rc) {
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE,
			      "cannot route the subnet, so its tables stay as they are: %s",
			      job.error.message);
		subnet->reroute = subnet->incomplete = true;
		return false;
	}
	subnet->reroute = false;
	return !subnet->fault;
}

static struct ib_switch_info wanted_switch_info(const struct subnet *subnet, uint32_t node,
						uint16_t multicast_top)
{
	struct ib_switch_info info = subnet->nodes[node].switch_info;
	uint16_t top = router_tables(subnet->router)->lid_top;
	uint16_t installed = be16toh(info.multicast_top);

	/* The last manager's groups carry on while their members join again. A top of 0 is none. */
	if (subnet->taking_over && info.linear_top && (!installed || installed > multicast_top))
		multicast_top = installed;
	if (info.linear_cap)
		info.linear_top = htobe16(MIN(top, be16toh(info.linear_cap) - 1));
	if (subnet->config->packet_life_time <= LIFETIME_MAX)
		ib_set(&info, IB_SWITCH_LIFETIME, subnet->config->packet_life_time);
	if (subnet->config->use_mfttop && info.multicast_cap &&
	    subnet_port_can(subnet, subnet_port0(subnet, node), IB_CAP_MULTICAST_TOP))
		info.multicast_top = htobe16(
			MIN(multicast_top, MULTICAST_TOP_NONE + be16toh(info.multicast_cap)));
	return info;
}

/* SwitchInfo has no modifier, so the stored copy is changed first and sent from. */
static void fill_switch_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			     void *data)
{
	*(struct ib_switch_info *)data = subnet->nodes[subnet_node_of(subnet, port)].switch_info;
}

static void on_switch_info_set(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			       const void *data)
{
	const struct ib_switch_info *info = data;
	struct ib_switch_info *stored = &subnet->nodes[subnet_node_of(subnet, port)].switch_info;

	if (info && info->linear_top == stored->linear_top)
		return;
	/* The next look at the switch finds its real settings. */
	subnet->incomplete = true;
	subnet_report(subnet, SM_EVENT_PROBLEM, port, "%s did not take its SwitchInfo",
		      subnet_name(subnet, port).text);
}

void switches_configure(struct subnet *subnet, uint16_t multicast_top)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_SET,
		.attribute = UMAD_SM_ATTR_SWITCH_INFO,
		.fill = fill_switch_info,
		.done = on_switch_info_set,
	};

	for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
		struct ib_switch_info *stored = &subnet->nodes[node].switch_info, wanted;

		if (!subnet_has_switch(subnet, node))
			continue;
		wanted = wanted_switch_info(subnet, node, multicast_top);
		if (!memcmp(&wanted, stored, sizeof(wanted)))
			continue;
		subnet_would(subnet, CHANGE_SWITCH, subnet_port0(subnet, node),
			     "LinearFDBTop %u becomes %u, and LifeTimeValue %u becomes %u",
			     be16toh(stored->linear_top), be16toh(wanted.linear_top),
			     ib_get(stored, IB_SWITCH_LIFETIME),
			     ib_get(&wanted, IB_SWITCH_LIFETIME));
		*stored = wanted;
		smp_submit(subnet, &op, subnet_port0(subnet, node), 0);
	}
	smp_drain(subnet);
}

static void fill_block(struct subnet *subnet, uint32_t port, uint32_t block, void *data)
{
	memcpy(data, block_of(subnet, subnet_node_of(subnet, port), block), IB_LFT_BLOCK);
}

/* A switch may report an entry that leads nowhere as any port that it lacks. */
static bool block_was_taken(const uint8_t *sent, const uint8_t *held)
{
	if (!memcmp(sent, held, IB_LFT_BLOCK))
		return true;
	for (unsigned i = 0; i < IB_LFT_BLOCK; i++) {
		if (sent[i] != IB_PORT_NONE && sent[i] != held[i])
			return false;
	}
	return true;
}

static void on_block_written(struct subnet *subnet, uint32_t port, uint32_t block, const void *data)
{
	uint32_t node = subnet_node_of(subnet, port);

	if (data && block_was_taken(block_of(subnet, node, block), data))
		return;
	if (subnet->node_work[node].unicast_blocks > block)
		subnet_report(subnet, SM_EVENT_PROBLEM, port,
			      "%s did not take block %u of its forwarding table",
			      subnet_name(subnet, port).text, block);
	distrust_from(subnet, node, block);
	subnet->incomplete = true;
}

static const struct smp_op write_block = {
	.method = UMAD_METHOD_SET,
	.attribute = UMAD_SM_ATTR_LINEAR_FT,
	.fill = fill_block,
	.done = on_block_written,
};

static uint32_t blocks_in_use(const struct subnet *subnet, uint32_t node)
{
	if (!subnet_has_switch(subnet, node) || !subnet->nodes[node].switch_info.linear_cap)
		return 0;
	return installed_top(subnet, node) / IB_LFT_BLOCK + 1U;
}

static void describe_differences(struct subnet *subnet, uint32_t node)
{
	const uint8_t *wanted = route_tables_row(router_tables(subnet->router), node);
	uint32_t count = 0;

	for (uint32_t lid = 1; lid <= installed_top(subnet, node); lid++)
		count += wanted[lid] != sm_node_route(&subnet->nodes[node], (uint16_t)lid);
	if (count)
		subnet_would(subnet, CHANGE_ROUTES, subnet_port0(subnet, node),
			     "%" PRIu32 " of its forwarding entries change", count);
}

void routes_fill_blanks(struct subnet *subnet)
{
	const struct route_tables *tables = router_tables(subnet->router);

	for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
		struct node_work *work = &subnet->node_work[node];
		uint32_t blocks = blocks_in_use(subnet, node), first = work->unicast_blocks;

		work->unicast_kept = (uint16_t)MIN(first, blocks);
		if (blocks && subnet_is_dry(subnet))
			describe_differences(subnet, node);
		if (first >= blocks || !own_row(subnet, node, blocks))
			continue;
		memcpy(block_of(subnet, node, first),
		       route_tables_row(tables, node) + (size_t)first * IB_LFT_BLOCK,
		       (size_t)(blocks - first) * IB_LFT_BLOCK);
		work->unicast_blocks = (uint16_t)blocks;
		smp_submit_run(subnet, &write_block, subnet_port0(subnet, node), first,
			       blocks - first);
	}
	smp_drain(subnet);
}

static void submit_write(struct subnet *subnet, const struct route_write *write)
{
	if (write->block >= subnet->node_work[write->node].unicast_kept ||
	    !own_row(subnet, write->node, write->block + 1U))
		return;
	memcpy(block_of(subnet, write->node, write->block), write->ports, IB_LFT_BLOCK);
	smp_submit(subnet, &write_block, subnet_port0(subnet, write->node), write->block);
}

void routes_follow_plan(struct subnet *subnet)
{
	const struct route_plan *plan = &subnet->plan;
	size_t next = 0;

	for (size_t wave = 0; wave < plan->wave_count && !subnet->fault; wave++) {
		for (; next < plan->wave_ends[wave]; next++)
			submit_write(subnet, &plan->writes[next]);
		smp_drain(subnet);
	}
}
