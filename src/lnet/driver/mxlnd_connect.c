/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * mxlnd's endpoint and its handshake. The caller offers a depth and a message size in a CONN_REQ;
 * the CONN_ACK has the smaller of each side's, or an errno in its match bits.
 */
#include "lnet/core/node.h"
#include "lnet/driver/mxlnd.h"

#include <errno.h>
#include <sys/mman.h>

enum {
	SLOTS_MAX = 1 << 20
};

static void slot_filled(struct mx_request *request);

void mxlnd_repost(struct mxlnd_station *station, struct mxlnd_slot *slot)
{
	/* Only data has a cookie in its bits. The slot last used is next, as it is in the cache. */
	static const struct mx_match any_frame = { .mask = MXLND_COOKIE_MASK, .first = true };

	slot->request.done = slot_filled;
	slot->request.mx.context = station;
	mx_receive(&slot->request.mx, station->endpoint, &any_frame, span_of(&slot->buffer, 1));
}

static void notice_sent(struct mx_request *request)
{
	struct mxlnd_notice *notice = container_of(request, struct mxlnd_notice, request.mx);
	struct mxlnd_conn *conn = request->context;

	notice->busy = false;
	if (notice != &conn->greeting && notice != &conn->farewell)
		conn->channel.noops--;
	if (conn->refusing) {
		conn->channel.conn.redial = true;
		conn_fail(&conn->channel.conn, -ECONNREFUSED, "refused");
	}
	conn_stir(&conn->channel.conn);
}

void mxlnd_notify(struct mxlnd_conn *conn, struct mxlnd_notice *notice, struct frame *frame,
		  int status)
{
	const struct span none = { 0 };
	const struct iovec bytes = { notice->bytes,
				     channel_encode(&conn->channel, notice->bytes, frame, none) };

	notice->busy = true;
	notice->request.done = notice_sent;
	notice->request.mx.context = conn;
	mx_send_prefixed(&notice->request.mx, conn->peer,
			 mxlnd_bits(frame->envelope.type, status, 0), bytes, none);
}

static struct mxlnd_terms own_terms(const struct conn *conn)
{
	const struct tunables *tunables = &conn->interface->tunables;

	return (struct mxlnd_terms){ tunables->peer_credits, tunables->eager_size };
}

/* Turns the frame's terms into those that suit both sides. */
static bool settle_terms(struct conn *conn, struct frame *frame, enum mxlnd_type expected)
{
	const struct mxlnd_terms own = own_terms(conn);
	struct mxlnd_terms *terms = &frame->mxlnd_terms;

	if (frame->envelope.type != expected || !terms->depth ||
	    terms->message_size < CHANNEL_MESSAGE_SIZE_MIN) {
		conn_fail(conn, -EPROTO, "bad handshake: type %#x, %u credits, eager size %u",
			  frame->envelope.type, terms->depth, terms->message_size);
		return false;
	}
	terms->depth = MIN(terms->depth, own.depth);
	terms->message_size = MIN(terms->message_size, own.message_size);
	return true;
}

static int admit(struct channel *channel, const struct envelope *envelope)
{
	static const int statuses[] = { [ADMISSION_WRONG_NID] = -ENXIO,
					[ADMISSION_RACE] = -EALREADY,
					[ADMISSION_FULL] = -EUSERS };

	if (channel_call_is_stale(channel, envelope))
		return -ESTALE;
	return statuses[channel_admit(channel, envelope)];
}

static void take_call(struct mxlnd_conn *conn, const void *bytes, size_t size)
{
	struct conn *base = &conn->channel.conn;
	struct frame frame = { 0 }, answer = { .envelope.type = MXLND_CONN_ACK };
	struct error error;
	int status;

	if (frame_decode(&mxlnd_dialect, &frame, bytes, size, &error)) {
		conn_fail(base, -EPROTO, "%s", error.message);
		return;
	}
	status = frame.envelope.type == MXLND_CONN_REQ ? admit(&conn->channel, &frame.envelope) : 0;
	if (!settle_terms(base, &frame, MXLND_CONN_REQ))
		return;
	answer.mxlnd_terms = frame.mxlnd_terms;
	conn->refusing = status;
	mxlnd_notify(conn, &conn->greeting, &answer, status);
	if (!status)
		channel_open(&conn->channel, frame.mxlnd_terms.depth,
			     frame.mxlnd_terms.message_size, base->incarnation);
}

