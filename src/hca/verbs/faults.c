/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The slow path: packets that may be lost, delayed, or have nowhere to go. */
#include "base/clock.h"
#include "base/random.h"
#include "hca/control.h"
#include "hca/verbs/link.h"

#include <stdlib.h>
#include <string.h>

enum {
	HELD_BYTES_MAX = 4 << 20,
	PPM = 1000000,
	EXIT_PATIENCE_NS = 2000000000,
	EXIT_STEP_NS = 200000,
};

struct held_packet {
	struct list link;
	uint64_t due_ns;
	struct packet header;
	uint8_t payload[];
};

/* The payload between reserve and commit. */
static uint8_t staged[PACKET_GRH_SIZE + 4096];

void *link_reserve_slow(const struct path *path, UNUSED unsigned opcode, uint32_t length)
{
	struct peer *peer = path->peer;

	assert(length <= sizeof(staged));
	if (!peer || peer->held_bytes <= HELD_BYTES_MAX)
		return staged;
	/* link_stall() waits for the head to move on from where the producer last saw it. */
	peer->producer.head.cell = peer->producer.ring->head;
	return NULL;
}

/* Each route draws from a sequence of its own, so a seed repeats whatever else is running. */
static bool link_loses(struct route *route)
{
	struct fabric_walk walk;

	if (!route->lossy)
		return false;
	if (route->loss_seed != engine.fabric->loss_seed || !route->loss_random) {
		route->loss_seed = engine.fabric->loss_seed;
		route->loss_random = random_mix(route->loss_seed ^
						((uint64_t)route->source << 16 | route->dlid));
	}
	fabric_walk(engine.fabric, route->source, route->dlid, route->pkey, false, &walk);
	for (unsigned hop = 0; hop < walk.hop_count; hop++) {
		uint32_t port = walk.hops[hop];

		if (random_below(&route->loss_random, PPM) < port_at(port)->loss_ppm) {
			hca_post(FABRIC_VERBS, VERBS_REPORT_LOSS, &port, sizeof(port));
			return true;
		}
	}
	return false;
}

static void hold(struct peer *peer, const struct packet *header, uint32_t delay_us)
{
	struct held_packet *held = malloc(sizeof(*held) + header->length);
	uint64_t now_ns = clock_now_ns();
	struct list *before = &peer->held;

	/* The transport recovers from this as from any loss. */
	if (!held)
		return;
	held->due_ns = now_ns + delay_us * NS_PER_US;
	memcpy(&held->header, header, sizeof(*header));
	memcpy(held->payload, staged, header->length);
	while (before->prev != &peer->held &&
	       container_of(before->prev, struct held_packet, link)->due_ns > held->due_ns)
		before = before->prev;
	list_append(before, &held->link);
	peer->held_bytes += sizeof(*held) + header->length;
	link_deliver_held(peer, now_ns);
}

void link_commit_slow(const struct path *path, const struct packet *header)
{
	uint32_t grh_size = header->flags & PACKET_GLOBAL ? PACKET_GRH_SIZE : 0;

	if (!path->arrives || header->length - grh_size > ib_mtu_bytes(path->route->mtu))
		return;
	if (!link_loses(path->route) && path->peer)
		hold(path->peer, header, path->route->delay_us);
}

static void unhold(struct peer *peer, struct held_packet *held)
{
	peer->held_bytes -= sizeof(*held) + held->header.length;
	list_remove(&held->link);
	free(held);
}

static void wait_until(uint64_t due_ns)
{
	uint64_t earliest_ns = engine.segment->held_until_ns;

	if (!earliest_ns || due_ns < earliest_ns)
		engine.segment->held_until_ns = due_ns;
	progress_wake_by(due_ns);
}

uint64_t link_deliver_held(struct peer *peer, uint64_t now_ns)
{
	list_for_each_safe (struct held_packet, held, &peer->held, link) {
		void *payload;

		if (held->due_ns > now_ns) {
			wait_until(held->due_ns);
			return held->due_ns;
		}
		payload = ring_reserve(&peer->producer, held->header.opcode, held->header.length);
		if (!payload) {
			link_stall(peer, NULL);
			return 0;
		}
		memcpy(payload, held->payload, held->header.length);
		ring_commit(&peer->producer, &held->header);
		peer->urgent |= held->header.opcode == PACKET_WRITE;
		if (!peer->unrung)
			link_mark_unrung(peer);
		unhold(peer, held);
	}
	return 0;
}

void link_release_held(uint64_t now_ns)
{
	uint64_t earliest_ns = 0;

	list_for_each (struct peer, peer, &peers, link) {
		uint64_t due_ns = link_deliver_held(peer, now_ns);

		if (due_ns && (!earliest_ns || due_ns < earliest_ns))
			earliest_ns = due_ns;
	}
	if (engine.segment->held_until_ns != earliest_ns)
		engine.segment->held_until_ns = earliest_ns;
}

/* What a program has sent is on the wire, and must not end with it. Its last ACK often has not
 * left. */
__attribute__((destructor)) static void deliver_before_exit(void)
{
	uint64_t deadline_ns = clock_now_ns() + EXIT_PATIENCE_NS, due_ns;

	while (engine.segment && (due_ns = engine.segment->held_until_ns) && due_ns < deadline_ns &&
	       clock_now_ns() < deadline_ns)
		nanosleep(&(struct timespec){ .tv_nsec = EXIT_STEP_NS }, NULL);
}

void link_discard_held(struct peer *peer)
{
	list_for_each_safe (struct held_packet, held, &peer->held, link)
		unhold(peer, held);
}
