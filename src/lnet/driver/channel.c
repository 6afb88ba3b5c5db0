/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/driver/channel.h"

#include "lnet/core/node.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

static void hub_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct hub_watch *ready = container_of(watch, struct hub_watch, watch);

	rdma_hub_read(ready->station->station.hub, ready - ready->station->watches);
}

int hub_station_start(struct hub_station *station, struct interface *interface,
		      struct rdma_hub *hub, struct error *error)
{
	station->station = station_of(interface);
	station->station.hub = hub;
	for (unsigned i = 0; i < RDMA_HUB_FDS; i++) {
		struct hub_watch *watch = &station->watches[i];

		*watch = (struct hub_watch){ { .fd = rdma_hub_fd(hub, i), .ready = hub_ready },
					     station };
		if (watch_start(interface->node, &watch->watch, EPOLLIN))
			return error_set(error, -errno, "cannot watch the adapter: %m");
	}
	return 0;
}

bool hub_station_poll(struct station *station, bool arm)
{
	return arm ? rdma_hub_arm(station->hub) : rdma_hub_poll(station->hub);
}

void channel_init(struct channel *channel, const struct dialect *dialect)
{
	channel->dialect = dialect;
	list_init(&channel->requests);
	list_init(&channel->answers);
}

void channel_open(struct channel *channel, unsigned depth, size_t message_size,
		  uint64_t incarnation)
{
	int high_water = channel->conn.interface->tunables.peer_credits_high_water;

	channel->window = window_open(depth, MAX(high_water, 0));
	channel->eager_max = message_size - FRAME_EAGER_OVERHEAD;
	/* Our peer has room for the answers to no more requests than this. */
	channel->conn.window = depth;
	conn_ready(&channel->conn, incarnation);
}

void channel_link_failed(struct channel *channel, const struct rdma_failure *failure)
{
	struct conn *conn = &channel->conn;

	if (conn->state == CONN_OPENING && failure->stage != RDMA_STAGE_TRANSFER)
		conn->step = failure->stage == RDMA_STAGE_RESOLVE ? LNET_STEP_RESOLVE
								  : LNET_STEP_CONNECT;
	conn_fail(conn, failure->status, "%s", failure->cause);
}

bool channel_call_is_stale(struct channel *channel, const struct envelope *greeting)
{
	struct lnet *node = channel->conn.interface->node;
	bool stale =
		greeting->target_incarnation && greeting->target_incarnation != node->incarnation;

	node->counters.stale += stale;
	return stale;
}

/*
 * A greeting carries no pid. A client puts its own in the top half of its incarnation, which is
 * opaque to Lustre and there never so large, so that one host can run many.
 */
enum admission channel_admit(struct channel *channel, const struct envelope *greeting)
{
	uint32_t pid = greeting->source_incarnation >> 32;
	const struct lnet_id caller = { greeting->source_nid,
					pid_is_client(pid) ? pid : LNET_PID_LUSTRE };

	return conn_admit(&channel->conn, greeting->target_nid, caller,
			  greeting->source_incarnation);
}

size_t channel_encode(struct channel *channel, void *bytes, struct frame *frame,
		      struct span payload)
{
	struct conn *conn = &channel->conn;
	const struct interface *interface = conn->interface;
	struct envelope *envelope = &frame->envelope;

	envelope->credits = window_repay(&channel->window);
	envelope->source_nid = interface->nid;
	envelope->source_incarnation = interface->node->incarnation;
	envelope->target_nid = conn->peer ? conn->peer->id.nid : LNET_NID_ANY;
	envelope->target_incarnation = conn->incarnation;
	conn->last_send_ms = interface->node->now_ms;
	return frame_encode(channel->dialect, bytes, frame, payload,
			    interface->tunables.checksum && payload.length + FRAME_EAGER_OVERHEAD <=
								    FRAME_CHECKSUM_SIZE_MAX);
}

static bool decode(struct channel *channel, struct frame *frame, const void *bytes, size_t size)
{
	struct error error;

	if (frame_decode(channel->dialect, frame, bytes, size, &error))
		conn_fail(&channel->conn, -EPROTO, "%s", error.message);
	return channel->conn.state != CONN_FAILED;
}

static bool check_addresses(struct conn *conn, const struct envelope *envelope,
			    uint64_t incarnation)
{
	struct lnet *node = conn->interface->node;

	if (envelope->source_nid != conn->peer->id.nid ||
	    envelope->target_nid != conn->interface->nid) {
		conn_fail(conn, -EPROTO, "a message says that it is from %s to %s",
			  NID_TEXT(envelope->source_nid), NID_TEXT(envelope->target_nid));
	} else if (envelope->source_incarnation != incarnation ||
		   envelope->target_incarnation != node->incarnation) {
		node->counters.stale++;
		conn_fail(conn, -ESTALE, "a message is from or for an earlier incarnation");
	}
	return conn->state != CONN_FAILED;
}

