/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a process that uses verbs shows to its peers and to the daemon: a sparse shared file,
 * holding this structure and then a ring for each peer that sends to it. The owner writes all of
 * it, except where a comment says otherwise.
 */
#pragma once

#include "fabric/shared/ring.h"
#include "fabric/shared/state.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	SEGMENT_RINGS = 1024,
	SEGMENT_QPS = 1 << 17,
	SEGMENT_KEYS = 1 << 18,
	SEGMENT_FLOWS = 1 << 18,
};

/* The process that a ring names when the daemon is its producer. */
#define SEGMENT_DAEMON UINT32_MAX

/* Who will notice a new packet. */
enum segment_attention {
	ATTENTION_ASLEEP,  /* nobody, until the progress thread is woken */
	ATTENTION_POLLING, /* the program at its next poll, or else the thread at its next tick */
	ATTENTION_AWAKE,   /* the thread, which looks once more before it sleeps */
	ATTENTION_RELAYED, /* the relay's loop, likewise */
};

/* Enough of a queue pair for a peer to judge a one-sided operation by itself. */
struct segment_qp {
	_Atomic uint32_t open; /* its number while the peer may reach memory directly, else 0 */
	_Atomic uint32_t expected_psn; /* the peer advances it after a direct operation */
	uint32_t qpn;		       /* 0 while the entry is free */
	uint32_t peer_qpn;
	uint32_t port;
	uint32_t domain;
	uint16_t peer_lid;
	uint8_t pkey_index;
	uint8_t state; /* enum ibv_qp_state */
	uint8_t type;  /* enum ibv_qp_type */
	uint8_t access;
	uint8_t mtu;
	uint8_t read_depth;
};

/* A memory region or a bound window. Its place in the table is in its key. */
struct segment_key {
	_Atomic uint32_t key; /* 0 while it gives no access */
	uint32_t domain;
	uint32_t access; /* enum ibv_access_flags */
	uint32_t qpn;	 /* the only queue pair that may use it, or 0 */
	uint64_t start;	 /* as work requests address it */
	uint64_t size;
	uint64_t address; /* of `start` in the owner's memory */
	uint32_t serial;  /* differs for each use of the entry */
	bool window;
};

/* Traffic from one port to one LID, which the daemon adds to the counters along its path. */
struct segment_flow {
	uint32_t port;
	uint16_t dlid, pkey;
	_Atomic uint64_t packets, bytes;
};

/* The daemon gives out a slot and marks it closed; the owner then empties the ring and frees it. */
struct segment_slot {
	_Atomic uint32_t process; /* 0 while free */
	_Atomic bool closed;
	int32_t pid;
};

struct segment {
	alignas(2 * CACHE_LINE) _Atomic uint32_t attention; /* a futex; peers set it to AWAKE */
	_Atomic uint32_t
		napping; /* a futex: a thread that polls has lent its core. Peers clear it. */
	/* An acknowledgement that is put off: the queue pair that it is for << 32 | the PSN. Or 0.
	 */
	alignas(2 * CACHE_LINE) _Atomic uint64_t debt;
	/* A robust futex of the progress thread: the kernel marks it on exit, kill or exec. */
	alignas(2 * CACHE_LINE) _Atomic uint32_t life;
	_Atomic uint32_t notices;    /* the daemon counts port changes and departed peers */
	_Atomic uint32_t slot_count; /* the daemon raises it */
	_Atomic uint32_t flow_count;
	_Atomic uint64_t held_until_ns; /* when its next delayed packet is due, or 0 */
	/* Where the owner keeps `cookie`, so that a peer can try a cross-memory call. 0 forbids it.
	 */
	uint64_t cookie_address;
	uint64_t cookie;
	bool relayed; /* the owner is on another machine, and only the rings here are in use */
	struct segment_slot slots[SEGMENT_RINGS];
	alignas(CACHE_LINE) struct segment_qp qps[SEGMENT_QPS];
	struct segment_key keys[SEGMENT_KEYS];
	struct segment_flow flows[SEGMENT_FLOWS];
};

