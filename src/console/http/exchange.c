/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading a request, and writing its answer. */
#include "console/http/connection.h"

#include "base/text.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#define CONTENT_POLICY                                                                             \
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                \
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

/* In all the bodies that exist. */
static _Atomic size_t bytes_held;

const char *http_header(const struct http_call *call, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(call->request), name);
}

const char *http_query(const struct http_call *call, const char *name)
{
	return evhttp_find_header(&call->query, name);
}

const char *http_content(const struct http_call *call, size_t *size)
{
	struct evbuffer *content = evhttp_request_get_input_buffer(call->request);

	*size = evbuffer_get_length(content);
	return (const char *)evbuffer_pullup(content, -1);
}

bool http_query_number(struct http_call *call, const char *name, uint64_t *value)
{
	const char *text = http_query(call, name);

	if (!text || text_to_number(text, UINT64_MAX, value))
		return true;
	http_fail(call, 400, "%s takes a whole number, not '%.60s'", name, text);
	return false;
}

json_t *http_json_object(struct http_call *call)
{
	static const char mark[] = "\xef\xbb\xbf";
	size_t size;
	const char *content = http_content(call, &size) ?: "";
	size_t skip =
		size >= strlen(mark) && !memcmp(content, mark, strlen(mark)) ? strlen(mark) : 0;
	json_error_t fault;
	json_t *value = json_loadb(content + skip, size - skip, JSON_REJECT_DUPLICATES, &fault);

	if (json_is_object(value))
		return value;
	http_fail(call, 400, "the body must be a JSON object: %s",
		  value ? "not an array" : fault.text);
	json_decref(value);
	return NULL;
}

struct http_body *http_body_create(void)
{
	struct http_body *body = bytes_held < HTTP_UNSENT_MAX ? calloc(1, sizeof(*body)) : NULL;

	if (body)
		body->out = open_memstream(&body->data, &body->size);
	if (!body || !body->out) {
		free(body);
		return NULL;
	}
	__fsetlocking(body->out, FSETLOCKING_BYCALLER);
	body->references = 1;
	return body;
}

struct http_body *http_body_finish(struct http_body *body)
{
	bool failed;

	if (!body || !body->out)
		return body;
	failed = ferror(body->out);
	failed |= fclose(body->out) != 0;
	body->out = NULL;
	bytes_held += body->size;
	if (!failed)
		return body;
	http_body_release(body);
	return NULL;
}

struct http_body *http_body_hold(struct http_body *body)
{
	if (body)
		body->references++;
	return body;
}

void http_body_release(struct http_body *body)
{
	if (!body || --body->references)
		return;
	if (body->out)
		fclose(body->out);
	else
		bytes_held -= body->size;
	free(body->data);
	free(body);
}

void http_set_header(struct http_call *call, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(call->request), name, value);
}

static void set_usual_headers(struct http_call *call, const char *type)
{
	http_set_header(call, "Content-Type", type);
	http_set_header(call, "Cache-Control", "no-store");
	http_set_header(call, "Content-Security-Policy", CONTENT_POLICY);
	http_set_header(call, "Cross-Origin-Resource-Policy", "same-origin");
	http_set_header(call, "X-Content-Type-Options", "nosniff");
}

static void send_answer(struct http_call *call, int status, const char *type)
{
	struct evhttp_request *request = call->request;
	struct evbuffer *out = evhttp_request_get_output_buffer(request);
	size_t size = evbuffer_get_length(out);

	set_usual_headers(call, type);
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(out, size);
	connection_answering(call, size);
	evhttp_send_reply(request, status, status == 429 ? "Too Many Requests" : NULL, NULL);
}

static void on_body_sent(UNUSED const void *data, UNUSED size_t size, void *body)
{
	http_body_release(body);
}

static bool append(struct http_call *call, struct http_body *body)
{
	body = http_body_finish(body);
	if (body && !evbuffer_add_reference(evhttp_request_get_output_buffer(call->request),
					    body->data, body->size, on_body_sent, body))
		return true;
	http_body_release(body);
	return false;
}

void http_prepend(struct http_call *call, struct http_body *body)
{
	append(call, body);
}

static void reply_busy(struct http_call *call)
{
	struct evbuffer *out = evhttp_request_get_output_buffer(call->request);

	evbuffer_drain(out, evbuffer_get_length(out));
	evbuffer_add_printf(out, "{\"error\":\"the console is short of memory; try again\"}\n");
	send_answer(call, HTTP_SERVUNAVAIL, HTTP_TYPE_JSON);
}

void http_reply(struct http_call *call, int status, const char *type, struct http_body *body)
{
	if (append(call, body))
		send_answer(call, status, type);
	else
		reply_busy(call);
}

void http_reply_static(struct http_call *call, const char *type, const void *data, size_t size)
{
	if (evbuffer_add_reference(evhttp_request_get_output_buffer(call->request), data, size,
				   NULL, NULL))
		reply_busy(call);
	else
		send_answer(call, HTTP_OK, type);
}

static int add_piece(const char *piece, size_t size, void *buffer)
{
	return evbuffer_add(buffer, piece, size);
}

static int add_json(struct evbuffer *buffer, json_t *value)
{
	int rc = value ? json_dump_callback(value, add_piece, buffer,
					    JSON_COMPACT | JSON_REAL_PRECISION(6))
		       : -1;

	json_decref(value);
	return rc ?: evbuffer_add(buffer, "\n", 1);
}

void http_reply_json(struct http_call *call, int status, json_t *value)
{
	if (add_json(evhttp_request_get_output_buffer(call->request), value))
		reply_busy(call);
	else
		send_answer(call, status, HTTP_TYPE_JSON);
}

void http_fail(struct http_call *call, int status, const char *format, ...)
{
	char message[768];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	http_reply_json(call, status, json_pack("{so}", "error", json_escaped(message)));
}

bool http_stream_start(struct http_call *call)
{
	if (evhttp_request_get_command(call->request) == EVHTTP_REQ_HEAD) {
		send_answer(call, HTTP_OK, "text/event-stream");
		return false;
	}
	set_usual_headers(call, "text/event-stream");
	http_set_header(call, "X-Accel-Buffering", "no"); /* for nginx */
	evhttp_send_reply_start(call->request, HTTP_OK, NULL);
	connection_streaming(call);
	return true;
}

void http_stream_write(struct http_call *call, const char *name, uint64_t id, json_t *value)
{
	struct evbuffer *message = evbuffer_new();

	if (!message) {
		json_decref(value);
		return;
	}
	evbuffer_add_printf(message, "event: %s\n", name);
	if (id)
		evbuffer_add_printf(message, "id: %" PRIu64 "\n", id);
	evbuffer_add_printf(message, "data: ");
	if (!add_json(message, value) && !evbuffer_add(message, "\n", 1))
		evhttp_send_reply_chunk(call->request, message);
	evbuffer_free(message);
}

size_t http_stream_backlog(const struct http_call *call)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(call->request);

	return evbuffer_get_length(
		bufferevent_get_output(evhttp_connection_get_bufferevent(connection)));
}
