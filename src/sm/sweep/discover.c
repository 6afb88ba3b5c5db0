/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Discovery goes in rounds. A switch is asked only once the switch before it on its directed route
 * has been, in an earlier round. So no packet is sent down a cable that has already died, and a
 * failure costs no timeout.
 */
#include "sm/sweep/discovery.h"

#include "base/array.h"
#include "sm/sweep/links.h"
#include "sm/sweep/smp.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* A directed route has 63 hops, and the last switch needs one to look through its ports. */
	DEPTH_MAX = UMAD_SMP_MAX_HOPS - 2,
	/* Far more than a subnet that holds still needs. */
	ROUNDS_MAX = 4096,
};

static bool is_thorough(const struct subnet *subnet)
{
	return subnet->discovery->scope == DISCOVER_FULL ||
	       subnet->discovery->scope == DISCOVER_AS_GUEST;
}

/* Whether packets can leave by this port: any of a switch's, but only the local one otherwise. */
static bool is_exit(const struct subnet *subnet, uint32_t port)
{
	return port == subnet->local_port || subnet_on_switch(subnet, port);
}

void discovery_visit(struct subnet *subnet, uint32_t port)
{
	if (!is_exit(subnet, port))
		return;
	subnet->port_work[port].flags &= ~(uint32_t)PORT_PROBED;
	subnet->port_work[port].flags |= PORT_VISIT;
	work_of(subnet, port)->wanted = true;
}

/* When a switch's own route breaks it may be dead, which its neighbours can tell at no risk. */
static void want_neighbours(struct subnet *subnet, uint32_t node)
{
	topo_for_each_port (port, subnet->topo, node) {
		uint32_t peer = subnet->ports[port].peer;

		if (peer != TOPO_NONE && subnet_on_switch(subnet, peer))
			work_of(subnet, peer)->wanted = true;
	}
}

void discovery_lose_link(struct subnet *subnet, uint32_t port)
{
	uint32_t peer = subnet->ports[port].peer;

	if (peer == TOPO_NONE)
		return;
	subnet_disconnect(subnet, port);
	if (!subnet_on_switch(subnet, peer))
		return;
	if (!(subnet->port_work[peer].flags & PORT_READ))
		discovery_visit(subnet, peer);
	if (work_of(subnet, peer)->via == port)
		want_neighbours(subnet, subnet_node_of(subnet, peer));
}

/* Gives each switch a shortest directed route. */
static void find_paths(struct subnet *subnet)
{
	struct discovery *discovery = subnet->discovery;
	const struct topo *topo = subnet->topo;
	uint32_t root = subnet_node_of(subnet, subnet->local_port), count = 0;

	if (!subnet_check(subnet, array_reserve(discovery->queue, discovery->queue_capacity,
						topo->node_count)))
		return;
	for (uint32_t node = 0; node < topo->node_count; node++)
		subnet->node_work[node].reachable = node == root;
	discovery->queue[count++] = root;
	for (uint32_t head = 0; head < count; head++) {
		uint32_t node = discovery->queue[head];
		uint8_t depth = subnet->node_work[node].depth;

		topo_for_each_port (port, topo, node) {
			uint32_t peer = subnet->ports[port].peer;
			struct node_work *next;

			if (peer == TOPO_NONE || depth == DEPTH_MAX || !is_exit(subnet, port))
				continue;
			next = work_of(subnet, peer);
			if (next->reachable || !subnet_on_switch(subnet, peer))
				continue;
			next->reachable = true;
			next->via = port;
			next->depth = depth + 1;
			discovery->queue[count++] = subnet_node_of(subnet, peer);
		}
	}
	subnet->paths_stale = false;
}

static void found_port_down(struct subnet *subnet, uint32_t port, bool was_active)
{
	uint32_t peer = subnet->ports[port].peer;
	bool confirmed = subnet->port_work[port].flags & PORT_CONFIRMED;

	subnet->ports[port].flags &= ~(uint32_t)(SM_PORT_SILENT | SM_PORT_DUPLICATE);
	subnet->port_work[port].flags &= ~(uint32_t)PORT_CONTRADICTS;
	if (peer == TOPO_NONE)
		return;
	if (was_active)
		links_count_down(subnet, port);
	discovery_lose_link(subnet, port);
	if (confirmed)
		probe_contradicted(subnet, peer, port);
}

