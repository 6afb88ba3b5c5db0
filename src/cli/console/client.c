/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/console/client.h"

#include "base/text.h"
#include "cli/cli.h"
#include "console/console.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	TOO_MANY_REQUESTS = 429,
	TRIES = 10,
	RETRY_US = 200000,
};

struct exchange {
	const struct console_client *client;
	struct event_base *events;
	struct evbuffer *received;
	int status; /* 0 without an answer */
	bool (*take)(void *context, json_t *event);
	void *context;
	bool is_event, satisfied;
};

/* Whatever answers at that address, nothing that it sends may drive the terminal. */
static void make_printable(json_t *value) /* NOLINT(misc-no-recursion): Jansson bounds the depth */
{
	const char *key;
	char escaped[4096];
	json_t *member;

	if (json_is_string(value) && json_string_length(value) < sizeof(escaped))
		json_string_set(value,
				text_escape(escaped, sizeof(escaped), json_string_value(value)));
	json_object_foreach (value, key, member) {
		if (strcmp(key, "rules") != 0)
			make_printable(member);
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		make_printable(json_array_get(value, i));
}

static void take_line(struct exchange *exchange, const char *line)
{
	json_t *event;

	if (!strncmp(line, "event:", strlen("event:")))
		exchange->is_event = !strcmp(line, "event: event");
	if (!exchange->is_event || strncmp(line, "data:", strlen("data:")) != 0)
		return;
	event = json_loads(line + strlen("data:"), 0, NULL);
	make_printable(event);
	exchange->satisfied = event && !exchange->take(exchange->context, event);
	json_decref(event);
}

static void on_piece(struct evhttp_request *request, void *context)
{
	struct exchange *exchange = context;
	char *line;

	exchange->status = evhttp_request_get_response_code(request);
	evbuffer_add_buffer(exchange->received, evhttp_request_get_input_buffer(request));
	while (exchange->take && exchange->status == HTTP_OK && !exchange->satisfied &&
	       (line = evbuffer_readln(exchange->received, NULL, EVBUFFER_EOL_CRLF))) {
		take_line(exchange, line);
		free(line);
	}
	if (exchange->satisfied)
		event_base_loopbreak(exchange->events);
}

static void on_done(struct evhttp_request *request, void *context)
{
	struct exchange *exchange = context;

	exchange->status = request ? evhttp_request_get_response_code(request) : 0;
	event_base_loopbreak(exchange->events);
}

static int send_request(struct exchange *exchange, struct evhttp_connection *connection,
			const char *path, const char *body, const char *token)
{
	struct evhttp_request *request = evhttp_request_new(on_done, exchange);
	const char *host = exchange->client->url + strlen("http://");
	char line[CONSOLE_TOKEN_MAX + sizeof("Bearer ")];
	struct evkeyvalq *headers;

	if (!request)
		return -ENOMEM;
	headers = evhttp_request_get_output_headers(request);
	evhttp_request_set_chunked_cb(request, on_piece);
	snprintf(line, sizeof(line), "%.*s", (int)strcspn(host, "/"), host);
	evhttp_add_header(headers, "Host", line);
	snprintf(line, sizeof(line), "Bearer %s", token);
	if (*token)
		evhttp_add_header(headers, "Authorization", line);
	if (body)
		evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
	evhttp_connection_set_timeout(connection, exchange->client->timeout_s);
	return evhttp_make_request(connection, request, body ? EVHTTP_REQ_POST : EVHTTP_REQ_GET,
				   path);
}

static struct evhttp_connection *open_connection(struct exchange *exchange)
{
	struct evhttp_uri *uri = evhttp_uri_parse(exchange->client->url);
	const char *host = uri ? evhttp_uri_get_host(uri) : NULL;
	struct evhttp_connection *connection = NULL;
	char name[256];

	if (host) {
		int port = evhttp_uri_get_port(uri);

		host += *host == '[';
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(host, "]"), host);
		connection = evhttp_connection_base_new(exchange->events, NULL, name,
							port < 0 ? 80 : (uint16_t)port);
	}
	if (uri)
		evhttp_uri_free(uri);
	return connection;
}

