/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Connections and their deadlines, and a request's way to its handler. */
#include "console/http/connection.h"

#include "base/clock.h"
#include "base/list.h"
#include "console/http/guard.h"
#include "console/http/pace.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct pace_limit limits[HTTP_LANE_COUNT] = {
	[HTTP_LANE_QUICK] = { 500, 200, 200, 5000 },
	[HTTP_LANE_BULK] = { 100, 20, 200, 5000 },
	[HTTP_LANE_CHANGE] = { 20, 40, 200, 0 },
};

struct http_server {
	struct http_setup setup;
	struct event_base *events;
	struct evhttp *http;
	struct guard guard;
	char url[sizeof("http://[]:65535") + INET6_ADDRSTRLEN];
	struct list connections; /* the one that has gone longest without a request comes first */
	size_t connection_count;
	uint64_t booked_us[HTTP_LANE_COUNT];
};

enum phase {
	PHASE_NEW,
	PHASE_READING,
	PHASE_QUEUED,
	PHASE_HANDLING,
	PHASE_ANSWERING,
	PHASE_CUT,
};

struct connection {
	struct http_call call;
	struct http_server *server;
	struct list link;
	struct bufferevent *socket;
	struct event *timer; /* ends the phase */
	enum phase phase;
};

static struct connection *connection_of(struct http_call *call)
{
	return container_of(call, struct connection, call);
}

static void enter(struct connection *connection, enum phase phase, uint64_t limit_us)
{
	struct timeval limit = { (time_t)(limit_us / 1000000), (suseconds_t)(limit_us % 1000000) };

	connection->phase = phase;
	evtimer_add(connection->timer, &limit);
}

static void free_connection(struct connection *connection)
{
	list_remove(&connection->link);
	connection->server->connection_count--;
	evhttp_clear_headers(&connection->call.query);
	event_free(connection->timer);
	bufferevent_decref(connection->socket);
	free(connection);
}

/* libevent then finds the socket closed, and cleans up as for any client that has left. */
static void cut(struct connection *connection)
{
	connection->phase = PHASE_CUT;
	shutdown(bufferevent_getfd(connection->socket), SHUT_RDWR);
}

static void on_closed(UNUSED struct evhttp_connection *closed, void *context)
{
	struct connection *connection = context;
	struct http_call *call = &connection->call;

	if (call->request && call->abandoned)
		call->abandoned(call);
	/* An unanswered request is cut loose from a connection that fails. */
	if (call->request && !evhttp_request_get_connection(call->request))
		evhttp_request_free(call->request);
	free_connection(connection);
}

/* A full house loses its longest idler, so that idle connections cannot lock everybody out. */
static void make_room(struct http_server *server)
{
	if (server->connection_count <= HTTP_CONNECTIONS_MAX)
		return;
	list_for_each (struct connection, connection, &server->connections, link) {
		if (connection->phase == PHASE_READING) {
			cut(connection);
			return;
		}
	}
}

/* libevent 2.1 does not announce a connection, but makes it the argument of its socket's calls. */
static void adopt(struct connection *connection)
{
	void *owner = NULL;

	bufferevent_getcb(connection->socket, NULL, NULL, NULL, &owner);
	if (!owner) {
		free_connection(connection);
		return;
	}
	evhttp_connection_set_closecb(owner, on_closed, connection);
	enter(connection, PHASE_READING, HTTP_REQUEST_S * UINT64_C(1000000));
	make_room(connection->server);
}

static void handle(struct connection *connection)
{
	const struct http_setup *setup = &connection->server->setup;

	connection->phase = PHASE_HANDLING;
	evtimer_del(connection->timer);
	setup->prepare(setup->context);
	connection->call.route->handle(&connection->call);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct connection *connection = context;

	if (connection->phase == PHASE_NEW)
		adopt(connection);
	else if (connection->phase == PHASE_QUEUED)
		handle(connection);
	else
		cut(connection);
}

static struct bufferevent *on_accept(struct event_base *events, void *context)
{
	struct http_server *server = context;
	struct bufferevent *socket = bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE);
	struct connection *connection = socket ? calloc(1, sizeof(*connection)) : NULL;

	if (connection)
		connection->timer = evtimer_new(events, on_timer, connection);
	if (!connection || !connection->timer) {
		free(connection);
		return socket;
	}
	connection->server = server;
	connection->socket = socket;
	evhttp_parse_query_str("", &connection->call.query);
	bufferevent_incref(socket);
	bufferevent_setwatermark(socket, EV_READ, 0, HTTP_HEADERS_MAX + 2 * HTTP_BODY_MAX);
	bufferevent_set_max_single_write(socket, 256 << 10);
	list_append(&server->connections, &connection->link);
	server->connection_count++;
	event_active(connection->timer, EV_TIMEOUT, 0);
	return socket;
}