static bool needs_probe(struct subnet *subnet, uint32_t port, bool visit)
{
	const struct sm_port *stored = &subnet->ports[port];
	uint32_t flags = subnet->port_work[port].flags;

	if (flags & PORT_PROBED)
		return false;
	if (stored->peer == TOPO_NONE)
		return visit || is_thorough(subnet) ||
		       !(stored->flags & (SM_PORT_SILENT | SM_PORT_DUPLICATE));
	/* The question itself came by this cable. */
	if (stored->peer == work_of(subnet, port)->via && (flags & PORT_CONFIRMED))
		return false;
	/* A new switch's cables are seen from both ends, which shows up a duplicate GUID. */
	return visit || is_thorough(subnet) || work_of(subnet, port)->fresh ||
	       subnet_port_state(subnet, port) == IB_PORT_INIT;
}

static void on_port_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			 const void *data)
{
	struct port_work *work = &subnet->port_work[port];
	bool was_active =
		subnet_knows(subnet, port) && subnet_port_state(subnet, port) == IB_PORT_ACTIVE;
	bool visit = work->flags & PORT_VISIT;
	uint32_t peer = subnet->ports[port].peer;

	work->flags &= ~(uint32_t)PORT_VISIT;
	if (!data) {
		work_of(subnet, port)->failed = true;
		return;
	}
	probe_keep_port_info(subnet, port, data);
	if (!subnet_port_number(subnet, port))
		return;
	if (subnet_port_state(subnet, port) == IB_PORT_DOWN) {
		found_port_down(subnet, port, was_active);
		return;
	}
	if (was_active && subnet_port_state(subnet, port) == IB_PORT_INIT && peer != TOPO_NONE &&
	    !(subnet->port_work[peer].flags & PORT_BOUNCED)) {
		work->flags |= PORT_BOUNCED;
		links_count_down(subnet, port);
	}
	if (needs_probe(subnet, port, visit))
		probe_through(subnet, port);
}

static const struct smp_op get_port_info = {
	.method = UMAD_METHOD_GET,
	.attribute = UMAD_SM_ATTR_PORT_INFO,
	.done = on_port_info,
};

/* Reads the ports that have been asked for by name, or `all`. */
static void read_ports(struct subnet *subnet, uint32_t node, bool all)
{
	uint32_t first = subnet_port0(subnet, node);
	bool catching_up =
		subnet->discovery->scope == DISCOVER_CATCH_UP && !subnet->node_work[node].fresh;

	for (uint32_t port = first; port <= first + subnet->topo->nodes[node].port_count; port++) {
		/* A port in Init is about to get a Set, whose response is as good as a Get's. */
		bool skip = catching_up &&
			    (port == first || subnet_port_state(subnet, port) == IB_PORT_INIT);

		if ((subnet->port_work[port].flags & PORT_VISIT) || (all && !skip))
			smp_submit(subnet, &get_port_info, port, port - first);
	}
}

/* Writing the bit back clears it. That comes first, so that a later change sets it again. */
static void fill_acknowledgement(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
				 void *data)
{
	struct ib_switch_info *info = data;

	*info = subnet->nodes[subnet_node_of(subnet, port)].switch_info;
	ib_set(info, IB_SWITCH_STATE_CHANGE, 1);
}

static void on_acknowledged(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			    const void *data)
{
	subnet->incomplete |= !data;
	read_ports(subnet, subnet_node_of(subnet, port), true);
}

static const struct smp_op acknowledge_change = {
	.method = UMAD_METHOD_SET,
	.attribute = UMAD_SM_ATTR_SWITCH_INFO,
	.fill = fill_acknowledgement,
	.done = on_acknowledged,
};

