/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Endpoints, their work queues, and shared receive queues. */
#pragma once

#include "dat/core/evd.h"
#include "dat/core/memory.h"

enum {
	/* Room in a send queue, beyond what the consumer asked for, for work of our own. */
	DAPL_HIDDEN_MAX = 3
};

enum dapl_work_kind {
	DAPL_WORK_REQUEST,
	DAPL_WORK_RECEIVE,
	DAPL_WORK_SHARED,     /* a receive on a shared queue */
	DAPL_WORK_EXTENDED,   /* its event is not a plain one */
	DAPL_WORK_SUPPRESSED, /* has an event only if it fails */
	DAPL_WORK_HIDDEN,     /* ours: has none at all */
};

/* What a work request's wr_id points at. */
struct dapl_work {
	DAT_DTO_COMPLETION_EVENT_DATA result; /* as it will be if all goes well */
	union {
		struct dapl_queue *queue;
		struct dapl_srq *srq;
	};
	_Atomic uint32_t end; /* the queue's tail once this is done; stored last */
	uint32_t kind;
	union {
		DAT_RMR_HANDLE rmr;	/* of a bind */
		struct dapl_work *next; /* among a shared queue's free ones */
	};
	DAT_RMR_CONTEXT key; /* of a bind */
};

/* One direction of an endpoint. Its work completes in order, so a ring holds it. */
struct dapl_queue {
	struct dapl_lock lock; /* of all down to `tail` */
	uint32_t head;
	uint32_t limit; /* of head - tail, for posting without a closer look; 0 while closed */
	uint32_t mask;
	struct dapl_work *ring;
	struct ibv_qp *qp;
	int64_t inline_bytes; /* -1 for never */
	uint64_t max_bytes;
	uint32_t max_segments, depth, signal_mask;
	bool open;
	DAT_UINT64 posts[DAT_IB_DTO_COLLECTIVES], posted_bytes[DAT_IB_DTO_COLLECTIVES];

	/* Written under the dispatcher's lock. */
	_Atomic uint32_t tail;
	_Atomic uint32_t hidden;      /* how many of ours are outstanding */
	_Atomic uint32_t hidden_done; /* and how many have succeeded */
	DAT_UINT64 arrivals[DAT_IB_DTO_COLLECTIVES], arrived_bytes[DAT_IB_DTO_COLLECTIVES];

	struct dapl_evd *evd; /* the endpoint's, or else the adapter's spare */
	struct dapl_ep *ep;
};

/* What the data path asks of the adapter's thread. */
enum dapl_alarm {
	DAPL_ALARM_FAILED = 1 << 0,
	DAPL_ALARM_SOFT_WATERMARK = 1 << 1,
	DAPL_ALARM_HARD_WATERMARK = 1 << 2,
};

struct dapl_ep {
	struct dapl_object object;
	struct dapl_queue requests, receives;
	_Atomic DAT_EP_STATE
		state; /* never an UNCONFIGURED one; changed under the adapter's lock */
	DAT_EP_ATTR attr;
	struct dapl_pz *pz;
	struct dapl_srq *srq;
	struct dapl_evd *receive_evd, *request_evd, *connect_evd;
	struct ibv_qp *qp; /* NULL until there is a protection zone */
	bool datagram;

	struct list links;			   /* for RC, the latest alone */
	union rdma_address remote;		   /* zeros until it is connected */
	struct map addresses, addresses_by_handle; /* for UD; the first is by rdma_path_key() */
	struct dapl_timer timer;
	struct list draining; /* until it has said that it takes no more shared buffers */
	bool drained;
	DAT_UINT64 connects, disconnects, baselines[DCNT_EP_ALL_COUNTERS];

	_Atomic unsigned alarms;
	_Atomic uint32_t soft_watermark, hard_watermark; /* UINT32_MAX for none */
	_Atomic uint32_t held; /* shared buffers that it has filled, not yet dequeued */
	bool watches_receives;
};

struct dapl_srq {
	struct dapl_object object;
	struct dapl_pz *pz;
	struct ibv_srq *queue;
	DAT_SRQ_STATE state;
	DAT_COUNT max_iov, low_watermark;
	unsigned users;
	uint32_t capacity; /* the adapter's, which never shrinks */
	struct map evds;   /* how many of its endpoints use each dispatcher */

	struct dapl_lock lock; /* of all below */
	uint32_t depth, posted, allocated;
	struct dapl_work *free;
	struct dapl_srq_block *blocks;
	struct map eps; /* by queue pair number */
	_Atomic uint32_t held;
};

static inline uint32_t dapl_queue_outstanding(const struct dapl_queue *queue)
{
	return queue->head - atomic_load_explicit(&queue->tail, memory_order_acquire);
}

