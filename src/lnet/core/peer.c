/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Peers: their queues, send credits and descriptors, and dialing them again. */
#include "lnet/core/node.h"

#include <errno.h>
#include <string.h>

enum {
	/* More than the 20 races after which Lustre gives way. */
	ATTEMPTS_MAX = 32,
	REDIAL_STEP_MS = 5,
	REDIAL_AFTER_FAILURE_MS = 100,
	PROBE_GAP_MS = 1000,
	FORGET_AFTER_MS = 10 * 60 * 1000,
};

static uint64_t key_of(struct lnet_id id)
{
	return (uint64_t)id.pid << 32 | nid_address(id.nid);
}

struct peer *peer_find(const struct interface *interface, struct lnet_id id)
{
	return map_get_pointer(&interface->peers, key_of(id));
}

struct peer *peer_get(struct interface *interface, struct lnet_id id)
{
	struct peer *peer;

	if (!pid_is_client(id.pid))
		id.pid = LNET_PID_LUSTRE;
	peer = peer_find(interface, id);
	if (likely(peer))
		return peer;
	peer = calloc(1, sizeof(*peer));
	if (!peer || map_put_pointer(&interface->peers, key_of(id), peer)) {
		free(peer);
		return NULL;
	}
	peer->interface = interface;
	peer->id = id;
	peer->health = HEALTH_MAX;
	peer->used_ms = interface->node->now_ms;
	list_init(&peer->chore);
	list_init(&peer->starved);
	list_init(&peer->conns);
	list_init(&peer->queue);
	list_init(&peer->awaiting);
	list_append(&interface->node->peers, &peer->in_node);
	return peer;
}

void peer_free(struct peer *peer)
{
	map_remove(&peer->interface->peers, key_of(peer->id));
	list_remove(&peer->in_node);
	list_remove(&peer->chore);
	list_remove(&peer->starved);
	free(peer);
}

void peer_stir(struct peer *peer)
{
	if (peer->queued && list_empty(&peer->chore))
		list_append(&peer->interface->node->stirred_peers, &peer->chore);
}

void peer_send(struct peer *peer, struct message *message)
{
	message->peer = peer;
	message_move(message, MESSAGE_QUEUED, &peer->queue);
	peer->used_ms = peer->interface->node->now_ms;
	peer_stir(peer);
}

struct conn *peer_conn(const struct peer *peer, enum conn_state state)
{
	list_for_each (struct conn, conn, &peer->conns, in_peer) {
		if (conn->state == state && (state != CONN_OPENING || !conn->spare))
			return conn;
	}
	return NULL;
}

/* Of equals the newest, since a peer that calls again may have lost the older. */
static struct conn *choose_conn(const struct peer *peer, size_t length)
{
	const struct driver *driver = peer->interface->driver;
	struct conn *best = NULL;
	int best_fit = 1;

	list_for_each (struct conn, conn, &peer->conns, in_peer) {
		int fit = driver->suits ? driver->suits(conn, length) : 1;

		if (conn->state == CONN_READY && fit >= best_fit) {
			best = conn;
			best_fit = fit;
		}
	}
	return best;
}

/* None of these has left, so each may safely try another path. */
static void fail_queue(struct peer *peer, const struct failure *failure)
{
	struct lnet *node = peer->interface->node;

	for (struct message *message; (message = list_first(&peer->queue, struct message, link));) {
		message_move(message, MESSAGE_LOOSE, NULL);
		if (message->may_reroute && !node->closing && message->retries-- > 0 &&
		    !path_send(node, message, peer, NULL)) {
			node->counters.resent++;
		} else {
			node->counters.errors++;
			message->finish(node, message, failure);
		}
	}
}

static void seek_conn(struct peer *peer)
{
	struct lnet *node = peer->interface->node;
	struct error cause;
	struct failure failure = { .step = LNET_STEP_CONNECT, .cause = cause.message };

	if (node->closing || peer_conn(peer, CONN_OPENING))
		return;
	if (pid_is_client(peer->id.pid)) {
		failure.status =
			error_set(&cause, -EHOSTUNREACH,
				  "%s is a client that has gone, and cannot be called back",
				  NID_TEXT(peer->id.nid));
	} else if (node->now_ms < peer->dial_at_ms) {
		node_check_by(node, peer->dial_at_ms);
	} else if (!conn_dial(peer, false)) {
		failure.status = error_set(&cause, -ENOMEM, "out of memory");
	}
	if (failure.status)
		fail_queue(peer, &failure);
}

