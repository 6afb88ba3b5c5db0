/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The layer's own wire format, which is little-endian, and what its two files share. */
#pragma once

#include "mx/mx.h"

#include <linux/types.h>

#define MX_MAGIC 0x31584d57u /* "WMX1" */

enum {
	MX_VERSION = 1,
	MX_FRAGMENTS_MAX = 256,
};

/* The private data of a call, and of its answer. */
struct mx_greeting {
	__le32 magic;
	__le16 version, endpoint;
	__le32 eager_size;
};
static_assert(sizeof(struct mx_greeting) == 12, "a greeting is 12 bytes on the wire");

enum mx_packet_type {
	MX_PACKET_EAGER = 1, /* bits, length, and the data */
	MX_PACKET_OFFER,     /* bits, length, and the sender's cookie */
	MX_PACKET_GRANT,     /* both cookies, the length wanted, a key and fragments */
	MX_PACKET_DONE,	     /* the receiver's cookie, behind the writes */
};

struct mx_packet {
	__le16 type, fragments;
	__le32 length;
	__le64 bits;
	__le64 send_cookie, receive_cookie;
	__le32 key, reserved;
};
static_assert(sizeof(struct mx_packet) == 40, "a packet starts with 40 bytes on the wire");

struct mx_fragment {
	__le64 address;
	__le32 length, reserved;
};
static_assert(sizeof(struct mx_fragment) == 16, "a fragment is 16 bytes on the wire");

/* A grant of every fragment must fit, however small the eager size. */
static inline unsigned mx_packet_size(unsigned eager_size)
{
	return sizeof(struct mx_packet) +
	       MAX(eager_size, MX_FRAGMENTS_MAX * sizeof(struct mx_fragment));
}

struct mx_endpoint {
	struct mx_config config;
	struct rdma_hub *hub;
	struct list peers;
	struct list gone; /* peers to free once no handler runs */
	struct match_table receives;
	struct list unexpected;
	struct list completed;
	uint64_t last_cookie;
	unsigned handling; /* how many of the hub's handlers are running */
};

struct mx_peer {
	struct list in_endpoint;
	struct mx_endpoint *endpoint;
	struct rdma_link *link; /* NULL once it is lost */
	void *context;
	unsigned id, eager_size;
	int status; /* why it was lost */
	bool dialed, disconnected;
	struct list requests; /* all that depend on it */
	struct list outbox;   /* those with a packet to post */
	struct list pending;  /* those that wait for a grant, or for the end of the writes */
	size_t unexpected_bytes;
};

/* endpoint.c */
void mx_peer_lose(struct mx_peer *peer, const struct rdma_failure *failure);

/* message.c */
void mx_peer_flush(struct mx_peer *peer);
void mx_peer_received(struct mx_peer *peer, void *buffer, size_t size);
void mx_peer_sent(struct mx_peer *peer, struct mx_request *request);

/* Once the link is closed: fails the peer's requests, and drops what can no longer arrive. */
void mx_peer_fail_requests(struct mx_peer *peer);

/* Takes it out of the results that wait to be collected. */
void mx_peer_forget(struct mx_peer *peer);
