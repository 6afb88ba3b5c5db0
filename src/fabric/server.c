/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/server.h"

#include "base/log.h"
#include "fabric/commands.h"
#include "fabric/counters.h"
#include "fabric/listener.h"
#include "fabric/machines.h"
#include "fabric/message.h"
#include "fabric/sysfs.h"
#include "fabric/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	EXPLANATION_MAX = 1024,
	LOG_LINES_MAX = 200000, /* of explanations, so that a failing loop cannot fill the disk */
};

struct connection {
	struct fabric_client client;
	struct list link;
	struct event *event;
	char program[SERVER_PROGRAM_SIZE];
	int fd;
};

struct server {
	struct listener *listener;
	struct list connections;
	struct map by_process;
	uint32_t last_process;
	unsigned log_lines;
	alignas(8) char request[FABRIC_BODY_MAX];
	alignas(8) char reply[FABRIC_BODY_MAX];
};

struct fabric_client *fabric_find_client(struct fabric *fabric, uint32_t process)
{
	return fabric->server ? map_get_pointer(&fabric->server->by_process, process) : NULL;
}

size_t server_client_count(const struct fabric *fabric)
{
	return fabric->server->by_process.count;
}

void fabric_explain(struct fabric_client *client, const char *format, ...)
{
	struct connection *connection = container_of(client, struct connection, client);
	struct server *server = client->fabric->server;
	char text[EXPLANATION_MAX];
	va_list args;

	if (server->log_lines >= LOG_LINES_MAX)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_info("%s %s[%d]: %s", client->fabric->hosts[client->view.host].name,
		 connection->program, client->pid, text);
	if (++server->log_lines == LOG_LINES_MAX)
		log_warning("programs have logged %d lines; no more will be kept", LOG_LINES_MAX);
}

void server_read_program_name(pid_t pid, char name[SERVER_PROGRAM_SIZE])
{
	char path[32];
	int fd;

	memset(name, 0, SERVER_PROGRAM_SIZE);
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	if (read(fd, name, SERVER_PROGRAM_SIZE - 1) > 0)
		name[strcspn(name, "\n")] = '\0';
	close(fd);
}

void server_fill_view(const struct fabric *fabric, uint32_t first, struct fabric_view *view)
{
	const struct topo_host *host = &fabric->topo_hosts.hosts[fabric->nodes[first].host];

	view->host = fabric->nodes[first].host;
	view->adapters[0] = first;
	view->adapter_count = 1;
	for (uint32_t i = 0; i < host->adapter_count; i++) {
		if (host->adapters[i] != first && view->adapter_count < FABRIC_VIEW_ADAPTERS_MAX)
			view->adapters[view->adapter_count++] = host->adapters[i];
	}
}

static int handle_hello(struct fabric_request *request)
{
	struct fabric_client *client = request->client;
	struct fabric *fabric = client->fabric;
	const struct fabric_hello *hello = request->body;
	uint32_t node;
	int rc;

	if (request->size != sizeof(*hello) || hello->version != FABRIC_PROTOCOL_VERSION ||
	    client->view.process)
		return -EPROTO;
	node = topo_find_node(fabric->topo, hello->adapter_guid);
	if (node == TOPO_NONE || fabric->nodes[node].host == FABRIC_NONE)
		return -ENODEV;
	server_fill_view(fabric, node, &client->view);
	rc = machines_place(fabric, client->view.host, client->machine, NULL)
		     ?: sysfs_show_view(fabric, &client->view);
	if (rc)
		return rc;
	rc = message_add_copy(request->reply_fds, &request->reply_fd_count, fabric->state_fd);
	if (rc)
		return rc;
	rc = map_put_pointer(&fabric->server->by_process, fabric->server->last_process + 1, client);
	if (rc)
		return rc;
	client->view.process = ++fabric->server->last_process;
	if (client->machine == FABRIC_MACHINE_HEAD)
		server_read_program_name(client->pid,
					 container_of(client, struct connection, client)->program);
	memcpy(request->reply, &client->view, sizeof(client->view));
	request->reply_size = sizeof(client->view);
	return 0;
}

static int handle_stand_in(struct fabric_request *request)
{
	struct connection *connection = container_of(request->client, struct connection, client);
	const struct fabric_stand_in *stand_in = request->body;

	if (request->size != sizeof(*stand_in) || !request->client->fabric->machines)
		return -EPROTO;
	connection->client.machine = stand_in->machine;
	connection->client.pid = stand_in->pid;
	memcpy(connection->program, stand_in->program, sizeof(connection->program) - 1);
	return 0;
}

