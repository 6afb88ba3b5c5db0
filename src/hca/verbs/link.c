/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/link.h"

#include "base/clock.h"
#include "hca/verbs/qp.h"

#include <string.h>

enum {
	BATCH_PACKETS = 64,
	BATCH_BYTES = RING_DATA_SIZE / 2,
};

/* Our place in the ring of each slot. */
static struct ring_cursor heads[SEGMENT_RINGS];

static struct peer *unrung_peers;
static struct list stalled_peers = LIST_INITIALIZER(stalled_peers);

void link_mark_unrung(struct peer *peer)
{
	peer->unrung = true;
	peer->next_unrung = unrung_peers;
	unrung_peers = peer;
}

void link_flush(void)
{
	for (; unrung_peers; unrung_peers = unrung_peers->next_unrung) {
		struct peer *peer = unrung_peers;

		segment_wake(peer->segment, peer->urgent);
		peer->unrung = false;
		peer->urgent = false;
	}
}

static bool has_made_room(const struct peer *peer)
{
	return peer->producer.ring->head != peer->stalled_at;
}

void link_stall(struct peer *peer, struct list *run_link)
{
	if (run_link) {
		list_remove(run_link);
		list_append(&peer->stalled, run_link);
	}
	if (!list_empty(&peer->stalled_link))
		return;
	peer->deaf = false;
	list_append(&stalled_peers, &peer->stalled_link);
	peer->stalled_at = peer->producer.head.cell;
	engine.backlog = true;
	/* The peer wakes us when it makes room, unless it did that before it could see this. */
	peer->producer.ring->producer_waiting = true;
	if (has_made_room(peer))
		segment_wake(engine.segment, false);
}

bool link_can_resume(void)
{
	list_for_each (struct peer, peer, &stalled_peers, stalled_link) {
		if (has_made_room(peer))
			return true;
	}
	return false;
}

static void unstall(struct peer *peer)
{
	list_remove(&peer->stalled_link);
	list_splice(&engine.ready, &peer->stalled);
	engine.backlog = !list_empty(&stalled_peers);
}

void link_resume(void)
{
	list_for_each_safe (struct peer, peer, &stalled_peers, stalled_link) {
		if (!has_made_room(peer))
			continue;
		unstall(peer);
		peer->producer.ring->producer_waiting = false;
		if (!list_empty(&peer->held))
			link_deliver_held(peer, clock_now_ns());
	}
}

/* The producer may take a released cell as proof that its packet has been answered or dropped. */
static void release(uint32_t slot)
{
	struct ring *ring = segment_ring(engine.segment, slot);
	struct peer *peer;

	engine_finish();
	ring_release(ring, &heads[slot]);
	atomic_thread_fence(memory_order_seq_cst);
	if (likely(!atomic_load_explicit(&ring->producer_waiting, memory_order_relaxed) &&
		   !atomic_load_explicit(&ring->producer_watching, memory_order_relaxed)))
		return;
	peer = peer_get(engine.segment->slots[slot].process);
	if (peer)
		segment_wake(peer->segment, false);
}

static size_t receive_from(uint32_t slot)
{
	const struct ring *ring = segment_ring(engine.segment, slot);
	struct ring_cursor *head = &heads[slot];
	size_t packets = 0, bytes = 0, unreleased = 0;
	const struct packet *packet;

	while (packets < BATCH_PACKETS && bytes < BATCH_BYTES &&
	       (packet = ring_peek(ring, head->cell))) {
		qp_receive(packet, ring_take(ring, head, packet));
		packets++;
		bytes += packet->length;
		unreleased += packet->length + 1;
		/* Let the producer refill while we copy the next piece. */
		if (unreleased > RING_PAYLOAD_MAX) {
			release(slot);
			unreleased = 0;
		}
	}
	if (unreleased)
		release(slot);
	return bytes + packets;
}

size_t link_receive(void)
{
	uint32_t count = segment_slot_count(engine.segment);
	size_t handled = 0;

	for (uint32_t slot = 0; slot < count; slot++)
		handled += receive_from(slot);
	return handled;
}

void link_receive_all(void)
{
	for (uint32_t slot = 0; slot < segment_slot_count(engine.segment); slot++) {
		uint32_t start = heads[slot].cell;

		while (heads[slot].cell - start < RING_CELLS && receive_from(slot))
			;
	}
}

bool link_has_packet(void)
{
	struct segment *segment = __atomic_load_n(&engine.segment, __ATOMIC_RELAXED);
	uint32_t count = segment ? segment_slot_count(segment) : 0;

	for (uint32_t slot = 0; slot < count; slot++) {
		if (ring_peek(segment_ring(segment, slot),
			      __atomic_load_n(&heads[slot].cell, __ATOMIC_RELAXED)))
			return true;
	}
	return false;
}

bool link_is_holding_up(uint32_t process)
{
	for (uint32_t slot = 0; slot < segment_slot_count(engine.segment); slot++) {
		if (engine.segment->slots[slot].process == process)
			return segment_ring(engine.segment, slot)->producer_waiting;
	}
	return false;
}

struct ring_claim *link_claim(uint32_t slot)
{
	return &segment_ring(engine.segment, slot)->claim;
}

void link_reap(void)
{
	for (uint32_t slot = 0; slot < segment_slot_count(engine.segment); slot++) {
		if (!engine.segment->slots[slot].closed)
			continue;
		while (receive_from(slot))
			;
		heads[slot] = (struct ring_cursor){ 0 };
		segment_free_slot(engine.segment, slot);
	}
	engine_finish();
	peers_reap();
}

void link_drop_peer(struct peer *peer)
{
	/* Collecting its debt can fail a queue pair, whose last answer leaves the peer unrung. */
	link_flush();
	unstall(peer);
	link_discard_held(peer);
}

void link_forget(void)
{
	memset(heads, 0, sizeof(heads));
	unrung_peers = NULL;
	list_init(&stalled_peers);
}
