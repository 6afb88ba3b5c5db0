/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The objects that several answers share, and the reading of what several requests share. */
#include "console/api/api.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
	PAGE_USUAL = 1000,
	PAGE_MAX = 10000,
};

json_t *api_pkey(uint16_t pkey)
{
	return json_sprintf("0x%04x", pkey);
}

json_t *api_gid(const uint8_t gid[16])
{
	char text[INET6_ADDRSTRLEN];

	return json_string(inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

json_t *api_field_text(const char *field, size_t size)
{
	char text[256];

	snprintf(text, sizeof(text), "%.*s", (int)size, field);
	return json_escaped(text);
}

json_t *api_place(const struct view *view, uint32_t port)
{
	uint32_t node;

	if (port == TOPO_NONE)
		return json_null();
	node = view_node_of(view, port);
	return json_pack("{so ss si}", "node", json_guid(view->topo->nodes[node].guid), "name",
			 view->nodes[node].name, "port", view->topo->ports[port].number);
}

json_t *api_place_of_guid(const struct view *view, uint64_t guid)
{
	uint32_t port = view_port_of_guid(view, guid);
	json_t *place = port == TOPO_NONE ? json_object() : api_place(view, port);

	json_object_set_new(place, "guid", json_guid(guid));
	return place;
}

json_t *api_node(const struct view *view, uint32_t node)
{
	const struct topo_node *own = &view->topo->nodes[node];

	return json_pack("{so ss so ss si sb si si so si si}", "guid", json_guid(own->guid), "name",
			 view->nodes[node].name, "description", json_escaped(own->description),
			 "type", view_type_name(view, node), "tier", view->nodes[node].tier,
			 "present", view_is_present(view, node), "lid",
			 view->topo->ports[view_first_port(view, node)].lid, "port_count",
			 own->port_count, "system_guid", json_guid(own->system_guid), "vendor_id",
			 own->vendor_id, "device_id", own->device_id);
}

double api_link_load(const struct console *console, const struct view_link *link)
{
	double most = 0;

	if (!link->lanes)
		return 0;
	for (size_t end = 0; end < 2; end++) {
		const struct history_sample *sample =
			history_latest(&console->history, link->ends[end]);

		if (sample)
			most = MAX(most,
				   MAX(sample->sent_bytes_per_s, sample->received_bytes_per_s));
	}
	return most * 8 / 1e6 / ib_link_mbps(link->lanes, link->speed);
}

uint64_t api_link_errors(const struct console *console, const struct view_link *link)
{
	uint64_t sum = 0;

	for (size_t end = 0; end < 2; end++) {
		const struct sm_port_counters *totals =
			history_totals(&console->history, link->ends[end]);

		sum += totals ? history_cable_errors(totals) : 0;
	}
	return sum;
}

static json_t *rate_json(unsigned lanes, enum ib_speed speed)
{
	return lanes ? json_pack("{si ss sf}", "width", lanes, "speed", ib_speed_name(speed),
				 "gbps", ib_link_mbps(lanes, speed) / 1e3)
		     : json_null();
}

json_t *api_link(const struct console *console, const struct view_link *link, uint32_t from)
{
	return json_pack("{so so ss so so sf sI}", "from", api_place(console->view, from), "to",
			 api_place(console->view, link_other_end(link, from)), "state",
			 link_state_name(link->state), "rate", rate_json(link->lanes, link->speed),
			 "due_rate", rate_json(link->due_lanes, link->due_speed), "load",
			 api_link_load(console, link), "errors",
			 (json_int_t)api_link_errors(console, link));
}

static json_t *pkeys_json(const struct sm_pkeys *table)
{
	json_t *keys = json_array();

	for (size_t i = 0; table && i < table->count; i++)
		json_array_append_new(keys, api_pkey(table->keys[i]));
	return keys;
}

json_t *api_port(const struct console *console, uint32_t port)
{
	const struct view *view = console->view;
	const struct topo_port *end = &view->topo->ports[topo_end_port(view->topo, port)];
	const struct view_link *link = view_link_at(view, port);
	const struct sm_port *own = view_port(view, port);
	const char *mode = own->flags & SM_PORT_DRAINED ? "drained" : "normal";
	json_t *json = api_place(view, port);

	json_object_update_new(json,
			       json_pack("{so si si ss ss si si so so}", "guid",
					 json_guid(end->guid), "lid", end->lid, "lmc", end->lmc,
					 "state", view_port_state_name(view, port), "mode",
					 view_port_is_off(view, port) ? "disabled" : mode, "mtu",
					 view_port_mtu(view, port), "link_downs", own->link_downs,
					 "pkeys", pkeys_json(own->pkeys), "link",
					 link ? api_link(console, link, port) : json_null()));
	return json;
}

bool api_page_start(struct api_page *page, struct http_call *call)
{
	*page = (struct api_page){ .limit = PAGE_USUAL };
	if (!http_query_number(call, "offset", &page->offset) ||
	    !http_query_number(call, "limit", &page->limit))
		return false;
	if (page->limit > PAGE_MAX) {
		http_fail(call, 400, "limit is %d at most; offset gives the rest", PAGE_MAX);
		return false;
	}
	page->items = json_array();
	return true;
}

bool api_page_wants(struct api_page *page)
{
	uint64_t index = page->total++;

	return index >= page->offset && index - page->offset < page->limit;
}

void api_page_reply(struct api_page *page, struct http_call *call, const char *name)
{
	http_reply_json(call, 200,
			json_pack("{sI so}", "total", (json_int_t)page->total, name, page->items));
}

void api_fail(struct http_call *call, int rc, const struct error *error)
{
	int status = 500;

	if (rc == -ENOENT)
		status = 404;
	else if (rc == -EINVAL || rc == -ENOTUNIQ)
		status = 400;
	else if (rc == -EPERM || rc == -ENOSPC)
		status = 409;
	http_fail(call, status, "%s", error->message);
}

uint32_t api_named_port(struct http_call *call)
{
	const struct view *view = console_view(call);
	struct error error;
	uint32_t port;
	int rc;

	if (!view)
		return TOPO_NONE;
	rc = view_find_port(view, call->argument, &port, &error);
	if (!rc)
		return port;
	api_fail(call, rc, &error);
	return TOPO_NONE;
}

int api_body_choice(struct http_call *call, const char *name, const char *const *words)
{
	json_t *body = http_json_object(call);
	const char *given = json_string_value(json_object_get(body, name));
	char choices[128] = "";
	int found = -1;

	if (!body)
		return -1;
	for (int i = 0; words[i]; i++) {
		size_t used = strlen(choices);

		if (given && !strcmp(given, words[i]))
			found = i;
		snprintf(choices + used, sizeof(choices) - used, "%s\"%s\"", i ? ", " : "",
			 words[i]);
	}
	json_decref(body);
	if (found < 0)
		http_fail(call, 400, "the body needs \"%s\", as one of %s", name, choices);
	return found;
}
