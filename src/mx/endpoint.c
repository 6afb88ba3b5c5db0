/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Endpoints, their peers, and waiting. */
#include "base/clock.h"
#include "mx/private.h"
#include "rdma/host.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	DEFAULT_DEPTH = 32,
	DEFAULT_EAGER_SIZE = 4096,
	RETRIES = 7,
	RNR_RETRY_FOREVER = 7, /* a receiver that falls behind holds its senders back */
};

/* Keeps peers in memory while a handler, which may disconnect them, runs. */
static void enter(struct mx_endpoint *endpoint)
{
	endpoint->handling++;
}

static void leave(struct mx_endpoint *endpoint)
{
	if (--endpoint->handling)
		return;
	list_for_each_safe (struct mx_peer, peer, &endpoint->gone, in_endpoint)
		free(peer);
	list_init(&endpoint->gone);
}

static struct mx_peer *peer_new(struct mx_endpoint *endpoint)
{
	struct mx_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->endpoint = endpoint;
	list_init(&peer->requests);
	list_init(&peer->outbox);
	list_init(&peer->pending);
	list_append(&endpoint->peers, &peer->in_endpoint);
	return peer;
}

static void hang_up(struct mx_peer *peer, int status)
{
	rdma_link_close(peer->link);
	peer->link = NULL;
	if (!peer->status)
		peer->status = status;
}

void mx_peer_lose(struct mx_peer *peer, const struct rdma_failure *failure)
{
	struct mx_endpoint *endpoint = peer->endpoint;

	if (peer->status)
		return;
	hang_up(peer, failure->status);
	if (endpoint->config.handlers.lost)
		endpoint->config.handlers.lost(endpoint->config.context, peer, failure);
	mx_peer_fail_requests(peer);
}

void mx_disconnect(struct mx_peer *peer)
{
	struct mx_endpoint *endpoint;

	if (!peer)
		return;
	endpoint = peer->endpoint;
	enter(endpoint);
	hang_up(peer, -ECONNABORTED);
	peer->disconnected = true;
	mx_peer_fail_requests(peer);
	mx_peer_forget(peer);
	list_remove(&peer->in_endpoint);
	list_append(&endpoint->gone, &peer->in_endpoint);
	leave(endpoint);
}

static struct rdma_link_config link_config(struct mx_peer *peer, struct mx_greeting *greeting)
{
	const struct mx_config *config = &peer->endpoint->config;

	*greeting = (struct mx_greeting){ htole32(MX_MAGIC), htole16(MX_VERSION),
					  htole16(config->id), htole32(config->eager_size) };
	return (struct rdma_link_config){ .owner = peer,
					  .receives = config->depth,
					  .sends = config->depth / 2 + 1,
					  .message_size = mx_packet_size(config->eager_size),
					  .retries = RETRIES,
					  .rnr_retries = RNR_RETRY_FOREVER,
					  .greeting = greeting,
					  .greeting_size = sizeof(*greeting) };
}

static bool read_greeting(struct mx_peer *peer, const void *bytes, size_t size)
{
	struct mx_greeting greeting;

	if (size < sizeof(greeting))
		return false;
	memcpy(&greeting, bytes, sizeof(greeting));
	peer->id = le16toh(greeting.endpoint);
	peer->eager_size = MIN(le32toh(greeting.eager_size), peer->endpoint->config.eager_size);
	return le32toh(greeting.magic) == MX_MAGIC && le16toh(greeting.version) == MX_VERSION &&
	       peer->eager_size >= MX_EAGER_MIN;
}

static void on_failed(void *owner, const struct rdma_failure *failure)
{
	struct mx_endpoint *endpoint = ((struct mx_peer *)owner)->endpoint;

	enter(endpoint);
	mx_peer_lose(owner, failure);
	leave(endpoint);
}

static void accept_call(struct mx_peer *peer)
{
	struct mx_greeting greeting;
	const struct rdma_link_config config = link_config(peer, &greeting);
	struct error error;
	struct rdma_failure failure = { .stage = RDMA_STAGE_CONNECT, .cause = error.message };

	failure.status = rdma_link_accept(peer->link, &config, &error);
	if (failure.status)
		mx_peer_lose(peer, &failure);
}

