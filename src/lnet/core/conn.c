/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Connections and their transfers: admission, races, restarts, timeouts and failure. */
#include "lnet/core/node.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	STRANGERS_MAX = 1024,
	CONNS_PER_PEER_MAX = 256,
	/* A call of ours that has won so often and is still not through is stuck. */
	RACES_MAX = 20,
};

const char *step_silence(enum lnet_step step)
{
	switch (step) {
	case LNET_STEP_RESOLVE:
		return "timed out finding a path; check the address, the links and the subnet "
		       "manager";
	case LNET_STEP_CONNECT:
		return "timed out connecting; the host or its program may be down, or a "
		       "firewall in the way";
	case LNET_STEP_HANDSHAKE:
		return "timed out in the handshake; what listens there is stopped, or is not LNet";
	default:
		return "timed out sending; it is stopped or overloaded, or a link is down";
	}
}

static struct conn *conn_new(struct interface *interface)
{
	struct lnet *node = interface->node;
	struct conn *conn = calloc(1, interface->driver->conn_size);

	if (!conn)
		return NULL;
	conn->interface = interface;
	conn->step = LNET_STEP_HANDSHAKE;
	conn->open_by_ms = node->now_ms + interface->tunables.connect_timeout_s * 1000ULL;
	node_check_by(node, conn->open_by_ms);
	list_init(&conn->in_peer);
	list_init(&conn->chore);
	list_init(&conn->transfers);
	list_append(&node->conns, &conn->in_node);
	return conn;
}

static void join(struct conn *conn, struct peer *peer)
{
	conn->peer = peer;
	conn->interface = peer->interface;
	peer->interface->connected_peers += !peer->conn_count++;
	list_append(&peer->conns, &conn->in_peer);
}

struct conn *conn_dial(struct peer *peer, bool spare)
{
	struct conn *conn = conn_new(peer->interface);

	if (!conn)
		return NULL;
	conn->dialed = true;
	conn->spare = spare;
	conn->step = LNET_STEP_CONNECT;
	join(conn, peer);
	if (!spare)
		peer->interface->driver->dial(conn);
	return conn;
}

struct conn *conn_accept(struct station *station)
{
	struct conn *conn =
		station->strangers < STRANGERS_MAX ? conn_new(station->interface) : NULL;

	station->strangers += conn != NULL;
	return conn;
}

static void note_incarnation(struct conn *conn, uint64_t incarnation)
{
	struct peer *peer = conn->peer;

	conn->incarnation = incarnation;
	if (peer->incarnation && peer->incarnation != incarnation) {
		peer->interface->node->counters.peer_restarts++;
		peer->depth = peer->fragments = 0;
		list_for_each (struct conn, other, &peer->conns, in_peer) {
			if (other->incarnation && other->incarnation != incarnation)
				conn_fail(other, -ESTALE, "it has restarted");
		}
	}
	peer->incarnation = incarnation;
}

static uint64_t rank(const struct driver *driver, lnet_nid_t nid)
{
	return driver->rank ? driver->rank(nid) : nid;
}

static bool loses_race(struct peer *peer)
{
	const struct driver *driver = peer->interface->driver;
	const struct conn *ours = peer_conn(peer, CONN_OPENING);

	return ours && ours->dialed &&
	       rank(driver, peer->id.nid) < rank(driver, peer->interface->nid) &&
	       peer->races++ < RACES_MAX;
}

