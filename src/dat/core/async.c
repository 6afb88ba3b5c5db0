/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The adapter's asynchronous events, and the dispatcher that they go to. */
#include "dat/core/link.h"

void dapl_async_post(const struct dapl_ia *ia, DAT_EVENT_NUMBER number, DAT_HANDLE about,
		     DAT_COUNT reason)
{
	DAT_EVENT event = { number, .event_data.asynch_error_event_data = { about, reason } };
	DAPL_HOLD(&dapl_handles_lock);
	struct dapl_evd *evd = dapl_find(EVD, ia->async_evd);

	if (evd)
		dapl_evd_post(evd, &event);
}

/* Events are rare, so a search serves, and asks nothing of the device's objects. */
static struct dapl_ep *find_ep(struct dapl_ia *ia, const struct ibv_qp *qp)
{
	dapl_for_each (struct dapl_ep, ep, ia, EP)
		if (ep->qp == qp)
			return ep;
	return NULL;
}

static void queue_pair_event(struct dapl_ia *ia, const struct ibv_async_event *event)
{
	struct dapl_ep *ep = find_ep(ia, event->element.qp);

	if (!ep)
		return;
	if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		dapl_ep_break(ep);
		dapl_ep_drained(ep);
		return;
	}
	dapl_count(ia, ASYNC_QP_ERROR);
	dapl_log(DAPL_LOG_FAILED_WORK, "queue pair %#x: %s", ep->qp->qp_num,
		 ibv_event_type_str(event->event_type));
	if (!ep->srq)
		dapl_async_post(ia, DAT_ASYNC_ERROR_EP_BROKEN, ep->object.handle,
				DAT_EP_OTHER_ERROR);
	dapl_ep_break(ep);
}

static void shared_queue_event(struct dapl_ia *ia, const struct ibv_async_event *event)
{
	bool low = event->event_type == IBV_EVENT_SRQ_LIMIT_REACHED;

	dapl_for_each (struct dapl_srq, srq, ia, SRQ) {
		if (srq->queue != event->element.srq)
			continue;
		if (!low)
			srq->state = DAT_SRQ_STATE_ERROR;
		dapl_async_post(ia, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, srq->object.handle,
				low ? DAT_SRQ_LOW_WATERMARK_EVENT : DAT_SRQ_OTHER_ERROR);
	}
}

static void completion_queue_failed(struct dapl_ia *ia, const struct ibv_cq *cq)
{
	dapl_count(ia, ASYNC_CQ_ERROR);
	dapl_for_each (struct dapl_evd, evd, ia, EVD) {
		if (evd->cq != cq)
			continue;
		dapl_log(DAPL_LOG_ERROR, "a dispatcher of length %d has overflowed", evd->qlen);
		dapl_lock(&evd->lock);
		evd->overflowed = true;
		dapl_evd_wake(evd);
		dapl_unlock(&evd->lock);
		dapl_async_post(ia, DAT_ASYNC_ERROR_EVD_OVERFLOW, evd->object.handle,
				DAT_EVD_OVERFLOW_ERROR);
	}
}

static void adapter_failed(struct dapl_ia *ia)
{
	dapl_count(ia, ASYNC_ERROR);
	dapl_log(DAPL_LOG_ERROR, "%s has failed", ia->port.device);
	/* The descriptor of an adapter that has been removed stays readable. */
	dapl_watch_stop(&ia->loop, &ia->async);
	dapl_async_post(ia, DAT_ASYNC_ERROR_IA_CATASTROPHIC, dapl_ia_number(ia),
			DAT_IA_CATASTROPHIC_ERROR);
	dapl_for_each (struct dapl_ep, ep, ia, EP)
		dapl_ep_break(ep);
}

static void port_event(struct dapl_ia *ia, const struct ibv_async_event *event)
{
	if (event->element.port_num != ia->port.number)
		return;
	dapl_log(DAPL_LOG_ADAPTER | DAPL_LOG_LINK_WARNINGS, "%s port %u: %s", ia->port.device,
		 ia->port.number, ibv_event_type_str(event->event_type));
	if (!ia->device->refresh_port(&ia->port) && dapl_manager.port_changed)
		dapl_manager.port_changed(ia);
}

static void handle(struct dapl_ia *ia, const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		queue_pair_event(ia, event);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		shared_queue_event(ia, event);
		break;
	case IBV_EVENT_CQ_ERR:
		completion_queue_failed(ia, event->element.cq);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		adapter_failed(ia);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_GID_CHANGE:
	case IBV_EVENT_SM_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
		port_event(ia, event);
		break;
	default:
		break;
	}
}

static void readable(struct dapl_watch *watch)
{
	struct dapl_ia *ia = container_of(watch, struct dapl_ia, async);
	struct ibv_async_event event;

	while (!ia->device->get_async_event(ia->port.context, &event)) {
		/* At once, since destroying its object would wait for it. The lock keeps the
		 * object. */
		ia->device->ack_async_event(&event);
		handle(ia, &event);
	}
}

int dapl_async_start(struct dapl_ia *ia)
{
	ia->async = (struct dapl_watch){ ia->port.context->async_fd, readable };
	return ia->async.fd < 0 ? 0 : dapl_watch_start(&ia->loop, &ia->async, EPOLLIN);
}