static void take_answer(struct mxlnd_conn *conn, int status, const void *bytes, size_t size)
{
	struct conn *base = &conn->channel.conn;
	struct frame frame = { 0 };

	if (status == -EALREADY)
		conn_lose_race(base);
	else if (status == -EUSERS)
		conn_fail(base, -ECONNREFUSED,
			  "it has no room for another peer; see its max_peers");
	else if (status)
		conn_fail(base, -ECONNREFUSED,
			  "it refused the call; it may be on another network number");
	else if (channel_decode_answer(&conn->channel, &frame, bytes, size) &&
		 settle_terms(base, &frame, MXLND_CONN_ACK))
		channel_open(&conn->channel, frame.mxlnd_terms.depth,
			     frame.mxlnd_terms.message_size, frame.envelope.source_incarnation);
}

/* Returns whether a transfer keeps the slot. */
static bool take_slot(struct mxlnd_conn *conn, struct mxlnd_slot *slot)
{
	const struct mx_request *request = &slot->request.mx;
	struct conn *base = &conn->channel.conn;

	if (base->state == CONN_FAILED || conn->refusing)
		return false;
	if (request->moved != request->length)
		conn_fail(base, -EPROTO, "bad length: a message is larger than agreed");
	else if (base->state == CONN_READY)
		return mxlnd_take_frame(conn, slot);
	else if (base->dialed)
		take_answer(conn, mxlnd_status(request->bits), slot->buffer.iov_base,
			    request->moved);
	else
		take_call(conn, slot->buffer.iov_base, request->moved);
	return false;
}

static void slot_filled(struct mx_request *request)
{
	struct mxlnd_slot *slot = container_of(request, struct mxlnd_slot, request.mx);

	if (request->status || !request->peer || !take_slot(mx_peer_context(request->peer), slot))
		mxlnd_repost(request->context, slot);
}

static bool collect(struct mxlnd_station *station)
{
	bool found = mx_has_completed(station->endpoint);

	for (struct mx_request *request; (request = mx_collect(station->endpoint, NULL));)
		container_of(request, struct mxlnd_request, mx)->done(request);
	return found;
}

static bool mxlnd_poll(struct station *station, bool arm)
{
	bool found = hub_station_poll(station, arm);

	return collect(container_of(station, struct mxlnd_station, base.station)) || found;
}

static bool called(void *context, struct mx_peer *peer)
{
	struct conn *conn = conn_accept(context);

	if (!conn)
		return false;
	channel_init(channel_of(conn), &mxlnd_dialect);
	mxlnd_conn_of(conn)->peer = peer;
	mx_peer_set_context(peer, conn);
	return true;
}

static void connected(void *context UNUSED, struct mx_peer *peer)
{
	struct conn *conn = mx_peer_context(peer);

	if (conn->state == CONN_OPENING)
		conn->step = LNET_STEP_HANDSHAKE;
}

static void lost(void *context, struct mx_peer *peer, const struct rdma_failure *failure)
{
	struct conn *conn = mx_peer_context(peer);

	/* Its last words come first. */
	collect(context);
	if (conn->dialed && failure->status == -ECONNREFUSED)
		conn_fail(conn, failure->status,
			  "nothing has endpoint %u open there; is LNet up, and with that ep_id?",
			  mx_peer_endpoint(peer));
	else
		channel_link_failed(channel_of(conn), failure);
}

/* A frame waits for a slot. Data for which no receive was posted belongs to nothing. */
static enum mx_verdict unexpected(void *context, struct mx_peer *peer UNUSED, uint64_t bits,
				  const void *data UNUSED, size_t length UNUSED)
{
	struct station *station = context;

	if (!(bits & MXLND_COOKIE_MASK))
		return MX_KEEP;
	station->node->counters.stale++;
	return MX_DISCARD;
}

static void mxlnd_dial(struct conn *base)
{
	struct mxlnd_conn *conn = mxlnd_conn_of(base);
	const struct tunables *tunables = &base->interface->tunables;
	struct frame frame = { .envelope.type = MXLND_CONN_REQ, .mxlnd_terms = own_terms(base) };
	struct error error;
	int rc;

	channel_init(&conn->channel, &mxlnd_dialect);
	rc = mx_connect(&conn->peer, mxlnd_station_of(base)->endpoint,
			nid_address(base->peer->id.nid), tunables->endpoint,
			tunables->connect_timeout_s * 1000 / 4, &error);
	if (rc) {
		base->step = LNET_STEP_RESOLVE;
		conn_fail(base, rc, "%s", error.message);
		return;
	}
	mx_peer_set_context(conn->peer, conn);
	mxlnd_notify(conn, &conn->greeting, &frame, 0);
}

