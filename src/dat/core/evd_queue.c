/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How events get into a dispatcher, and out of it without waiting. */
#include "dat/core/ep.h"

#include <stdlib.h>
#include <sys/eventfd.h>

enum {
	BATCH = 16,
	FIRST_CAPACITY = 16,
};

static struct dapl_event *event_at(const struct dapl_evd *evd, uint32_t position)
{
	return &evd->events[(evd->first + position) & (evd->capacity - 1)];
}

static bool grow(struct dapl_evd *evd)
{
	uint32_t capacity = evd->capacity ? 2 * evd->capacity : FIRST_CAPACITY;
	struct dapl_event *events = capacity ? malloc(capacity * sizeof(*events)) : NULL;

	if (!events)
		return false;
	for (uint32_t position = 0; position < evd->count; position++)
		events[position] = *event_at(evd, position);
	free(evd->events);
	evd->events = events;
	evd->capacity = capacity;
	evd->first = 0;
	return true;
}

void dapl_evd_wake(struct dapl_evd *evd)
{
	if (evd->sleeper == DAPL_ON_FUTEX) {
		evd->wakes++;
		dapl_futex_wake(&evd->wakes, 1);
	} else if (evd->sleeper == DAPL_ON_DESCRIPTORS) {
		eventfd_write(evd->wake_fd, 1);
	}
	evd->sleeper = DAPL_AWAKE;
}

void dapl_evd_push(struct dapl_evd *evd, const struct dapl_event *event)
{
	struct dapl_event *last;

	if (evd->count == evd->capacity && !grow(evd)) {
		dapl_log(DAPL_LOG_ERROR, "an event is lost for lack of memory");
		evd->overflowed = true;
		dapl_evd_wake(evd);
		return;
	}
	last = event_at(evd, evd->count++);
	*last = *event;
	last->event.evd_handle = evd->object.handle;
	if (!evd->threshold)
		dapl_cno_notify(evd);
	else if (evd->count >= evd->threshold)
		dapl_evd_wake(evd);
}

void dapl_evd_pop(struct dapl_evd *evd, DAT_EVENT *event)
{
	const struct dapl_event *oldest = event_at(evd, 0);

	*event = oldest->event;
	if (oldest->holder)
		dapl_ep_release_buffer(oldest->holder);
	evd->first++;
	evd->count--;
	if (evd->cno)
		dapl_cno_dequeued(evd);
}

void dapl_evd_forget_holder(struct dapl_evd *evd, struct dapl_ep *ep)
{
	for (uint32_t position = 0; ep->held && position < evd->count; position++)
		if (event_at(evd, position)->holder == ep) {
			event_at(evd, position)->holder = NULL;
			dapl_ep_release_buffer(ep);
		}
}

void dapl_evd_take(struct dapl_evd *evd, const struct ibv_wc *completion)
{
	struct dapl_event event = { 0 };

	if (dapl_complete_plainly(completion, &event.event) || dapl_complete(completion, &event))
		dapl_evd_push(evd, &event);
}

void dapl_evd_collect_locked(struct dapl_evd *evd, uint32_t limit)
{
	struct ibv_wc completions[BATCH];
	int count = BATCH;

	while (evd->cq && count == BATCH && evd->count < limit) {
		count = ibv_poll_cq(evd->cq, BATCH, completions);
		for (int index = 0; index < count; index++)
			dapl_evd_take(evd, &completions[index]);
	}
}

void dapl_evd_collect(struct dapl_evd *evd, uint32_t limit)
{
	DAPL_HOLD(&evd->lock);

	dapl_evd_collect_locked(evd, limit);
}

void dapl_evd_arm(struct dapl_evd *evd)
{
	if (!evd->armed)
		evd->armed = !ibv_req_notify_cq(evd->cq, evd->solicited_only);
}

void dapl_evd_notified(struct dapl_evd *evd)
{
	if (evd->object.ia->device->take_cq_event(evd->channel))
		evd->armed = false;
	if (evd->watchers) {
		dapl_evd_arm(evd);
		dapl_evd_collect_locked(evd, UINT32_MAX);
	}
}

/* Completions that came first are dequeued first. */
void dapl_evd_post(struct dapl_evd *evd, const DAT_EVENT *event)
{
	DAPL_HOLD(&evd->lock);

	evd->counters[DCNT_EVD_CONN_CALLBACK]++;
	dapl_evd_collect_locked(evd, UINT32_MAX);
	dapl_evd_push(evd, &(struct dapl_event){ *event, NULL });
}

DAT_RETURN dapl_evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT *event)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);

	if (!evd || !(evd->flags & DAT_EVD_SOFTWARE_FLAG))
		return BAD_ANY_HANDLE;
	if (!event || event->event_number != DAT_SOFTWARE_EVENT)
		return BAD_ARGUMENT(2);
	DAPL_HOLD(&evd->lock);
	dapl_evd_collect_locked(evd, UINT32_MAX);
	if (evd->count >= (uint32_t)evd->qlen)
		return FAILURE(QUEUE_FULL, NO_SUBTYPE);
	dapl_evd_push(evd, &(struct dapl_event){
				   .event = { DAT_SOFTWARE_EVENT,
					      .event_data.software_event_data =
						      event->event_data.software_event_data } });
	return DAT_SUCCESS;
}

/* Lets go of the lock. `completion` is one that has been polled and not yet taken, or NULL. */
static __attribute__((noinline)) DAT_RETURN
dequeue_slowly(struct dapl_evd *evd, const struct ibv_wc *completion, DAT_EVENT *event)
{
	DAT_RETURN status = DAT_SUCCESS;

	if (completion) {
		dapl_evd_take(evd, completion);
		dapl_evd_collect_locked(evd, 1);
	}
	evd->counters[evd->count ? DCNT_EVD_DEQUEUE_FOUND : DCNT_EVD_DEQUEUE_NOT_FOUND]++;
	if (evd->count)
		dapl_evd_pop(evd, event);
	else if (evd->overflowed)
		status = FAILURE(QUEUE_FULL, NO_SUBTYPE);
	else
		status = dapl_evd_lacks(evd, DAT_QUEUE_EMPTY);
	dapl_unlock(&evd->lock);
	return status;
}

DAT_RETURN dapl_evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT *event)
{
	struct dapl_evd *evd = dapl_handle_object(handle);
	struct ibv_wc completion;

	if (unlikely(!dapl_handle_is(handle, DAT_HANDLE_TYPE_EVD)))
		return BAD_ANY_HANDLE;
	if (unlikely(!event))
		return BAD_ARGUMENT(2);
	dapl_lock(&evd->lock);
	if (evd->count || !evd->cq || ibv_poll_cq(evd->cq, 1, &completion) <= 0)
		return dequeue_slowly(evd, NULL, event);
	if (unlikely(!dapl_complete_plainly(&completion, event)))
		return dequeue_slowly(evd, &completion, event);
	event->evd_handle = evd->object.handle;
	evd->counters[DCNT_EVD_DEQUEUE_POLL_FOUND]++;
	dapl_unlock(&evd->lock);
	return DAT_SUCCESS;
}
