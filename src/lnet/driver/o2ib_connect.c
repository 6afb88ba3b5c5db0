/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* o2iblnd's handshake, which travels as rdma_cm's private data. */
#include "lnet/core/node.h"
#include "lnet/driver/o2ib.h"

#include <errno.h>

enum {
	GREETING_SIZE = sizeof(struct envelope) + sizeof(struct o2ib_terms)
};

static struct o2ib_terms own_terms(const struct interface *interface)
{
	return (struct o2ib_terms){ interface->tunables.peer_credits,
				    interface->tunables.max_fragments, O2IB_MESSAGE_SIZE };
}

static struct rdma_link_config link_config(struct o2ib_conn *conn, enum o2ib_type type,
					   char greeting[GREETING_SIZE])
{
	const struct tunables *tunables = &conn->channel.conn.interface->tunables;
	struct frame frame = { .envelope.type = type, .o2ib_terms = conn->terms };

	frame.o2ib_terms.message_size = O2IB_MESSAGE_SIZE;
	channel_encode(&conn->channel, greeting, &frame, (struct span){ 0 });
	return (struct rdma_link_config){
		.owner = conn,
		.receives = channel_receives(conn->terms.depth),
		.sends = conn->terms.depth + CHANNEL_NOOPS_MAX,
		.message_size = O2IB_MESSAGE_SIZE,
		.retries = tunables->ib_retry_count,
		.rnr_retries = tunables->rnr_retry_count,
		.greeting = greeting,
		.greeting_size = GREETING_SIZE,
		.resolve_timeout_ms = tunables->connect_timeout_s * 1000 / 4,
		.privileged_port = tunables->use_privileged_port,
	};
}

static void o2ib_dial(struct conn *base)
{
	struct o2ib_conn *conn = o2ib_conn_of(base);
	const struct interface *interface = base->interface;
	const struct sockaddr_in target =
		nid_socket_address(base->peer->id.nid, interface->tunables.port);
	struct rdma_link_config config;
	char greeting[GREETING_SIZE];
	struct error error;
	int rc;

	channel_init(&conn->channel, &o2ib_dialect);
	conn->terms = own_terms(interface);
	if (base->peer->depth) {
		conn->terms.depth = base->peer->depth;
		conn->terms.fragments = base->peer->fragments;
	}
	config = link_config(conn, O2IB_CONNREQ, greeting);
	rc = rdma_link_dial(&conn->link, interface->station->hub, &target, &config, &error);
	if (rc) {
		base->step = LNET_STEP_RESOLVE;
		conn_fail(base, rc, "%s", error.message);
	}
}

/* Returns 0, or the reason to refuse. */
static enum o2ib_reason judge_terms(const struct o2ib_terms *offer, const struct o2ib_terms *limit)
{
	if (!offer->depth || offer->depth > limit->depth)
		return O2IB_REJECT_DEPTH;
	if (!offer->fragments || offer->fragments > limit->fragments)
		return O2IB_REJECT_FRAGMENTS;
	if (offer->message_size < CHANNEL_MESSAGE_SIZE_MIN ||
	    offer->message_size > O2IB_MESSAGE_SIZE)
		return O2IB_REJECT_FATAL;
	return 0;
}

static enum o2ib_reason judge_caller(struct o2ib_conn *conn, const struct frame *frame,
				     unsigned port)
{
	static const enum o2ib_reason reasons[] = { [ADMISSION_WRONG_NID] = O2IB_REJECT_FATAL,
						    [ADMISSION_RACE] = O2IB_REJECT_RACE,
						    [ADMISSION_FULL] = O2IB_REJECT_RESOURCES };
	struct conn *base = &conn->channel.conn;
	const struct envelope *envelope = &frame->envelope;
	const struct interface *wanted =
		node_interface(base->interface->node, envelope->target_nid);
	enum o2ib_reason reason;

	if (!wanted || wanted->station != base->interface->station)
		wanted = base->interface;
	conn->terms = own_terms(wanted);
	if (envelope->type != O2IB_CONNREQ ||
	    (wanted->tunables.require_privileged_port && port > PRIVILEGED_PORT_MAX))
		return O2IB_REJECT_FATAL;
	if (channel_call_is_stale(&conn->channel, envelope))
		return O2IB_REJECT_STALE;
	reason = judge_terms(&frame->o2ib_terms, &conn->terms);
	return reason ? reason : reasons[channel_admit(&conn->channel, envelope)];
}

