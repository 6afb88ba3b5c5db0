/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is at which path. */
#include "console/api/api.h"
#include "console/assets.h"
#include "console/cim/cim.h"
#include "console/metrics.h"

#include <string.h>

#define API "/api/v1"

static void send_asset(struct http_call *call, const char *name)
{
	const struct console_asset *asset = console_assets;

	while (asset->name && strcmp(asset->name, name) != 0)
		asset++;
	if (asset->name)
		http_reply_static(call, asset->type, asset->data, asset->size);
	else
		http_fail(call, 404, "the page has no file '%.100s'", name);
}

static void get_page(struct http_call *call)
{
	send_asset(call, "index.html");
}

static void get_asset(struct http_call *call)
{
	send_asset(call, call->argument);
}

static void get_description(struct http_call *call)
{
	send_asset(call, "openapi.json");
}

const struct http_route console_routes[] = {
	{ false, "/", HTTP_LANE_QUICK, get_page },
	{ false, "/page/*", HTTP_LANE_QUICK, get_asset },
	{ false, "/metrics", HTTP_LANE_BULK, metrics_get },
	{ true, "/cimom", HTTP_LANE_BULK, cim_post },

	{ false, API "/openapi.json", HTTP_LANE_QUICK, get_description },
	{ false, API "/status", HTTP_LANE_QUICK, api_get_status },
	{ false, API "/problems", HTTP_LANE_QUICK, api_get_problems },
	{ false, API "/map", HTTP_LANE_QUICK, api_get_map },
	{ false, API "/traffic", HTTP_LANE_QUICK, api_get_traffic },
	{ false, API "/nodes", HTTP_LANE_QUICK, api_get_nodes },
	{ false, API "/nodes/*", HTTP_LANE_QUICK, api_get_node },
	{ false, API "/ports", HTTP_LANE_BULK, api_get_ports },
	{ false, API "/ports/*", HTTP_LANE_QUICK, api_get_port },
	{ false, API "/ports/*/counters", HTTP_LANE_QUICK, api_get_counters },
	{ false, API "/links", HTTP_LANE_BULK, api_get_links },
	{ false, API "/path", HTTP_LANE_QUICK, api_get_path },
	{ false, API "/partitions", HTTP_LANE_BULK, api_get_partitions },
	{ false, API "/multicast", HTTP_LANE_BULK, api_get_groups },
	{ false, API "/services", HTTP_LANE_BULK, api_get_services },
	{ false, API "/events", HTTP_LANE_QUICK, api_get_events },
	{ false, API "/events/stream", HTTP_LANE_QUICK, api_get_stream },
	{ false, API "/storage", HTTP_LANE_QUICK, api_get_storage },

	{ true, API "/sweep", HTTP_LANE_CHANGE, api_post_sweep },
	{ true, API "/reload", HTTP_LANE_CHANGE, api_post_reload },
	{ true, API "/ports/*/mode", HTTP_LANE_CHANGE, api_post_mode },
	{ true, API "/ports/*/cable", HTTP_LANE_CHANGE, api_post_cable },
	{ true, API "/ports/*/forget", HTTP_LANE_CHANGE, api_post_forget },
	{ true, API "/storage", HTTP_LANE_CHANGE, api_post_storage },
	{ true, API "/storage/preview", HTTP_LANE_CHANGE, api_post_storage_preview },
	{ 0 },
};
