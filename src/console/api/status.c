/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Is the subnet healthy, and if not, why? */
#include "console/api/api.h"

#include "base/clock.h"
#include "sm/db/smdb.h"

static json_t *managers_json(const struct view *view)
{
	json_t *managers = json_array();

	for (size_t i = 0; i < view->snapshot->manager_count; i++) {
		const struct sm_peer *peer = &view->snapshot->managers[i];
		json_t *manager = api_place_of_guid(view, peer->guid);

		json_object_set_new(manager, "priority", json_integer(peer->priority));
		json_object_set_new(
			manager, "state",
			json_string(console_state_name(MIN(peer->state, IB_SM_MASTER))));
		json_array_append_new(managers, manager);
	}
	return managers;
}

static json_t *subnet_json(const struct view *view)
{
	json_t *links;

	if (!view)
		return json_null();
	links = json_pack("{si}", "total", view->link_count);
	for (size_t state = 0; state < LINK_STATE_COUNT; state++)
		json_object_set_new(links, link_state_name(state),
				    json_integer(view->links_by_state[state]));
	return json_pack("{si si si so so}", "hosts", view->host_count, "adapters",
			 view->adapter_count, "switches", view->switch_count, "links", links,
			 "managers", managers_json(view));
}

static json_t *manager_json(const struct console *console)
{
	const struct sm_stats *stats = &console->stats;

	return json_pack(
		"{ss so ss ss? sb sI sI sf sf sf}", "state", console_state_name(stats->state),
		"port_guid", json_guid(sm_get_device(console->sm)->guid), "version", WEFT_VERSION,
		"engine", stats->engine, "sweeping", stats->sweeping, "sweeps",
		(json_int_t)stats->sweeps, "repairs", (json_int_t)stats->repairs, "last_sweep_s",
		stats->sweep_seconds, "last_repair_s", stats->repair_seconds, "uptime_s",
		clock_seconds_since(console->started_ns));
}

json_t *api_status(const struct console *console)
{
	const struct sm_counter_round *round = console->history.spans[HISTORY_FINE].last;
	json_t *problems = json_object();

	for (size_t severity = 0; severity < SEVERITY_COUNT; severity++)
		json_object_set_new(problems, severity_name(severity),
				    json_integer(console->problems.by_severity[severity]));
	return json_pack("{ss so so so sI sI si sI sb}", "health", console_health(console),
			 "problems", problems, "manager", manager_json(console), "subnet",
			 subnet_json(console->view), "generation", (json_int_t)console->generation,
			 "counter_round", (json_int_t)(round ? round->serial : 0),
			 "counter_interval_ms", console->counter_interval_ms, "last_event",
			 (json_int_t)smdb_last_event_id(console->db), "cable_actions",
			 console->options->cable_command != NULL);
}

void api_get_status(struct http_call *call)
{
	json_t *status = api_status(call->context);

	json_object_set_new(status, "has_token", json_boolean(call->has_token));
	http_reply_json(call, 200, status);
}

static json_t *problem_json(const struct view *view, const struct problem *problem)
{
	const struct view_link *link =
		problem->port == TOPO_NONE ? NULL : view_link_at(view, problem->port);

	return json_pack(
		"{ss ss ss so so so}", "kind", problem_kind_name(problem->kind), "severity",
		severity_name(problem->severity), "text", problem->text, "node",
		problem->node == TOPO_NONE ? json_null()
					   : json_guid(view->topo->nodes[problem->node].guid),
		"at", api_place(view, problem->port), "peer",
		api_place(view, link ? link_other_end(link, problem->port) : TOPO_NONE));
}

void api_get_problems(struct http_call *call)
{
	const struct console *console = call->context;
	struct api_page page;

	if (!console_view(call) || !api_page_start(&page, call))
		return;
	for (size_t i = 0; i < console->problems.count; i++) {
		if (api_page_wants(&page))
			json_array_append_new(
				page.items,
				problem_json(console->view, &console->problems.items[i]));
	}
	api_page_reply(&page, call, "problems");
}
