/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A channel: messages both ways between a program's file and the daemon, in shared memory, beside
 * a socket pair whose one end is the file's descriptor.
 *
 * Each ring is a byte stream of messages, every one a 64-bit length and then its bytes, padded to
 * a multiple of 8. A message longer than the ring flows through it in pieces.
 *
 * The socket holds one byte for the program exactly while `unread` is not zero: the daemon sends
 * it on raising the count from zero, and the reader that lowers it to zero takes it. So poll,
 * select and epoll tell the truth unaided. The program sends a byte only if `daemon_asleep`.
 */
#pragma once

#include "base/util.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

enum {
	CHANNEL_RING_SIZE = 128 << 10,
	CHANNEL_HEAD_SIZE = 1024, /* this much of an unread message is sure to be in the ring */
	CHANNEL_MESSAGE_MAX = 257 << 20,
};

struct channel_ring {
	alignas(64) _Atomic uint32_t written; /* positions wrap at 2^32 */
	alignas(64) _Atomic uint32_t consumed;
	alignas(64) pthread_mutex_t lock; /* among the program's threads and forks; robust */
	bool torn;			  /* the holder of the lock is in the middle of a message */
	alignas(64) _Atomic bool stalled; /* the program sleeps on the daemon's position */
	alignas(64) uint8_t bytes[CHANNEL_RING_SIZE];
};

struct channel_memory {
	alignas(64) _Atomic uint32_t unread;
	alignas(64) _Atomic bool daemon_asleep;
	_Atomic bool backlog;	 /* the daemon waits for room in `to_program` */
	uint64_t owner_words[8]; /* for the file's own state, which forks share */
	struct channel_ring to_daemon, to_program;
};

static inline void channel_copy_in(struct channel_ring *ring, uint32_t position, const void *from,
				   size_t size)
{
	size_t offset = position % CHANNEL_RING_SIZE;
	size_t first = MIN(size, CHANNEL_RING_SIZE - offset);

	if (first)
		memcpy(ring->bytes + offset, from, first);
	if (size > first)
		memcpy(ring->bytes, (const char *)from + first, size - first);
}

static inline void channel_copy_out(const struct channel_ring *ring, uint32_t position, void *to,
				    size_t size)
{
	size_t offset = position % CHANNEL_RING_SIZE;
	size_t first = MIN(size, CHANNEL_RING_SIZE - offset);

	if (first)
		memcpy(to, ring->bytes + offset, first);
	if (size > first)
		memcpy((char *)to + first, ring->bytes, size - first);
}
