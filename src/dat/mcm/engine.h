/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The adapter that the core sees under mcm: reliable connections in software, each over two
 * channels that are either this process's own queue pairs or its proxy's.
 *
 * One lock covers all of it. That is taken after any of the core's, and nothing here calls the
 * core but to raise an alarm. Whoever polls moves the data; when nobody does, a thread steps in.
 * All these functions need the lock, except where noted.
 */
#pragma once

#include "dat/core/ep.h"
#include "dat/mcm/frame.h"
#include "mix/protocol.h"

enum {
	MCM_SEGMENTS_MAX = 16, /* of a scatter or gather list */
	MCM_FETCHES_MAX = 16,  /* reads and atomics outstanding, each way */
	/* A poller that finds nothing may be on the core that its proxy needs. */
	MCM_POLLS_PER_YIELD = 32,
};

struct mcm_engine {
	struct ibv_context context; /* the core's */
	struct dapl_lock lock;
	enum mix_kind kind;
	bool eager;
	uint64_t spin_ns;

	/* Only if the kind receives for itself. */
	struct rdma_port port;
	struct ibv_cq *cq;
	bool cq_armed;
	struct mix_window window; /* of each connection's own buffer */

	/* Only if the kind has a proxy. */
	struct mix_rings rings;
	int bell;
	int notice_fd; /* readable when the ring of notices has more */
	uint32_t notices_seen;

	struct map regions;   /* by key; see DAPL_LOCAL_KEY */
	struct map qps;	      /* by call */
	struct list restless; /* those that may have something to send or to complete */
	uint32_t last_qpn;

	pthread_t thread;
	int stop_fd;
	bool running, stopping;
	unsigned polls;	     /* since the thread last looked, or anybody went to sleep */
	unsigned idle_polls; /* in a row */
};

struct mcm_pd {
	struct ibv_pd base;
	struct ibv_pd *real;
};

struct mcm_request {
	uint64_t id;
	enum mcm_op op;
	uint8_t flags;
	bool signaled, fenced;
	bool native; /* the peer's adapter places or fetches its data */
	bool answered;
	uint32_t length, key, immediate;
	uint64_t address, operand, swap;
	uint32_t segment_count;
	struct ibv_sge *segments;
};

struct mcm_receive {
	uint64_t id, length;
	uint32_t segment_count;
	struct ibv_sge *segments;
};

/* A read or an atomic of the peer's, whose result is yet to be sent. */
struct mcm_response {
	bool is_read;
	uint32_t request, key, total, offset;
	uint64_t address;
	__be64 value; /* that the atomic found */
};

/* What a send slot is carrying. */
struct mcm_load {
	uint64_t request;
	bool of_request, is_last;
};

enum mcm_state {
	MCM_IDLE,
	MCM_JOINED, /* it can receive, but the peer may not be able to yet */
	MCM_OPEN,
	MCM_DEAD,
};

/* Where a direction's slots are. */
struct mcm_slots {
	char *memory;
	uint32_t count, segment_bytes;
};

struct mcm_qp {
	struct ibv_qp base;
	struct mcm_engine *engine;
	struct ibv_qp_cap cap;
	enum mcm_state state;
	struct dapl_ep *ep; /* while it has a call */
	struct list restless;

	/* The channels. */
	uint32_t call;
	struct mix_channels channels;
	struct mix_window proxy_window;
	char *proxy_buffer, *own_buffer;
	struct ibv_mr *own_mr;
	struct mcm_slots out, in;
	uint32_t slots_taken, slots_returned; /* of `out` */
	struct mcm_load loads[MIX_SLOTS_MAX];
	bool peer_is_direct;
	uint32_t peer_slots, frame_bytes; /* the most payload */

	/* Counts of frames and of receives, as the three of a frame tell them. */
	uint32_t frames_sent, peer_freed, peer_receives, receives_claimed;
	uint32_t freed, told_freed, told_receives, done, told_done;

