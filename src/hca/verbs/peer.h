/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The other processes that this one sends to. A queue pair's own process counts as one of them. */
#pragma once

#include "hca/verbs/engine.h"

struct mapping_cache;

struct peer {
	struct ring_producer producer; /* our ring in its segment */
	struct segment *segment;
	struct peer *next_unrung;
	bool unrung; /* it has packets that it has not been told of */
	bool urgent;
	bool cross_memory;
	bool deaf; /* it has read nothing for long, so unreliable packets do not wait for it */
	pid_t pid;
	uint32_t process;
	uint32_t stalled_at; /* the ring's head when it was found full */
	uint32_t nudged_at;  /* the ring's tail at the last nudge */

	struct list link;
	struct list stalled_link; /* while `stalled` or `held` is waiting for room */
	struct list stalled;	  /* queue pairs waiting for room */
	struct list held;	  /* packets that an injected fault or a capture holds back */
	size_t held_bytes;
	struct mapping_cache *mappings;
};

extern struct list peers;

/* Connects on first use. NULL if that process is gone. */
struct peer *peer_get(uint32_t process);

/* Lets go of the peers that have exited. */
void peers_reap(void);

/* Wakes the thread of each peer that has left our packets unread. */
void peers_nudge(void);

/* After fork(), when their mappings are already gone. */
void peers_forget(void);

/* Maps part of a segment, leaving it out of forks and core dumps. NULL on failure. */
void *segment_map(int fd, size_t offset, size_t size);

/* Whether it has read our packets up to `cell`. */
static inline bool peer_has_read(const struct peer *peer, uint32_t cell)
{
	return (int32_t)(peer->producer.ring->head - cell) >= 0;
}
