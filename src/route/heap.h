/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A binary min-heap of 64-bit keys, in an array that the caller sizes. */
#pragma once

#include "base/util.h"

struct route_heap {
	uint64_t *keys;
	size_t count;
};

static inline void route_heap_push(struct route_heap *heap, uint64_t key)
{
	size_t at = heap->count++;

	for (; at && heap->keys[(at - 1) / 2] > key; at = (at - 1) / 2)
		heap->keys[at] = heap->keys[(at - 1) / 2];
	heap->keys[at] = key;
}

static inline uint64_t route_heap_pop(struct route_heap *heap)
{
	uint64_t *keys = heap->keys, least = keys[0], last = keys[--heap->count];
	size_t at = 0;

	for (size_t child = 1; child < heap->count; child = 2 * at + 1) {
		child += keys[child + 1] < keys[child];
		if (keys[child] >= last)
			break;
		keys[at] = keys[child];
		at = child;
	}
	keys[at] = last;
	return least;
}