	/* Requests, by number: those from `oldest` to `next` are under way, and the rest wait. */
	struct mcm_request *requests;
	uint64_t oldest, next, posted;
	uint32_t next_offset;
	bool next_started;
	uint64_t carried;    /* the channel is done with all before this */
	uint64_t framed_end; /* the number after the last that went in frames */
	uint64_t peer_done;
	uint64_t promised_framed, promised_native; /* after the last of each to complete */
	uint32_t fetches;			   /* outstanding reads and atomics */
	uint64_t answering;			   /* none before this awaits a response */
	uint32_t answered_bytes;

	struct mcm_receive *receives;
	uint64_t receives_used, receives_posted;
	uint32_t arrived_bytes;
	struct mcm_response responses[MCM_FETCHES_MAX];
	uint32_t responses_sent, responses_due;

	enum ibv_wc_status fault; /* of the peer's request number `done` */
	enum ibv_wc_status blame; /* of our own number `blamed` */
	uint64_t blamed;
};

static inline struct mcm_engine *mcm_engine_of(struct ibv_context *context)
{
	return container_of(context, struct mcm_engine, context);
}

static inline struct mcm_qp *mcm_qp_of(struct ibv_qp *qp)
{
	return container_of(qp, struct mcm_qp, base);
}

static inline char *mcm_slot(const struct mcm_slots *slots, uint32_t count)
{
	return slots->memory +
	       (size_t)(count % slots->count) * (MIX_FRAME_HEADER + slots->segment_bytes);
}

/* engine.c. These three take the lock themselves. */
int mcm_engine_start(struct mcm_engine *engine);
void mcm_engine_stop(struct mcm_engine *engine);
void mcm_engine_drain(struct mcm_engine *engine);

/* One turn. False if there was nothing to do. */
bool mcm_engine_turn(struct mcm_engine *engine);

/* Sees to it that the thread hears of whatever comes next. False if something already has. */
bool mcm_engine_arm(struct mcm_engine *engine);

/* device.c. Needs no lock. */
extern const struct dapl_device mcm_device;
void mcm_context_init(struct mcm_engine *engine);

/* cq.c. The first six are verbs, which take the lock themselves. */
struct ibv_comp_channel *mcm_channel_create(struct ibv_context *context);
int mcm_channel_destroy(struct ibv_comp_channel *channel);
struct ibv_cq *mcm_cq_create(struct ibv_context *context, int size, void *owner,
			     struct ibv_comp_channel *channel, int vector);
int mcm_cq_resize(struct ibv_cq *cq, int size);
int mcm_cq_destroy(struct ibv_cq *cq);
int mcm_cq_poll(struct ibv_cq *cq, int most, struct ibv_wc *out);
int mcm_cq_arm(struct ibv_cq *cq, int solicited_only);
void mcm_cq_push(struct ibv_cq *cq, const struct ibv_wc *completion, bool solicited);

/* memory.c. The first two are verbs. */
struct ibv_mr *mcm_region_create(struct ibv_pd *pd, void *memory, size_t length, uint64_t start,
				 unsigned access);
int mcm_region_destroy(struct ibv_mr *mr);

/* NULL unless the key, which is remote unless DAPL_LOCAL_KEY marks it, gives those rights there. */
char *mcm_find_memory(const struct mcm_qp *qp, uint64_t key, uint64_t address, uint64_t length,
		      unsigned access);

/* A stretch of a scatter or gather list, which has been checked. */
struct mcm_span {
	uint32_t count;
	struct ibv_sge pieces[MCM_SEGMENTS_MAX];
	char *memory[MCM_SEGMENTS_MAX];
};

struct mcm_list {
	const struct ibv_sge *segments;
	uint32_t count;
};

/* False if a key or the rights are wrong. The list must be long enough. */
bool mcm_span_find(struct mcm_span *span, const struct mcm_qp *qp, struct mcm_list list,
		   uint32_t offset, uint32_t length, unsigned access);
