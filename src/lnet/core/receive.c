/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What becomes of a message that arrives: matching, and the ACK or REPLY that it turns into. */
#include "lnet/core/node.h"

#include <errno.h>

enum {
	/* A peer that asks and never takes the answers gets no more than this. */
	RESPONSES_QUEUED_MAX = 1 << 16
};

void receive_discard(struct transfer *transfer)
{
	struct interface *interface = transfer->conn->interface;

	interface->node->counters.dropped++;
	interface->node->counters.dropped_bytes += transfer->header.length;
	transfer->message = NULL;
	transfer->data = (struct span){ 0 };
	if (transfer->conn->state != CONN_FAILED)
		interface->driver->receive(transfer);
}

static void take(struct transfer *transfer, struct message *message, enum message_place place,
		 struct list *list)
{
	transfer->message = message;
	transfer->data = message->data;
	message->transfer = transfer;
	message->peer = transfer->conn->peer;
	message_move(message, place, list);
}

void receive_into(struct transfer *transfer, struct message *message)
{
	take(transfer, message, MESSAGE_MOVING, NULL);
	if (transfer->conn->state != CONN_FAILED)
		transfer->conn->interface->driver->receive(transfer);
}

static void abandoned(struct lnet *node, struct message *message,
		      const struct failure *failure UNUSED)
{
	message_end(node, message);
}

void receive_park(struct transfer *transfer, struct list *list)
{
	struct interface *interface = transfer->conn->interface;
	/* Give up in good time, before either side takes the connection for dead. */
	int timeout_s =
		MIN(interface->tunables.timeout_s, interface->node->tunables.transaction_timeout_s);
	struct message *message =
		message_new(interface->node, &transfer->header, timeout_s * 500ULL);

	if (!message) {
		receive_discard(transfer);
		return;
	}
	message->finish = abandoned;
	take(transfer, message, MESSAGE_PARKED, list);
}

struct transfer *receive_unpark(struct lnet *node, struct message *parked)
{
	struct transfer *transfer = parked->transfer;

	transfer->message = NULL;
	message_end(node, parked);
	return transfer;
}

/* A response retraces its request's last hop. */
static void respond(struct message *message, struct peer *peer, enum header_type type)
{
	const struct header request = message->header;

	message->header = (struct header){ .target_nid = request.source_nid,
					   .source_nid = request.target_nid,
					   .target_pid = request.source_pid,
					   .source_pid = peer->interface->node->pid,
					   .type = type,
					   .handle = request.handle };
	if (type == HEADER_ACK) {
		message->header.match_bits = request.match_bits;
		message->header.ack.length = message->data.length;
		message->data = (struct span){ 0 };
	}
	message->header.length = message->data.length;
	peer_send(peer, message);
}

static void report(struct lnet *node, struct message *message, const struct failure *failure)
{
	struct delivery *delivery = &message->deliveries[0];

	delivery->event.completes = true;
	delivery_set_failure(delivery, failure);
	delivery_queue(node, message, delivery);
}

static void put_received(struct lnet *node, struct message *message, const struct failure *failure)
{
	struct md *md = message->md;

	report(node, message, failure);
	if (failure || !header_wants_ack(&message->header) || (md->options & LNET_MD_ACK_DISABLE)) {
		message_end(node, message);
		return;
	}
	message->md = NULL;
	md_release(node, md);
	message->finish = abandoned;
	respond(message, message->peer, HEADER_ACK);
}

static void get_served(struct lnet *node, struct message *message, const struct failure *failure)
{
	report(node, message, failure);
	message_end(node, message);
}

struct search {
	const struct lnet *node;
	const struct header *header;
};

static bool admits(const struct match_entry *entry, const void *context)
{
	const struct md *md = container_of(entry, struct md, entry);
	const struct search *search = context;
	const struct header *header = search->header;

	return (md->options & (header->type == HEADER_PUT ? LNET_MD_OP_PUT : LNET_MD_OP_GET)) &&
	       !md_is_used_up(md) &&
	       (md->sender.pid == LNET_PID_ANY || md->sender.pid == header->source_pid) &&
	       (md->sender.nid == LNET_NID_ANY ||
		rails_same_node(search->node, md->sender.nid, header->source_nid));
}

static struct md *find_entry(const struct lnet *node, const struct portal *portal,
			     const struct header *header)
{
	const struct search search = { node, header };
	struct match_entry *entry =
		portal->table ? match_find(portal->table, header->match_bits, admits, &search)
			      : NULL;

	return entry ? container_of(entry, struct md, entry) : NULL;
}

/* The part of the descriptor that a message uses. False if it does not fit. */
static bool place_in(const struct md *md, const struct header *header, struct span *part)
{
	bool is_put = header->type == HEADER_PUT;
	size_t wanted = is_put ? header->length : header->get.length, offset = md->offset, room;

	if (md->options & LNET_MD_MANAGE_REMOTE)
		offset = MIN(is_put ? header->put.offset : header->get.offset, md->memory.length);
	room = MIN(md->memory.length - offset,
		   md->options & LNET_MD_MAX_SIZE ? md->max_size : LNET_MTU);
	room = MIN(room, LNET_MTU);
	*part = span_slice(md->memory, offset, MIN(wanted, room));
	return wanted <= room || (md->options & LNET_MD_TRUNCATE);
}

