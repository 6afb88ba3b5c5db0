/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sends, receives and their matching. A large message is offered; the receive that matches grants
 * its memory; the sender writes there and says that it is done.
 */
#include "mx/private.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum request_state {
	REQUEST_IDLE,
	SEND_QUEUED,
	SEND_OFFERED,
	SEND_GRANTED,
	SEND_POSTED,
	RECEIVE_POSTED,
	RECEIVE_GRANTING,
	RECEIVE_GRANTED,
	REQUEST_COMPLETE,
};

/* A message as the matching sees it. */
struct arrival {
	struct mx_peer *peer;
	uint64_t bits, cookie;
	size_t length;
	const void *data; /* NULL for an offer */
};

struct unexpected {
	struct list link;
	struct arrival arrival;
	size_t size;
	char data[];
};

/* A request of our own, which declines an offer, has this for its context. */
static char declining;

static void move(struct mx_request *request, enum request_state state, struct list *list)
{
	request->state = state;
	list_remove(&request->link);
	if (list)
		list_append(list, &request->link);
}

static void complete(struct mx_endpoint *endpoint, struct mx_request *request, int status)
{
	if (request->state == RECEIVE_POSTED)
		match_remove(&endpoint->receives, &request->entry);
	rdma_memory_release(&request->memory,
			    request->state == RECEIVE_GRANTED && !status ? request->moved : 0);
	list_remove(&request->in_peer);
	request->status = status;
	if (status)
		request->moved = 0;
	if (request->context != &declining) {
		move(request, REQUEST_COMPLETE, &endpoint->completed);
		return;
	}
	list_remove(&request->link);
	request->peer->unexpected_bytes -= sizeof(*request);
	free(request);
}

static void lose(struct mx_peer *peer, int status, const char *cause)
{
	mx_peer_lose(peer, &(struct rdma_failure){ .status = status,
						   .stage = RDMA_STAGE_TRANSFER,
						   .cause = cause });
}

static void begin(struct mx_request *request, struct mx_peer *peer, struct span data)
{
	request->state = REQUEST_IDLE;
	request->peer = peer;
	request->data = data;
	request->length = request->moved = 0;
	request->memory = (struct rdma_memory){ 0 };
	list_init(&request->link);
	list_init(&request->in_peer);
	if (peer)
		list_append(&peer->requests, &request->in_peer);
}

/* Posting */

static int hold(struct mx_request *request, struct span data, enum rdma_use use)
{
	return rdma_memory_hold(&request->memory, rdma_hub_domain(request->peer->endpoint->hub),
				data, use, MX_FRAGMENTS_MAX, NULL);
}

static void post_message(struct mx_peer *peer, struct mx_request *request, struct mx_packet *packet)
{
	char *body = (char *)(packet + 1);
	int rc;

	packet->bits = htole64(request->bits);
	packet->length = htole32(request->length);
	if (request->length <= peer->eager_size) {
		packet->type = htole16(MX_PACKET_EAGER);
		if (request->prefix.iov_len)
			body = mempcpy(body, request->prefix.iov_base, request->prefix.iov_len);
		span_gather(body, request->data);
		request->moved = request->length;
		move(request, SEND_POSTED, NULL);
		rdma_link_send(peer->link, sizeof(*packet) + request->length, request);
		return;
	}
	rc = request->prefix.iov_len ? -EMSGSIZE : hold(request, request->data, RDMA_SOURCE);
	if (rc) {
		complete(peer->endpoint, request, rc);
		return;
	}
	request->cookie = ++peer->endpoint->last_cookie;
	packet->type = htole16(MX_PACKET_OFFER);
	packet->send_cookie = htole64(request->cookie);
	move(request, SEND_OFFERED, &peer->pending);
	rdma_link_send(peer->link, sizeof(*packet), NULL);
}