/* The reply is for a relay, which writes the files on its own machine. */
static int show_counters(struct fabric_request *request)
{
	struct fabric *fabric = request->client->fabric;
	const struct fabric_view *view = &request->client->view;
	struct fabric_counters *reply = request->reply;
	size_t count = 0;

	fabric_settle_traffic(fabric);
	for (unsigned i = 0; i < view->adapter_count; i++) {
		fabric_for_each_port (port, fabric, view->adapters[i]) {
			if (count < FABRIC_BODY_MAX / sizeof(*reply))
				reply[count++] = fabric->counters[port];
		}
	}
	request->reply_size = count * sizeof(*reply);
	return sysfs_show_counters(fabric, view);
}

static int handle_core(struct fabric_request *request)
{
	struct fabric_client *client = request->client;

	if (request->op == FABRIC_HELLO)
		return handle_hello(request);
	if (request->op == FABRIC_STAND_IN)
		return client->view.process ? -EPROTO : handle_stand_in(request);
	if (request->op == FABRIC_COMMAND)
		return client->view.process ? -EPROTO : commands_handle(request);
	if (!client->view.process)
		return -EPROTO;
	switch (request->op) {
	case FABRIC_LOG:
		fabric_explain(client, "%.*s", (int)request->size, (const char *)request->body);
		return 0;
	case FABRIC_SHOW_COUNTERS:
		return show_counters(request);
	default:
		return -EOPNOTSUPP;
	}
}

const struct fabric_service_ops fabric_core_service = { .request = handle_core };

static void close_connection(struct connection *connection)
{
	struct fabric_client *client = &connection->client;

	if (client->view.process) {
		for (int i = FABRIC_SERVICE_COUNT - 1; i >= 0; i--) {
			if (fabric_services[i]->client_gone)
				fabric_services[i]->client_gone(client);
		}
		map_remove(&client->fabric->server->by_process, client->view.process);
	}
	list_remove(&connection->link);
	event_free(connection->event);
	close(connection->fd);
	free(connection);
}

static int dispatch(uint8_t service, struct fabric_request *request)
{
	if (service != FABRIC_CORE && !request->client->view.process)
		return -EPROTO;
	if (service >= FABRIC_SERVICE_COUNT)
		return -EOPNOTSUPP;
	return fabric_services[service]->request(request);
}

/* Fails if the reply finds no room, which takes a client that has several requests in flight. */
static int serve(struct connection *connection, struct message *message)
{
	struct fabric_request request = {
		.client = &connection->client,
		.op = message->header.op,
		.body = message->body,
		.size = message->size,
		.reply = connection->client.fabric->server->reply,
	};
	int rc = 0;

	message_close_fds(message->fds, message->fd_count);
	connection->client.fabric->settled = false;
	message->header.status = dispatch(message->header.service, &request);
	message->body = request.reply;
	message->size = request.reply_size;
	message->fd_count = message->header.status < 0 ? 0 : request.reply_fd_count;
	memcpy(message->fds, request.reply_fds, sizeof(message->fds));
	if (!(message->header.flags & FABRIC_NO_REPLY))
		rc = message_send(connection->fd, message);
	message_close_fds(request.reply_fds, request.reply_fd_count);
	return rc;
}

/* Returns true if there was a request, and the connection is still open. */
static bool serve_next(struct connection *connection)
{
	struct message message = { .body = connection->client.fabric->server->request,
				   .size = FABRIC_BODY_MAX };
	int rc = message_receive(connection->fd, &message);

	if (rc == -EAGAIN)
		return false;
	if (!rc && !serve(connection, &message))
		return true;
	close_connection(connection);
	return false;
}

static void on_request(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	serve_next(context);
}

void server_drain(struct fabric *fabric)
{
	list_for_each_safe (struct connection, connection, &fabric->server->connections, link) {
		for (int i = 0; i < SERVER_DRAIN_MAX && connection->client.view.process &&
				serve_next(connection);
		     i++)
			;
	}
}

static int add_connection(void *context, int fd, pid_t pid)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	struct fabric *fabric = context;

	if (!connection)
		return -ENOMEM;
	connection->client.fabric = fabric;
	connection->client.pid = pid;
	connection->client.machine = FABRIC_MACHINE_HEAD;
	connection->fd = fd;
	connection->event = watch_start(fabric->events, fd, on_request, connection);
	if (!connection->event) {
		free(connection);
		return -ENOMEM;
	}
	list_append(&fabric->server->connections, &connection->link);
	return 0;
}

int server_start(struct fabric *fabric, const struct folder *folder, struct error *error)
{
	struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_set(error, -ENOMEM, "out of memory");
	fabric->server = server;
	list_init(&server->connections);
	return listener_open(fabric->events, folder, FABRIC_SOCKET_NAME, add_connection, fabric,
			     &server->listener, error);
}

void server_stop(struct fabric *fabric)
{
	struct server *server = fabric->server;

	if (!server)
		return;
	list_for_each_safe (struct connection, connection, &server->connections, link)
		close_connection(connection);
	listener_close(server->listener);
	map_clear(&server->by_process);
	free(server);
	fabric->server = NULL;
}