static void refuse(struct station *station, struct rdma_link *link, enum o2ib_reason reason,
		   struct o2ib_terms terms)
{
	const struct o2ib_reject reject = { .magic = o2ib_dialect.magic,
					    .version = o2ib_dialect.version,
					    .reason = reason,
					    .incarnation = station->node->incarnation,
					    .terms = terms };

	rdma_link_refuse(link, &reject, sizeof(reject));
}

static void accept_caller(struct o2ib_conn *conn, struct rdma_link *link)
{
	char greeting[GREETING_SIZE];
	const struct rdma_link_config config = link_config(conn, O2IB_CONNACK, greeting);
	struct error error;
	int rc = rdma_link_accept(link, &config, &error);

	if (rc) {
		refuse(conn->channel.conn.interface->station, link, O2IB_REJECT_RESOURCES,
		       conn->terms);
		conn_fail(&conn->channel.conn, rc, "%s", error.message);
	} else {
		conn->link = link;
	}
}

static void called(void *context, struct rdma_link *link, const void *greeting, size_t size)
{
	struct station *station = context;
	struct conn *base = conn_accept(station);
	enum o2ib_reason reason = O2IB_REJECT_FATAL;
	struct o2ib_conn *conn;
	struct error error;
	struct frame frame;

	if (!base) {
		refuse(station, link, O2IB_REJECT_RESOURCES, own_terms(station->interface));
		return;
	}
	conn = o2ib_conn_of(base);
	channel_init(&conn->channel, &o2ib_dialect);
	conn->terms = own_terms(station->interface);
	if (frame_decode(&o2ib_dialect, &frame, greeting, size, &error))
		conn_fail(base, -EPROTO, "%s", error.message);
	else
		reason = judge_caller(conn, &frame, ntohs(rdma_link_peer(link).sin_port));
	if (reason) {
		refuse(station, link, reason, conn->terms);
		base->redial = base->state != CONN_FAILED;
		conn_fail(base, -ECONNREFUSED, "refused");
		return;
	}
	conn->terms = frame.o2ib_terms;
	accept_caller(conn, link);
}

static void established(void *owner, const void *answer, size_t size)
{
	struct o2ib_conn *conn = owner;
	struct conn *base = &conn->channel.conn;
	uint64_t incarnation = base->incarnation;
	struct frame frame;

	if (base->dialed) {
		if (!channel_decode_answer(&conn->channel, &frame, answer, size))
			return;
		if (frame.envelope.type != O2IB_CONNACK ||
		    judge_terms(&frame.o2ib_terms, &conn->terms)) {
			conn_fail(base, -EPROTO,
				  "its answer to our call has terms that we did not offer");
			return;
		}
		conn->terms = frame.o2ib_terms;
		incarnation = frame.envelope.source_incarnation;
	}
	channel_open(&conn->channel, conn->terms.depth, conn->terms.message_size, incarnation);
}

static const char *refusal_text(unsigned reason)
{
	switch (reason) {
	case O2IB_REJECT_RESOURCES:
		return "it has no room for another peer; see its max_peers and its locked memory";
	case O2IB_REJECT_FRAGMENTS:
		return "it does not accept our max_frags";
	case O2IB_REJECT_DEPTH:
		return "it does not accept our peer_credits";
	case O2IB_REJECT_STALE:
		return "it keeps taking us for an earlier incarnation";
	case O2IB_REJECT_EARLY:
		return "it is still starting";
	default:
		return "it refused the call; it may be on another network number, or require a "
		       "privileged port";
	}
}

