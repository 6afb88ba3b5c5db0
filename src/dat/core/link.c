/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The life of a connection, as its manager reports it, and the events that follow. */
#include "dat/core/link.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
	GRACE_STEP_MS = 1,
	DRAIN_MS = 100, /* for adapters that never report the last work request */
	RETRY_MS_MAX = 64,
};

static void timed_out(struct dapl_timer *timer)
{
	struct dapl_link *link = container_of(timer, struct dapl_link, deadline);

	dapl_count(link->ia, CM_ERR_TIMEOUT);
	dapl_link_ended(link, DAT_CONNECTION_EVENT_TIMED_OUT);
}

static void try_again(struct dapl_timer *timer)
{
	struct dapl_link *link = container_of(timer, struct dapl_link, retry);

	if (dapl_manager.connect(link))
		dapl_link_ended(link, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

struct dapl_link *dapl_link_create(struct dapl_ia *ia)
{
	struct dapl_link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	link->ia = ia;
	link->deadline.expired = timed_out;
	link->retry.expired = try_again;
	list_init(&link->sibling);
	return link;
}

static void release(struct dapl_link *link)
{
	if (link->state)
		dapl_manager.release(link);
	link->state = NULL;
}

void dapl_link_close(struct dapl_link *link)
{
	dapl_timer_stop(&link->ia->loop, &link->deadline);
	dapl_timer_stop(&link->ia->loop, &link->retry);
	release(link);
}

void dapl_link_destroy(struct dapl_link *link)
{
	dapl_link_close(link);
	list_remove(&link->sibling);
	free(link);
}

struct dapl_link *dapl_ep_link(struct dapl_ep *ep)
{
	return ep->datagram ? NULL : list_first(&ep->links, struct dapl_link, sibling);
}

void dapl_link_attach(struct dapl_link *link, struct dapl_ep *ep)
{
	link->ep = ep;
	list_append(&ep->links, &link->sibling);
}

void dapl_link_receive(struct dapl_link *link, const void *data, size_t size)
{
	link->received.size = data ? MIN(size, sizeof(link->received.bytes)) : 0;
	if (link->received.size)
		memcpy(link->received.bytes, data, link->received.size);
}

static void post_event(struct dapl_link *link, DAT_EVENT_NUMBER number, bool with_data)
{
	struct dapl_ep *ep = link->ep;
	DAT_EVENT event = { number, .event_data.connect_event_data = {
					    ep->object.handle,
					    with_data ? (DAT_COUNT)link->received.size : 0,
					    with_data ? link->received.bytes : NULL } };

	dapl_evd_post(ep->connect_evd, &event);
}

void dapl_link_established(struct dapl_link *link)
{
	struct dapl_ep *ep = link->ep;

	link->ia->counters[link->active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST]++;
	dapl_log(DAPL_LOG_CM | DAPL_LOG_ESTABLISHED,
		 "queue pair %#x is connected, on qualifier %llu", ep->qp->qp_num,
		 (unsigned long long)(link->active ? link->remote_port : link->local_port));
	dapl_timer_stop(&link->ia->loop, &link->deadline);
	link->established = true;
	ep->remote = link->remote;
	dapl_ep_set_state(ep, DAT_EP_STATE_CONNECTED);
	post_event(link, DAT_CONNECTION_EVENT_ESTABLISHED, link->active);
}

/* In order, since programs pair each of these with the connection's own event. */
static void report_drained(struct dapl_ia *ia)
{
	struct dapl_ep *ep;

	while ((ep = list_first(&ia->draining, struct dapl_ep, draining)) && ep->drained) {
		list_remove(&ep->draining);
		dapl_evd_collect(ep->receives.evd, UINT32_MAX);
		dapl_async_post(ia, DAT_ASYNC_ERROR_EP_BROKEN, ep->object.handle,
				DAT_EP_TRANSFER_TO_ERROR);
	}
}

void dapl_ep_drained(struct dapl_ep *ep)
{
	ep->drained = true;
	report_drained(ep->object.ia);
}

static const char *describe_end(DAT_EVENT_NUMBER why)
{
	static const char *const reasons[] = {
		"the peer rejected it",	     "it was refused", "the requester has gone",
		"it was disconnected",	     "it broke",       "it timed out",
		"the peer cannot be reached"
	};

	return reasons[why - DAT_CONNECTION_EVENT_PEER_REJECTED];
}

void dapl_link_ended(struct dapl_link *link, DAT_EVENT_NUMBER why)
{
	struct dapl_ep *ep = link->ep;
	struct dapl_ia *ia = link->ia;

	if (!link->established && why == DAT_CONNECTION_EVENT_BROKEN)
		why = link->active ? DAT_CONNECTION_EVENT_NON_PEER_REJECTED
				   : DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
	dapl_link_close(link);
	if (!ep)
		return;
	dapl_log(why == DAT_CONNECTION_EVENT_DISCONNECTED ? DAPL_LOG_CM
							  : DAPL_LOG_CM | DAPL_LOG_CM_WARNING,
		 "the connection of queue pair %#x has ended: %s", ep->qp->qp_num,
		 describe_end(why));
	if (link->datagram) {
		dapl_link_datagram_failed(link, why);
		return;
	}
	dapl_timer_stop(&ia->loop, &ep->timer);
	dapl_ep_flush(ep);
	dapl_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
	post_event(link, why, why == DAT_CONNECTION_EVENT_PEER_REJECTED);
	if (ep->srq) {
		ep->drained = false;
		list_append(&ia->draining, &ep->draining);
		dapl_timer_start(&ia->loop, &ep->timer, DRAIN_MS * NS_PER_MS);
	}
}

/* Programs often give out their address just before they listen. */
void dapl_link_refused(struct dapl_link *link)
{
	dapl_count(link->ia, CM_ERR_REFUSED);
	if (clock_now_ms() - link->started_ms >= link->ia->settings.refused_retry_ms) {
		dapl_link_ended(link, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		return;
	}
	release(link);
	link->retry_ms = MIN(2 * link->retry_ms + 1, RETRY_MS_MAX);
	dapl_timer_start(&link->ia->loop, &link->retry, link->retry_ms * NS_PER_MS);
}

void dapl_ep_break(struct dapl_ep *ep)
{
	struct dapl_link *link = dapl_ep_link(ep);

	if (link && ep->state != DAT_EP_STATE_DISCONNECTED)
		dapl_link_ended(link, DAT_CONNECTION_EVENT_BROKEN);
}

void dapl_ep_hang_up(struct dapl_ep *ep, bool gracefully)
{
	struct dapl_link *link = dapl_ep_link(ep);

	if (gracefully && link->established) {
		dapl_ep_set_state(ep, DAT_EP_STATE_DISCONNECT_PENDING);
		if (dapl_ep_pending_requests(ep) ||
		    (dapl_manager.is_sending && dapl_manager.is_sending(link))) {
			dapl_timer_start(&link->ia->loop, &ep->timer, GRACE_STEP_MS * NS_PER_MS);
			return;
		}
		if (ep->alarms & DAPL_ALARM_FAILED) {
			dapl_ep_break(ep);
			return;
		}
	}
	link->hung_up = true;
	dapl_link_ended(link, DAT_CONNECTION_EVENT_DISCONNECTED);
}

void dapl_ep_timer_expired(struct dapl_timer *timer)
{
	struct dapl_ep *ep = container_of(timer, struct dapl_ep, timer);

	if (ep->state == DAT_EP_STATE_DISCONNECT_PENDING)
		dapl_ep_hang_up(ep, true);
	else
		dapl_ep_drained(ep);
}

void dapl_ep_drop_links(struct dapl_ep *ep)
{
	list_for_each_safe (struct dapl_link, link, &ep->links, sibling) {
		link->hung_up = true;
		dapl_link_destroy(link);
	}
	memset(&ep->remote, 0, sizeof(ep->remote));
	dapl_timer_stop(&ep->object.ia->loop, &ep->timer);
	list_remove(&ep->draining);
	report_drained(ep->object.ia);
}
