/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/links.h"

#include "base/clock.h"
#include "ib/sa.h"
#include "sm/monitor/flap.h"
#include "sm/sweep/smp.h"

#include <errno.h>
#include <stdlib.h>

enum {
	VENDOR_MELLANOX = 0x0002c9
};

static struct flap *flap_of(struct subnet *subnet, uint32_t port)
{
	struct flap *flap = map_get_pointer(&subnet->flaps, port);

	if (flap)
		return flap;
	flap = calloc(1, sizeof(*flap));
	if (flap && !map_put_pointer(&subnet->flaps, port, flap))
		return flap;
	free(flap);
	subnet_check(subnet, -ENOMEM);
	return NULL;
}

/* Each end keeps its own count, since the cable may be moved. Returns whether damping begins. */
static bool count_at(struct subnet *subnet, uint32_t port, uint64_t now_ms)
{
	const struct sm_config *config = subnet->config;
	struct flap_limits limits = { config->flap_threshold,
				      config->flap_window * UINT64_C(1000) };
	struct flap *flap = flap_of(subnet, port);
	bool begins = flap && flap_count(flap, &limits, now_ms);

	subnet->ports[port].link_downs++;
	if (flap && flap->release_ms)
		subnet->ports[port].flags |= SM_PORT_DAMPED;
	return begins;
}

void links_count_down(struct subnet *subnet, uint32_t port)
{
	const struct sm_config *config = subnet->config;
	uint32_t peer = subnet->ports[port].peer;
	uint64_t now_ms = clock_now_ms();
	bool here = count_at(subnet, port, now_ms), there = count_at(subnet, peer, now_ms);

	if (!here && !there)
		return;
	subnet_report(subnet, SM_EVENT_FLAPPING, port,
		      "the link from %s to %s is flapping: it went down %u times within %u s; "
		      "routes avoid it, if they can, until it has stayed up that long",
		      subnet_name(subnet, port).text, subnet_name(subnet, peer).text,
		      config->flap_threshold, config->flap_window);
}

uint64_t links_release_damped(struct subnet *subnet, uint64_t now_ms)
{
	uint64_t next_ms = UINT64_MAX;

	map_for_each (entry, &subnet->flaps) {
		struct flap *flap = (struct flap *)entry->value;
		struct sm_port *port = &subnet->ports[entry->key];

		if (flap_release(flap, now_ms)) {
			port->flags &= ~(uint32_t)SM_PORT_DAMPED;
			subnet->changed = true;
			if (!(subnet->ports[port->last_peer].flags & SM_PORT_DAMPED))
				log_info("the link at %s has stopped flapping",
					 subnet_name(subnet, (uint32_t)entry->key).text);
		}
		if (flap->release_ms)
			next_ms = MIN(next_ms, flap->release_ms);
	}
	return next_ms;
}

static enum ib_speed port_speed(const struct subnet *subnet, uint32_t port)
{
	return sm_port_speed(&subnet->ports[port], &subnet->ports[subnet_end_port(subnet, port)]);
}

static void on_vendor_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			   const void *data)
{
	const struct ib_vendor_port_info *info = data;

	if (info && (info->speed_active & 1)) {
		subnet->ports[port].flags |= SM_PORT_FDR10;
		subnet->ports[subnet->ports[port].peer].flags |= SM_PORT_FDR10;
	}
}

static bool is_mellanox(const struct subnet *subnet, uint32_t port)
{
	return subnet->topo->nodes[subnet_node_of(subnet, port)].vendor_id == VENDOR_MELLANOX;
}

/* FDR10 passes for QDR in PortInfo. */
static void confirm_speeds(struct subnet *subnet)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_MLNX_EXT_PORT_INFO,
		.done = on_vendor_info,
	};

	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		uint32_t peer;

		if (!(subnet->port_work[port].flags & PORT_NEW_LINK))
			continue;
		peer = subnet->ports[port].peer;
		subnet->port_work[port].flags &= ~(uint32_t)PORT_NEW_LINK;
		subnet->ports[port].flags &= ~(uint32_t)SM_PORT_FDR10;
		if (peer != TOPO_NONE && port < peer && subnet->config->fdr10 &&
		    port_speed(subnet, port) == IB_QDR && is_mellanox(subnet, port) &&
		    is_mellanox(subnet, peer))
			smp_submit(subnet, &op, port, subnet_port_number(subnet, port));
	}
	smp_drain(subnet);
}

static void add_cable(struct subnet *subnet, uint32_t port)
{
	const struct sm_port *stored = &subnet->ports[port];
	unsigned lanes = ib_width_to_lanes(stored->info.width_active);

	topo_connect(subnet->topo, port, stored->peer, lanes ? (uint8_t)lanes : 1,
		     port_speed(subnet, port));
}

static bool is_avoided(const struct subnet *subnet, uint32_t port, uint32_t reasons)
{
	uint32_t peer = subnet->ports[port].peer;

	return ((subnet->ports[port].flags | subnet->ports[peer].flags) & reasons) &&
	       subnet_on_switch(subnet, port) && subnet_on_switch(subnet, peer);
}

static uint32_t find_island(uint32_t *leader, uint32_t node)
{
	while (leader[node] != node)
		node = leader[node] = leader[leader[node]];
	return node;
}

