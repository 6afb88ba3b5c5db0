/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The way that the installed tables send a packet from one end port to another. */
#include "console/api/api.h"

enum {
	HOPS_MAX = 64
};

struct trace {
	const struct console *console;
	json_t *links;
	struct error fault; /* empty if the packet arrives */
	uint32_t mbps, mtu;
};

/* The port by which the switch forwards the LID; or TOPO_NONE, with the fault. */
static uint32_t forward(struct trace *trace, uint32_t node, uint16_t lid)
{
	const struct view *view = trace->console->view;
	uint8_t number = sm_node_route(&view->snapshot->nodes[node], lid);

	if (number && number <= view->topo->nodes[node].port_count)
		return topo_port_index(view->topo, node, number);
	error_set(&trace->fault, 0, "%s has no route to LID %u", view->nodes[node].name, lid);
	return TOPO_NONE;
}

/* The port at the cable's other end; or TOPO_NONE, with the fault. */
static uint32_t cross(struct trace *trace, uint32_t port)
{
	const struct view *view = trace->console->view;
	const struct view_link *link = view_link_at(view, port);

	if (link)
		json_array_append_new(trace->links, api_link(trace->console, link, port));
	if (!link || !link->lanes) {
		error_set(&trace->fault, 0, "the link at %s is down",
			  view_port_label(view, port).text);
		return TOPO_NONE;
	}
	if (view_port_state(view, port) != IB_PORT_ACTIVE ||
	    view_port_state(view, link_other_end(link, port)) != IB_PORT_ACTIVE) {
		error_set(&trace->fault, 0, "the link at %s is up, but not active",
			  view_port_label(view, port).text);
		return TOPO_NONE;
	}
	trace->mbps = MIN(trace->mbps, ib_link_mbps(link->lanes, link->speed));
	trace->mtu = MIN(trace->mtu, view_port_mtu(view, port));
	return link_other_end(link, port);
}

static void walk(struct trace *trace, uint32_t from, uint32_t to)
{
	const struct view *view = trace->console->view;
	uint32_t at = from;

	for (unsigned hops = 0; at != TOPO_NONE && topo_end_port(view->topo, at) != to; hops++) {
		uint32_t node = view_node_of(view, at);
		bool on_switch = topo_is_switch(view->topo, node);

		if (hops == HOPS_MAX || (hops && !on_switch)) {
			error_set(&trace->fault, 0, "the tables lead to %s instead",
				  view_port_label(view, at).text);
			return;
		}
		if (on_switch)
			at = forward(trace, node, view->topo->ports[to].lid);
		if (at != TOPO_NONE)
			at = cross(trace, at);
	}
}

static json_t *shared_partitions(const struct view *view, uint32_t from, uint32_t to)
{
	const struct sm_partitions *partitions = &view->snapshot->policy->partitions;
	json_t *keys = json_array();

	for (size_t i = 0; i < partitions->count; i++) {
		if (view_may_talk(view, &partitions->items[i], from, to))
			json_array_append_new(keys, api_pkey(partitions->items[i].pkey));
	}
	return keys;
}

static json_t *end_json(const struct view *view, uint32_t port)
{
	json_t *end = api_place(view, port);

	json_object_set_new(end, "lid", json_integer(view->topo->ports[port].lid));
	return end;
}

static json_t *path_json(const struct console *console, const uint32_t ends[2])
{
	const struct view *view = console->view;
	struct trace trace = { console, json_array(), .mbps = UINT32_MAX, .mtu = UINT32_MAX };
	json_t *partitions = shared_partitions(view, ends[0], ends[1]);
	bool measured;

	for (size_t i = 0; i < 2; i++) {
		if (!view->topo->ports[ends[i]].lid)
			error_set(&trace.fault, 0, "%s is unreachable, and has no LID",
				  view->nodes[view_node_of(view, ends[i])].name);
	}
	if (!*trace.fault.message)
		walk(&trace, ends[0], ends[1]);
	measured = !*trace.fault.message && json_array_size(trace.links);
	if (!*trace.fault.message && !json_array_size(partitions) && ends[0] != ends[1])
		error_set(&trace.fault, 0,
			  "the two share no partition in which one is a full member");
	return json_pack("{so so sb so so so so so}", "from", end_json(view, ends[0]), "to",
			 end_json(view, ends[1]), "reachable", !*trace.fault.message, "fault",
			 *trace.fault.message ? json_escaped(trace.fault.message) : json_null(),
			 "gbps", measured ? json_real(trace.mbps / 1e3) : json_null(), "mtu",
			 measured ? json_integer(trace.mtu) : json_null(), "partitions", partitions,
			 "links", trace.links);
}

void api_get_path(struct http_call *call)
{
	const char *names[] = { http_query(call, "from"), http_query(call, "to") };
	const struct view *view = console_view(call);
	struct error error;
	uint32_t ends[2];

	if (!view)
		return;
	if (!names[0] || !names[1]) {
		http_fail(call, 400, "name both ends: /api/v1/path?from=h0&to=h1");
		return;
	}
	for (size_t i = 0; i < 2; i++) {
		int rc = view_find_end_port(view, names[i], &ends[i], &error);

		if (rc) {
			api_fail(call, rc, &error);
			return;
		}
	}
	http_reply_json(call, 200, path_json(call->context, ends));
}