void mcm_span_gather(const struct mcm_span *span, char *to);
void mcm_span_scatter(const struct mcm_span *span, const char *from);

/* qp.c. The first five are verbs. */
struct ibv_qp *mcm_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int mcm_qp_flush(struct ibv_qp *base);
int mcm_qp_destroy(struct ibv_qp *base);
int mcm_post_send(struct ibv_qp *base, struct ibv_send_wr *request, struct ibv_send_wr **bad);
int mcm_post_receive(struct ibv_qp *base, struct ibv_recv_wr *request, struct ibv_recv_wr **bad);

/* Sends and completes whatever it can. */
void mcm_qp_advance(struct mcm_qp *qp);

/* Completes all of its work, and has the core end the connection. */
void mcm_qp_fail(struct mcm_qp *qp);

/* A channel has finished with its oldest slot. */
void mcm_qp_sent(struct mcm_qp *qp, enum ibv_wc_status status);
void mcm_qp_arrived(struct mcm_qp *qp, enum ibv_wc_status status, uint32_t size);

/* Whether a frame other than news can go now. */
bool mcm_qp_can_frame(const struct mcm_qp *qp);

/* Sends the next slot, whose payload is either in place or, from a host, in `span`. */
void mcm_qp_frame(struct mcm_qp *qp, struct mcm_frame *frame, uint32_t length,
		  const struct mcm_span *span, struct mcm_load load);

/* requester.c */
void mcm_requests_send(struct mcm_qp *qp);
void mcm_requests_retire(struct mcm_qp *qp);
void mcm_requests_flush(struct mcm_qp *qp);
void mcm_requests_blame(struct mcm_qp *qp, uint64_t request, enum ibv_wc_status status);

/* Both are false if the peer has broken the protocol. */
bool mcm_requests_hear_done(struct mcm_qp *qp, uint32_t done);
bool mcm_requests_hear_response(struct mcm_qp *qp, const struct mcm_frame *frame,
				const char *payload, uint32_t length);
void mcm_requests_hear_last_word(struct mcm_qp *qp, const struct mix_greeting *greeting);

/* Whether any that has completed eagerly is not yet delivered. */
bool mcm_requests_are_owed(const struct mcm_qp *qp);

/* responder.c. False if the peer has broken the protocol. */
bool mcm_serve(struct mcm_qp *qp, const struct mcm_frame *frame, const char *payload,
	       uint32_t length);
void mcm_responses_send(struct mcm_qp *qp);
void mcm_receives_flush(struct mcm_qp *qp);

/* path.c. Takes over the mapping of the proxy's window, which is NULL for a host. */
int mcm_path_open(struct mcm_qp *qp, uint32_t call, char *buffer, const struct mix_window *window,
		  struct error *error);
void mcm_path_describe(struct mcm_qp *qp, struct mix_offer *offer);
int mcm_path_join(struct mcm_qp *qp, const struct mix_route *route, const struct mix_offer *peer);

/* After either, no channel touches the consumer's memory. The second frees the slots too. */
void mcm_path_cut(struct mcm_qp *qp);
void mcm_path_close(struct mcm_qp *qp);

static inline bool mcm_path_has_slot(const struct mcm_qp *qp)
{
	return qp->slots_taken - qp->slots_returned < qp->out.count;
}

/* Each takes a slot, or fails the queue pair. `span` is NULL if the payload is in the slot. */
void mcm_path_send(struct mcm_qp *qp, uint32_t length, const struct mcm_span *span,
		   struct mcm_load load);
void mcm_path_access(struct mcm_qp *qp, const struct mcm_request *request, uint32_t offset,
		     uint32_t length, const struct mcm_span *span, struct mcm_load load);

/* Gives a receive slot back. */
int mcm_path_restock(struct mcm_qp *qp, uint32_t slot);

/* Hands the channels' completions to their queue pairs. False if there were none. */
bool mcm_paths_collect(struct mcm_engine *engine);
