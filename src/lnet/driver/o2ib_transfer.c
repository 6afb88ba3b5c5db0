/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * o2iblnd's messages. Whoever has the data writes it into the other's memory, then says DONE:
 *
 *   PUT_REQ >   < PUT_ACK (fragments) or PUT_NAK   writes, PUT_DONE >
 *   GET_REQ (fragments) >   < writes, GET_DONE
 */
#include "lnet/driver/o2ib.h"

#include <errno.h>

enum {
	/* The longest frame that has fragments, without them: a GET_REQ. */
	SINK_OVERHEAD = FRAME_EAGER_OVERHEAD + sizeof(uint64_t) + 2 * sizeof(uint32_t),
	ERRNO_MAX = 4095,
};

static struct o2ib_transfer *own_of(struct exchange *exchange)
{
	return container_of(exchange, struct o2ib_transfer, exchange);
}

static int hold_memory(struct exchange *exchange, enum rdma_use use)
{
	struct transfer *transfer = &exchange->transfer;
	const struct o2ib_terms *terms = &o2ib_conn_of(transfer->conn)->terms;
	size_t pieces_max = RDMA_PIECES_MAX;
	int rc;

	if (use == RDMA_SINK)
		pieces_max = MIN(terms->fragments, (terms->message_size - SINK_OVERHEAD) /
							   sizeof(struct o2ib_fragment));
	rc = rdma_memory_hold(&own_of(exchange)->memory,
			      rdma_hub_domain(transfer->conn->interface->station->hub),
			      transfer->data, use, pieces_max, &transfer->conn->cause);
	transfer->explained = rc;
	return rc;
}

static void repost(struct o2ib_transfer *own)
{
	struct rdma_link *link = o2ib_conn_of(own->exchange.transfer.conn)->link;

	if (own->buffer && link)
		rdma_link_repost(link, own->buffer);
	own->buffer = NULL;
}

void o2ib_release(struct transfer *transfer, int status)
{
	struct o2ib_transfer *own = container_of(transfer, struct o2ib_transfer, exchange.transfer);

	repost(own);
	rdma_memory_release(&own->memory, status ? 0 : transfer->moved);
}

void o2ib_send(struct transfer *transfer)
{
	struct exchange *exchange = exchange_outgoing(transfer, sizeof(struct o2ib_transfer));
	int rc = 0;

	if (exchange_goes_eager(exchange)) {
		exchange_request(exchange, O2IB_IMMEDIATE);
	} else {
		rc = hold_memory(exchange, transfer->direct ? RDMA_SINK : RDMA_SOURCE);
		if (!rc) {
			exchange_request(exchange, transfer->direct ? O2IB_GET_REQ : O2IB_PUT_REQ);
			exchange_await(exchange, transfer->direct ? O2IB_GET_DONE : O2IB_PUT_ACK);
		}
	}
	exchange_drop(exchange, rc);
}

/* Posting */

static void describe_sink(const struct o2ib_transfer *own, struct frame *frame,
			  struct o2ib_fragment *fragments)
{
	struct span span = own->memory.span;

	frame->sink.key = own->memory.mr->rkey;
	frame->fragments = fragments;
	for (struct iovec piece; span_next(&span, &piece);)
		fragments[frame->sink.count++] =
			(struct o2ib_fragment){ piece.iov_len, (uintptr_t)piece.iov_base };
}

static struct o2ib_fragment fragment_at(const struct o2ib_transfer *own, uint32_t index)
{
	return o2ib_fragment_at(own->body, index, own->swapped);
}

static size_t sink_size(const struct o2ib_transfer *own)
{
	size_t size = 0;

	for (uint32_t i = 0; i < own->fragment_count; i++)
		size += fragment_at(own, i).length;
	return size;
}

/* Returns how many bytes. */
static int32_t write_data(struct o2ib_transfer *own, struct rdma_link *link)
{
	struct span source = own->memory.span;

	for (uint32_t i = 0; source.length && i < own->fragment_count; i++) {
		const struct o2ib_fragment fragment = fragment_at(own, i);

		rdma_link_write(link, &source, own->memory.mr->lkey, fragment.address, own->key,
				fragment.length);
	}
	return (int32_t)(own->memory.span.length - source.length);
}

static bool post_exchange(struct exchange *exchange)
{
	struct o2ib_transfer *own = own_of(exchange);
	struct o2ib_conn *conn = o2ib_conn_of(exchange->transfer.conn);
	bool writes = exchange->posts == O2IB_PUT_DONE || exchange->posts == O2IB_GET_DONE;
	char *bytes = rdma_link_begin(conn->link, writes);
	struct frame frame = { .envelope.type = exchange->posts,
			       .header = exchange->transfer.header,
			       .cookie = exchange->peer_cookie,
			       .sink_cookie = exchange->cookie,
			       .status = exchange->status };
	struct o2ib_fragment fragments[O2IB_FRAGMENTS_MAX];
	struct span payload = { 0 };
	size_t size;

	if (!bytes)
		return false;
	if (exchange->posts == O2IB_IMMEDIATE)
		payload = transfer_payload(&exchange->transfer);
	if (exchange->posts == O2IB_PUT_REQ || exchange->posts == O2IB_GET_REQ)
		frame.cookie = exchange->cookie;
	if (exchange->posts == O2IB_PUT_ACK || exchange->posts == O2IB_GET_REQ)
		describe_sink(own, &frame, fragments);
	if (writes && !frame.status)
		frame.status = write_data(own, conn->link);
	repost(own);
	/* The credit of a PUT_REQ that we accept also pays for its PUT_DONE. */
	if (exchange->posts != O2IB_PUT_ACK)
		exchange_return_credit(exchange);
	size = channel_encode(&conn->channel, bytes, &frame, payload);
	span_gather(bytes + size, payload);
	rdma_link_send(conn->link, size + payload.length, exchange);
	return true;
}

