/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The manager's events: as a list, and as server-sent events together with the status. */
#include "console/api/api.h"

#include "sm/db/smdb.h"

#include <stdlib.h>

enum {
	EVENTS_USUAL = 100,
	EVENTS_AT_ONCE = 64,
};

struct stream {
	struct list link;
	struct http_call *call;
	uint64_t after_id, revision; /* what it has been sent */
};

static json_t *event_json(const struct smdb_event *event)
{
	return json_pack("{sI sI so so so si}", "id", (json_int_t)event->id, "time_ms",
			 (json_int_t)event->time_ms, "kind", json_escaped(event->kind), "text",
			 json_escaped(event->text), "node",
			 event->node_guid ? json_guid(event->node_guid) : json_null(), "port",
			 event->port_number);
}

void api_get_events(struct http_call *call)
{
	struct smdb *db = ((struct console *)call->context)->db;
	uint64_t limit = EVENTS_USUAL, last = smdb_last_event_id(db), after;
	struct smdb_event events[EVENTS_AT_ONCE];
	json_t *list;

	if (!http_query_number(call, "limit", &limit))
		return;
	after = last - MIN(last, limit);
	if (!http_query_number(call, "after", &after))
		return;
	list = json_array();
	for (size_t count;
	     (count = smdb_list_events(db, after, events, MIN(limit, EVENTS_AT_ONCE)));) {
		for (size_t i = 0; i < count; i++)
			json_array_append_new(list, event_json(&events[i]));
		after = events[count - 1].id;
		limit = MIN(limit, SMDB_EVENTS_MAX) - count;
	}
	http_reply_json(call, 200, json_pack("{so}", "events", list));
}

/* A client that does not read is sent nothing more until it has. It catches up by the IDs. */
static bool feed(struct console *console, struct stream *stream, bool heartbeat)
{
	struct smdb_event events[EVENTS_AT_ONCE];
	size_t count;

	if (http_stream_backlog(stream->call) > HTTP_STREAM_BACKLOG_MAX)
		return false;
	count = smdb_list_events(console->db, stream->after_id, events, EVENTS_AT_ONCE);
	for (size_t i = 0; i < count; i++) {
		http_stream_write(stream->call, "event", events[i].id, event_json(&events[i]));
		stream->after_id = events[i].id;
	}
	if (heartbeat || stream->revision != console->revision)
		http_stream_write(stream->call, "status", 0, api_status(console));
	stream->revision = console->revision;
	return count == EVENTS_AT_ONCE;
}

bool api_feed_streams(struct console *console, bool heartbeat)
{
	bool more = false;

	list_for_each (struct stream, stream, &console->streams, link)
		more |= feed(console, stream, heartbeat);
	return more;
}

static void on_abandoned(struct http_call *call)
{
	struct stream *stream = call->owner;

	((struct console *)call->context)->stream_count--;
	list_remove(&stream->link);
	free(stream);
}

void api_get_stream(struct http_call *call)
{
	struct console *console = call->context;
	const char *resumed = http_header(call, "Last-Event-ID");
	uint64_t last = smdb_last_event_id(console->db), after = last;
	struct stream *stream;

	if (!http_query_number(call, "after", &after))
		return;
	if (resumed)
		after = strtoull(resumed, NULL, 10);
	stream = console->stream_count < HTTP_STREAMS_MAX ? malloc(sizeof(*stream)) : NULL;
	if (!stream) {
		http_fail(call, 503, "%d event streams are open, which is the limit",
			  HTTP_STREAMS_MAX);
		return;
	}
	if (!http_stream_start(call)) {
		free(stream);
		return;
	}
	*stream = (struct stream){ .call = call, .after_id = MIN(after, last) };
	list_append(&console->streams, &stream->link);
	console->stream_count++;
	call->owner = stream;
	call->abandoned = on_abandoned;
	if (feed(console, stream, true))
		console_announce_change(console);
}