enum admission conn_admit(struct conn *conn, lnet_nid_t target, struct lnet_id caller,
			  uint64_t incarnation)
{
	struct station *station = conn->interface->station;
	struct interface *interface = node_interface(station->node, target);
	struct peer *peer;

	if (!interface || interface->station != station || nid_net(caller.nid) != nid_net(target)) {
		node_warn(station->node, "refused %s, which asked for %s at %s",
			  NID_TEXT(caller.nid), NID_TEXT(target), NID_TEXT(conn->interface->nid));
		return ADMISSION_WRONG_NID;
	}
	peer = peer_get(interface, caller);
	if (!peer || peer->conn_count >= CONNS_PER_PEER_MAX ||
	    (!peer->conn_count &&
	     interface->connected_peers >= (unsigned)interface->tunables.max_peers)) {
		node_warn(station->node, "refused %s: %s has no room; max_peers is %d",
			  NID_TEXT(caller.nid), NID_TEXT(target), interface->tunables.max_peers);
		return ADMISSION_FULL;
	}
	if (loses_race(peer))
		return ADMISSION_RACE;
	station->strangers--;
	join(conn, peer);
	note_incarnation(conn, incarnation);
	return ADMITTED;
}

void conn_ready(struct conn *conn, uint64_t incarnation)
{
	struct lnet *node = conn->interface->node;

	if (conn->state != CONN_OPENING)
		return;
	note_incarnation(conn, incarnation);
	conn->state = CONN_READY;
	conn->was_ready = true;
	conn->step = LNET_STEP_TRANSFER;
	conn->last_send_ms = node->now_ms;
	conn->peer->attempts = conn->peer->races = 0;
	conn->peer->dial_at_ms = 0;
	node->counters.connections++;
	peer_stir(conn->peer);
}

void conn_fail(struct conn *conn, int status, const char *format, ...)
{
	char reason[sizeof(conn->cause.message)];
	va_list args;

	if (conn->state == CONN_FAILED)
		return;
	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	conn->status = error_set(&conn->cause, status, "%s: %s",
				 conn->peer ? NID_TEXT(conn->peer->id.nid) : "a caller", reason);
	conn->state = CONN_FAILED;
	list_remove(&conn->chore);
	list_append(&conn->interface->node->failed_conns, &conn->chore);
}

void conn_lose_race(struct conn *conn)
{
	conn->redial = true;
	/* Nobody reads this until the tries are used up. */
	conn_fail(conn, -ECONNREFUSED, "it keeps saying that it is calling us, but no call comes");
}

void conn_stir(struct conn *conn)
{
	if (conn->state != CONN_FAILED && list_empty(&conn->chore))
		list_append(&conn->interface->node->stirred_conns, &conn->chore);
}

struct transfer *transfer_new(struct conn *conn, const struct header *header)
{
	struct interface *interface = conn->interface;
	struct transfer *transfer = pool_take(&interface->transfers);

	if (!transfer) {
		conn_fail(conn, -ENOMEM, "out of memory");
		return NULL;
	}
	*transfer = (struct transfer){
		.conn = conn,
		.header = *header,
		.deadline_ms = interface->node->now_ms + interface->tunables.timeout_s * 1000ULL,
	};
	list_init(&transfer->queue);
	list_append(&conn->transfers, &transfer->in_conn);
	return transfer;
}

void conn_send(struct conn *conn, struct message *message)
{
	struct transfer *transfer = transfer_new(conn, &message->header);

	if (!transfer)
		return;
	transfer->outgoing = true;
	transfer->message = message;
	transfer->direct = message->ours && message->header.type == HEADER_GET &&
			   message->header.target_nid == conn->peer->id.nid;
	transfer->data = message->data;
	message->transfer = transfer;
	message_move(message, MESSAGE_MOVING, NULL);
	conn->peer->in_flight++;
	conn->interface->free_descriptors--;
	conn->interface->driver->send(transfer);
	conn_stir(conn);
}

/* Takes the transfer apart, and returns its message. */
static struct message *dissolve(struct transfer *transfer, int status)
{
	struct interface *interface = transfer->conn->interface;
	struct message *message = transfer->message;

	if (interface->driver->release)
		interface->driver->release(transfer, status);
	if (transfer->outgoing) {
		transfer->conn->peer->in_flight--;
		interface->free_descriptors++;
		interface_feed_starved(interface);
		peer_stir(transfer->conn->peer);
	}
	if (message) {
		message->transfer = NULL;
		message_move(message, MESSAGE_LOOSE, NULL);
	}
	list_remove(&transfer->in_conn);
	list_remove(&transfer->queue);
	pool_give(&interface->transfers, transfer);
	return message;
}

