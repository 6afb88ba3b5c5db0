/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Carries transport packets one way between two processes, for all of their queue pairs. One
 * thread at a time produces and one consumes; neither ever waits for the other, so either may
 * stop or die at any instruction.
 *
 * A packet is one cache line, whose stamp the consumer watches. A small payload rides in that
 * line; a larger one goes to the data area, at a place that both ends work out alike.
 */
#pragma once

#include "base/util.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/uio.h>

enum {
	CACHE_LINE = 64,
	RING_CELLS = 1024,
	RING_CELLS_RESERVED = 128,     /* for answers, which must not wait behind requests */
	RING_DATA_SIZE = 512 << 10,    /* which stays in a core's own cache */
	RING_LONG_DATA_SIZE = 2 << 20, /* which covers a round trip to another machine */
	/* A message is cut into packets of this size, a multiple of every MTU. */
	RING_PAYLOAD_MAX = 64 << 10,
	PACKET_GRH_SIZE = 40,
};

enum packet_opcode {
	PACKET_SEND,
	PACKET_WRITE,
	PACKET_READ,
	PACKET_COMPARE_SWAP,
	PACKET_FETCH_ADD,
	PACKET_DATAGRAM,
	/* The rest are answers. */
	PACKET_ACKNOWLEDGE,
	PACKET_READ_RESPONSE,
	PACKET_ATOMIC_RESPONSE,
};

enum {
	PACKET_FIRST = 1 << 0,
	PACKET_LAST = 1 << 1,
	PACKET_IMMEDIATE = 1 << 2,
	PACKET_INVALIDATE = 1 << 3,
	PACKET_SOLICITED = 1 << 4,
	PACKET_GLOBAL = 1 << 5, /* a datagram's payload starts with its GRH */
	PACKET_UNRELIABLE = 1 << 6,
	PACKET_ACKNOWLEDGES =
		1 << 7, /* a request that also does so, up to the PSN in `immediate` */
};

/* As the AETH encodes them. */
enum packet_syndrome {
	SYNDROME_ACK = 0x1f,
	SYNDROME_NOT_READY = 0x20, /* plus the timer's code */
	SYNDROME_SEQUENCE = 0x60,
	SYNDROME_INVALID_REQUEST,
	SYNDROME_ACCESS,
	SYNDROME_OPERATION,
};

/* Stands for as many wire packets as its payload fills MTUs. */
struct packet {
	_Atomic uint32_t stamp; /* its position in the ring, plus one */
	uint8_t opcode;
	uint8_t flags;
	uint8_t mtu;
	uint8_t sl;
	uint32_t qpn;
	uint32_t psn;	 /* the wire shows its low 24 bits */
	uint32_t length; /* of the payload */
	uint16_t slid, dlid;
	uint16_t pkey;
	uint8_t syndrome;
	uint8_t reserved;
	uint32_t immediate; /* in network byte order, or the key to invalidate */
	union {
		struct {
			uint64_t address;
			uint32_t key;
			uint32_t size; /* of the whole message */
			uint64_t swap_add, compare;
		} rdma;
		struct {
			uint32_t qkey, source_qpn;
			uint32_t port; /* the one that it reached */
		} datagram;
		uint64_t original; /* an atomic's result */
		uint8_t body[32];
	};
};
static_assert(sizeof(struct packet) == CACHE_LINE, "a packet is one cache line");

/*
 * The producer's notice that it is copying to or from the consumer's memory. The copy takes its
 * addresses from `target` at the last instant, so the consumer can cancel the copy of a stopped
 * producer by zeroing the lengths.
 */
struct ring_claim {
	_Atomic int32_t thread; /* 0 while there is no copy */
	uint32_t key, qpn;
	struct iovec target[2];
};

/* The largest page. Each ring is mapped by itself, though a mapping may be less aligned. */
enum {
	RING_SPACING = 64 << 10
};

struct ring {
	alignas(2 * CACHE_LINE) _Atomic uint32_t head; /* cells consumed */
	_Atomic uint32_t data_head;
	alignas(2 * CACHE_LINE) _Atomic bool producer_waiting; /* for room */
	_Atomic bool producer_watching; /* a relay, which passes on each release */
	alignas(2 * CACHE_LINE) struct ring_claim claim;
	alignas(2 * CACHE_LINE) bool is_long; /* set before either end sees the ring */
	alignas(4096) struct packet cells[RING_CELLS];
	uint8_t gap[RING_SPACING - (4096 + RING_CELLS * sizeof(struct packet)) % RING_SPACING];
	uint8_t data[RING_LONG_DATA_SIZE];
};

