/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Moves packets to and from peers. This is all that the transport knows of how bytes travel: it
 * reserves a packet, fills in the payload and commits it. A healthy path puts the packet straight
 * into the peer's ring. Any other takes it through faults.c, one MTU at a time.
 */
#pragma once

#include "hca/verbs/route.h"

/* The LRH, BTH and ICRC of each wire packet, which port counters include. */
enum {
	WIRE_OVERHEAD = 24
};

void *link_reserve_slow(const struct path *path, unsigned opcode, uint32_t length);
void link_commit_slow(const struct path *path, const struct packet *header);
void link_mark_unrung(struct peer *peer);

/* The most payload that the next packet may carry. */
static inline uint32_t link_payload_max(const struct path *path, uint8_t mtu)
{
	return likely(path->fast) ? RING_PAYLOAD_MAX : ib_mtu_bytes(mtu);
}

/* Returns where to put the payload, or NULL if the caller must link_stall(). */
static inline void *link_reserve(const struct path *path, unsigned opcode, uint32_t length)
{
	if (likely(path->fast))
		return ring_reserve(&path->peer->producer, opcode, length);
	return link_reserve_slow(path, opcode, length);
}

/* Sends the reserved packet. The peer hears of it at link_flush(), if not before. */
static inline void link_commit(const struct path *path, const struct packet *header)
{
	if (unlikely(!path->fast)) {
		link_commit_slow(path, header);
		return;
	}
	ring_commit(&path->peer->producer, header);
	if (!path->peer->unrung)
		link_mark_unrung(path->peer);
}

/* Adds a packet to the port counters along its route. */
static inline void link_count(const struct route *route, uint32_t length, uint8_t mtu)
{
	uint32_t packets = packets_for(length, mtu);

	route_count(route, packets,
		    ROUND_UP((uint64_t)length, 4) + (uint64_t)packets * WIRE_OVERHEAD);
}

/* Rings the doorbells that are due. */
void link_flush(void);

/* Puts a queue pair's run link aside until the peer has made room. With NULL, only the peer. */
void link_stall(struct peer *peer, struct list *run_link);

/* After a failed reserve: whether an unreliable packet should be lost instead. */
static inline bool link_is_deaf(struct peer *peer)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a peer always has its ring */
	peer->deaf &= peer->producer.ring->head == peer->stalled_at;
	return peer->deaf;
}

/* Makes ready whatever was stalled on a peer that has made room. */
void link_resume(void);
bool link_can_resume(void);

/* Takes a batch from each ring, and returns the payload bytes plus the packets. */
size_t link_receive(void);

/* Takes every packet that has arrived by now. */
void link_receive_all(void);

/* Needs no lock. */
bool link_has_packet(void);

/* Whether a process has packets for us that our ring has no room for. */
bool link_is_holding_up(uint32_t process);

/* The claim of the process that sends through `slot`. */
struct ring_claim *link_claim(uint32_t slot);

/* Frees what departed processes left behind, after taking the packets that they had sent. */
void link_reap(void);
void link_drop_peer(struct peer *peer);
void link_forget(void);

/* These are in faults.c. */

/* Delivers the held packets that are due. */
void link_release_held(uint64_t now_ns);

/* Does so for one peer, and returns when its next is due. 0 if none waits for a time. */
uint64_t link_deliver_held(struct peer *peer, uint64_t now_ns);
void link_discard_held(struct peer *peer);
