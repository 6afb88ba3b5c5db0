/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A ring in shared memory, with one writer and one reader. Each keeps its own position in private
 * memory and only publishes it, so whatever the other stores, no access leaves the ring.
 */
#pragma once

#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

struct mix_ring_marks {
	_Alignas(64) _Atomic uint32_t written;
	_Alignas(64) _Atomic uint32_t read;
};

/* One side's view. */
struct mix_ring {
	struct mix_ring_marks *marks;
	char *entries;
	uint32_t capacity; /* a power of two */
	uint32_t position;
	uint32_t other; /* the other side's mark, when last looked at */
};

/* The entry is not seen until mix_ring_publish(). False if there is no room. */
static inline bool mix_ring_put(struct mix_ring *ring, const void *entry, size_t size)
{
	if (ring->position - ring->other >= ring->capacity) {
		ring->other = atomic_load_explicit(&ring->marks->read, memory_order_acquire);
		if (ring->position - ring->other >= ring->capacity)
			return false;
	}
	memcpy(ring->entries + (ring->position++ & (ring->capacity - 1)) * size, entry, size);
	return true;
}

static inline void mix_ring_publish(struct mix_ring *ring)
{
	atomic_store_explicit(&ring->marks->written, ring->position, memory_order_release);
}

/* Copies an entry out. Returns 1, 0 if there is none, or -EPROTO for a mark that cannot be. */
static inline int mix_ring_take(struct mix_ring *ring, void *entry, size_t size)
{
	if (ring->other == ring->position) {
		ring->other = atomic_load_explicit(&ring->marks->written, memory_order_acquire);
		if (ring->other == ring->position)
			return 0;
	}
	if (ring->other - ring->position > ring->capacity)
		return -EPROTO;
	memcpy(entry, ring->entries + (ring->position++ & (ring->capacity - 1)) * size, size);
	/* Keeps the compiler from reading the shared entry again in place of the copy. */
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&ring->marks->read, ring->position, memory_order_release);
	return 1;
}