static_assert(offsetof(struct ring, data) % RING_SPACING == 0 &&
		      sizeof(struct ring) % RING_SPACING == 0,
	      "a ring's parts are whole pages");

/* An end's private position. Starts as zeros. */
struct ring_cursor {
	uint32_t cell, data;
};

struct ring_producer {
	struct ring *ring;
	struct ring_cursor tail;
	struct ring_cursor head; /* as last seen */
};

static inline bool packet_is_answer(unsigned opcode)
{
	return opcode >= PACKET_ACKNOWLEDGE;
}

/* The bytes at the end of the packet that its own fields leave free. */
static inline uint32_t packet_inline_room(unsigned opcode)
{
	return opcode == PACKET_SEND || opcode == PACKET_READ_RESPONSE ? 32 : 16;
}

static inline uint32_t ring_data_size(const struct ring *ring)
{
	return ring->is_long ? RING_LONG_DATA_SIZE : RING_DATA_SIZE;
}

/* Advances a data position past a payload, which never wraps, and returns where it starts. */
static inline uint32_t ring_place_data(const struct ring *ring, uint32_t *position, uint32_t length)
{
	uint32_t size = ring_data_size(ring), offset = *position & (size - 1);

	length = ROUND_UP(length, CACHE_LINE);
	if (offset + length > size) {
		*position += size - offset;
		offset = 0;
	}
	*position += length;
	return offset;
}

static inline bool ring_fits(const struct ring_producer *producer, uint32_t cells,
			     uint32_t data_tail)
{
	return producer->tail.cell - producer->head.cell < cells &&
	       data_tail - producer->head.data <= ring_data_size(producer->ring);
}

/* Returns where to put the payload of the next packet, or NULL if there is no room. */
static inline void *ring_reserve(struct ring_producer *producer, unsigned opcode, uint32_t length)
{
	uint32_t cells = RING_CELLS - (packet_is_answer(opcode) ? 0 : RING_CELLS_RESERVED);
	uint32_t room = packet_inline_room(opcode), data_tail = producer->tail.data;
	struct ring *ring = producer->ring;
	void *payload;

	if (length <= room)
		payload = (char *)&ring->cells[producer->tail.cell % RING_CELLS + 1] - room;
	else
		payload = &ring->data[ring_place_data(ring, &data_tail, length)];
	if (unlikely(!ring_fits(producer, cells, data_tail))) {
		producer->head.cell = atomic_load_explicit(&ring->head, memory_order_acquire);
		producer->head.data = atomic_load_explicit(&ring->data_head, memory_order_acquire);
		if (!ring_fits(producer, cells, data_tail))
			return NULL;
	}
	producer->tail.data = data_tail;
	return payload;
}

/* Publishes the packet just reserved, with the fields of `header`. */
static inline void ring_commit(struct ring_producer *producer, const struct packet *header)
{
	struct packet *cell = &producer->ring->cells[producer->tail.cell % RING_CELLS];
	size_t start = offsetof(struct packet, opcode), body = offsetof(struct packet, body);

	__builtin_memcpy((char *)cell + start, (const char *)header + start, body - start);
	if (packet_inline_room(header->opcode) == 16) {
		__builtin_memcpy(cell->body, header->body, 16);
		if (!header->length)
			__builtin_memcpy(cell->body + 16, header->body + 16, 16);
	}
	atomic_store_explicit(&cell->stamp, ++producer->tail.cell, memory_order_release);
}

/* The packet at `cell`, or NULL if it has not come yet. */
static inline const struct packet *ring_peek(const struct ring *ring, uint32_t cell)
{
	const struct packet *packet = &ring->cells[cell % RING_CELLS];

	return atomic_load_explicit(&packet->stamp, memory_order_acquire) == cell + 1 ? packet
										      : NULL;
}

/* Steps over the packet that ring_peek() gave, and returns its payload. */
static inline const void *ring_take(const struct ring *ring, struct ring_cursor *head,
				    const struct packet *packet)
{
	uint32_t room = packet_inline_room(packet->opcode);

	head->cell++;
	if (packet->length <= room)
		return (const char *)(packet + 1) - room;
	return &ring->data[ring_place_data(ring, &head->data, packet->length)];
}

/* Gives back the room of every packet taken. */
static inline void ring_release(struct ring *ring, const struct ring_cursor *head)
{
	atomic_store_explicit(&ring->data_head, head->data, memory_order_release);
	atomic_store_explicit(&ring->head, head->cell, memory_order_release);
}