/* A grant of nothing ends the message on both sides. */
static void post_grant(struct mx_peer *peer, struct mx_request *request, struct mx_packet *packet)
{
	struct mx_fragment *first = (void *)(packet + 1), *fragment = first;
	int rc = request->moved
			 ? hold(request, span_slice(request->data, 0, request->moved), RDMA_SINK)
			 : 0;
	struct span span = request->memory.span;

	request->cookie = ++peer->endpoint->last_cookie;
	packet->type = htole16(MX_PACKET_GRANT);
	packet->send_cookie = htole64(request->peer_cookie);
	packet->receive_cookie = htole64(request->cookie);
	packet->length = htole32(span.length);
	for (struct iovec piece; span_next(&span, &piece);)
		*fragment++ = (struct mx_fragment){ htole64((uintptr_t)piece.iov_base),
						    htole32(piece.iov_len), 0 };
	packet->fragments = htole16(fragment - first);
	if (request->memory.mr) {
		packet->key = htole32(request->memory.mr->rkey);
		move(request, RECEIVE_GRANTED, &peer->pending);
	} else {
		complete(peer->endpoint, request, rc);
	}
	rdma_link_send(peer->link, (char *)fragment - (char *)packet, NULL);
}

static void post_writes(struct mx_peer *peer, struct mx_request *request, struct mx_packet *packet)
{
	const struct mx_packet *grant = request->grant;
	const struct mx_fragment *fragments = (const void *)(grant + 1);
	struct span source = span_slice(request->memory.span, 0, request->moved);

	for (unsigned i = 0; i < le16toh(grant->fragments); i++)
		rdma_link_write(peer->link, &source, request->memory.mr->lkey,
				le64toh(fragments[i].address), le32toh(grant->key),
				le32toh(fragments[i].length));
	packet->type = htole16(MX_PACKET_DONE);
	packet->receive_cookie = grant->receive_cookie;
	rdma_link_repost(peer->link, request->grant);
	move(request, SEND_POSTED, NULL);
	rdma_link_send(peer->link, sizeof(*packet), request);
}

void mx_peer_flush(struct mx_peer *peer)
{
	struct mx_request *request;
	struct mx_packet *packet;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): complete() unlinks what it frees */
	while (peer->link && (request = list_first(&peer->outbox, struct mx_request, link)) &&
	       (packet = rdma_link_begin(peer->link, request->state == SEND_GRANTED))) {
		*packet = (struct mx_packet){ 0 };
		if (request->state == SEND_QUEUED)
			post_message(peer, request, packet);
		else if (request->state == RECEIVE_GRANTING)
			post_grant(peer, request, packet);
		else
			post_writes(peer, request, packet);
	}
}

void mx_peer_sent(struct mx_peer *peer, struct mx_request *request)
{
	if (request)
		complete(peer->endpoint, request, 0);
	mx_peer_flush(peer);
}

void mx_send_prefixed(struct mx_request *request, struct mx_peer *peer, uint64_t bits,
		      struct iovec prefix, struct span data)
{
	begin(request, peer, data);
	request->bits = bits;
	request->prefix = prefix;
	request->length = prefix.iov_len + data.length;
	if (peer->status || request->length > MX_MESSAGE_MAX) {
		complete(peer->endpoint, request, peer->status ? peer->status : -EMSGSIZE);
		return;
	}
	move(request, SEND_QUEUED, &peer->outbox);
	mx_peer_flush(peer);
}

void mx_send(struct mx_request *request, struct mx_peer *peer, uint64_t bits, struct span data)
{
	mx_send_prefixed(request, peer, bits, (struct iovec){ 0 }, data);
}

/* Matching */

/* The request is in no table. */
static void deliver(struct mx_request *request, const struct arrival *arrival)
{
	struct mx_peer *peer = arrival->peer;

	request->state = REQUEST_IDLE;
	request->peer = peer;
	request->bits = arrival->bits;
	request->length = arrival->length;
	request->moved = MIN(arrival->length, request->data.length);
	if (arrival->data) {
		span_scatter(span_slice(request->data, 0, request->moved), arrival->data);
		complete(peer->endpoint, request, 0);
		return;
	}
	request->peer_cookie = arrival->cookie;
	list_remove(&request->in_peer);
	list_append(&peer->requests, &request->in_peer);
	if (peer->status) {
		complete(peer->endpoint, request, peer->status);
		return;
	}
	move(request, RECEIVE_GRANTING, &peer->outbox);
	mx_peer_flush(peer);
}