static void on_called(void *context, struct rdma_link *link, const void *greeting, size_t size)
{
	struct mx_endpoint *endpoint = context;
	const struct mx_config *config = &endpoint->config;
	struct mx_peer *peer = peer_new(endpoint);

	enter(endpoint);
	if (peer && read_greeting(peer, greeting, size) &&
	    (!config->handlers.called || config->handlers.called(config->context, peer)) &&
	    !peer->disconnected) {
		peer->link = link;
		accept_call(peer);
	} else {
		rdma_link_refuse(link, NULL, 0);
		mx_disconnect(peer);
	}
	leave(endpoint);
}

static void on_established(void *owner, const void *answer, size_t size)
{
	static const struct rdma_failure stranger = {
		.status = -EPROTO,
		.stage = RDMA_STAGE_CONNECT,
		.cause = "what listens there is not an MX endpoint of this version",
	};
	struct mx_peer *peer = owner;
	struct mx_endpoint *endpoint = peer->endpoint;

	enter(endpoint);
	if (peer->dialed && !read_greeting(peer, answer, size))
		mx_peer_lose(peer, &stranger);
	else if (endpoint->config.handlers.connected)
		endpoint->config.handlers.connected(endpoint->config.context, peer);
	mx_peer_flush(peer);
	leave(endpoint);
}

static void on_received(void *owner, void *buffer, size_t size)
{
	struct mx_endpoint *endpoint = ((struct mx_peer *)owner)->endpoint;

	enter(endpoint);
	mx_peer_received(owner, buffer, size);
	leave(endpoint);
}

static void on_sent(void *owner, void *token)
{
	mx_peer_sent(owner, token);
}

static const struct rdma_hub_handlers hub_handlers = {
	.called = on_called,
	.established = on_established,
	.received = on_received,
	.sent = on_sent,
	.failed = on_failed,
};

static struct sockaddr_in address_of(const struct mx_config *config, uint32_t address, unsigned id)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(config->port_base + id),
				     .sin_addr = { htonl(address) } };
}

static int take_id(struct mx_endpoint *endpoint, struct error *error)
{
	enum {
		FREE_COUNT = MX_ENDPOINTS - MX_FIRST_FREE_ENDPOINT
	};
	struct mx_config *config = &endpoint->config;
	bool any = config->id == MX_ANY_ENDPOINT;
	int rc = -EADDRINUSE;

	/* Each process starts elsewhere, so that many on one host need few tries. */
	for (int i = 0; rc == -EADDRINUSE && i < (any ? FREE_COUNT : 1); i++) {
		struct sockaddr_in address;

		if (any)
			config->id = MX_FIRST_FREE_ENDPOINT + (getpid() + i) % FREE_COUNT;
		address = address_of(config, config->address, config->id);
		rc = rdma_hub_open(&endpoint->hub, &address, !config->dials_only, &hub_handlers,
				   endpoint, error);
	}
	if (rc != -EADDRINUSE)
		return rc;
	if (any)
		return error_set(error, rc, "every endpoint of board %d is in use", config->board);
	return error_set(error, rc, "endpoint %d of board %d is in use", config->id, config->board);
}

static int complete_config(struct mx_config *config, struct error *error)
{
	int board, rc;

	config->port_base = config->port_base ? config->port_base : MX_PORT_BASE;
	config->depth = config->depth ? config->depth : DEFAULT_DEPTH;
	config->eager_size = config->eager_size ? config->eager_size : DEFAULT_EAGER_SIZE;
	if (config->id < MX_ANY_ENDPOINT || config->id >= MX_ENDPOINTS)
		return error_set(error, -EINVAL, "there is no endpoint %d; they are 0 to %d",
				 config->id, MX_ENDPOINTS - 1);
	if (config->eager_size < MX_EAGER_MIN || config->eager_size > MX_EAGER_MAX ||
	    config->port_base + MX_ENDPOINTS - 1 > UINT16_MAX)
		return error_set(error, -EINVAL, "the eager size or the port base is out of range");
	rc = config->address ? 0 : host_adapter_address(config->board, &config->address, error);
	if (rc)
		return rc;
	/* If it is on none, the hub has the words for that. */
	board = host_adapter_at(config->address);
	if (board >= 0 && config->board != MX_ANY_BOARD && config->board != board)
		return error_set(error, -EINVAL, "its address is on board %d, not on board %d",
				 board, config->board);
	config->board = board;
	return 0;
}

