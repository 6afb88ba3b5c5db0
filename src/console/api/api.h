/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The handlers of /api/v1, and the JSON that they share. openapi.yaml describes both. */
#pragma once

#include "console/state.h"

/* json.c */

json_t *api_pkey(uint16_t pkey);
json_t *api_gid(const uint8_t gid[16]);

/* From a field of a MAD, which need not be terminated. */
json_t *api_field_text(const char *field, size_t size);

/* Which port is meant: `node`, `name` and `port`. JSON's null for TOPO_NONE. */
json_t *api_place(const struct view *view, uint32_t port);

/* The same for a port GUID, with `guid`. A port that has never been seen has that alone. */
json_t *api_place_of_guid(const struct view *view, uint64_t guid);

json_t *api_node(const struct view *view, uint32_t node);
json_t *api_port(const struct console *console, uint32_t port);

/* Seen from `from`, which is one of its ends. */
json_t *api_link(const struct console *console, const struct view_link *link, uint32_t from);

/* The share of the link's rate that its busier direction uses. */
double api_link_load(const struct console *console, const struct view_link *link);
uint64_t api_link_errors(const struct console *console, const struct view_link *link);

/* The part of a list that `offset` and `limit` ask for. */
struct api_page {
	uint64_t offset, limit, total;
	json_t *items;
};

/* Answers a bad request itself. */
bool api_page_start(struct api_page *page, struct http_call *call);

/* Counts an item, and says whether to append it. */
bool api_page_wants(struct api_page *page);
void api_page_reply(struct api_page *page, struct http_call *call, const char *name);

/* Answers with the status that suits `rc`. */
void api_fail(struct http_call *call, int rc, const struct error *error);

/* The port that the path names; or TOPO_NONE, having answered. */
uint32_t api_named_port(struct http_call *call);

/* The index in `words`, which end with NULL, of the body's member `name`; or -1, having answered.
 */
int api_body_choice(struct http_call *call, const char *name, const char *const *words);

/* status.c */
json_t *api_status(const struct console *console);
void api_get_status(struct http_call *call);
void api_get_problems(struct http_call *call);

/* subnet.c */
void api_get_nodes(struct http_call *call);
void api_get_node(struct http_call *call);
void api_get_ports(struct http_call *call);
void api_get_port(struct http_call *call);
void api_get_counters(struct http_call *call);
void api_get_links(struct http_call *call);

/* map.c */
void api_get_map(struct http_call *call);
void api_get_traffic(struct http_call *call);

/* path.c */
void api_get_path(struct http_call *call);

/* records.c */
void api_get_partitions(struct http_call *call);
void api_get_groups(struct http_call *call);
void api_get_services(struct http_call *call);

/* events.c */
void api_get_events(struct http_call *call);
void api_get_stream(struct http_call *call);

/* Sends the streams what is new, and the status anyway if `heartbeat`. Says whether more waits. */
bool api_feed_streams(struct console *console, bool heartbeat);

/* changes.c */
void api_post_sweep(struct http_call *call);
void api_post_reload(struct http_call *call);
void api_post_mode(struct http_call *call);
void api_post_forget(struct http_call *call);

/* cable.c */
void api_post_cable(struct http_call *call);
void api_end_cable_job(struct console *console);

/* storage.c */
void api_get_storage(struct http_call *call);
void api_post_storage_preview(struct http_call *call);
void api_post_storage(struct http_call *call);