static void on_answered(UNUSED struct evhttp_request *request, void *context)
{
	enter(context, PHASE_READING, HTTP_REQUEST_S * UINT64_C(1000000));
}

void connection_answering(struct http_call *call, size_t size)
{
	struct connection *connection = connection_of(call);

	if (call->route)
		pace_charge(&limits[call->route->lane],
			    &connection->server->booked_us[call->route->lane], size);
	evhttp_request_set_on_complete_cb(call->request, on_answered, connection);
	call->request = NULL;
	enter(connection, PHASE_ANSWERING, HTTP_ANSWER_S * UINT64_C(1000000));
}

void connection_streaming(struct http_call *call)
{
	/* Only a read shows that the client has left. */
	bufferevent_enable(connection_of(call)->socket, EV_READ);
}

static bool matches(const char *pattern, const char *path, struct http_call *call)
{
	size_t before = strcspn(pattern, "*"), length, size = 0;
	char *segment, *decoded;
	bool fits;

	if (!pattern[before] || strncmp(pattern, path, before) != 0)
		return !pattern[before] && !strcmp(pattern, path);
	length = strcspn(path + before, "/");
	if (!length || strcmp(pattern + before + 1, path + before + length) != 0)
		return false;
	segment = strndup(path + before, length);
	decoded = segment ? evhttp_uridecode(segment, false, &size) : NULL;
	fits = decoded && size == strlen(decoded) && size < sizeof(call->argument);
	if (fits)
		memcpy(call->argument, decoded, size + 1);
	free(decoded);
	free(segment);
	return fits;
}

/* These three answer a request that fails them. */

static bool find_route(const struct http_server *server, struct http_call *call)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(call->request);
	const char *path = evhttp_uri_get_path(uri) ?: "", *allowed = NULL;
	enum evhttp_cmd_type method = evhttp_request_get_command(call->request);

	if (evhttp_parse_query_str(evhttp_uri_get_query(uri) ?: "", &call->query)) {
		http_fail(call, 400, "the query is not of the form name=value&name=value");
		return false;
	}
	for (const struct http_route *route = server->setup.routes; route->path; route++) {
		if (!matches(route->path, path, call))
			continue;
		if (method & (route->post ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)) {
			call->route = route;
			return true;
		}
		allowed = allowed ? "GET, HEAD, POST" : route->post ? "POST" : "GET, HEAD";
	}
	if (allowed) {
		http_set_header(call, "Allow", allowed);
		http_fail(call, 405, "%.100s takes %s", path, allowed);
	} else {
		http_fail(call, 404, "nothing is at %.100s; /api/v1/openapi.json lists the API",
			  path);
	}
	return false;
}

static bool check_sender(const struct guard *guard, struct http_call *call)
{
	const char *host = http_header(call, "Host"), *origin = http_header(call, "Origin");

	call->has_token = guard_has_token(guard, http_header(call, "Authorization"));
	if (!guard_allows_host(guard, host)) {
		http_fail(
			call, 403,
			"the console does not answer to the host '%.100s'; --http-host adds a name",
			host ?: "");
	} else if (!guard_allows_origin(origin, host)) {
		http_fail(call, 403, "pages from '%.100s' may not use the console", origin);
	} else if (guard->exposed && !call->has_token) {
		http_set_header(call, "WWW-Authenticate", "Basic realm=\"Weft\"");
		http_fail(call, 401,
			  "every request needs the token from console.token, as a bearer token or "
			  "as the password");
	} else {
		return true;
	}
	return false;
}

static bool check_change(struct http_call *call)
{
	if (call->route->lane != HTTP_LANE_CHANGE || call->has_token)
		return true;
	http_set_header(call, "WWW-Authenticate", "Bearer realm=\"Weft\"");
	http_fail(call, 401,
		  "a change needs the token from console.token, in 'Authorization: Bearer TOKEN'");
	return false;
}

static void admit(struct connection *connection)
{
	struct http_call *call = &connection->call;
	const struct pace_limit *limit = &limits[call->route->lane];
	int64_t wait_us = pace_admit(limit, &connection->server->booked_us[call->route->lane],
				     clock_now_ns() / NS_PER_US);

	if (wait_us < 0) {
		http_set_header(call, "Retry-After", "1");
		http_fail(call, 429, "too many requests of this kind; the limit is %u a second",
			  limit->requests_per_s);
	} else if (wait_us) {
		enter(connection, PHASE_QUEUED, (uint64_t)wait_us);
	} else {
		handle(connection);
	}
}

