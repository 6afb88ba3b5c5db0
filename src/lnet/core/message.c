/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A message's life, and its timeout. */
#include "lnet/core/node.h"

#include <errno.h>
#include <string.h>

struct message *message_new(struct lnet *node, const struct header *header, uint64_t timeout_ms)
{
	struct message *message = pool_take(&node->message_pool);

	if (!message)
		return NULL;
	memset(message, 0, offsetof(struct message, deliveries));
	list_init(&message->link);
	list_init(&message->in_md);
	list_append(&node->messages, &message->in_node);
	message->header = *header;
	message->holds = 1;
	message->retries = node->tunables.retry_count;
	message->timeout_ms =
		timeout_ms ? timeout_ms : node->tunables.transaction_timeout_s * 1000ULL;
	message->deadline_ms = node->now_ms + message->timeout_ms;
	node_check_by(node, message->deadline_ms);
	return message;
}

void message_move(struct message *message, enum message_place place, struct list *list)
{
	if (message->place == MESSAGE_QUEUED)
		message->peer->queued--;
	if (place == MESSAGE_QUEUED)
		message->peer->queued++;
	message->place = place;
	list_remove(&message->link);
	if (list)
		list_append(list, &message->link);
}

void message_release(struct lnet *node, struct message *message)
{
	if (!--message->holds)
		pool_give(&node->message_pool, message);
}

void message_end(struct lnet *node, struct message *message)
{
	message_move(message, MESSAGE_LOOSE, NULL);
	list_remove(&message->in_node);
	list_remove(&message->in_md);
	if (message->md)
		md_release(node, message->md);
	message_release(node, message);
}

struct delivery *message_event(struct message *message, enum lnet_event_type type)
{
	const struct header *header = &message->header;
	bool is_put = header->type == HEADER_PUT;
	struct delivery *delivery =
		&message->deliveries[type == LNET_EVENT_ACK || type == LNET_EVENT_REPLY];

	delivery->cause = NULL;
	delivery->event = (struct lnet_event){
		.type = type,
		.peer = { header->source_nid, header->source_pid },
		.self = header->target_nid,
		.portal = is_put ? header->put.portal : header->get.portal,
		.match_bits = header->match_bits,
		.header_data = is_put ? header->put.data : 0,
		.requested = is_put ? header->length : header->get.length,
		.length = message->data.length,
		.offset = message->data.offset,
	};
	return delivery;
}

static struct failure explain_silence(const struct message *request, int status,
				      struct error *cause)
{
	double seconds = (double)request->timeout_ms / 1000;

	if (status != -ETIMEDOUT)
		error_set(cause, 0, "%s", strerror(-status));
	else if (request->peer->id.nid != request->header.target_nid && request->peer->not_routing)
		error_set(cause, 0, "the gateway %s does not forward; turn its forwarding on",
			  NID_TEXT(request->peer->id.nid));
	else if (request->peer->id.nid != request->header.target_nid)
		error_set(cause, 0,
			  "no response in %g s through the gateway %s; the "
			  "target may be down or lack a route back to %s",
			  seconds, NID_TEXT(request->peer->id.nid),
			  NET_TEXT(nid_net(request->header.source_nid)));
	else
		error_set(cause, 0,
			  "%s took the message but gave no response in %g s; it may be "
			  "stopped, or have no entry that matches",
			  NID_TEXT(request->peer->id.nid), seconds);
	return (struct failure){ status, LNET_STEP_RESPONSE, cause->message };
}

void message_abort(struct lnet *node, struct message *message, int status)
{
	struct transfer *transfer = message->transfer;
	struct failure failure;
	struct error cause;

	switch (message->place) {
	case MESSAGE_QUEUED:
		failure = peer_explain_wait(message->peer, status, &cause);
		message_move(message, MESSAGE_LOOSE, NULL);
		node->counters.errors++;
		message->finish(node, message, &failure);
		break;
	case MESSAGE_MOVING:
		conn_fail(transfer->conn, status, "a message made no progress for %g s",
			  (double)message->timeout_ms / 1000);
		break;
	case MESSAGE_PARKED:
		message_end(node, message);
		receive_discard(transfer);
		break;
	case MESSAGE_AWAITING:
		failure = explain_silence(message, status, &cause);
		request_answered(node, message, 0, &failure);
		break;
	case MESSAGE_LOOSE:
		break;
	}
}

void messages_check(struct lnet *node)
{
	struct list round = LIST_INITIALIZER(round);

	/* Ending one message may end or begin others. */
	list_splice(&round, &node->messages);
	for (struct message *message; (message = list_first(&round, struct message, in_node));) {
		list_remove(&message->in_node);
		list_append(&node->messages, &message->in_node);
		if (message->deadline_ms > node->now_ms) {
			node_check_by(node, message->deadline_ms);
		} else {
			node->counters.timeouts++;
			message_abort(node, message, -ETIMEDOUT);
		}
	}
}
