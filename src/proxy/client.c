/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A client's life, and the requests on its socket. */
#include "proxy/client.h"

#include "base/clock.h"
#include "rdma/cq.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	HELLO_S = 5,
	FIRST_CQ_SIZE = 256,
	NOTICES_PER_CALL = 4,
};

int proxy_refuse(int socket, enum mix_op op, int status, const char *reason)
{
	struct mix_answer answer = { mix_header_for(op), status, .reason = "" };

	snprintf(answer.reason, sizeof(answer.reason), "%.*s", MIX_REASON_SIZE - 1, reason);
	return mix_answer_send(socket, &answer, NULL, 0);
}

static void doom(struct proxy_client *client)
{
	list_append_once(&client->proxy->doomed, &client->doomed);
}

void proxy_client_expel(struct proxy_client *client, const char *why)
{
	struct proxy *proxy = client->proxy;

	if (!list_empty(&client->doomed))
		return;
	proxy->clients_expelled++;
	if (log_limit_allows(&proxy->complaints, clock_now_ms()))
		log_warning("process %d is expelled: %s", client->peer.pid, why);
	doom(client);
}

static void unwatch(struct proxy_client *client, enum proxy_watch which)
{
	if (client->watches[which])
		event_free(client->watches[which]);
	client->watches[which] = NULL;
}

static void release(struct proxy_client *client)
{
	struct proxy *proxy = client->proxy;

	for (enum proxy_watch which = 0; which < PROXY_WATCH_AGENT; which++)
		unwatch(client, which);
	list_remove(&client->awake);
	if (client->agent) {
		mix_agent_unlisten_all(client->agent);
		proxy_connections_abort(client);
	}
	mix_cq_destroy(client->cq);
	if (client->pd)
		ibv_dealloc_pd(client->pd);
	rdma_port_close(&client->port);
	if (client->rings.board)
		munmap(client->rings.board, client->rings_bytes);
	if (client->bell >= 0)
		close(client->bell);
	close(client->socket);
	client->socket = client->bell = -1;
	--*(client->kind ? &proxy->client_count : &proxy->stranger_count);
	if (client->kind)
		log_write(proxy->config->counters ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG,
			  "process %d has left, after %" PRIu64 " bytes out and %" PRIu64 " in",
			  client->peer.pid, client->traffic.bytes_out, client->traffic.bytes_in);
}

void proxy_client_drop(struct proxy_client *client, bool at_once)
{
	list_remove(&client->doomed);
	if (client->socket >= 0)
		release(client);
	if (!at_once && client->agent && mix_agent_is_busy(client->agent))
		return;
	unwatch(client, PROXY_WATCH_AGENT);
	mix_agent_close(client->agent);
	list_remove(&client->link);
	free(client);
}

static void bell_ready(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct proxy_client *client = context;

	client->proxy->bells_heard++;
	/* The socket may hold last words yet, so it is that which tells of the end. */
	if (mix_bell_clear(fd))
		proxy_client_wake(client);
	else
		unwatch(client, PROXY_WATCH_BELL);
}

static void cq_ready(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct proxy_client *client = context;

	if (rdma_cq_take_event(client->cq->channel))
		client->armed = false;
	proxy_client_wake(client);
}

static void agent_ready(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct proxy_client *client = context;

	mix_agent_work(client->agent);
	if (client->socket < 0 && !mix_agent_is_busy(client->agent))
		doom(client);
}

static bool watch(struct proxy_client *client, enum proxy_watch which, int fd,
		  event_callback_fn ready, const struct timeval *timeout)
{
	client->watches[which] =
		event_new(client->proxy->base, fd, EV_READ | EV_PERSIST, ready, client);
	return client->watches[which] && !event_add(client->watches[which], timeout);
}

static int open_adapter(struct proxy_client *client, const struct mix_request *request,
			struct error *error)
{
	const struct proxy_config *config = client->proxy->config;
	struct rdma_port_choice choice = { .device = *request->device ? request->device : NULL,
					   .number = request->port };
	struct mix_agent_config terms = { proxy_connection_heard, client, config->connections_max,
					  config->listeners_max, config->resolve_ms };
	int rc = rdma_port_open(&client->port, &choice, error);