bool channel_decode(struct channel *channel, struct frame *frame, const void *bytes, size_t size)
{
	struct conn *conn = &channel->conn;

	if (!decode(channel, frame, bytes, size) ||
	    !check_addresses(conn, &frame->envelope, conn->incarnation))
		return false;
	if (!window_refill(&channel->window, frame->envelope.credits))
		conn_fail(conn, -EPROTO, "bad credit count: it returned %u, more than it was given",
			  frame->envelope.credits);
	else if (frame->envelope.credits && !list_empty(&channel->requests))
		conn_stir(conn);
	return conn->state != CONN_FAILED;
}

bool channel_decode_answer(struct channel *channel, struct frame *frame, const void *bytes,
			   size_t size)
{
	channel->conn.step = LNET_STEP_HANDSHAKE;
	return decode(channel, frame, bytes, size) &&
	       check_addresses(&channel->conn, &frame->envelope,
			       frame->envelope.source_incarnation);
}

static bool post_first(struct list *queue, const struct channel_poster *poster)
{
	struct exchange *exchange = list_first(queue, struct exchange, transfer.queue);

	if (!poster->exchange(exchange))
		return false;
	exchange->transfer.started = true;
	list_remove(&exchange->transfer.queue);
	return true;
}

void channel_flush(struct channel *channel, const struct channel_poster *poster)
{
	if (channel->conn.state != CONN_READY)
		return;
	while (!list_empty(&channel->answers)) {
		if (!post_first(&channel->answers, poster))
			return;
	}
	for (; channel->window.credits && !list_empty(&channel->requests);
	     channel->window.credits--) {
		if (!post_first(&channel->requests, poster))
			return;
	}
	if ((channel->keep_alive || window_needs_noop(&channel->window)) &&
	    channel->noops < CHANNEL_NOOPS_MAX && poster->noop(channel)) {
		channel->noops++;
		channel->keep_alive = false;
		channel->conn.interface->node->counters.noops++;
	}
}

void channel_keep_alive(struct conn *conn)
{
	channel_of(conn)->keep_alive = true;
	conn_stir(conn);
}

struct exchange *exchange_outgoing(struct transfer *transfer, size_t size)
{
	struct exchange *exchange = container_of(transfer, struct exchange, transfer);

	memset(transfer + 1, 0, size - sizeof(*transfer));
	exchange->holds = 1;
	exchange->cookie = channel_of(transfer->conn)->last_cookie++ % MXLND_COOKIE_MASK + 1;
	return exchange;
}

struct exchange *exchange_incoming(struct channel *channel, const struct frame *frame, size_t size)
{
	struct transfer *transfer;
	struct exchange *exchange;

	if (!window_hold(&channel->window)) {
		conn_fail(&channel->conn, -EPROTO,
			  "bad credit count: it sent more than its %u allow",
			  channel->window.depth);
		return NULL;
	}
	transfer = transfer_new(&channel->conn, &frame->header);
	if (!transfer)
		return NULL;
	exchange = exchange_outgoing(transfer, size);
	exchange->has_credit = true;
	exchange->peer_cookie = frame->cookie;
	return exchange;
}

bool exchange_goes_eager(struct exchange *exchange)
{
	struct transfer *transfer = &exchange->transfer;
	size_t eager_max = channel_of(transfer->conn)->eager_max;

	transfer->direct &= transfer->data.length > eager_max;
	return !transfer->direct && transfer->header.length <= eager_max;
}

static void enqueue(struct exchange *exchange, uint8_t type, struct list *queue)
{
	exchange->posts = type;
	exchange->holds++;
	list_append(queue, &exchange->transfer.queue);
	conn_stir(exchange->transfer.conn);
}

void exchange_request(struct exchange *exchange, uint8_t type)
{
	enqueue(exchange, type, &channel_of(exchange->transfer.conn)->requests);
}

void exchange_answer(struct exchange *exchange, uint8_t type)
{
	enqueue(exchange, type, &channel_of(exchange->transfer.conn)->answers);
}

void exchange_await(struct exchange *exchange, uint8_t type)
{
	exchange->awaits = type;
	exchange->holds++;
}

struct exchange *exchange_claim(struct channel *channel, uint8_t type, uint64_t cookie)
{
	list_for_each (struct exchange, exchange, &channel->conn.transfers, transfer.in_conn) {
		if (exchange->awaits == type && exchange->cookie == cookie &&
		    list_empty(&exchange->transfer.queue)) {
			exchange->awaits = 0;
			return exchange;
		}
	}
	conn_fail(&channel->conn, -EPROTO, "bad cookie %#llx: nothing waits for that answer",
		  (unsigned long long)cookie);
	return NULL;
}

void exchange_return_credit(struct exchange *exchange)
{
	struct channel *channel = channel_of(exchange->transfer.conn);

	if (!exchange->has_credit)
		return;
	exchange->has_credit = false;
	window_owe(&channel->window);
	if (window_needs_noop(&channel->window))
		conn_stir(&channel->conn);
}

void exchange_drop(struct exchange *exchange, int status)
{
	if (!exchange->status)
		exchange->status = status;
	if (--exchange->holds)
		return;
	exchange_return_credit(exchange);
	transfer_end(&exchange->transfer, exchange->status);
}
