/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An HTTP server on libevent's, with the limits and checks that that lacks. One thread owns it.
 * docs/api.md states the limits.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <jansson.h>
#include <stdio.h>

enum {
	HTTP_CONNECTIONS_MAX = 256,
	HTTP_HEADERS_MAX = 16 << 10,
	HTTP_BODY_MAX = 64 << 10,
	HTTP_REQUEST_S = 10, /* to send a request, or to stay idle before the next */
	HTTP_ANSWER_S = 60,  /* to take its answer */
	HTTP_UNSENT_MAX = 256 << 20,
	HTTP_STREAMS_MAX = 64,
	HTTP_STREAM_BACKLOG_MAX = 1 << 20,
};

/* Each lane has its own rate, so that scrapers cannot hold up the page. */
enum http_lane {
	HTTP_LANE_QUICK,
	HTTP_LANE_BULK,
	HTTP_LANE_CHANGE, /* always needs the token */
	HTTP_LANE_COUNT,
};

struct http_call;
struct http_server;

struct http_route {
	bool post;
	const char *path; /* a * stands for one segment */
	enum http_lane lane;
	void (*handle)(struct http_call *call);
};

/* Valid until it has been answered or abandoned. */
struct http_call {
	void *context;
	const struct http_route *route;
	struct evhttp_request *request;
	char argument[256]; /* what the * stood for, decoded */
	struct evkeyvalq query;
	bool has_token;

	/* For a handler that answers later: called if the client goes first. */
	void (*abandoned)(struct http_call *call);
	void *owner;
};

struct http_setup {
	const char *listen;
	const char *token;
	const char *const *hosts;
	size_t host_count;
	const struct http_route *routes; /* up to one with no path */
	void (*prepare)(void *context);	 /* before each handler */
	void *context;
};

/* What `setup` points to must outlive the server. */
int http_server_create(struct event_base *events, const struct http_setup *setup,
		       struct http_server **server, struct error *error);
void http_server_destroy(struct http_server *server);

/* Such as "http://127.0.0.1:8080", by which this machine reaches it. */
const char *http_server_url(const struct http_server *server);

/* Requests */

/* These give NULL for what is absent. */
const char *http_header(const struct http_call *call, const char *name);
const char *http_query(const struct http_call *call, const char *name);
const char *http_content(const struct http_call *call, size_t *size);

/* Both answer a bad request themselves. An absent number leaves `*value` alone. */
bool http_query_number(struct http_call *call, const char *name, uint64_t *value);
json_t *http_json_object(struct http_call *call);

/* Answers */

/* Text that is written once, and shared by all the clients that it goes to. */
struct http_body {
	unsigned references;
	FILE *out; /* until http_body_finish() */
	char *data;
	size_t size;
};

/* NULL without memory, or while slow clients hold too much of it. */
struct http_body *http_body_create(void);

/* All three accept NULL. Finishing releases the body and returns NULL if it is incomplete. */
struct http_body *http_body_finish(struct http_body *body);
struct http_body *http_body_hold(struct http_body *body);
void http_body_release(struct http_body *body);

void http_set_header(struct http_call *call, const char *name, const char *value);

/* Puts a body before the one that follows. Consumes it. */
void http_prepend(struct http_call *call, struct http_body *body);

/* Each of these ends the call, and consumes its argument. NULL gives 503. */
void http_reply(struct http_call *call, int status, const char *type, struct http_body *body);
void http_reply_json(struct http_call *call, int status, json_t *value);
void http_reply_static(struct http_call *call, const char *type, const void *data, size_t size);
void http_fail(struct http_call *call, int status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Makes the call an event stream, which lasts until it is abandoned. False if it was a HEAD. */
bool http_stream_start(struct http_call *call);
void http_stream_write(struct http_call *call, const char *name, uint64_t id, json_t *value);

/* The bytes that the client has yet to take. */
size_t http_stream_backlog(const struct http_call *call);

#define HTTP_TYPE_JSON "application/json"
