/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Matched messaging in the style of Myrinet Express, on verbs. An endpoint is a numbered mailbox on
 * a board (an adapter). A message carries 64 bits, and lands in the oldest receive that they match.
 * Small messages are copied; large ones are written straight into the receive's memory.
 *
 * One thread at a time may use an endpoint, its peers and its requests.
 */
#pragma once

#include "mx/match.h"
#include "rdma/hub.h"

enum {
	MX_ANY_BOARD = -1,
	MX_ANY_ENDPOINT = -1,
	MX_ENDPOINTS = 1024,
	MX_FIRST_FREE_ENDPOINT = 256, /* MX_ANY_ENDPOINT leaves the lower ones to servers */
	MX_PORT_BASE = 19800,	      /* endpoint N is rdma_cm port MX_PORT_BASE + N */
	MX_EAGER_MIN = 256,
	MX_EAGER_MAX = 65536,
	MX_MESSAGE_MAX = 1 << 30,
	MX_UNEXPECTED_MAX = 4 << 20, /* bytes kept for a peer; more ends its connection */
};

struct mx_endpoint;
struct mx_peer;

enum mx_verdict {
	MX_KEEP, /* for a receive that the handler has posted, or a later one */
	MX_DISCARD,
};

/* Any may be NULL. They run inside the calls that make progress, and may call all but those. */
struct mx_handlers {
	/* A peer has called, and is the program's to disconnect. False refuses it. */
	bool (*called)(void *context, struct mx_peer *peer);
	void (*connected)(void *context, struct mx_peer *peer);
	/* The peer's requests fail when this returns. */
	void (*lost)(void *context, struct mx_peer *peer, const struct rdma_failure *failure);
	/* No receive matches. `data` is NULL for a large message, which is still at its sender. */
	enum mx_verdict (*unexpected)(void *context, struct mx_peer *peer, uint64_t bits,
				      const void *data, size_t length);
};

struct mx_config {
	int board, id;
	uint32_t address;   /* one of the board's; 0 for its first */
	uint16_t port_base; /* 0 for MX_PORT_BASE */
	bool dials_only;
	unsigned depth;	     /* packets that a peer may send before it is held back; 0 for 32 */
	unsigned eager_size; /* the largest that is copied; two peers use the smaller; 0 for 4096 */
	struct mx_handlers handlers;
	void *context;
};

/* The caller's memory. It and its data must stay put from its start until it is collected. */
struct mx_request {
	void *context; /* untouched */
	/* The result */
	int status;	      /* 0, -ECANCELED, or why the peer was lost */
	struct mx_peer *peer; /* NULL once it is disconnected */
	uint64_t bits;
	size_t length; /* of the message */
	size_t moved;  /* less, if the receive was shorter */
	/* Private */
	int state;
	struct list link, in_peer;
	struct match_entry entry;
	struct iovec prefix;
	struct span data;
	struct rdma_memory memory;
	uint64_t cookie, peer_cookie;
	void *grant;
};

/* -EADDRINUSE if the id is taken. */
int mx_open(struct mx_endpoint **out, const struct mx_config *config, struct error *error);

/* Disconnects every peer and abandons every request. Accepts NULL. */
void mx_close(struct mx_endpoint *endpoint);

/* What the endpoint was given, where it had the choice. */
const struct mx_config *mx_config_of(const struct mx_endpoint *endpoint);

/* For regions, and for an event loop. Drive the hub, then take requests with mx_collect(). */
struct rdma_hub *mx_hub(const struct mx_endpoint *endpoint);

/* Returns at once. Sends to the peer wait for the connection. */
int mx_connect(struct mx_peer **out, struct mx_endpoint *endpoint, uint32_t address, unsigned id,
	       unsigned resolve_timeout_ms, struct error *error);

/* Frees the peer. Its requests complete with -ECONNABORTED. Accepts NULL. */
void mx_disconnect(struct mx_peer *peer);

void mx_peer_set_context(struct mx_peer *peer, void *context);
void *mx_peer_context(const struct mx_peer *peer);
unsigned mx_peer_endpoint(const struct mx_peer *peer);

/* Messages to one peer are matched in the order of these calls. */
void mx_send(struct mx_request *request, struct mx_peer *peer, uint64_t bits, struct span data);

/* The same with bytes ahead of the data. Together they must not exceed the eager size. */
void mx_send_prefixed(struct mx_request *request, struct mx_peer *peer, uint64_t bits,
		      struct iovec prefix, struct span data);

struct mx_match {
	uint64_t bits, mask;  /* only bits that are set in the mask count */
	struct mx_peer *peer; /* NULL for any */
	bool first;	      /* ahead of older receives */
};

void mx_receive(struct mx_request *request, struct mx_endpoint *endpoint,
		const struct mx_match *match, struct span data);

/* Completes a receive that nothing has matched, or a send that has not left. False if too late. */
bool mx_cancel(struct mx_endpoint *endpoint, struct mx_request *request);

/*
 * Each of these collects `request`, or for NULL the one that completed first, and returns it; or
 * returns NULL. mx_collect() makes no progress, mx_test() does not block, and mx_wait() blocks for
 * up to `timeout_ms`.
 */
struct mx_request *mx_collect(struct mx_endpoint *endpoint, struct mx_request *request);
struct mx_request *mx_test(struct mx_endpoint *endpoint, struct mx_request *request);
struct mx_request *mx_wait(struct mx_endpoint *endpoint, struct mx_request *request,
			   unsigned timeout_ms);

/* Whether mx_collect() has anything. */
bool mx_has_completed(const struct mx_endpoint *endpoint);