void transfer_end(struct transfer *transfer, int status)
{
	struct conn *conn = transfer->conn;
	struct lnet *node = conn->interface->node;
	bool outgoing = transfer->outgoing, direct = outgoing && transfer->direct;
	struct failure failure = { status, LNET_STEP_TRANSFER, NULL };
	bool explained = transfer->explained || conn->state == CONN_FAILED;
	size_t moved = transfer->moved;
	struct message *message = dissolve(transfer, status);

	if (!message)
		return;
	if (unlikely(status)) {
		node->counters.errors++;
		failure.cause = explained ? conn->cause.message : strerror(-status);
	} else if (outgoing) {
		node->counters.sent++;
		node->counters.sent_bytes += message->header.length;
		node->counters.received_bytes += moved;
		conn->peer->health = MIN(conn->peer->health + 1, HEALTH_MAX);
	} else if (message->header.type == HEADER_GET) {
		node->counters.sent_bytes += message->data.length;
	}
	if (direct && status == -ENODATA)
		failure = (struct failure){ status, LNET_STEP_RESPONSE,
					    "the target has no entry that matches" };
	if (direct && (!status || status == -ENODATA))
		request_answered(node, message, moved, status ? &failure : NULL);
	message->finish(node, message, status ? &failure : NULL);
}

/* Those that never left go back to the head of the peer's queue, in their order. */
static void end_transfers(struct conn *conn)
{
	for (struct list *link; (link = conn->transfers.prev) != &conn->transfers;) {
		struct transfer *transfer = container_of(link, struct transfer, in_conn);
		struct message *message = transfer->message;

		if (transfer->outgoing && !transfer->started && !message->cancelled &&
		    message->deadline_ms > conn->interface->node->now_ms &&
		    message->retries-- > 0) {
			dissolve(transfer, conn->status);
			message_move(message, MESSAGE_QUEUED, conn->peer->queue.next);
		} else {
			transfer_end(transfer, conn->status);
		}
	}
}

void conn_close(struct conn *conn)
{
	struct interface *interface = conn->interface;
	struct lnet *node = interface->node;
	struct peer *peer = conn->peer;

	list_remove(&conn->chore);
	node->counters.protocol_errors += conn->status == -EPROTO;
	if (!conn->redial && !(conn->spare && !conn->was_ready) && conn->status != -ESHUTDOWN &&
	    (conn->status != -ECONNRESET || !list_empty(&conn->transfers)))
		node_warn(node, "%s", conn->cause.message);
	interface->driver->hang_up(conn);
	end_transfers(conn);
	list_remove(&conn->in_peer);
	list_remove(&conn->in_node);
	list_append(&node->dead_conns, &conn->in_node);
	if (!peer) {
		interface->station->strangers--;
		return;
	}
	interface->connected_peers -= !--peer->conn_count;
	peer_conn_ended(peer, conn);
}

void conns_check(struct lnet *node)
{
	list_for_each (struct conn, conn, &node->conns, in_node) {
		const struct transfer *oldest =
			list_first(&conn->transfers, struct transfer, in_conn);
		int keepalive_s = conn->interface->tunables.keepalive_s;
		uint64_t deadline_ms = oldest ? oldest->deadline_ms : NEVER;

		if (conn->state == CONN_OPENING)
			deadline_ms = conn->open_by_ms;
		node_check_by(node, deadline_ms > node->now_ms ? deadline_ms : NEVER);
		if (deadline_ms <= node->now_ms) {
			node->counters.timeouts++;
			conn_fail(conn, -ETIMEDOUT, "%s", step_silence(conn->step));
		} else if (conn->state == CONN_READY && keepalive_s > 0 &&
			   node->now_ms - conn->last_send_ms >= keepalive_s * 1000ULL) {
			conn->last_send_ms = node->now_ms;
			conn->interface->driver->keep_alive(conn);
		}
	}
}
