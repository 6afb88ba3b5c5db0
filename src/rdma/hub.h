/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reliable connections ("links") from and to one IPv4 address, through rdma_cm, for protocols of
 * small messages and RDMA writes. Nothing blocks. One thread at a time may use a hub and its links.
 *
 * Handlers run only inside rdma_hub_read(), rdma_hub_poll() and rdma_hub_arm(), and may call any
 * function on a link.
 */
#pragma once

#include "rdma/memory.h"

#include <netinet/in.h>

struct rdma_hub;
struct rdma_link;

enum {
	RDMA_HUB_FDS = 2,
	RDMA_PIECES_MAX = 257, /* on either side of the writes before one message */
	RDMA_GREETING_MAX = 56,
};

enum rdma_stage {
	RDMA_STAGE_RESOLVE,
	RDMA_STAGE_CONNECT,
	RDMA_STAGE_TRANSFER,
};

struct rdma_failure {
	int status; /* -ECONNREFUSED if nobody listens, -ECONNRESET if the peer hung up */
	enum rdma_stage stage;
	const char *cause;
	const void *refusal; /* the private data, if the listener itself refused; or NULL */
	size_t refusal_size;
};

/* Private data may be longer than what the peer gave. */
struct rdma_hub_handlers {
	/* Must call rdma_link_accept() or rdma_link_refuse(). */
	void (*called)(void *context, struct rdma_link *link, const void *greeting, size_t size);
	/* Comes before any message. Only the caller gets an answer. */
	void (*established)(void *owner, const void *answer, size_t size);
	/* The buffer is the owner's until rdma_link_repost(), or until the link is closed. */
	void (*received)(void *owner, void *buffer, size_t size);
	void (*sent)(void *owner, void *token);
	/* The link's last handler. It must still be closed. */
	void (*failed)(void *owner, const struct rdma_failure *failure);
};

struct rdma_link_config {
	void *owner;
	unsigned receives, sends; /* buffers */
	unsigned message_size;
	uint8_t retries, rnr_retries;
	const void *greeting; /* copied */
	uint8_t greeting_size;
	/* For a dial */
	unsigned resolve_timeout_ms;
	bool privileged_port; /* call from a port below 1024, if we may */
};

/* Takes the port, or any for 0. -EADDRINUSE, -EACCES and -ENODEV mean what they do for bind(). */
int rdma_hub_open(struct rdma_hub **out, const struct sockaddr_in *address, bool listens,
		  const struct rdma_hub_handlers *handlers, void *context, struct error *error);

/* Its links must have been closed. */
void rdma_hub_close(struct rdma_hub *hub);

struct rdma_domain *rdma_hub_domain(struct rdma_hub *hub);

/* To wait: poll, and arm, until neither finds work; sleep on both descriptors; read those ready. */
int rdma_hub_fd(const struct rdma_hub *hub, unsigned index);
void rdma_hub_read(struct rdma_hub *hub, unsigned index);
bool rdma_hub_poll(struct rdma_hub *hub);
bool rdma_hub_arm(struct rdma_hub *hub);

int rdma_link_dial(struct rdma_link **out, struct rdma_hub *hub, const struct sockaddr_in *address,
		   const struct rdma_link_config *config, struct error *error);

/* After a failure the link must still be closed. */
int rdma_link_accept(struct rdma_link *link, const struct rdma_link_config *config,
		     struct error *error);

/* Also closes the link. */
void rdma_link_refuse(struct rdma_link *link, const void *refusal, uint8_t size);

/* On return the adapter has let go of all memory, and no handler follows. Accepts NULL. */
void rdma_link_close(struct rdma_link *link);

struct sockaddr_in rdma_link_peer(const struct rdma_link *link);
void rdma_link_repost(struct rdma_link *link, void *buffer);

/*
 * Starts a message and returns its buffer; or NULL, to be tried again after a `sent`. With
 * `writes` there is also room for writes, in RDMA_PIECES_MAX pieces on either side.
 */
void *rdma_link_begin(struct rdma_link *link, bool writes);

/* Puts a write ahead of that message: up to `length` bytes off the front of `source`. */
void rdma_link_write(struct rdma_link *link, struct span *source, uint32_t lkey, uint64_t address,
		     uint32_t rkey, size_t length);

/* Posts them. If that fails, so does the link, in a later poll. */
void rdma_link_send(struct rdma_link *link, size_t size, void *token);
