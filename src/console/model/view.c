/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/model/view.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *link_state_name(enum link_state state)
{
	static const char *const names[LINK_STATE_COUNT] = {
		"active", "waiting", "down", "missing", "drained", "disabled", "flapping",
	};

	return names[state];
}

uint32_t view_first_port(const struct view *view, uint32_t node)
{
	const struct topo *topo = view->topo;

	if (topo_is_switch(topo, node))
		return topo->nodes[node].first_port;
	topo_for_each_port (port, topo, node) {
		if (topo->ports[port].lid)
			return port;
	}
	return topo_port_index(topo, node, MIN(topo->nodes[node].port_count, 1));
}

bool view_port_is_off(const struct view *view, uint32_t port)
{
	const struct sm_port *own = view_port(view, port);

	return own->flags & SM_PORT_DISABLED ||
	       ib_get(&own->info, IB_PI_PHYS_STATE) == IB_PHYS_DISABLED;
}

enum ib_port_state view_port_state(const struct view *view, uint32_t port)
{
	const struct sm_port *own = view_port(view, port);
	unsigned state = ib_get(&own->info, IB_PI_STATE);
	bool has_link = own->peer != TOPO_NONE || !view->topo->ports[port].number ||
			(own->flags & (SM_PORT_SILENT | SM_PORT_DUPLICATE));

	if (!has_link || !view_is_present(view, view_node_of(view, port)))
		return IB_PORT_DOWN;
	return MIN(MAX(state, IB_PORT_INIT), IB_PORT_ACTIVE);
}

const char *view_port_state_name(const struct view *view, uint32_t port)
{
	return ib_port_state_name(view_port_state(view, port));
}

uint32_t view_port_mtu(const struct view *view, uint32_t port)
{
	if (view_port_state(view, port) == IB_PORT_DOWN)
		return 0;
	return ib_mtu_bytes((uint8_t)ib_get(&view_port(view, port)->info, IB_PI_NEIGHBOR_MTU));
}

bool view_lists_port(const struct view *view, uint32_t port)
{
	return view->topo->ports[port].number && !view->nodes[view_node_of(view, port)].forgotten;
}

enum sm_membership view_membership(const struct view *view, const struct sm_partition *partition,
				   uint32_t port)
{
	return sm_partition_membership(partition, view->topo->ports[port].guid,
				       view->topo->nodes[view_node_of(view, port)].type,
				       port == view->snapshot->local_port);
}

bool view_may_talk(const struct view *view, const struct sm_partition *partition, uint32_t a,
		   uint32_t b)
{
	enum sm_membership first = view_membership(view, partition, a);
	enum sm_membership second = view_membership(view, partition, b);

	return first && second && ((first | second) & SM_MEMBER_FULL);
}

const char *membership_name(enum sm_membership membership)
{
	static const char *const names[] = { "none", "limited", "full", "both" };

	return names[membership];
}

const char *view_type_name(const struct view *view, uint32_t node)
{
	if (view->topo->nodes[node].type == IB_NODE_ROUTER)
		return "router";
	return topo_is_switch(view->topo, node) ? "switch" : "adapter";
}

struct view_label view_port_label(const struct view *view, uint32_t port)
{
	struct view_label label;

	snprintf(label.text, sizeof(label.text), "%s:%u",
		 view->nodes[view_node_of(view, port)].name, view->topo->ports[port].number);
	return label;
}

uint32_t view_match_port(const struct topo *from, uint32_t port, const struct topo *to)
{
	uint32_t node;

	if (port == TOPO_NONE)
		return TOPO_NONE;
	node = topo_find_node(to, from->nodes[from->ports[port].node].guid);
	if (node == TOPO_NONE || from->ports[port].number > to->nodes[node].port_count)
		return TOPO_NONE;
	return topo_port_index(to, node, from->ports[port].number);
}

/* The host's name would not tell its adapters apart, so those go by their descriptions. */
static char *make_name(const struct view *view, uint32_t node)
{
	const struct topo_node *own = &view->topo->nodes[node];
	const char *name = map_get_pointer(&view->snapshot->policy->node_names, own->guid);
	uint32_t host = view->hosts.host_of_node[node];
	char usual[IB_DESCRIPTION_SIZE + 1], escaped[sizeof(struct view_label) - sizeof(":255")];

	if (!name && host != TOPO_NONE && view->hosts.hosts[host].adapter_count > 1)
		name = own->description;
	return strdup(text_escape(escaped, sizeof(escaped),
				  name ?: topo_node_name(view->topo, node, usual)));
}

