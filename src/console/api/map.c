/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The whole subnet in few bytes, for drawing it. Both answers are made once and shared. */
#include "console/api/api.h"

#include <inttypes.h>

static void write_map(const struct console *console, FILE *out)
{
	const struct view *view = console->view;
	const struct topo *topo = view->topo;

	fprintf(out, "{\"generation\":%" PRIu64 ",\"nodes\":[", console->generation);
	for (uint32_t node = 0; node < topo->node_count; node++) {
		const struct view_node *own = &view->nodes[node];
		json_t *json = json_pack("{so ss si sb sb}", "guid",
					 json_guid(topo->nodes[node].guid), "name", own->name,
					 "tier", own->tier, "present", view_is_present(view, node),
					 "hidden", own->inner || own->forgotten);

		fputs(node ? "," : "", out);
		json_dumpf(json ?: json_null(), out, JSON_COMPACT | JSON_ENCODE_ANY);
		json_decref(json);
	}
	fputs("],\"links\":[", out);
	for (uint32_t i = 0; i < view->link_count; i++) {
		const struct view_link *link = &view->links[i];
		const struct topo_port *a = &topo->ports[link->ends[0]],
				       *b = &topo->ports[link->ends[1]];

		fprintf(out, "%s[%u,%u,%u,%u,\"%s\",%s]", i ? "," : "", a->node, a->number, b->node,
			b->number, link_state_name(link->state),
			link_is_narrow(link) || link_is_slow(link) ? "true" : "false");
	}
	fputs("]}\n", out);
}

static bool has_rising_errors(const struct console *console, const struct view_link *link)
{
	return history_rising(&console->history, link->ends[0]) ||
	       history_rising(&console->history, link->ends[1]);
}

static void write_traffic(const struct console *console, FILE *out)
{
	const struct view *view = console->view;
	const char *comma = "";

	fprintf(out, "{\"generation\":%" PRIu64 ",\"links\":[", console->generation);
	for (uint32_t i = 0; i < view->link_count; i++) {
		double load = api_link_load(console, &view->links[i]);
		uint64_t errors = api_link_errors(console, &view->links[i]);

		if (load < 0.0001 && !errors)
			continue;
		fprintf(out, "%s[%u,%.4f,%" PRIu64 ",%s]", comma, i, load, errors,
			has_rising_errors(console, &view->links[i]) ? "true" : "false");
		comma = ",";
	}
	fputs("]}\n", out);
}

void api_get_map(struct http_call *call)
{
	if (console_view(call))
		http_reply(call, 200, HTTP_TYPE_JSON,
			   console_cached(call->context, CACHE_MAP, write_map));
}

void api_get_traffic(struct http_call *call)
{
	if (console_view(call))
		http_reply(call, 200, HTTP_TYPE_JSON,
			   console_cached(call->context, CACHE_TRAFFIC, write_traffic));
}