/* Returns what came as JSON, or NULL. Reading may work without the token, so only a change fails.
 */
static json_t *converse(struct exchange *exchange, const char *path, const char *body,
			struct error *error)
{
	const struct console_client *client = exchange->client;
	struct evhttp_connection *connection = NULL;
	char token[CONSOLE_TOKEN_MAX + 1] = "";
	json_t *answer = NULL;
	void (*on_pipe)(int);

	if (*client->token_file && console_read_token(client->token_file, token, error) && body)
		return NULL;
	on_pipe = signal(SIGPIPE, SIG_IGN);
	exchange->events = event_base_new();
	exchange->received = evbuffer_new();
	if (exchange->events && exchange->received)
		connection = open_connection(exchange);
	if (connection && !send_request(exchange, connection, path, body, token)) {
		event_base_dispatch(exchange->events);
		answer = json_loadb((char *)evbuffer_pullup(exchange->received, -1) ?: "",
				    evbuffer_get_length(exchange->received), 0, NULL);
	}
	if (connection)
		evhttp_connection_free(connection);
	if (exchange->received)
		evbuffer_free(exchange->received);
	if (exchange->events)
		event_base_free(exchange->events);
	signal(SIGPIPE, on_pipe);
	make_printable(answer);
	if (answer && exchange->status / 100 == 2)
		return answer;
	if (*json_text_at(answer, "error"))
		error_set(error, 0, "%s%s", json_text_at(answer, "error"),
			  exchange->status == 401 ? "; WEFT_TOKEN_FILE names that file" : "");
	else if (exchange->take && (!exchange->status || exchange->status == HTTP_OK))
		error_set(error, 0, "the console at %s has stopped answering", client->url);
	else if (exchange->status)
		error_set(error, 0, "%s answers with status %d, and not as a console does",
			  client->url, exchange->status);
	else
		error_set(error, 0, "the console at %s does not answer", client->url);
	json_decref(answer);
	return NULL;
}

json_t *console_client_call(const struct console_client *client, const char *path, json_t *body,
			    struct error *error)
{
	char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
	json_t *answer = NULL;

	error_set(error, 0, "out of memory");
	/* A script's loop can outrun the console's rate of changes. */
	for (unsigned try = 0; (text || !body) && try < TRIES; try++) {
		struct exchange exchange = { .client = client };

		answer = converse(&exchange, path, text, error);
		if (exchange.status != TOO_MANY_REQUESTS)
			break;
		usleep(RETRY_US);
	}
	json_decref(body);
	free(text);
	return answer;
}

int console_client_follow(const struct console_client *client, const char *path,
			  bool (*take)(void *context, json_t *event), void *context,
			  struct error *error)
{
	struct exchange exchange = { .client = client, .take = take, .context = context };

	error_set(error, 0, "%s sends no stream of events", client->url);
	json_decref(converse(&exchange, path, NULL, error));
	return exchange.satisfied ? 0 : -EIO;
}

int console_client_ask(const char *path, json_t *body, json_t **answer)
{
	struct console_client client;
	struct error error;

	*answer = NULL;
	if (console_client_find(&client, &error))
		json_decref(body);
	else
		*answer = console_client_call(&client, path, body, &error);
	return *answer ? CLI_OK : cli_fail("%s", error.message);
}

struct console_word console_encode(const char *text)
{
	char *encoded = evhttp_uriencode(text, -1, false);
	struct console_word word;

	snprintf(word.text, sizeof(word.text), "%s", encoded ?: "");
	free(encoded);
	return word;
}

struct console_word console_place(const json_t *place)
{
	struct console_word word;

	if (json_object_get(place, "name"))
		snprintf(word.text, sizeof(word.text), "%s:%.0f", json_text_at(place, "name"),
			 json_number_at(place, "port"));
	else
		snprintf(word.text, sizeof(word.text), "%s", json_text_at(place, "guid"));
	return word;
}