static bool takes_peer(const struct match_entry *entry, const void *peer)
{
	const struct mx_request *request = container_of(entry, struct mx_request, entry);

	return !request->peer || request->peer == peer;
}

static bool deliver_to_posted(const struct arrival *arrival)
{
	struct match_table *receives = &arrival->peer->endpoint->receives;
	struct match_entry *entry = match_find(receives, arrival->bits, takes_peer, arrival->peer);

	if (!entry)
		return false;
	match_remove(receives, entry);
	deliver(container_of(entry, struct mx_request, entry), arrival);
	return true;
}

static void drop_unexpected(struct unexpected *message)
{
	message->arrival.peer->unexpected_bytes -= message->size;
	list_remove(&message->link);
	free(message);
}

/* Memory that a peer makes us spend. Loses the peer if it cannot be had. */
static void *allocate_for(struct mx_peer *peer, size_t size)
{
	void *memory = peer->unexpected_bytes + size <= MX_UNEXPECTED_MAX ? malloc(size) : NULL;

	if (memory)
		peer->unexpected_bytes += size;
	else
		lose(peer, -ENOBUFS, "it sent too many messages that no receive takes");
	return memory;
}

static void keep(const struct arrival *arrival)
{
	size_t size = sizeof(struct unexpected) + (arrival->data ? arrival->length : 0);
	struct unexpected *message = allocate_for(arrival->peer, size);

	if (!message)
		return;
	message->arrival = *arrival;
	message->size = size;
	if (arrival->data)
		message->arrival.data = memcpy(message->data, arrival->data, arrival->length);
	list_append(&arrival->peer->endpoint->unexpected, &message->link);
}

static void decline(const struct arrival *arrival)
{
	struct mx_request *request = allocate_for(arrival->peer, sizeof(*request));

	if (!request)
		return;
	request->context = &declining;
	begin(request, NULL, (struct span){ 0 });
	deliver(request, arrival);
}

static void arrive(const struct arrival *arrival)
{
	struct mx_peer *peer = arrival->peer;
	const struct mx_config *config = &peer->endpoint->config;
	enum mx_verdict verdict = MX_KEEP;

	if (deliver_to_posted(arrival))
		return;
	if (config->handlers.unexpected)
		verdict = config->handlers.unexpected(config->context, peer, arrival->bits,
						      arrival->data, arrival->length);
	if (peer->disconnected)
		return;
	if (verdict == MX_KEEP && !deliver_to_posted(arrival))
		keep(arrival);
	else if (verdict == MX_DISCARD && !arrival->data)
		decline(arrival);
}

void mx_receive(struct mx_request *request, struct mx_endpoint *endpoint,
		const struct mx_match *match, struct span data)
{
	begin(request, match->peer, data);
	request->entry.bits = match->bits;
	request->entry.mask = match->mask;
	list_for_each (struct unexpected, message, &endpoint->unexpected, link) {
		if (match_bits(&request->entry, message->arrival.bits) &&
		    takes_peer(&request->entry, message->arrival.peer)) {
			deliver(request, &message->arrival);
			drop_unexpected(message);
			return;
		}
	}
	if (match->peer && match->peer->status) {
		complete(endpoint, request, match->peer->status);
		return;
	}
	request->state = RECEIVE_POSTED;
	match_add(&endpoint->receives, &request->entry, match->first);
}

/* Packets from a peer. Each function returns what is wrong with its packet, or NULL. */

static struct mx_request *find_pending(struct mx_peer *peer, enum request_state state,
				       __le64 cookie)
{
	list_for_each (struct mx_request, request, &peer->pending, link) {
		if (request->state == (int)state && request->cookie == le64toh(cookie))
			return request;
	}
	return NULL;
}