	if (!rc)
		rc = mix_agent_open(&client->agent, &client->port, &terms, error);
	if (rc)
		return rc;
	if (!(client->pd = ibv_alloc_pd(client->port.context)) ||
	    !(client->cq = mix_cq_create(client->port.context, FIRST_CQ_SIZE)))
		return rdma_pinning_failed(error, "create a completion queue");
	if (!watch(client, PROXY_WATCH_CQ, client->cq->channel->fd, cq_ready, NULL) ||
	    !watch(client, PROXY_WATCH_AGENT, mix_agent_fd(client->agent), agent_ready, NULL))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

/* An mss client names its own queue pair, and so could aim its peer's at another of this host. */
static enum mix_kind kind_for(const struct proxy_client *client, enum mix_kind asked)
{
	const struct proxy_config *config = client->proxy->config;
	bool is_trusted = !client->peer.uid || client->peer.uid == geteuid();

	if (asked == MIX_MFO)
		return asked;
	if (config->allow_mss < (is_trusted ? 1 : 2))
		return MIX_MXS;
	return config->proxy_in ? asked : MIX_MSS;
}

static void describe(const struct proxy_client *client, enum mix_kind kind,
		     struct mix_welcome *welcome)
{
	const struct proxy_config *config = client->proxy->config;
	const struct rdma_port *port = &client->port;
	uint32_t slots = config->send_slots + config->receive_slots;

	/* Room for every slot, and for as many of connections that have just gone. */
	welcome->work_capacity = power_of_two_from(2 * config->connections_max * slots);
	welcome->notice_capacity =
		power_of_two_from(2 * config->connections_max * NOTICES_PER_CALL);
	welcome->connections_max = config->connections_max;
	welcome->message_max = MIN(config->message_mb << 20, port->attr.max_msg_sz);
	welcome->kind = kind_for(client, kind);
	welcome->eager = config->eager;
	welcome->port = port->number;
	welcome->port_state = port->attr.state;
	welcome->mtu = port->attr.active_mtu;
	welcome->link_layer = port->attr.link_layer;
	welcome->lid = port->attr.lid;
	welcome->node_guid = port->limits.node_guid;
	welcome->vendor = port->limits.vendor_id;
	welcome->address.in = mix_agent_address(client->agent).in;
	memcpy(welcome->gid, &port->gid, sizeof(welcome->gid));
	snprintf(welcome->device, sizeof(welcome->device), "%s", port->device);
}

/* Fills `files` with the rings' and the client's end of the bell, or as many as it could make. */
static int make_link(struct proxy_client *client, const struct mix_welcome *welcome, int *files)
{
	void *memory;
	int ends[2];

	client->rings_bytes = mix_rings_bytes(welcome);
	files[0] = mix_file_create("weft-proxy-rings", client->rings_bytes);
	if (files[0] < 0)
		return files[0];
	memory = mix_file_map(files[0], client->rings_bytes);
	if (!memory)
		return -ENOMEM;
	mix_rings_attach(&client->rings, memory, welcome);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	client->bell = ends[0];
	files[1] = ends[1];
	return watch(client, PROXY_WATCH_BELL, client->bell, bell_ready, NULL) ? 0 : -ENOMEM;
}

static int greet(struct proxy_client *client, const struct mix_request *request,
		 struct mix_welcome *welcome, int *files, struct error *error)
{
	struct proxy *proxy = client->proxy;
	int rc;