static struct connection *find_connection(struct http_server *server, struct bufferevent *socket)
{
	list_for_each (struct connection, connection, &server->connections, link) {
		if (connection->socket == socket)
			return connection;
	}
	return NULL;
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct http_server *server = context;
	struct connection *connection = find_connection(
		server, evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
	struct http_call *call;

	if (!connection) {
		evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
		return;
	}
	list_remove(&connection->link);
	list_append(&server->connections, &connection->link);
	bufferevent_disable(connection->socket, EV_READ);
	call = &connection->call;
	evhttp_clear_headers(&call->query);
	*call = (struct http_call){ .context = server->setup.context, .request = request };
	if (check_sender(&server->guard, call) && find_route(server, call) && check_change(call))
		admit(connection);
}

static void describe_address(struct http_server *server, int fd)
{
	union guard_address address = { .v6 = { 0 } };
	socklen_t size = sizeof(address);
	char name[INET6_ADDRSTRLEN];

	getsockname(fd, &address.any, &size);
	if (address.any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &address.v4.sin_addr, name, sizeof(name));
		snprintf(server->url, sizeof(server->url), "http://%s:%u",
			 address.v4.sin_addr.s_addr ? name : "127.0.0.1",
			 ntohs(address.v4.sin_port));
	} else {
		inet_ntop(AF_INET6, &address.v6.sin6_addr, name, sizeof(name));
		snprintf(server->url, sizeof(server->url), "http://[%s]:%u",
			 strcmp(name, "::") ? name : "::1", ntohs(address.v6.sin6_port));
	}
}

static int start_listening(struct http_server *server, struct error *error)
{
	struct evconnlistener *listener;
	union guard_address address;
	int rc = guard_parse_address(server->setup.listen, &address, error);

	if (rc)
		return rc;
	server->guard.exposed = !guard_is_loopback(&address) || server->setup.host_count;
	listener = evconnlistener_new_bind(
		server->events, NULL, NULL,
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
		HTTP_CONNECTIONS_MAX, &address.any,
		address.any.sa_family == AF_INET ? sizeof(address.v4) : sizeof(address.v6));
	if (!listener)
		return error_set(error, -errno, "cannot serve the console on %s: %m",
				 server->setup.listen);
	if (!evhttp_bind_listener(server->http, listener)) {
		evconnlistener_free(listener);
		return error_set(error, -ENOMEM, "out of memory");
	}
	/* Otherwise the end of an answer waits for the client's delayed acknowledgement. */
	setsockopt(evconnlistener_get_fd(listener), IPPROTO_TCP, TCP_NODELAY, &(int){ 1 },
		   sizeof(int));
	describe_address(server, evconnlistener_get_fd(listener));
	return 0;
}

int http_server_create(struct event_base *events, const struct http_setup *setup,
		       struct http_server **out, struct error *error)
{
	struct http_server *server = calloc(1, sizeof(*server));
	int rc;

	if (server)
		server->http = evhttp_new(events);
	if (!server || !server->http) {
		free(server);
		return error_set(error, -ENOMEM, "out of memory");
	}
	server->setup = *setup;
	server->events = events;
	server->guard = (struct guard){ setup->token, .hosts = setup->hosts,
					.host_count = setup->host_count };
	gethostname(server->guard.own_name, sizeof(server->guard.own_name) - 1);
	list_init(&server->connections);
	evhttp_set_max_headers_size(server->http, HTTP_HEADERS_MAX);
	evhttp_set_max_body_size(server->http, HTTP_BODY_MAX);
	/* Every method gets as far as find_route(), which says which ones a path takes. */
	evhttp_set_allowed_methods(server->http, 2 * EVHTTP_REQ_PATCH - 1 - EVHTTP_REQ_CONNECT);
	evhttp_set_bevcb(server->http, on_accept, server);
	evhttp_set_gencb(server->http, on_request, server);
	rc = start_listening(server, error);
	if (rc)
		http_server_destroy(server);
	else
		*out = server;
	return rc;
}

void http_server_destroy(struct http_server *server)
{
	if (!server)
		return;
	evhttp_free(server->http);
	list_for_each_safe (struct connection, connection, &server->connections, link)
		free_connection(connection);
	free(server);
}

const char *http_server_url(const struct http_server *server)
{
	return server->url;
}