int mx_open(struct mx_endpoint **out, const struct mx_config *config, struct error *error)
{
	struct mx_endpoint *endpoint = calloc(1, sizeof(*endpoint));
	int rc;

	if (!endpoint)
		return error_set(error, -ENOMEM, "out of memory");
	endpoint->config = *config;
	list_init(&endpoint->peers);
	list_init(&endpoint->gone);
	list_init(&endpoint->unexpected);
	list_init(&endpoint->completed);
	match_init(&endpoint->receives);
	rc = complete_config(&endpoint->config, error);
	if (!rc)
		rc = take_id(endpoint, error);
	if (rc)
		free(endpoint);
	else
		*out = endpoint;
	return rc;
}

void mx_close(struct mx_endpoint *endpoint)
{
	if (!endpoint)
		return;
	list_for_each_safe (struct mx_peer, peer, &endpoint->peers, in_endpoint)
		mx_disconnect(peer);
	rdma_hub_close(endpoint->hub);
	free(endpoint);
}

const struct mx_config *mx_config_of(const struct mx_endpoint *endpoint)
{
	return &endpoint->config;
}

struct rdma_hub *mx_hub(const struct mx_endpoint *endpoint)
{
	return endpoint->hub;
}

int mx_connect(struct mx_peer **out, struct mx_endpoint *endpoint, uint32_t address, unsigned id,
	       unsigned resolve_timeout_ms, struct error *error)
{
	const struct sockaddr_in target = address_of(&endpoint->config, address, id);
	struct rdma_link_config config;
	struct mx_greeting greeting;
	struct mx_peer *peer;
	int rc;

	if (id >= MX_ENDPOINTS)
		return error_set(error, -EINVAL, "there is no endpoint %u", id);
	peer = peer_new(endpoint);
	if (!peer)
		return error_set(error, -ENOMEM, "out of memory");
	peer->id = id;
	peer->dialed = true;
	config = link_config(peer, &greeting);
	config.resolve_timeout_ms = resolve_timeout_ms;
	rc = rdma_link_dial(&peer->link, endpoint->hub, &target, &config, error);
	if (rc)
		mx_disconnect(peer);
	else
		*out = peer;
	return rc;
}

void mx_peer_set_context(struct mx_peer *peer, void *context)
{
	peer->context = context;
}

void *mx_peer_context(const struct mx_peer *peer)
{
	return peer->context;
}

unsigned mx_peer_endpoint(const struct mx_peer *peer)
{
	return peer->id;
}

/* Handles what is there, or else sleeps until something comes. */
static void progress(struct rdma_hub *hub, int timeout_ms)
{
	struct pollfd fds[RDMA_HUB_FDS];

	if (rdma_hub_poll(hub) || (timeout_ms && rdma_hub_arm(hub)))
		timeout_ms = 0;
	for (unsigned i = 0; i < RDMA_HUB_FDS; i++)
		fds[i] = (struct pollfd){ .fd = rdma_hub_fd(hub, i), .events = POLLIN };
	if (poll(fds, RDMA_HUB_FDS, timeout_ms) <= 0)
		return;
	for (unsigned i = 0; i < RDMA_HUB_FDS; i++) {
		if (fds[i].revents)
			rdma_hub_read(hub, i);
	}
	rdma_hub_poll(hub);
}

struct mx_request *mx_wait(struct mx_endpoint *endpoint, struct mx_request *request,
			   unsigned timeout_ms)
{
	struct mx_request *done = mx_collect(endpoint, request);
	uint64_t now_ms = clock_now_ms(), end_ms = now_ms + timeout_ms;

	while (!done) {
		progress(endpoint->hub, (int)MIN(end_ms - now_ms, INT_MAX));
		done = mx_collect(endpoint, request);
		now_ms = clock_now_ms();
		if (now_ms >= end_ms)
			break;
	}
	return done;
}

struct mx_request *mx_test(struct mx_endpoint *endpoint, struct mx_request *request)
{
	return mx_wait(endpoint, request, 0);
}