static void serve(struct lnet *node, struct transfer *transfer, struct md *md)
{
	struct peer *peer = transfer->conn->peer;
	bool is_put = transfer->header.type == HEADER_PUT;
	struct message *message = NULL;
	struct span part;

	if (place_in(md, &transfer->header, &part) && peer->queued < RESPONSES_QUEUED_MAX)
		message = message_new(node, &transfer->header, 0);
	if (!message) {
		receive_discard(transfer);
		return;
	}
	if (!(md->options & LNET_MD_MANAGE_REMOTE))
		md->offset += part.length;
	md_use(md);
	message->md = md;
	message->data = part;
	message->finish = is_put ? put_received : get_served;
	message_event(message, is_put ? LNET_EVENT_PUT : LNET_EVENT_GET);
	if (is_put || transfer->direct) {
		receive_into(transfer, message);
		return;
	}
	respond(message, peer, HEADER_REPLY);
	transfer->conn->interface->driver->receive(transfer);
}

static void take_request(struct lnet *node, struct transfer *transfer)
{
	const struct header *header = &transfer->header;
	uint32_t index = header->type == HEADER_PUT ? header->put.portal : header->get.portal;
	struct portal *portal = index < LNET_PORTALS ? &node->portals[index] : NULL;
	struct md *md = portal ? find_entry(node, portal, header) : NULL;

	if (md)
		serve(node, transfer, md);
	else if (portal && portal->lazy && header->type == HEADER_PUT)
		receive_park(transfer, &portal->parked);
	else
		receive_discard(transfer);
}

void receive_retry_parked(struct lnet *node, struct portal *portal)
{
	list_for_each_safe (struct message, parked, &portal->parked, link) {
		if (parked->transfer->conn->state != CONN_FAILED &&
		    (!portal->lazy || find_entry(node, portal, &parked->header)))
			take_request(node, receive_unpark(node, parked));
	}
}

static void reply_received(struct lnet *node, struct message *reply, const struct failure *failure)
{
	request_answered(node, reply->request, reply->data.length, failure);
	message_end(node, reply);
}

static void take_reply(struct lnet *node, struct transfer *transfer, struct message *request)
{
	static const struct failure too_long = { -EMSGSIZE, LNET_STEP_RESPONSE,
						 "the reply is longer than what was asked for" };
	struct message *reply;

	if (transfer->header.length > request->data.length) {
		request_answered(node, request, 0, &too_long);
		receive_discard(transfer);
		return;
	}
	reply = message_new(node, &transfer->header, request->timeout_ms);
	if (!reply) {
		receive_discard(transfer);
		return;
	}
	request->response = RESPONSE_MOVING;
	if (request->sent)
		message_move(request, MESSAGE_LOOSE, NULL);
	reply->deadline_ms = request->deadline_ms;
	reply->request = request;
	reply->data = span_slice(request->data, 0, transfer->header.length);
	reply->finish = reply_received;
	receive_into(transfer, reply);
}

static void take_response(struct lnet *node, struct transfer *transfer)
{
	const struct header *header = &transfer->header;
	struct message *request = map_get_pointer(&node->requests, header->handle.operation);
	bool stale = header->handle.node != node->incarnation;

	node->counters.stale += stale;
	if (stale || !request || request->response != RESPONSE_DUE ||
	    request->place == MESSAGE_QUEUED ||
	    (request->transfer && (!request->transfer->started || request->transfer->direct)) ||
	    (header->type == HEADER_ACK) != (request->header.type == HEADER_PUT)) {
		receive_discard(transfer);
	} else if (header->type == HEADER_REPLY) {
		take_reply(node, transfer, request);
	} else {
		request_answered(node, request, MIN(header->ack.length, request->data.length),
				 NULL);
		transfer->conn->interface->driver->receive(transfer);
	}
}

/* A router's NID is also that of the clients on its host. */
static bool is_for_another(struct lnet *node, const struct header *header)
{
	const struct interface *interface = node_interface(node, header->target_nid);

	return !interface ||
	       (node->tunables.forwarding && pid_is_client(header->target_pid) &&
		peer_find(interface, (struct lnet_id){ header->target_nid, header->target_pid }));
}

void transfer_deliver(struct transfer *transfer)
{
	struct lnet *node = transfer->conn->interface->node;
	const struct peer *peer = transfer->conn->peer;
	struct header *header = &transfer->header;

	/* A client is reached only under the name that its connection has here. */
	if (pid_is_client(peer->id.pid) && peer->interface != &node->lo) {
		header->source_nid = peer->id.nid;
		header->source_pid = peer->id.pid;
	}
	if (is_for_another(node, header)) {
		router_forward(node, transfer);
		return;
	}
	node->counters.received++;
	node->counters.received_bytes += header->length;
	if (header->type == HEADER_PUT || header->type == HEADER_GET)
		take_request(node, transfer);
	else
		take_response(node, transfer);
}
