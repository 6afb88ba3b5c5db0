/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posted send requests. */
#pragma once

#include "hca/verbs/memory.h"

/* What each opcode of a work request is. */
struct operation {
	const char *name;
	uint8_t transports; /* a bit for each enum ibv_qp_type that allows it; 0 if none does */
	uint8_t packet;	    /* enum packet_opcode */
	uint8_t packet_flags;
	uint8_t completion; /* enum ibv_wc_opcode */
	bool local;	    /* it sends nothing */
	bool fetches;	    /* it completes on a response, not on an acknowledgement */
};

extern const struct operation operations[IBV_WR_ATOMIC_WRITE + 1];

/* Among a request's flags: a copy may still be on its way, so a retry must not overtake it. */
enum {
	SEND_WENT_BY_RING = 0x80
};

struct send {
	uint64_t wr_id;
	uint64_t remote_address;
	uint32_t key;
	uint32_t immediate;
	uint32_t size;
	uint32_t first_psn, psn_count; /* once started */
	uint8_t opcode;		       /* enum ibv_wr_opcode */
	uint8_t flags;		       /* enum ibv_send_flags */
	uint8_t status;		       /* set if it has failed locally */
	uint8_t sge_count;
	union {
		struct {
			uint64_t swap_add, compare;
		} atomic;
		struct {
			uint32_t qpn, qkey;
		} datagram;
		struct {
			uint64_t size;
			uint32_t window_key, region_key, rights;
		} bind;
	};
	struct ibv_sge sges[]; /* or the data, with IBV_SEND_INLINE */
};

/*
 * From `head` to `started` requests have sequence numbers and are not yet complete. `next` is the
 * one to transmit, which a retry moves back.
 */
struct send_queue {
	char *entries;
	uint32_t head, next, started, tail;
	/* Complete but unsignalled. As on hardware, each holds its place until a later completion.
	 */
	uint32_t unreported;
	uint32_t capacity; /* 0 or a power of two */
	uint16_t stride, inline_max;
	uint8_t sge_max;
	bool signal_all;
};

struct qp;

int send_queue_init(struct send_queue *queue, uint32_t wanted, uint32_t sge_max,
		    uint32_t inline_max, bool datagrams);

/* Checks and queues one request. Returns 0 or a negative errno. */
int send_queue_post(struct qp *qp, const struct ibv_send_wr *request);

/* The same for entries that are filled in already. It queues all of them or none. */
int send_queue_post_built(struct qp *qp, const char *entries, uint32_t count);

/* These fill in parts of an entry, and need no lock. */
int send_set_buffers(const struct qp *qp, struct send *send, const struct ibv_sge *sges,
		     size_t count);
int send_add_inline(const struct qp *qp, struct send *send, const void *data, size_t size);
void send_set_binding(struct send *send, const struct ibv_mw *window, uint32_t key,
		      const struct ibv_mw_bind_info *info);

static inline uint8_t send_flags(const struct send_queue *queue, unsigned asked)
{
	return (uint8_t)((asked & ~(unsigned)SEND_WENT_BY_RING) |
			 (queue->signal_all ? IBV_SEND_SIGNALED : 0));
}

/* A datagram's entry has one more cache line, for this. */
static inline struct address *send_address(const struct send_queue *queue, struct send *send)
{
	return (struct address *)((char *)send + queue->stride - CACHE_LINE);
}

static inline uint32_t send_queue_room(const struct send_queue *queue)
{
	return queue->capacity - (queue->tail - queue->head) - queue->unreported;
}

static inline struct send *send_queue_at(const struct send_queue *queue, uint32_t index)
{
	return (struct send *)(queue->entries +
			       (size_t)(index & (queue->capacity - 1)) * queue->stride);
}

/* Completes the request at `head`. */
void send_queue_complete(struct qp *qp, enum ibv_wc_status status);

/* Completes every request as flushed. */
void send_queue_flush(struct qp *qp);

/* Resolves part of a request's own buffers; see buffers_resolve(). */
int send_resolve(const struct qp *qp, const struct send *send, uint32_t offset, uint32_t size,
		 struct iovec *pieces);