	if (proxy->client_count >= proxy->config->clients_max)
		return error_set(
			error, -EDQUOT,
			"it has all the %u clients that max_clients in its mpxyd.conf allows",
			proxy->client_count);
	rc = open_adapter(client, request, error);
	if (rc)
		return rc;
	describe(client, request->kind, welcome);
	rc = make_link(client, welcome, files);
	if (rc)
		return error_set(error, rc, "it cannot make shared rings: %s", strerror(-rc));
	event_remove_timer(client->watches[PROXY_WATCH_SOCKET]);
	client->kind = welcome->kind;
	proxy->stranger_count--;
	proxy->client_count++;
	proxy->clients_served++;
	proxy_client_wake(client);
	log_debug("process %d of user %u has come, as %s", client->peer.pid, client->peer.uid,
		  mix_kind_name(client->kind));
	return 0;
}

static int listen_for(struct proxy_client *client, const struct mix_request *request,
		      uint64_t *qualifier, struct error *error)
{
	int rc;

	*qualifier = request->qualifier;
	rc = mix_agent_listen(client->agent, qualifier, request->any);
	if (rc == -EDQUOT)
		return error_set(error, rc,
				 "a client may have %u listeners; see max_listeners in the proxy's "
				 "mpxyd.conf",
				 client->proxy->config->listeners_max);
	return rc ? error_set(error, rc, "the proxy cannot listen: %s", strerror(-rc)) : 0;
}

static void answer(struct proxy_client *client, const struct mix_request *request)
{
	enum mix_op op = request->header.op;
	struct mix_answer out = { mix_header_for(op), .reason = "" };
	int rc, unsent, files[MIX_FILES_MAX] = { -1, -1 };
	struct error error = { "the proxy is out of memory or descriptors" };
	size_t count = 0;

	if (op == MIX_HELLO)
		rc = greet(client, request, &out.welcome, files, &error);
	else if (op == MIX_LISTEN)
		rc = listen_for(client, request, &out.qualifier, &error);
	else if (op == MIX_OPEN)
		rc = files[0] = proxy_connection_open(client, request, &out, &error);
	else
		rc = files[0] = proxy_status(client->proxy, client->peer.uid);
	while (count < MIX_FILES_MAX && files[count] >= 0)
		count++;
	unsent = rc < 0 ? proxy_refuse(client->socket, op, rc, error.message)
			: mix_answer_send(client->socket, &out, files, count);
	if (unsent == -EAGAIN)
		proxy_client_expel(client, "it reads no answers");
	else if (unsent)
		doom(client);
	while (count)
		close(files[--count]);
	client->proxy->clients_refused += op == MIX_HELLO && rc < 0;
	if (!client->kind)
		doom(client);
}

static void serve(struct proxy_client *client, struct mix_request *request)
{
	enum mix_op op = request->header.op;

	if ((op == MIX_HELLO || op == MIX_STATUS) != !client->kind)
		proxy_client_expel(client, "its request is out of turn");
	else if (op == MIX_UNLISTEN)
		mix_agent_unlisten(client->agent, request->qualifier);
	else if (op != MIX_SAY)
		answer(client, request);
	else if (proxy_connection_say(client, request->call, &request->greeting))
		proxy_client_expel(client,
				   "its greeting is out of turn, or names what is not its own");
}

static void socket_ready(evutil_socket_t fd, short what, void *context)
{
	struct proxy_client *client = context;
	char bytes[sizeof(struct mix_request) + 1];
	ssize_t size = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	struct mix_request request;
	struct error error;
	int rc;

	if (size < 0 && (errno == EAGAIN || errno == EINTR) && (what & EV_READ || client->kind))
		return;
	if (size <= 0 || !list_empty(&client->doomed)) {
		doom(client);
		return;
	}
	rc = mix_request_parse(&request, bytes, size, &error);
	if (!rc) {
		serve(client, &request);
		return;
	}
	proxy_refuse(fd, 0, rc, error.message);
	proxy_client_expel(client, error.message);
}

void proxy_client_create(struct proxy *proxy, int socket, const struct ucred *peer)
{
	struct proxy_client *client = malloc(sizeof(*client));

	if (!client) {
		close(socket);
		return;
	}
	*client = (struct proxy_client){
		.proxy = proxy, .peer = *peer, .socket = socket, .bell = -1
	};
	list_init(&client->awake);
	list_init(&client->doomed);
	list_append(&proxy->clients, &client->link);
	proxy->stranger_count++;
	if (!watch(client, PROXY_WATCH_SOCKET, socket, socket_ready,
		   &(struct timeval){ HELLO_S, 0 }))
		doom(client);
}