/* Lowers our terms to the listener's. False if that changes nothing. */
static bool yield(struct o2ib_conn *conn, const struct o2ib_terms *theirs)
{
	struct peer *peer = conn->channel.conn.peer;

	if (!theirs->depth || !theirs->fragments)
		return false;
	peer->depth = MIN(conn->terms.depth, theirs->depth);
	peer->fragments = MIN(conn->terms.fragments, theirs->fragments);
	return peer->depth < conn->terms.depth || peer->fragments < conn->terms.fragments;
}

static void refused(struct o2ib_conn *conn, const struct o2ib_reject *reject)
{
	struct conn *base = &conn->channel.conn;
	const struct o2ib_terms terms = reject->terms;
	unsigned reason = reject->reason;

	base->step = LNET_STEP_HANDSHAKE;
	if (reject->version != o2ib_dialect.version) {
		conn_fail(base, -EPROTONOSUPPORT, "it speaks o2iblnd version %#x, not %#x",
			  reject->version, o2ib_dialect.version);
		return;
	}
	if (reason == O2IB_REJECT_RACE) {
		conn_lose_race(base);
		return;
	}
	if (reason == O2IB_REJECT_DEPTH || reason == O2IB_REJECT_FRAGMENTS)
		base->redial = yield(conn, &terms);
	else
		base->redial = reason == O2IB_REJECT_STALE || reason == O2IB_REJECT_EARLY;
	conn_fail(base, -ECONNREFUSED, "%s", refusal_text(reason));
}

static void failed(void *owner, const struct rdma_failure *failure)
{
	struct o2ib_conn *conn = owner;
	struct conn *base = &conn->channel.conn;
	struct o2ib_reject reject;

	if (base->dialed && !o2ib_reject_decode(&reject, failure->refusal, failure->refusal_size))
		refused(conn, &reject);
	else if (base->dialed && failure->status == -ECONNREFUSED)
		conn_fail(base, failure->status,
			  "nothing listens on rdma_cm port %d; is LNet up there, on that port?",
			  base->interface->tunables.port);
	else
		channel_link_failed(&conn->channel, failure);
}

static const struct rdma_hub_handlers handlers = {
	.called = called,
	.established = established,
	.received = o2ib_received,
	.sent = o2ib_sent,
	.failed = failed,
};

static void o2ib_close(struct station *station)
{
	rdma_hub_close(station->hub);
	free(station);
}

static int o2ib_open(struct interface *interface, struct station **out, struct error *error)
{
	bool listens = !pid_is_client(interface->node->pid);
	int port = interface->tunables.port;
	const struct sockaddr_in address = nid_socket_address(interface->nid, listens ? port : 0);
	struct hub_station *station = calloc(1, sizeof(*station));
	struct rdma_hub *hub;
	int rc;

	if (!station)
		return error_set(error, -ENOMEM, "out of memory");
	rc = rdma_hub_open(&hub, &address, listens, &handlers, station, error);
	if (!rc)
		rc = hub_station_start(station, interface, hub, error);
	if (rc) {
		o2ib_close(&station->station);
		return explain_port(rc, "rdma_cm", port, "ko2iblnd's service", error);
	}
	*out = &station->station;
	return 0;
}

/* Lustre compares a hash, which takes the address as a little-endian host reads it off the wire. */
static uint64_t o2ib_rank(lnet_nid_t nid)
{
	return nid_net(nid) ^ __builtin_bswap32(nid_address(nid));
}

static void o2ib_hang_up(struct conn *base)
{
	struct o2ib_conn *conn = o2ib_conn_of(base);

	rdma_link_close(conn->link);
	conn->link = NULL;
}

const struct driver o2ib_driver = {
	.conn_size = sizeof(struct o2ib_conn),
	.transfer_size = sizeof(struct o2ib_transfer),
	.open = o2ib_open,
	.close = o2ib_close,
	.poll = hub_station_poll,
	.dial = o2ib_dial,
	.rank = o2ib_rank,
	.hang_up = o2ib_hang_up,
	.send = o2ib_send,
	.receive = o2ib_receive,
	.flush = o2ib_flush,
	.keep_alive = channel_keep_alive,
	.release = o2ib_release,
};
