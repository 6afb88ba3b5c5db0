/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Forwarding between networks: a message is received whole into a buffer, and sent on. */
#include "lnet/core/node.h"

#include <errno.h>

enum {
	SMALL_SIZE = 4096
};

enum buffer_kind {
	BUFFER_TINY,
	BUFFER_SMALL,
	BUFFER_LARGE,
};

void router_open(struct lnet *node)
{
	const struct tunables *tunables = &node->tunables;
	const struct {
		size_t size;
		int count, otherwise;
	} kinds[] = {
		[BUFFER_TINY] = { sizeof(void *), tunables->tiny_buffers, 1024 },
		[BUFFER_SMALL] = { SMALL_SIZE, tunables->small_buffers, 1024 },
		[BUFFER_LARGE] = { LNET_MTU, tunables->large_buffers, 64 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		node->buffers[i].size = kinds[i].size;
		node->buffers[i].left = kinds[i].count ? kinds[i].count : kinds[i].otherwise;
	}
}

void router_close(struct lnet *node)
{
	for (size_t i = 0; i < ARRAY_SIZE(node->buffers); i++) {
		for (void **buffer; (buffer = node->buffers[i].spare); free(buffer))
			node->buffers[i].spare = *buffer;
	}
}

static struct buffer_pool *pool_for(struct lnet *node, const struct header *header)
{
	if (!header->length)
		return &node->buffers[BUFFER_TINY];
	return &node->buffers[header->length <= SMALL_SIZE ? BUFFER_SMALL : BUFFER_LARGE];
}

/* No one peer may fill the router, or its slow target would stall everybody. */
static bool has_room(struct lnet *node, const struct transfer *transfer)
{
	const struct peer *peer = transfer->conn->peer;
	const struct tunables *tunables = &peer->interface->tunables;
	int share = tunables->peer_buffer_credits ? tunables->peer_buffer_credits
						  : tunables->peer_credits;

	return pool_for(node, &transfer->header)->left && peer->buffers < (unsigned)share;
}

/* Buffers are made when first needed. One that cannot stay registered is registered for each use.
 */
static void *take_buffer(struct lnet *node, struct buffer_pool *pool)
{
	void **buffer = pool->spare;

	if (buffer) {
		pool->spare = *buffer;
		return buffer;
	}
	buffer = calloc(1, pool->size);
	if (buffer && pool->size == LNET_MTU)
		node_add_region(node, buffer, pool->size, NULL);
	return buffer;
}

static void start(struct lnet *node, struct transfer *transfer);

static void forwarded(struct lnet *node, struct message *message, const struct failure *failure)
{
	struct buffer_pool *pool = pool_for(node, &message->header);
	void **buffer = message->buffer.iov_base;

	if (failure) {
		node->counters.dropped++;
		node->counters.dropped_bytes += message->header.length;
		node_warn(node, "cannot forward from %s to %s: %s",
			  NID_TEXT(message->header.source_nid),
			  NID_TEXT(message->header.target_nid), failure->cause);
	} else {
		node->counters.forwarded++;
		node->counters.forwarded_bytes += message->header.length;
	}
	*buffer = pool->spare;
	pool->spare = buffer;
	pool->left++;
	message->payer->buffers--;
	message_end(node, message);
	node->buffer_freed = true;
}

void router_retry_parked(struct lnet *node)
{
	struct list round = LIST_INITIALIZER(round);

	node->buffer_freed = false;
	list_splice(&round, &node->parked);
	for (struct message *parked; (parked = list_first(&round, struct message, link));) {
		if (has_room(node, parked->transfer))
			start(node, receive_unpark(node, parked));
		else
			message_move(parked, MESSAGE_PARKED, &node->parked);
	}
}

static void received(struct lnet *node, struct message *message, const struct failure *failure)
{
	struct error error;
	int rc;

	message->finish = forwarded;
	if (failure) {
		forwarded(node, message, failure);
		return;
	}
	message->may_reroute = true;
	rc = path_send(node, message, NULL, &error);
	if (rc)
		forwarded(node, message, &(struct failure){ rc, LNET_STEP_ROUTE, error.message });
}

static void start(struct lnet *node, struct transfer *transfer)
{
	struct buffer_pool *pool = pool_for(node, &transfer->header);
	struct message *message = message_new(node, &transfer->header, 0);
	void *buffer = message ? take_buffer(node, pool) : NULL;

	if (!buffer) {
		if (message)
			message_end(node, message);
		receive_discard(transfer);
		return;
	}
	pool->left--;
	message->payer = transfer->conn->peer;
	message->payer->buffers++;
	message->buffer = (struct iovec){ buffer, transfer->header.length };
	message->data = span_of(&message->buffer, 1);
	message->finish = received;
	receive_into(transfer, message);
}

void router_forward(struct lnet *node, struct transfer *transfer)
{
	const struct header *header = &transfer->header;

	if (!node->tunables.forwarding || transfer->direct ||
	    nid_net(header->target_nid) == nid_net(transfer->conn->interface->nid)) {
		node_warn(node, "dropped a message from %s for %s, which is not this node%s",
			  NID_TEXT(header->source_nid), NID_TEXT(header->target_nid),
			  node->tunables.forwarding ? "" : "; forwarding is off");
		receive_discard(transfer);
	} else if (has_room(node, transfer) && !node->buffer_freed) {
		start(node, transfer);
	} else {
		receive_park(transfer, &node->parked);
	}
}