static const char *take_message(struct mx_peer *peer, struct mx_packet *packet, size_t body_size)
{
	bool eager = le16toh(packet->type) == MX_PACKET_EAGER;
	const struct arrival arrival = { .peer = peer,
					 .bits = le64toh(packet->bits),
					 .cookie = le64toh(packet->send_cookie),
					 .length = le32toh(packet->length),
					 .data = eager ? packet + 1 : NULL };

	if (eager ? arrival.length != body_size : arrival.length > MX_MESSAGE_MAX)
		return "bad length in an MX packet";
	arrive(&arrival);
	if (peer->link)
		rdma_link_repost(peer->link, packet);
	return NULL;
}

static const char *take_grant(struct mx_peer *peer, struct mx_packet *packet, size_t body_size)
{
	struct mx_request *request = find_pending(peer, SEND_OFFERED, packet->send_cookie);
	const struct mx_fragment *fragments = (const void *)(packet + 1);
	size_t count = le16toh(packet->fragments), total = 0;

	if (!request)
		return "bad cookie in an MX grant";
	if (count > MX_FRAGMENTS_MAX || count * sizeof(*fragments) != body_size)
		return "bad fragment count in an MX grant";
	for (size_t i = 0; i < count; i++)
		total += le32toh(fragments[i].length);
	if (total != le32toh(packet->length) || total > request->length)
		return "bad length in an MX grant";
	request->moved = total;
	if (!total) {
		complete(peer->endpoint, request, 0);
		rdma_link_repost(peer->link, packet);
		return NULL;
	}
	request->grant = packet;
	move(request, SEND_GRANTED, &peer->outbox);
	mx_peer_flush(peer);
	return NULL;
}

static const char *take_done(struct mx_peer *peer, struct mx_packet *packet)
{
	struct mx_request *request = find_pending(peer, RECEIVE_GRANTED, packet->receive_cookie);

	if (!request)
		return "bad cookie at the end of an MX message";
	complete(peer->endpoint, request, 0);
	rdma_link_repost(peer->link, packet);
	return NULL;
}

void mx_peer_received(struct mx_peer *peer, void *buffer, size_t size)
{
	struct mx_packet *packet = buffer;
	unsigned type = size < sizeof(*packet) ? 0 : le16toh(packet->type);
	const char *fault = "bad type of MX packet";

	if (type == MX_PACKET_EAGER || type == MX_PACKET_OFFER)
		fault = take_message(peer, packet, size - sizeof(*packet));
	else if (type == MX_PACKET_GRANT)
		fault = take_grant(peer, packet, size - sizeof(*packet));
	else if (type == MX_PACKET_DONE)
		fault = take_done(peer, packet);
	if (fault)
		lose(peer, -EPROTO, fault);
}

/* Endings */

void mx_peer_fail_requests(struct mx_peer *peer)
{
	list_for_each_safe (struct mx_request, request, &peer->requests, in_peer)
		complete(peer->endpoint, request, peer->status);
	list_for_each_safe (struct unexpected, message, &peer->endpoint->unexpected, link) {
		if (message->arrival.peer == peer && (!message->arrival.data || peer->disconnected))
			drop_unexpected(message);
	}
}

void mx_peer_forget(struct mx_peer *peer)
{
	list_for_each (struct mx_request, request, &peer->endpoint->completed, link) {
		if (request->peer == peer)
			request->peer = NULL;
	}
}

bool mx_cancel(struct mx_endpoint *endpoint, struct mx_request *request)
{
	if (request->state != RECEIVE_POSTED && request->state != SEND_QUEUED)
		return false;
	complete(endpoint, request, -ECANCELED);
	return true;
}

struct mx_request *mx_collect(struct mx_endpoint *endpoint, struct mx_request *request)
{
	if (!request)
		request = list_first(&endpoint->completed, struct mx_request, link);
	if (!request || request->state != REQUEST_COMPLETE)
		return NULL;
	move(request, REQUEST_IDLE, NULL);
	return request;
}

bool mx_has_completed(const struct mx_endpoint *endpoint)
{
	return !list_empty(&endpoint->completed);
}