static int name_nodes(struct view *view)
{
	for (uint32_t node = 0; node < view->topo->node_count; node++) {
		view->nodes[node].name = make_name(view, node);
		view->nodes[node].inner =
			!topo_is_switch(view->topo, node) &&
			strstr(view->topo->nodes[node].description, "Aggregation Node");
		if (!view->nodes[node].name)
			return -ENOMEM;
	}
	return 0;
}

/* A bit for each enum ib_speed. */
static unsigned allowed_speeds(const struct view *view, uint32_t port)
{
	const struct ib_port_info *info = &view_port(view, port)->info;
	const struct ib_port_info *capable =
		&view_port(view, topo_end_port(view->topo, port))->info;
	uint32_t capabilities = be32toh(capable->capabilities);
	unsigned speeds = 1U << IB_SDR | (ib_get(info, IB_PI_SPEED_SUPPORTED) &
					  ib_get(info, IB_PI_SPEED_ENABLED) & 7U);

	if (capabilities & IB_CAP_EXTENDED_SPEEDS)
		speeds |= (unsigned)(ib_get(info, IB_PI_EXT_SUPPORTED) &
				     ib_get(info, IB_PI_EXT_ENABLED))
			  << IB_FDR;
	if ((capabilities & IB_CAP_MASK2) &&
	    (be16toh(capable->capabilities2) & IB_CAP2_EXTENDED_SPEEDS_2) &&
	    (ib_get(info, IB_PI_EXT2_SUPPORTED) & ib_get(info, IB_PI_EXT2_ENABLED)))
		speeds |= 1U << IB_XDR;
	return speeds;
}

static unsigned allowed_widths(const struct view *view, uint32_t port)
{
	return view_port(view, port)->info.width_supported &
	       view_port(view, port)->info.width_enabled;
}

static void find_what_is_due(const struct view *view, struct view_link *link)
{
	uint32_t a = link->ends[0], b = link->ends[1];
	uint32_t planned =
		view->expected ? view_match_port(view->topo, a, view->expected) : TOPO_NONE;
	unsigned widths = allowed_widths(view, a) & allowed_widths(view, b);

	link->expected = planned != TOPO_NONE &&
			 view_match_port(view->expected, view->expected->ports[planned].peer,
					 view->topo) == b;
	if (link->expected) {
		link->due_lanes = view->expected->ports[planned].lanes;
		link->due_speed = view->expected->ports[planned].speed;
		return;
	}
	for (unsigned bit = 1; bit <= widths; bit <<= 1)
		link->due_lanes = (uint8_t)MAX(link->due_lanes, ib_width_to_lanes(widths & bit));
	link->due_speed =
		(uint8_t)(31 - __builtin_clz(allowed_speeds(view, a) & allowed_speeds(view, b)));
}

static enum link_state state_of(const struct view *view, uint32_t a, uint32_t b)
{
	uint32_t flags = view_port(view, a)->flags | view_port(view, b)->flags;

	if (flags & SM_PORT_DISABLED)
		return LINK_DISABLED;
	if (flags & SM_PORT_DAMPED)
		return LINK_FLAPPING;
	/* A manager that has restarted has never seen the cable of a port that it disabled. */
	if (view_port(view, a)->last_peer != b)
		return view_port_is_off(view, a) || view_port_is_off(view, b) ? LINK_DISABLED
									      : LINK_MISSING;
	if (view_port(view, a)->peer != b)
		return LINK_DOWN;
	if (flags & SM_PORT_DRAINED)
		return LINK_DRAINED;
	return view_port_state(view, a) == IB_PORT_ACTIVE &&
			       view_port_state(view, b) == IB_PORT_ACTIVE
		       ? LINK_ACTIVE
		       : LINK_WAITING;
}

static void add_link(struct view *view, uint32_t a, uint32_t b)
{
	struct view_link *link = &view->links[view->link_count];
	const struct sm_port *own = view_port(view, a);

	*link = (struct view_link){ { a, b }, .state = state_of(view, a, b) };
	view->link_of_port[a] = view->link_of_port[b] = view->link_count++;
	find_what_is_due(view, link);
	if (own->peer != b)
		return;
	link->lanes = (uint8_t)MAX(ib_width_to_lanes(own->info.width_active), 1);
	link->speed = sm_port_speed(own, view_port(view, topo_end_port(view->topo, a)));
}