static inline size_t segment_ring_offset(uint32_t slot)
{
	return ROUND_UP(sizeof(struct segment), RING_SPACING) + slot * sizeof(struct ring);
}

/* Of a segment that is mapped whole. */
static inline struct ring *segment_ring(struct segment *segment, uint32_t slot)
{
	return (struct ring *)((char *)segment + segment_ring_offset(slot));
}

static inline uint32_t segment_slot_count(const struct segment *segment)
{
	uint32_t count = atomic_load_explicit(&segment->slot_count, memory_order_relaxed);

	return MIN(count, (uint32_t)SEGMENT_RINGS);
}

/* For the owner, once it has taken the last packet of a closed slot. */
static inline void segment_free_slot(struct segment *segment, uint32_t slot)
{
	struct ring *ring = segment_ring(segment, slot);

	if (madvise(ring, sizeof(*ring), MADV_REMOVE))
		memset(ring, 0, offsetof(struct ring, data));
	segment->slots[slot].closed = false;
	segment->slots[slot].process = 0;
}

static inline size_t segment_size(void)
{
	return segment_ring_offset(SEGMENT_RINGS);
}

static inline uint32_t segment_key_index(uint32_t key)
{
	return (key >> 8) % SEGMENT_KEYS;
}

static inline bool segment_alive(const struct segment *segment)
{
	return !(atomic_load_explicit(&segment->life, memory_order_relaxed) & FUTEX_OWNER_DIED);
}

/* Must outlive the thread. */
struct segment_life {
	struct robust_list_head head;
	struct robust_list entry;
};

/* Ties `life` to the calling thread, which must take no robust mutex. */
static inline void segment_show_life(struct segment *segment, struct segment_life *life)
{
	life->entry.next = &life->head.list;
	life->head = (struct robust_list_head){
		.list.next = &life->entry,
		.futex_offset = (char *)&segment->life - (char *)&life->entry,
	};
	segment->life = (uint32_t)gettid();
	syscall(SYS_set_robust_list, &life->head, sizeof(life->head));
}

/* The process that owns a queue pair number, or 0, and the number's place in its table. */
static inline uint32_t fabric_find_qp(const struct fabric_state *fabric, uint32_t qpn,
				      uint32_t *index)
{
	const struct fabric_qpn_block *block =
		&fabric->qpn_blocks[qpn / FABRIC_QPN_BLOCK % FABRIC_QPN_BLOCKS];
	uint32_t process = atomic_load_explicit(&block->process, memory_order_acquire);

	*index = block->index * FABRIC_QPN_BLOCK + qpn % FABRIC_QPN_BLOCK;
	return process;
}

/* The kernel sets the word and wakes in one step, so no caller can stop or die between the two. */
static inline void segment_wake_thread(struct segment *segment)
{
	syscall(SYS_futex, &segment->attention, FUTEX_WAKE_OP, 1, 0, &segment->attention,
		FUTEX_OP(FUTEX_OP_SET, ATTENTION_AWAKE, FUTEX_OP_CMP_LT, 0));
}

static inline void segment_end_nap(struct segment *segment)
{
	syscall(SYS_futex, &segment->napping, FUTEX_WAKE_OP, INT32_MAX, 0, &segment->napping,
		FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_LT, 0));
}

/* Call it after publishing something. Unless `urgent`, a program that polls is left to find it. */
static inline void segment_wake(struct segment *segment, bool urgent)
{
	uint32_t attention;

	atomic_thread_fence(memory_order_seq_cst);
	attention = atomic_load_explicit(&segment->attention, memory_order_relaxed);
	if (unlikely(atomic_load_explicit(&segment->napping, memory_order_relaxed)))
		segment_end_nap(segment);
	if (attention == ATTENTION_ASLEEP || (attention == ATTENTION_POLLING && urgent))
		segment_wake_thread(segment);
}
