/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What an operator asks of the manager. It does the work in a sweep that starts at once. */
#include "console/api/api.h"

#include "sm/db/smdb.h"

static void accept_change(struct http_call *call)
{
	const struct console *console = call->context;

	http_reply_json(call, 202, json_pack("{sI}", "sweeps", (json_int_t)console->stats.sweeps));
}

void api_post_sweep(struct http_call *call)
{
	struct console *console = call->context;

	if (!console_view(call))
		return;
	smdb_add_event(console->db, "operator", 0, 0, "a full sweep has been asked for");
	sm_request(console->sm, SM_REQUEST_SWEEP);
	console_announce_change(console);
	accept_change(call);
}

void api_post_reload(struct http_call *call)
{
	struct console *console = call->context;
	struct error error;

	if (sm_reload(console->sm, NULL, &error))
		http_fail(call, 422, "the old policy stays: %s", error.message);
	else if (console_load_expected(console, &error))
		http_fail(call, 422, "the old expected topology stays: %s", error.message);
	else
		accept_change(call);
}

void api_post_mode(struct http_call *call)
{
	static const char *const modes[] = {
		[SM_MODE_NORMAL] = "normal",
		[SM_MODE_DRAINED] = "drained",
		[SM_MODE_DISABLED] = "disabled",
		NULL,
	};
	struct console *console = call->context;
	const struct view *view = console->view;
	uint32_t port = api_named_port(call);
	int mode = port == TOPO_NONE ? -1 : api_body_choice(call, "mode", modes);
	const struct topo_port *own;

	if (mode < 0)
		return;
	own = &view->topo->ports[port];
	if (mode == SM_MODE_DISABLED && !topo_is_switch(view->topo, own->node))
		http_fail(call, 409,
			  "nothing could switch an adapter's port on again; disable the switch's "
			  "end");
	else if (mode == SM_MODE_DISABLED &&
		 view_port(view, port)->peer == view->snapshot->local_port)
		http_fail(call, 409, "%s is the manager's own link",
			  view_port_label(view, port).text);
	else if (sm_set_port_mode(console->sm, view->topo->nodes[own->node].guid, own->number,
				  (enum sm_port_mode)mode))
		http_reply_json(call, 503, NULL);
	else
		accept_change(call);
}

void api_post_forget(struct http_call *call)
{
	struct console *console = call->context;
	const struct view *view = console->view;
	uint32_t port = api_named_port(call);
	const struct view_link *link;

	if (port == TOPO_NONE)
		return;
	link = view_link_at(view, port);
	if (!link || link->state != LINK_DOWN) {
		http_fail(call, 409, "%s has no link that is down",
			  view_port_label(view, port).text);
		return;
	}
	if (link->expected) {
		http_fail(call, 409,
			  "the expected topology has the link at %s; remove it there, and reload",
			  view_port_label(view, port).text);
		return;
	}
	port = MIN(link->ends[0], link->ends[1]);
	if (map_put(&console->forgotten, port, view_port(view, port)->link_downs)) {
		http_reply_json(call, 503, NULL);
		return;
	}
	console->view_is_stale = true;
	console_announce_change(console);
	http_reply_json(call, 200, json_object());
}