static void on_switch_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			   const void *data)
{
	const struct ib_switch_info *info = data;
	uint32_t node = subnet_node_of(subnet, port);
	struct ib_switch_info *stored = &subnet->nodes[node].switch_info;
	struct node_work *work = &subnet->node_work[node];

	if (!info) {
		work->failed = true;
		return;
	}
	if (!work->fresh && info->linear_top != stored->linear_top) {
		work->fresh = true;
		subnet_forget_tables(subnet, node);
	}
	*stored = *info;
	ib_set(stored, IB_SWITCH_STATE_CHANGE, 0);
	subnet->topo->nodes[node].enhanced_port0 = ib_get(info, IB_SWITCH_ENHANCED_PORT0);
	if (work->fresh || work->describe || is_thorough(subnet))
		probe_description(subnet, port);

	if (ib_get(info, IB_SWITCH_STATE_CHANGE) && subnet->discovery->scope != DISCOVER_AS_GUEST)
		smp_submit(subnet, &acknowledge_change, port, 0);
	else
		read_ports(
			subnet, node,
			work->fresh || work->failures || is_thorough(subnet) ||
				(work->trapped && !(subnet->port_work[port].flags & PORT_VISIT)));
	work->trapped = false;
}

static const struct smp_op get_switch_info = {
	.method = UMAD_METHOD_GET,
	.attribute = UMAD_SM_ATTR_SWITCH_INFO,
	.done = on_switch_info,
};

/* Whether the way to the node was checked before this round. If not, sees to it. */
static bool way_is_checked(struct subnet *subnet, uint32_t node)
{
	bool checked = true;

	for (struct node_work *work = &subnet->node_work[node]; work->depth;) {
		work = work_of(subnet, work->via);
		if (!work->checked_round)
			work->wanted = true;
		if (!work->checked_round || work->checked_round == subnet->discovery->round)
			checked = false;
	}
	return checked;
}

static void check_node(struct subnet *subnet, uint32_t node)
{
	struct node_work *work = &subnet->node_work[node];
	bool checked = work->checked_round;

	work->wanted = false;
	work->checked_round = subnet->discovery->round;
	if (!topo_is_switch(subnet->topo, node))
		smp_submit(subnet, &get_port_info, subnet->local_port,
			   subnet_port_number(subnet, subnet->local_port));
	else if (checked)
		read_ports(subnet, node, false);
	else
		smp_submit(subnet, &get_switch_info, subnet_port0(subnet, node), 0);
}

static void remove_cables(struct subnet *subnet, uint32_t node, bool look_again)
{
	topo_for_each_port (port, subnet->topo, node) {
		uint32_t peer = subnet->ports[port].peer;

		subnet_disconnect(subnet, port);
		if (peer != TOPO_NONE && look_again)
			discovery_visit(subnet, peer);
	}
}

/*
 * The first time, a cable on the way may have died since it was checked. After that the switch is
 * taken out, and its neighbours look for it afresh. Returns false for the local node.
 */
static bool recover(struct subnet *subnet, uint32_t node)
{
	struct node_work *work = &subnet->node_work[node];

	work->failed = false;
	work->checked_round = 0;
	work->wanted = true;
	if (++work->failures == 1) {
		while (work->depth) {
			work = work_of(subnet, work->via);
			work->checked_round = 0;
		}
		return true;
	}
	if (node == subnet_node_of(subnet, subnet->local_port))
		return false;
	remove_cables(subnet, node, true);
	subnet->nodes[node].present = false;
	return true;
}

/* Returns whether it found anything to do. */
static bool start_round(struct subnet *subnet)
{
	bool busy = false;

	if (subnet->paths_stale)
		find_paths(subnet);
	subnet->discovery->round++;
	for (uint32_t node = 0; node < subnet->topo->node_count && !subnet->fault; node++) {
		if (!subnet->node_work[node].wanted || !subnet->node_work[node].reachable)
			continue;
		busy = true;
		if (way_is_checked(subnet, node))
			check_node(subnet, node);
	}
	return busy;
}

/* Once all else has settled, looks again through the ports whose answers did not fit. */
static bool resume_deferred(struct subnet *subnet)
{
	bool busy = false;

	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		uint32_t *flags = &subnet->port_work[port].flags;

		if ((*flags & (PORT_DEFERRED | PORT_CONFIRMED)) != PORT_DEFERRED)
			continue;
		*flags = (*flags & ~(uint32_t)PORT_DEFERRED) | PORT_INSISTED;
		discovery_visit(subnet, port);
		busy = true;
	}
	return busy;
}

