/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Event dispatchers and their notification objects. A completion stays in the adapter's queue until
 * it is dequeued, unless somebody else needs to see past it; it then joins the other events in the
 * dispatcher's own queue, which grows rather than lose one.
 */
#pragma once

#include "dat/core/ia.h"

struct dapl_ep;

struct dapl_event {
	DAT_EVENT event;
	struct dapl_ep *holder; /* if it is for a buffer of a shared queue */
};

struct dapl_evd {
	struct dapl_object object;

	struct dapl_lock lock; /* of all down to `counters` */
	uint32_t count, first, capacity;
	struct dapl_event *events;
	struct ibv_cq *cq; /* NULL if it takes no completions */
	DAT_COUNT qlen;
	uint32_t threshold; /* the waiter's, or 0 */
	bool armed, solicited_only, disabled, unwaitable, dying, overflowed;
	bool interrupted;   /* it has been unwaitable since the wait began */
	bool spinning_pays; /* the last wait was a short one */
	enum {
		DAPL_AWAKE,
		DAPL_ON_FUTEX,
		DAPL_ON_DESCRIPTORS
	} sleeper;
	_Atomic uint32_t wakes;
	int wake_fd;
	unsigned watchers; /* reasons for the adapter's thread to collect completions */
	struct dapl_cno *cno;
	DAT_UINT64 counters[DCNT_EVD_ALL_COUNTERS];

	struct list triggered; /* under the CNO's lock */

	DAT_EVD_FLAGS flags;
	struct ibv_comp_channel *channel;
	struct dapl_watch watch;
	DAT_UINT64 baselines[DCNT_EVD_ALL_COUNTERS];
	unsigned users;
	uint64_t demand; /* how much work can be outstanding on it */
};

static inline DAT_IB_EXTENSION_EVENT_DATA *dapl_extension_data(DAT_EVENT *event)
{
	return (DAT_IB_EXTENSION_EVENT_DATA *)event->event_extension_data;
}

/* No event has come. The original then omits the class if there is a queue, and programs compare.
 */
static inline DAT_RETURN dapl_evd_lacks(const struct dapl_evd *evd, DAT_RETURN_TYPE type)
{
	return evd->cq ? type : DAT_CLASS_ERROR | type;
}

/* evd.c: with the adapter's lock. */
DAT_RETURN dapl_evd_make(struct dapl_ia *ia, DAT_COUNT qlen, DAT_EVD_FLAGS flags,
			 struct dapl_evd **out);
void dapl_evd_destroy(struct dapl_evd *evd);

/* NULL unless it is the adapter's and takes one of those kinds of event. */
struct dapl_evd *dapl_evd_find(const struct dapl_ia *ia, DAT_EVD_HANDLE handle, unsigned flags);

/* Tells it of more or less work that can be outstanding, so that its queue cannot overflow. */
void dapl_evd_expect(struct dapl_evd *evd, int64_t work);

int dapl_evd_watch(struct dapl_evd *evd);
void dapl_evd_unwatch(struct dapl_evd *evd);

/* evd_queue.c: these take the dispatcher's lock. */
void dapl_evd_post(struct dapl_evd *evd, const DAT_EVENT *event);

/* Moves completions to its own queue, until that holds `limit` events. */
void dapl_evd_collect(struct dapl_evd *evd, uint32_t limit);

/* With the dispatcher's lock. */
void dapl_evd_collect_locked(struct dapl_evd *evd, uint32_t limit);
void dapl_evd_take(struct dapl_evd *evd, const struct ibv_wc *completion);
void dapl_evd_push(struct dapl_evd *evd, const struct dapl_event *event);
void dapl_evd_forget_holder(struct dapl_evd *evd, struct dapl_ep *ep);
void dapl_evd_pop(struct dapl_evd *evd, DAT_EVENT *event);
void dapl_evd_wake(struct dapl_evd *evd);
void dapl_evd_arm(struct dapl_evd *evd);

/* With it too. Takes the channel's event, and collects if the dispatcher is watched. */
void dapl_evd_notified(struct dapl_evd *evd);

/* cno.c: with the dispatcher's lock. */
void dapl_cno_notify(struct dapl_evd *evd);
void dapl_cno_withdraw(struct dapl_evd *evd);
void dapl_cno_dequeued(struct dapl_evd *evd);

/* With the adapter's lock. `cno` may be NULL. */
int dapl_cno_attach(struct dapl_evd *evd, struct dapl_cno *cno);
void dapl_cno_destroy(struct dapl_cno *cno);

/* The adapter's thread only. Lets go of the adapter's lock around each agent. */
void dapl_cno_run_agents(struct dapl_ia *ia);