static bool post_noop(struct channel *channel)
{
	struct rdma_link *link = o2ib_conn_of(&channel->conn)->link;
	struct frame frame = { .envelope.type = O2IB_NOOP };
	void *bytes = rdma_link_begin(link, false);

	if (bytes)
		rdma_link_send(link, channel_encode(channel, bytes, &frame, (struct span){ 0 }),
			       NULL);
	return bytes;
}

void o2ib_flush(struct conn *conn)
{
	static const struct channel_poster poster = { post_exchange, post_noop };

	channel_flush(channel_of(conn), &poster);
}

void o2ib_sent(void *owner, void *token)
{
	struct o2ib_conn *conn = owner;

	if (token)
		exchange_drop(token, 0);
	else
		conn->channel.noops--;
	conn_stir(&conn->channel.conn);
}

/* Receiving */

static void accept_put(struct exchange *exchange)
{
	struct transfer *transfer = &exchange->transfer;

	repost(own_of(exchange));
	exchange->status = transfer->data.length ? hold_memory(exchange, RDMA_SINK) : 0;
	if (exchange->status || !transfer->data.length) {
		exchange_answer(exchange, O2IB_PUT_NAK);
		return;
	}
	exchange_answer(exchange, O2IB_PUT_ACK);
	exchange_await(exchange, O2IB_PUT_DONE);
}

void o2ib_receive(struct transfer *transfer)
{
	struct exchange *exchange = container_of(transfer, struct exchange, transfer);
	struct o2ib_transfer *own = own_of(exchange);

	if (own->came_as == O2IB_IMMEDIATE) {
		span_scatter(transfer->data, own->body);
	} else if (own->came_as == O2IB_PUT_REQ) {
		accept_put(exchange);
	} else {
		if (!transfer->message)
			exchange->status = -ENODATA;
		else if (transfer->data.length)
			exchange->status = hold_memory(exchange, RDMA_SOURCE);
		exchange_answer(exchange, O2IB_GET_DONE);
	}
	exchange_drop(exchange, 0);
}

static void keep_frame(struct o2ib_transfer *own, const struct frame *frame, void *buffer)
{
	own->buffer = buffer;
	own->came_as = frame->envelope.type;
	own->swapped = frame->swapped;
	own->body = frame->fragments;
	own->key = frame->sink.key;
	own->fragment_count = frame->sink.count;
}

static void take_request(struct channel *channel, const struct frame *frame, void *buffer)
{
	struct exchange *exchange = exchange_incoming(channel, frame, sizeof(struct o2ib_transfer));

	if (!exchange)
		return;
	keep_frame(own_of(exchange), frame, buffer);
	exchange->transfer.direct = frame->envelope.type == O2IB_GET_REQ;
	if (exchange->transfer.direct &&
	    sink_size(own_of(exchange)) < MIN(frame->header.get.length, LNET_MTU))
		conn_fail(&channel->conn, -EPROTO,
			  "bad length: a GET's fragments are too short for it");
	else
		transfer_deliver(&exchange->transfer);
}

static void take_put_ack(struct channel *channel, const struct frame *frame, void *buffer)
{
	struct exchange *exchange = exchange_claim(channel, O2IB_PUT_ACK, frame->cookie);

	if (!exchange)
		return;
	keep_frame(own_of(exchange), frame, buffer);
	exchange->peer_cookie = frame->sink_cookie;
	exchange_answer(exchange, O2IB_PUT_DONE);
	exchange_drop(exchange, 0);
}

static void take_completion(struct channel *channel, const struct frame *frame)
{
	uint8_t type = frame->envelope.type;
	struct exchange *exchange =
		exchange_claim(channel, type == O2IB_PUT_NAK ? O2IB_PUT_ACK : type, frame->cookie);
	int32_t status = frame->status;

	if (!exchange)
		return;
	if (status < -ERRNO_MAX || status > (int32_t)exchange->transfer.data.length ||
	    (type == O2IB_PUT_DONE && status >= 0 &&
	     status < (int32_t)exchange->transfer.data.length)) {
		conn_fail(&channel->conn, -EPROTO, "bad length %d at the end of a transfer",
			  status);
		return;
	}
	if (type != O2IB_PUT_NAK)
		exchange->transfer.moved = MAX(status, 0);
	exchange_drop(exchange, MIN(status, 0));
}

void o2ib_received(void *owner, void *buffer, size_t size)
{
	struct o2ib_conn *conn = owner;
	struct channel *channel = &conn->channel;
	struct frame frame = { 0 };

	if (channel->conn.state != CONN_READY || !channel_decode(channel, &frame, buffer, size))
		return;
	switch (frame.envelope.type) {
	case O2IB_IMMEDIATE:
	case O2IB_PUT_REQ:
	case O2IB_GET_REQ:
		take_request(channel, &frame, buffer);
		return;
	case O2IB_PUT_ACK:
		take_put_ack(channel, &frame, buffer);
		return;
	case O2IB_PUT_NAK:
	case O2IB_PUT_DONE:
	case O2IB_GET_DONE:
		take_completion(channel, &frame);
		break;
	case O2IB_NOOP:
		break;
	default:
		conn_fail(&channel->conn, -EPROTO, "bad message type %#x", frame.envelope.type);
	}
	rdma_link_repost(conn->link, buffer);
}
