/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Frames, in order and without loss, over libfabric's connected endpoints. Nothing blocks: frames
 * queue until network_flush(). A link that fails is only marked, and its owner closes it.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "fabric/relay/frame.h"

#include <event2/event.h>

enum {
	LINK_PAYLOAD_MAX = 128 << 10, /* of link_reserve() */
	LINK_SILENCE_MS = 5000,	      /* after which the other end counts as gone */
	LINK_ADDRESS_SIZE = 320,
};

struct network;
struct link;

/* Takes a frame, whose payload is aligned to 8 bytes. A negative errno fails the link. */
typedef int link_receive_fn(void *context, const struct frame *frame, const void *payload);

/* Takes a link that another machine has opened. It must call link_own() or link_close(). */
typedef void link_accept_fn(void *context, struct link *link);

/* `address` is HOST:PORT, [HOST]:PORT, or for loopback PORT alone. `accept` makes it listen. */
int network_open(struct event_base *events, const char *provider, const char *address,
		 link_accept_fn *accept, void *context, struct network **network,
		 struct error *error);

/* Close its links first. Accepts NULL. */
void network_close(struct network *network);

/* Where it listens, or what it connects to. */
const char *network_address(const struct network *network);

/* Handles what has come. Returns true if anything had. */
bool network_poll(struct network *network);
void network_flush(struct network *network);

/* Whether the event loop may sleep, with the certainty of being woken. */
bool network_can_sleep(struct network *network);

/* Sends heartbeats, and fails the links that have been silent. Call it about once a second. */
void network_tick(struct network *network, uint64_t now_ms);

/* Goes on sending what is queued, for a moment at most. */
void network_linger(struct network *network);

/* Frames may be queued at once. NULL on failure. */
struct link *link_connect(struct network *network, struct error *error);
void link_own(struct link *link, link_receive_fn *receive, void *context);
void link_close(struct link *link);

/* Until this call, long frames are refused, and heartbeats keep nothing alive. */
void link_trust(struct link *link);

/* The first reason counts. */
void link_fail(struct link *link, const char *reason);

/* NULL while it works. */
const char *link_failure(const struct link *link);

/* The other end's IP address. */
const char *link_peer(const struct link *link);

/* Queues a frame and returns where to put its payload. On a failed link that leads nowhere. */
void *link_reserve(struct link *link, struct frame frame);

/* Queues a frame of any size. */
void link_send(struct link *link, struct frame frame, const void *payload);
