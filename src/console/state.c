/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/state.h"

#include "base/clock.h"
#include "sm/db/smdb.h"
#include "topo/load.h"

const char *console_state_name(enum ib_sm_state state)
{
	static const char *const names[] = { "not-active", "discovering", "standby", "master" };

	return names[state];
}

const char *console_health(const struct console *console)
{
	if (!console->view)
		return "unknown";
	if (console->problems.by_severity[SEVERITY_CRITICAL])
		return "critical";
	return console->problems.by_severity[SEVERITY_WARNING] ? "degraded" : "healthy";
}

static void drop_caches(struct console *console, enum console_cache first)
{
	for (size_t i = first; i < CACHE_COUNT; i++) {
		http_body_release(console->caches[i]);
		console->caches[i] = NULL;
	}
}

/* These three return whether anything has changed. */

static bool refresh_view(struct console *console)
{
	struct sm_snapshot *snapshot =
		console->stats.state == IB_SM_MASTER ? sm_get_snapshot(console->sm) : NULL;
	bool changed = console->view_is_stale ||
		       snapshot != (console->view ? console->view->snapshot : NULL);

	if (changed) {
		view_destroy(console->view);
		console->view =
			snapshot ? view_create(snapshot, console->expected, &console->forgotten)
				 : NULL;
		console->view_is_stale = false;
		console->generation++;
		drop_caches(console, CACHE_MAP);
	}
	sm_snapshot_release(snapshot);
	return changed;
}

static bool refresh_counters(struct console *console)
{
	struct sm_counter_round *round = sm_poller_latest(console->poller);
	bool changed = round && round != console->history.spans[HISTORY_FINE].last;

	if (changed) {
		history_add(&console->history, round,
			    clock_wall_ms() - (int64_t)(clock_now_ms() - round->finished_ms));
		drop_caches(console, CACHE_TRAFFIC);
	}
	sm_counter_round_release(round);
	return changed;
}

static bool refresh_stats(struct console *console)
{
	const struct sm_stats *stats = &console->stats;
	enum ib_sm_state state = stats->state;
	unsigned troubles = console->troubles;

	sm_get_stats(console->sm, &console->stats);
	console->troubles = (stats->sweeps && !stats->subnet_up ? TROUBLE_UNFINISHED : 0) |
			    (smdb_is_failing(console->db) ? TROUBLE_DATABASE : 0);
	return state != stats->state || troubles != console->troubles;
}

void console_refresh(struct console *console)
{
	bool changed = refresh_stats(console);

	changed |= refresh_view(console);
	changed |= refresh_counters(console);
	if (!changed)
		return;
	console->revision++;
	if (console->view)
		problems_find(&console->problems, console->view, &console->history,
			      console->troubles);
	else
		problems_free(&console->problems);
}

void console_free_state(struct console *console)
{
	drop_caches(console, CACHE_MAP);
	problems_free(&console->problems);
	history_free(&console->history);
	view_destroy(console->view);
	map_clear(&console->forgotten);
	topo_destroy(console->expected);
}

int console_load_expected(struct console *console, struct error *error)
{
	struct topo *topo;
	int rc;

	if (!console->options->expected_topology)
		return 0;
	rc = topo_load(console->options->expected_topology, &topo, error);
	if (rc)
		return rc;
	/* The view borrows the old one. */
	view_destroy(console->view);
	console->view = NULL;
	console->view_is_stale = true;
	topo_destroy(console->expected);
	console->expected = topo;
	return 0;
}

const struct view *console_view(struct http_call *call)
{
	const struct console *console = call->context;

	if (console->view)
		return console->view;
	if (console->stats.state == IB_SM_STANDBY || console->stats.state == IB_SM_NOT_ACTIVE)
		http_fail(call, 503, "this manager is %s; ask the master's console",
			  console_state_name(console->stats.state));
	else
		http_fail(call, 503, "the manager has not yet swept the subnet");
	return NULL;
}

struct http_body *console_cached(struct console *console, enum console_cache cache,
				 void (*write)(const struct console *console, FILE *out))
{
	struct http_body *body = console->caches[cache];

	if (!body) {
		body = http_body_create();
		if (body)
			write(console, body->out);
		body = console->caches[cache] = http_body_finish(body);
	}
	return http_body_hold(body);
}