static bool run_rounds(struct subnet *subnet)
{
	while (start_round(subnet) || resume_deferred(subnet)) {
		if (!smp_drain(subnet))
			return false;
		for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
			if (subnet->node_work[node].failed && !recover(subnet, node))
				return false;
		}
		if (subnet->discovery->round >= ROUNDS_MAX)
			return false;
	}
	return !subnet->fault;
}

static void begin_port(struct subnet *subnet, uint32_t port)
{
	uint32_t *flags = &subnet->port_work[port].flags;
	enum discover_scope scope = subnet->discovery->scope;
	uint32_t peer = subnet->ports[port].peer;

	if (*flags & PORT_TRAPPED) {
		*flags &= ~(uint32_t)PORT_TRAPPED;
		discovery_visit(subnet, is_exit(subnet, port) || peer == TOPO_NONE ? port : peer);
	}
	if (scope == DISCOVER_LIGHT &&
	    (subnet->ports[port].flags & (SM_PORT_SILENT | SM_PORT_DUPLICATE) ||
	     *flags & PORT_CONTRADICTS))
		discovery_visit(subnet, port);
}

static void begin(struct subnet *subnet)
{
	enum discover_scope scope = subnet->discovery->scope;

	for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
		struct node_work *work = &subnet->node_work[node];

		work->wanted = work->trapped || scope != DISCOVER_TRAPPED;
		work->failed = false;
		work->failures = 0;
		work->checked_round = 0;
		if (scope == DISCOVER_AS_GUEST) {
			remove_cables(subnet, node, false);
			subnet->nodes[node].present = false;
		}
	}
	for (uint32_t port = 0; port < subnet->topo->port_count; port++)
		subnet->port_work[port].flags &= ~(uint32_t)PORT_DISCOVERY_FLAGS;
	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		if (scope == DISCOVER_AS_GUEST)
			subnet->ports[port].flags &= SM_PORT_DRAINED | SM_PORT_DISABLED;
		begin_port(subnet, port);
	}
}

static void drop_port(struct subnet *subnet, uint32_t port)
{
	subnet->changed |= subnet_knows(subnet, port);
	subnet->ports[port].flags &= SM_PORT_DRAINED | SM_PORT_DISABLED | SM_PORT_DAMPED;
	subnet->port_work[port].flags &= ~(uint32_t)PORT_CONTRADICTS;
}

static void drop_switch(struct subnet *subnet, uint32_t node)
{
	uint32_t first = subnet_port0(subnet, node);

	topo_for_each_port (port, subnet->topo, node) {
		uint32_t peer = subnet->ports[port].peer;

		if (peer != TOPO_NONE && is_exit(subnet, peer) && work_of(subnet, peer)->reachable)
			subnet_report(
				subnet, SM_EVENT_PROBLEM, peer,
				"the switch behind %s is more than %d hops away, which is too "
				"far to manage",
				subnet_name(subnet, peer).text, DEPTH_MAX);
		subnet_disconnect(subnet, port);
		drop_port(subnet, port);
	}
	drop_port(subnet, first);
	subnet->nodes[node].present = false;
}

/* Takes out whatever no cable joins to the local port any longer. */
static void prune(struct subnet *subnet)
{
	const struct topo *topo = subnet->topo;

	for (uint32_t node = 0; node < topo->node_count; node++) {
		subnet->node_work[node].fresh = false;
		if (topo_is_switch(topo, node) && !subnet->node_work[node].reachable)
			drop_switch(subnet, node);
	}
	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (topo_is_switch(topo, node))
			continue;
		subnet->nodes[node].present = false;
		topo_for_each_port (port, topo, node) {
			if (subnet->ports[port].peer != TOPO_NONE || port == subnet->local_port)
				subnet->nodes[node].present = true;
			else
				drop_port(subnet, port);
		}
	}
}

bool discover(struct subnet *subnet, enum discover_scope scope)
{
	struct discovery discovery = { .scope = scope };
	bool done;

	subnet->discovery = &discovery;
	begin(subnet);
	if (is_thorough(subnet))
		probe_local(subnet);
	done = smp_drain(subnet) && subnet->local_port != TOPO_NONE &&
	       subnet->nodes[subnet_node_of(subnet, subnet->local_port)].present &&
	       run_rounds(subnet);
	if (done)
		prune(subnet);
	subnet->discovery = NULL;
	free(discovery.queue);
	return done;
}