/* The reserve is for peers with nothing in flight, so that those that are stuck starve nobody. */
static bool has_descriptor(const struct peer *peer)
{
	return peer->interface->free_descriptors > (peer->in_flight ? peer->interface->reserve : 0);
}

void peer_pump(struct peer *peer)
{
	struct interface *interface = peer->interface;

	for (struct message *message; (message = list_first(&peer->queue, struct message, link));) {
		struct conn *conn = choose_conn(peer, message->header.length);

		if (!conn) {
			seek_conn(peer);
			break;
		}
		if (peer->in_flight >=
		    (conn->window ? conn->window : (unsigned)interface->tunables.peer_credits))
			break;
		if (!has_descriptor(peer)) {
			/* One with messages in flight is stirred when the next of them ends. */
			if (!peer->in_flight && list_empty(&peer->starved))
				list_append(&interface->starved, &peer->starved);
			return;
		}
		conn_send(conn, message);
	}
	list_remove(&peer->starved);
	/* If it was stirred for a descriptor that it no longer needs, that is the next one's. */
	interface_feed_starved(interface);
}

void interface_feed_starved(struct interface *interface)
{
	struct peer *peer = list_first(&interface->starved, struct peer, starved);

	if (peer && interface->free_descriptors && list_empty(&peer->chore))
		list_append(&interface->node->stirred_peers, &peer->chore);
}

void peer_conn_ended(struct peer *peer, const struct conn *conn)
{
	struct lnet *node = peer->interface->node;
	struct failure failure = { conn->status, conn->step, conn->cause.message };
	bool cut_off = !peer_conn(peer, CONN_READY);

	peer_stir(peer);
	if (conn->was_ready || (conn->dialed && !conn->redial && !conn->spare))
		peer->health = MAX(peer->health - node->tunables.health_sensitivity, 0);
	if (conn->was_ready && cut_off) {
		failure.step = LNET_STEP_RESPONSE;
		while (!list_empty(&peer->awaiting))
			request_answered(node, list_first(&peer->awaiting, struct message, link), 0,
					 &failure);
	}
	if (conn->was_ready || !conn->dialed || conn->spare)
		return;
	if (conn->redial && ++peer->attempts < ATTEMPTS_MAX) {
		peer->dial_at_ms = node->now_ms + (uint64_t)(peer->attempts - 1) * REDIAL_STEP_MS;
		return;
	}
	peer->attempts = 0;
	peer->dial_at_ms = node->now_ms + REDIAL_AFTER_FAILURE_MS;
	if (!choose_conn(peer, 0) && !peer_conn(peer, CONN_OPENING))
		fail_queue(peer, &failure);
}

struct failure peer_explain_wait(const struct peer *peer, int status, struct error *cause)
{
	const struct conn *opening = peer_conn(peer, CONN_OPENING);
	struct failure failure = { status, LNET_STEP_CONNECT, cause->message };

	if (peer_conn(peer, CONN_READY))
		failure.step = LNET_STEP_TRANSFER;
	else if (opening)
		failure.step = opening->step;
	if (status != -ETIMEDOUT)
		error_set(cause, 0, "%s", strerror(-status));
	else
		error_set(cause, 0, "%s: %s", NID_TEXT(peer->id.nid), step_silence(failure.step));
	return failure;
}

static bool is_idle(const struct peer *peer)
{
	return list_empty(&peer->conns) && list_empty(&peer->awaiting) && !peer->queued &&
	       !peer->buffers;
}

void peers_check(struct lnet *node)
{
	list_for_each_safe (struct peer, peer, &node->peers, in_node) {
		if (peer->shunned && node->now_ms >= peer->probe_at_ms && !peer->queued) {
			peer->shunned = false;
			peer->probe_at_ms = node->now_ms + PROBE_GAP_MS;
			discovery_probe(peer);
		}
		if (is_idle(peer) &&
		    (pid_is_client(peer->id.pid) || node->now_ms - peer->used_ms > FORGET_AFTER_MS))
			peer_free(peer);
		else
			peer_stir(peer);
	}
}