static bool is_forgotten(const struct view *view, const struct map *forgotten, uint32_t port)
{
	uintptr_t downs;

	return map_get(forgotten, port, &downs) && downs == view_port(view, port)->link_downs;
}

/* A cable that was pulled counts until either of its ports gets another. */
static void find_links(struct view *view, const struct map *forgotten)
{
	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		const struct sm_port *own = view_port(view, port);
		uint32_t peer = own->last_peer;

		if (peer == TOPO_NONE || peer <= port || view_port(view, peer)->last_peer != port)
			continue;
		if (own->peer == peer || !is_forgotten(view, forgotten, port))
			add_link(view, port, peer);
	}
}

static void find_missing_links(struct view *view)
{
	const struct topo *expected = view->expected;

	for (uint32_t port = 0; expected && port < expected->port_count; port++) {
		uint32_t a = view_match_port(expected, port, view->topo);
		uint32_t b = view_match_port(expected, expected->ports[port].peer, view->topo);

		if (a != TOPO_NONE && b != TOPO_NONE && !view_link_at(view, a) &&
		    !view_link_at(view, b))
			add_link(view, a, b);
	}
}

static void finish_nodes(struct view *view)
{
	for (uint32_t node = 0; node < view->topo->node_count; node++)
		view->nodes[node].forgotten = !view_is_present(view, node);
	for (uint32_t i = 0; i < view->link_count; i++) {
		uint32_t *ends = view->links[i].ends, first = ends[0];
		struct view_node *a = &view->nodes[view_node_of(view, ends[0])];
		struct view_node *b = &view->nodes[view_node_of(view, ends[1])];

		a->forgotten = b->forgotten = false;
		if (a->tier < b->tier) {
			ends[0] = ends[1];
			ends[1] = first;
		}
	}
}

static void take_census(struct view *view)
{
	for (uint32_t i = 0; i < view->link_count; i++)
		view->links_by_state[view->links[i].state]++;
	for (uint32_t node = 0; node < view->topo->node_count; node++)
		view->switch_count +=
			view_is_present(view, node) && topo_is_switch(view->topo, node);
	for (uint32_t i = 0; i < view->hosts.count; i++) {
		const struct topo_host *host = &view->hosts.hosts[i];
		uint32_t before = view->adapter_count;

		for (uint32_t k = 0; k < host->adapter_count; k++)
			view->adapter_count += view_is_present(view, host->adapters[k]) &&
					       !view->nodes[host->adapters[k]].inner;
		view->host_count += view->adapter_count > before;
	}
}

struct view *view_create(struct sm_snapshot *snapshot, const struct topo *expected,
			 const struct map *forgotten)
{
	const struct topo *topo = snapshot->topo;
	struct view *view = malloc(sizeof(*view));

	if (!view)
		return NULL;
	*view = (struct view){
		.snapshot = sm_snapshot_hold(snapshot),
		.topo = topo,
		.expected = expected,
		.nodes = calloc(topo->node_count + 1, sizeof(*view->nodes)),
		.links = calloc(topo->port_count / 2 + 1, sizeof(*view->links)),
		.link_of_port = calloc(topo->port_count + 1, sizeof(uint32_t)),
	};
	if (!view->nodes || !view->links || !view->link_of_port ||
	    topo_hosts_build(topo, &view->hosts) || name_nodes(view))
		goto err_destroy;
	memset(view->link_of_port, 0xff, topo->port_count * sizeof(uint32_t));
	find_links(view, forgotten);
	find_missing_links(view);
	if (view_assign_tiers(view))
		goto err_destroy;
	finish_nodes(view);
	take_census(view);
	return view;

err_destroy:
	view_destroy(view);
	return NULL;
}

void view_destroy(struct view *view)
{
	if (!view)
		return;
	for (uint32_t node = 0; view->nodes && node < view->topo->node_count; node++)
		free(view->nodes[node].name);
	topo_hosts_free(&view->hosts);
	sm_snapshot_release(view->snapshot);
	free(view->link_of_port);
	free(view->links);
	free(view->nodes);
	free(view);
}
