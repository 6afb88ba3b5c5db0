/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * mxlnd's messages. Data has no envelope: it goes straight to the receive that its cookie matches.
 *
 *   PUT_REQ >   < PUT_ACK (the sink's cookie, or an errno)   PUT_DATA >
 *   GET_REQ (the sink's cookie) >   < GET_DATA (empty, with an errno, if nothing matches)
 */
#include "lnet/driver/mxlnd.h"
#include "rdma/port.h"

#include <errno.h>

static struct mxlnd_transfer *own_of(struct exchange *exchange)
{
	return container_of(exchange, struct mxlnd_transfer, exchange);
}

static void repost(struct mxlnd_transfer *own)
{
	if (own->slot)
		mxlnd_repost(mxlnd_station_of(own->exchange.transfer.conn), own->slot);
	own->slot = NULL;
}

void mxlnd_release(struct transfer *transfer, int status UNUSED)
{
	struct mxlnd_transfer *own =
		container_of(transfer, struct mxlnd_transfer, exchange.transfer);
	struct mx_endpoint *endpoint = mxlnd_station_of(transfer->conn)->endpoint;

	repost(own);
	mx_collect(endpoint, &own->frame.mx);
	mx_collect(endpoint, &own->data.mx);
}

/* After a failure the two sides may disagree about the transfer, so the connection ends. */
static void request_done(struct mx_request *request)
{
	struct exchange *exchange = request->context;
	struct error error;

	if (likely(!request->status)) {
		exchange_drop(exchange, 0);
		return;
	}
	errno = -request->status;
	rdma_pinning_failed(&error, "move %zu bytes", request->length);
	conn_fail(exchange->transfer.conn, request->status, "%s", error.message);
}

static void data_received(struct mx_request *request)
{
	struct exchange *exchange = request->context;
	struct transfer *transfer = &exchange->transfer;

	exchange->status = request->status ? 0 : mxlnd_status(request->bits);
	transfer->moved = request->moved;
	if (!request->status && !exchange->status &&
	    (transfer->outgoing ? request->length > request->moved
				: request->length != transfer->header.length))
		conn_fail(transfer->conn, -EPROTO, "bad length: %zu bytes of data",
			  request->length);
	else
		request_done(request);
}

static struct mx_request *prepare(struct mxlnd_request *request, struct exchange *exchange,
				  void (*done)(struct mx_request *))
{
	request->done = done;
	request->mx.context = exchange;
	return &request->mx;
}

static void receive_data(struct exchange *exchange, enum mxlnd_type type)
{
	struct conn *conn = exchange->transfer.conn;
	const struct mx_match match = { .bits = mxlnd_bits(type, 0, exchange->cookie),
					.mask = ~MXLND_ERRNO_MASK,
					.peer = mxlnd_conn_of(conn)->peer };

	exchange->holds++;
	mx_receive(prepare(&own_of(exchange)->data, exchange, data_received),
		   mxlnd_station_of(conn)->endpoint, &match, exchange->transfer.data);
}

static void send_data(struct exchange *exchange, enum mxlnd_type type, int status)
{
	exchange->holds++;
	mx_send(prepare(&own_of(exchange)->data, exchange, request_done),
		mxlnd_conn_of(exchange->transfer.conn)->peer,
		mxlnd_bits(type, status, exchange->peer_cookie), exchange->transfer.data);
}

void mxlnd_send(struct transfer *transfer)
{
	struct exchange *exchange =
		exchange_outgoing(transfer, offsetof(struct mxlnd_transfer, head));

	if (exchange_goes_eager(exchange)) {
		exchange_request(exchange, MXLND_EAGER);
	} else if (transfer->direct) {
		exchange_request(exchange, MXLND_GET_REQ);
	} else {
		exchange_request(exchange, MXLND_PUT_REQ);
		exchange_await(exchange, MXLND_PUT_ACK);
	}
	exchange_drop(exchange, 0);
}

static bool post_exchange(struct exchange *exchange)
{
	struct mxlnd_transfer *own = own_of(exchange);
	struct transfer *transfer = &exchange->transfer;
	struct mxlnd_conn *conn = mxlnd_conn_of(transfer->conn);
	struct frame frame = { .envelope.type = exchange->posts,
			       .header = transfer->header,
			       .cookie = exchange->cookie };
	struct iovec head = { .iov_base = own->head };
	struct span payload = { 0 };

	if (exchange->posts == MXLND_EAGER) {
		payload = transfer_payload(transfer);
	} else if (exchange->posts == MXLND_GET_REQ) {
		receive_data(exchange, MXLND_GET_DATA);
	} else if (exchange->posts == MXLND_PUT_ACK) {
		frame.cookie = exchange->peer_cookie;
		frame.sink_cookie =
			mxlnd_bits(0, transfer->data.length ? 0 : -ENODATA, exchange->cookie);
		if (transfer->data.length)
			receive_data(exchange, MXLND_PUT_DATA);
	}
	head.iov_len = channel_encode(&conn->channel, own->head, &frame, payload);
	mx_send_prefixed(prepare(&own->frame, exchange, request_done), conn->peer,
			 mxlnd_bits(exchange->posts, 0, 0), head, payload);
	return true;
}

static bool post_noop(struct channel *channel)
{
	struct mxlnd_conn *conn = mxlnd_conn_of(&channel->conn);
	struct mxlnd_notice *notice = conn->noops;

	while (notice->busy)
		notice++;
	mxlnd_notify(conn, notice, &(struct frame){ .envelope.type = MXLND_NOOP }, 0);
	return true;
}

void mxlnd_flush(struct conn *conn)
{
	static const struct channel_poster poster = { post_exchange, post_noop };

	channel_flush(channel_of(conn), &poster);
}

void mxlnd_receive(struct transfer *transfer)
{
	struct exchange *exchange = container_of(transfer, struct exchange, transfer);
	struct mxlnd_transfer *own = own_of(exchange);

	if (own->came_as == MXLND_EAGER)
		span_scatter(transfer->data,
			     (char *)own->slot->buffer.iov_base + FRAME_EAGER_OVERHEAD);
	else if (own->came_as == MXLND_PUT_REQ)
		exchange_answer(exchange, MXLND_PUT_ACK);
	else
		send_data(exchange, MXLND_GET_DATA, transfer->message ? 0 : -ENODATA);
	repost(own);
	exchange_drop(exchange, 0);
}

static bool is_cookie(struct channel *channel, uint64_t cookie)
{
	if (!cookie || cookie > MXLND_COOKIE_MASK)
		conn_fail(&channel->conn, -EPROTO, "bad cookie %#llx", (unsigned long long)cookie);
	return channel->conn.state != CONN_FAILED;
}

static bool take_request(struct channel *channel, const struct frame *frame,
			 struct mxlnd_slot *slot)
{
	struct exchange *exchange =
		exchange_incoming(channel, frame, offsetof(struct mxlnd_transfer, head));

	if (!exchange)
		return false;
	own_of(exchange)->slot = slot;
	own_of(exchange)->came_as = frame->envelope.type;
	exchange->transfer.direct = frame->envelope.type == MXLND_GET_REQ;
	transfer_deliver(&exchange->transfer);
	return true;
}

/* A PUT that its target does not want has still been sent, as on every other network. */
static void take_put_ack(struct channel *channel, const struct frame *frame)
{
	struct exchange *exchange = exchange_claim(channel, MXLND_PUT_ACK, frame->cookie);
	int status = mxlnd_status(frame->sink_cookie);

	if (!exchange || (!status && !is_cookie(channel, frame->sink_cookie)))
		return;
	exchange->peer_cookie = frame->sink_cookie;
	if (!status)
		send_data(exchange, MXLND_PUT_DATA, 0);
	exchange_drop(exchange, status == -ENODATA ? 0 : status);
}

bool mxlnd_take_frame(struct mxlnd_conn *conn, struct mxlnd_slot *slot)
{
	struct channel *channel = &conn->channel;
	struct frame frame = { 0 };

	if (!channel_decode(channel, &frame, slot->buffer.iov_base, slot->request.mx.moved))
		return false;
	switch (frame.envelope.type) {
	case MXLND_EAGER:
		return take_request(channel, &frame, slot);
	case MXLND_PUT_REQ:
	case MXLND_GET_REQ:
		return is_cookie(channel, frame.cookie) && take_request(channel, &frame, slot);
	case MXLND_PUT_ACK:
		take_put_ack(channel, &frame);
		break;
	case MXLND_BYE:
		conn_fail(&channel->conn, -ECONNRESET, "it closed the connection");
		break;
	case MXLND_NOOP:
		break;
	default:
		conn_fail(&channel->conn, -EPROTO, "bad message type %#x", frame.envelope.type);
	}
	return false;
}
