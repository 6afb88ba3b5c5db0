/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Nodes, ports, links and counters. */
#include "console/api/api.h"

#include <inttypes.h>
#include <string.h>

static bool guid_matches(uint64_t guid, const char *query)
{
	char text[sizeof("0x") + 16];

	if (guid && view_parse_guid(query) == guid)
		return true;
	snprintf(text, sizeof(text), "0x%016" PRIx64, guid);
	/* A shorter one is part of too many GUIDs to be meant as one. */
	return strlen(query) > 5 && strcasestr(text, query);
}

/* 2 for a whole name or a LID, 1 for a part of a name or a GUID, else 0. */
static int relevance(const struct view *view, uint32_t node, const char *query, uint32_t lid_port)
{
	const struct topo_node *own = &view->topo->nodes[node];

	if (!strcasecmp(view->nodes[node].name, query) ||
	    (lid_port != TOPO_NONE && view_node_of(view, lid_port) == node))
		return 2;
	if (strcasestr(view->nodes[node].name, query) || strcasestr(own->description, query) ||
	    guid_matches(own->guid, query))
		return 1;
	topo_for_each_port (port, view->topo, node) {
		if (!topo_is_switch(view->topo, node) &&
		    guid_matches(view->topo->ports[port].guid, query))
			return 1;
	}
	return 0;
}

void api_get_nodes(struct http_call *call)
{
	const struct view *view = console_view(call);
	const char *query, *type;
	struct api_page page;
	uint32_t lid_port;

	if (!view)
		return;
	query = http_query(call, "q") ?: "";
	type = http_query(call, "type");
	if (type && strcmp(type, "switch") != 0 && strcmp(type, "adapter") != 0 &&
	    strcmp(type, "router") != 0) {
		http_fail(call, 400, "type is switch, adapter or router, not '%.60s'", type);
		return;
	}
	if (!api_page_start(&page, call))
		return;
	lid_port = view_find_lid(view, query);
	for (int wanted = 2; wanted; wanted--) {
		for (uint32_t node = 0; node < view->topo->node_count; node++) {
			if (!view->nodes[node].forgotten &&
			    (!type || !strcmp(type, view_type_name(view, node))) &&
			    relevance(view, node, query, lid_port) == wanted &&
			    api_page_wants(&page))
				json_array_append_new(page.items, api_node(view, node));
		}
	}
	api_page_reply(&page, call, "nodes");
}

void api_get_node(struct http_call *call)
{
	const struct view *view = console_view(call);
	json_t *json, *ports;
	struct error error;
	uint32_t node;
	int rc;

	if (!view)
		return;
	rc = view_find_node(view, call->argument, &node, &error);
	if (rc) {
		api_fail(call, rc, &error);
		return;
	}
	json = api_node(view, node);
	ports = json_array();
	topo_for_each_port (port, view->topo, node)
		json_array_append_new(ports, api_port(call->context, port));
	json_object_set_new(json, "ports", ports);
	http_reply_json(call, 200, json);
}

void api_get_ports(struct http_call *call)
{
	const struct view *view = console_view(call);
	struct api_page page;

	if (!view || !api_page_start(&page, call))
		return;
	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		if (view_lists_port(view, port) && api_page_wants(&page))
			json_array_append_new(page.items, api_port(call->context, port));
	}
	api_page_reply(&page, call, "ports");
}

void api_get_port(struct http_call *call)
{
	uint32_t port = api_named_port(call);

	if (port != TOPO_NONE)
		http_reply_json(call, 200, api_port(call->context, port));
}

static json_t *history_json(const struct history *history, enum history_span span, uint32_t port)
{
	json_t *samples = json_array();

	for (size_t frame = 0; frame < history->spans[span].count; frame++) {
		int64_t time_ms;
		const struct history_sample *sample =
			history_sample(history, span, frame, port, &time_ms);

		if (sample)
			json_array_append_new(
				samples,
				json_pack("{sI sf sf sf sf}", "time_ms", (json_int_t)time_ms,
					  "sent_bytes_per_s", sample->sent_bytes_per_s,
					  "received_bytes_per_s", sample->received_bytes_per_s,
					  "wait_ticks_per_s", sample->wait_ticks_per_s, "errors",
					  sample->errors));
	}
	return samples;
}

void api_get_counters(struct http_call *call)
{
	const struct history *history = &((struct console *)call->context)->history;
	const char *span = http_query(call, "span") ?: "fine";
	uint32_t port = api_named_port(call);
	const struct sm_port_counters *counters;
	json_t *totals, *saturated;

	if (port == TOPO_NONE)
		return;
	if (strcmp(span, "fine") != 0 && strcmp(span, "coarse") != 0) {
		http_fail(call, 400, "span is fine or coarse, not '%.60s'", span);
		return;
	}
	counters = history_totals(history, port);
	totals = counters ? json_object() : json_null();
	saturated = json_array();
	for (unsigned i = 0; counters && i < SM_COUNTER_COUNT; i++) {
		json_object_set_new(totals, sm_counter_name(i),
				    json_integer((json_int_t)MIN(counters->totals[i], INT64_MAX)));
		if (counters->saturated >> i & 1)
			json_array_append_new(saturated, json_string(sm_counter_name(i)));
	}
	http_reply_json(
		call, 200,
		json_pack(
			"{so so so}", "totals", totals, "saturated", saturated, "history",
			history_json(history, *span == 'f' ? HISTORY_FINE : HISTORY_COARSE, port)));
}

void api_get_links(struct http_call *call)
{
	const char *name = http_query(call, "state");
	const struct view *view = console_view(call);
	enum link_state state = 0;
	struct api_page page;

	if (!view)
		return;
	while (name && state < LINK_STATE_COUNT && strcmp(name, link_state_name(state)) != 0)
		state++;
	if (state == LINK_STATE_COUNT) {
		http_fail(call, 400,
			  "state is active, waiting, down, missing, drained, disabled or flapping, "
			  "not '%.60s'",
			  name);
		return;
	}
	if (!api_page_start(&page, call))
		return;
	for (uint32_t i = 0; i < view->link_count; i++) {
		const struct view_link *link = &view->links[i];

		if ((!name || link->state == state) && api_page_wants(&page))
			json_array_append_new(page.items,
					      api_link(call->context, link, link->ends[0]));
	}
	api_page_reply(&page, call, "links");
}