static void mxlnd_hang_up(struct conn *base)
{
	struct mxlnd_conn *conn = mxlnd_conn_of(base);
	struct mx_endpoint *endpoint = mxlnd_station_of(base)->endpoint;

	if (base->was_ready)
		mxlnd_notify(conn, &conn->farewell, &(struct frame){ .envelope.type = MXLND_BYE },
			     0);
	mx_disconnect(conn->peer);
	conn->peer = NULL;
	mx_collect(endpoint, &conn->greeting.request.mx);
	mx_collect(endpoint, &conn->farewell.request.mx);
	for (unsigned i = 0; i < CHANNEL_NOOPS_MAX; i++)
		mx_collect(endpoint, &conn->noops[i].request.mx);
}

static void mxlnd_close(struct station *base)
{
	struct mxlnd_station *station = container_of(base, struct mxlnd_station, base.station);

	mx_close(station->endpoint);
	if (station->buffers.iov_len)
		munmap(station->buffers.iov_base, station->buffers.iov_len);
	free(station->slots);
	free(station);
}

/* The buffers take up memory only once they are used. */
static int post_slots(struct mxlnd_station *station, const struct tunables *tunables,
		      struct error *error)
{
	size_t count = (size_t)tunables->max_peers * tunables->peer_credits + CHANNEL_NOOPS_MAX;
	size_t size = tunables->eager_size;
	char *buffers;

	if (count > SLOTS_MAX)
		return error_set(error, -E2BIG, "max_peers times credits must be under %d",
				 SLOTS_MAX);
	station->slots = calloc(count, sizeof(*station->slots));
	if (!station->slots)
		return error_set(error, -ENOMEM, "out of memory");
	buffers = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (buffers == MAP_FAILED)
		return error_set(error, -ENOMEM, "no memory for %zu receives; lower max_peers",
				 count);
	station->buffers = (struct iovec){ buffers, count * size };
	for (size_t i = 0; i < count; i++) {
		station->slots[i].buffer = (struct iovec){ buffers + i * size, size };
		mxlnd_repost(station, &station->slots[i]);
	}
	return 0;
}

static int mxlnd_open(struct interface *interface, struct station **out, struct error *error)
{
	const struct tunables *tunables = &interface->tunables;
	bool is_client = pid_is_client(interface->node->pid);
	struct mxlnd_station *station = calloc(1, sizeof(*station));
	const struct mx_config config = {
		.board = tunables->board == CONFIG_UNSET ? MX_ANY_BOARD : tunables->board,
		.id = is_client ? MX_ANY_ENDPOINT : tunables->endpoint,
		.address = nid_address(interface->nid),
		.port_base = tunables->port,
		.dials_only = is_client,
		.depth = channel_receives(tunables->peer_credits),
		.eager_size = tunables->eager_size,
		.handlers = { called, connected, lost, unexpected },
		.context = station,
	};
	int rc;

	if (!station)
		return error_set(error, -ENOMEM, "out of memory");
	rc = mx_open(&station->endpoint, &config, error);
	if (rc == -EADDRINUSE && !is_client)
		error_set(error, rc,
			  "endpoint %d is in use; stop its owner, or choose another ep_id",
			  config.id);
	if (!rc)
		rc = post_slots(station, tunables, error);
	if (!rc)
		rc = hub_station_start(&station->base, interface, mx_hub(station->endpoint), error);
	if (rc)
		mxlnd_close(&station->base.station);
	else
		*out = &station->base.station;
	return rc;
}

const struct driver mxlnd_driver = {
	.conn_size = sizeof(struct mxlnd_conn),
	.transfer_size = sizeof(struct mxlnd_transfer),
	.open = mxlnd_open,
	.close = mxlnd_close,
	.poll = mxlnd_poll,
	.dial = mxlnd_dial,
	.hang_up = mxlnd_hang_up,
	.send = mxlnd_send,
	.receive = mxlnd_receive,
	.flush = mxlnd_flush,
	.keep_alive = channel_keep_alive,
	.release = mxlnd_release,
};