/* Returns whether the cable joins two islands, which are one afterwards. */
static bool join_islands(const struct subnet *subnet, uint32_t *leader, uint32_t port)
{
	uint32_t peer = subnet->ports[port].peer, a, b;

	if (!subnet_on_switch(subnet, port) || !subnet_on_switch(subnet, peer))
		return false;
	a = find_island(leader, subnet_node_of(subnet, port));
	b = find_island(leader, subnet_node_of(subnet, peer));
	leader[a] = b;
	return a != b;
}

/* Puts back the avoided cables without which some switch would be cut off, drained ones first. */
static void add_needed_cables(struct subnet *subnet)
{
	static const uint32_t shunned[] = { SM_PORT_DAMPED, 0 };
	const struct topo *topo = subnet->topo;
	uint32_t *leader = malloc(topo->node_count * sizeof(*leader));

	if (!leader) {
		subnet_check(subnet, -ENOMEM);
		return;
	}
	for (uint32_t node = 0; node < topo->node_count; node++)
		leader[node] = node;
	for (uint32_t port = 0; port < topo->port_count; port++) {
		if (topo->ports[port].peer != TOPO_NONE)
			join_islands(subnet, leader, port);
	}
	for (size_t pass = 0; pass < ARRAY_SIZE(shunned); pass++) {
		for (uint32_t port = 0; port < topo->port_count; port++) {
			if (subnet->ports[port].peer != TOPO_NONE &&
			    !is_avoided(subnet, port, shunned[pass]) &&
			    join_islands(subnet, leader, port))
				add_cable(subnet, port);
		}
	}
	free(leader);
}

void links_update_graph(struct subnet *subnet)
{
	struct topo *topo = subnet->topo;
	bool avoiding = false;

	confirm_speeds(subnet);
	for (uint32_t port = 0; port < topo->port_count; port++)
		topo->ports[port].peer = TOPO_NONE;
	for (uint32_t port = 0; port < topo->port_count; port++) {
		uint32_t peer = subnet->ports[port].peer;

		if (peer == TOPO_NONE || peer < port)
			continue;
		if (is_avoided(subnet, port, SM_PORT_DRAINED | SM_PORT_DAMPED))
			avoiding = true;
		else
			add_cable(subnet, port);
	}
	if (avoiding)
		add_needed_cables(subnet);
}

static void announce_link(struct subnet *subnet, uint32_t port)
{
	struct port_work *work = &subnet->port_work[port];
	uint32_t before = work->announced_peer, now = subnet->ports[port].peer;
	bool bounced = (work->flags & PORT_BOUNCED) && now == before;

	work->flags &= ~(uint32_t)PORT_BOUNCED;
	work->announced_peer = now;
	if (subnet->taking_over || (now == before && !bounced))
		return;
	if (before != TOPO_NONE && (bounced || port < before))
		subnet_report(subnet, SM_EVENT_LINK_DOWN, port, "link down: %s to %s",
			      subnet_name(subnet, port).text, subnet_name(subnet, before).text);
	if (now != TOPO_NONE && (bounced || port < now))
		subnet_report(subnet, SM_EVENT_LINK_UP, port, "link up: %s to %s",
			      subnet_name(subnet, port).text, subnet_name(subnet, now).text);
}

/* Traps 64 and 65 */
static void announce_service(struct subnet *subnet, uint32_t port)
{
	const struct topo_port *end = &subnet->topo->ports[port];
	const struct topo_port *local = &subnet->topo->ports[subnet->local_port];
	struct ib_notice notice = {
		.producer = { 0, 0, IB_PRODUCER_CLASS_MANAGER },
		.trap = htobe16(end->lid ? UMAD_SM_GID_IN_SERVICE_TRAP
					 : UMAD_SM_GID_OUT_OF_SERVICE_TRAP),
		.issuer_lid = htobe16(local->lid),
	};
	struct sm_event event = {
		.kind = SM_EVENT_NOTICE,
		.node_guid = subnet->topo->nodes[end->node].guid,
		.port_guid = end->guid,
		.port_number = end->number,
		.state = IB_SM_MASTER,
		.notice = &notice,
		.issuer_guid = local->guid,
	};

	subnet->port_work[port].flags ^= PORT_IN_SERVICE;
	if (subnet->taking_over)
		return;
	ib_set(&notice, IB_NOTICE_GENERIC, 1);
	ib_set(&notice, IB_NOTICE_TYPE, IB_NOTICE_SUBNET);
	ib_gid_make(notice.gid.gid, subnet->config->subnet_prefix, end->guid);
	subnet->hooks.event(subnet->hooks.context, &event);
}

void links_announce(struct subnet *subnet)
{
	const struct topo *topo = subnet->topo;

	for (uint32_t port = 0; port < topo->port_count; port++) {
		announce_link(subnet, port);
		if (!topo->ports[port].lid != !(subnet->port_work[port].flags & PORT_IN_SERVICE))
			announce_service(subnet, port);
	}
	for (uint32_t node = 0; node < topo->node_count; node++) {
		bool present = subnet->nodes[node].present;
		uint32_t port = subnet_port0(subnet, node);

		if (subnet->node_work[node].announced != present && !subnet->taking_over)
			subnet_report(subnet, present ? SM_EVENT_NODE_UP : SM_EVENT_NODE_DOWN, port,
				      "node %s: %s", present ? "up" : "down",
				      subnet_name(subnet, port).text);
		subnet->node_work[node].announced = present;
	}
}