static inline bool dapl_ep_has_watermarks(const struct dapl_ep *ep)
{
	return ep->soft_watermark != UINT32_MAX || ep->hard_watermark != UINT32_MAX;
}

/* ep.c: with the adapter's lock. */
struct dapl_ep *dapl_ep_make_unconfigured(struct dapl_ia *ia, bool datagram);
void dapl_ep_destroy(struct dapl_ep *ep);

/* Opens and closes the request queue to match. */
void dapl_ep_set_state(struct dapl_ep *ep, DAT_EP_STATE state);

/* The failure of a call that its state does not allow. Needs no lock. */
DAT_RETURN dapl_ep_bad_state(const struct dapl_ep *ep);

/* queue.c: with the adapter's lock. */
DAT_RETURN dapl_ep_create_qp(struct dapl_ep *ep);

/* Both complete whatever is outstanding as flushed. */
void dapl_ep_destroy_qp(struct dapl_ep *ep);
void dapl_ep_flush(struct dapl_ep *ep);
void dapl_ep_forbid_inline(struct dapl_ep *ep);

/* Applies a change of state or of watermarks. */
void dapl_queue_set_open(struct dapl_queue *queue, bool open);

/* Collects its completions, and returns how much work is left. */
uint32_t dapl_queue_pending(struct dapl_queue *queue);

/* The same for requests, ours too. It makes sure that the last will have a completion. */
uint32_t dapl_ep_pending_requests(struct dapl_ep *ep);

/* Whether any of those are the consumer's. */
bool dapl_ep_has_requests(struct dapl_ep *ep);

/* post.c: these take the queue's lock, and no other need be held. */
struct dapl_post {
	struct ibv_send_wr request; /* without wr_id, and with no flags */
	DAT_DTOS operation;
	DAT_DTO_COOKIE cookie;
	DAT_COMPLETION_FLAGS flags;
	DAT_RMR_HANDLE rmr; /* of a bind, with its new key */
	DAT_RMR_CONTEXT key;
};

DAT_RETURN dapl_ep_post(struct dapl_ep *ep, struct dapl_post *post);

/* Posts work that the consumer never sees. -EAGAIN if too much of it is outstanding. */
int dapl_ep_post_hidden(struct dapl_ep *ep, struct ibv_send_wr *request);

/* An empty write: it completes after all before it, if the peer is still there. */
int dapl_ep_probe(struct dapl_ep *ep);

/* Words a failure of ibv_post_send() or its like. */
DAT_RETURN dapl_post_failure(int error);

/* completion.c: with the dispatcher's lock. False if the completion makes no event. */
bool dapl_complete(const struct ibv_wc *completion, struct dapl_event *out);

/* The same for the usual completion, a success. False if it is another, and is left as it was. */
static inline bool dapl_complete_plainly(const struct ibv_wc *completion, DAT_EVENT *event)
{
	struct dapl_work *work = (struct dapl_work *)(uintptr_t)completion->wr_id;
	uint32_t end = atomic_load_explicit(&work->end, memory_order_acquire);
	struct dapl_queue *queue = work->queue;

	if (unlikely(completion->status))
		return false;
	event->event_data.dto_completion_event_data = work->result;
	if (work->kind != DAPL_WORK_REQUEST) {
		if (unlikely(work->kind != DAPL_WORK_RECEIVE ||
			     completion->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)))
			return false;
		event->event_data.dto_completion_event_data.transfered_length =
			completion->byte_len;
		queue->arrivals[DAT_DTO_RECEIVE]++;
		queue->arrived_bytes[DAT_DTO_RECEIVE] += completion->byte_len;
	}
	event->event_number = DAT_DTO_COMPLETION_EVENT;
	atomic_store_explicit(&queue->tail, end, memory_order_release);
	return true;
}

/* watermark.c. The first three need no lock. */
void dapl_ep_alarm(struct dapl_ep *ep, enum dapl_alarm alarm);
void dapl_ep_check_watermarks(struct dapl_ep *ep, uint32_t buffers);
void dapl_ep_release_buffer(struct dapl_ep *ep);
void dapl_ep_handle_alarms(struct dapl_ep *ep);

/* Has the adapter's thread count its shared buffers as they fill, if its watermarks need that. */
int dapl_ep_watch_buffers(struct dapl_ep *ep);

/* srq.c: with the adapter's lock. An endpoint takes part for as long as it has a queue pair. */
int dapl_srq_join(struct dapl_ep *ep);
void dapl_srq_leave(struct dapl_ep *ep, uint32_t qpn);
void dapl_srq_destroy(struct dapl_srq *srq);

/* With the dispatcher's lock. Frees the work, and returns the endpoint that used it, or NULL. */
struct dapl_ep *dapl_srq_retire(struct dapl_work *work, uint32_t qpn);
