/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How many receive buffers an endpoint holds, and what the data path cannot do for itself. */
#include "dat/core/link.h"

#include <errno.h>

void dapl_ep_alarm(struct dapl_ep *ep, enum dapl_alarm alarm)
{
	ep->alarms |= alarm;
	ep->object.ia->alarmed = true;
	dapl_loop_alert(&ep->object.ia->loop);
}

void dapl_ep_handle_alarms(struct dapl_ep *ep)
{
	unsigned alarms = ep->alarms ? atomic_exchange(&ep->alarms, 0) : 0;

	if (alarms & DAPL_ALARM_SOFT_WATERMARK)
		dapl_async_post(ep->object.ia, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
				ep->object.handle, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	if (alarms & (DAPL_ALARM_FAILED | DAPL_ALARM_HARD_WATERMARK))
		dapl_ep_break(ep);
}

/* The soft one warns once, until it is set again. */
void dapl_ep_check_watermarks(struct dapl_ep *ep, uint32_t buffers)
{
	if (buffers > ep->soft_watermark &&
	    atomic_exchange(&ep->soft_watermark, UINT32_MAX) != UINT32_MAX)
		dapl_ep_alarm(ep, DAPL_ALARM_SOFT_WATERMARK);
	if (buffers > ep->hard_watermark)
		dapl_ep_alarm(ep, DAPL_ALARM_HARD_WATERMARK);
}

void dapl_ep_release_buffer(struct dapl_ep *ep)
{
	ep->held--;
	ep->srq->held--;
}

int dapl_ep_watch_buffers(struct dapl_ep *ep)
{
	bool wanted = ep->srq && ep->qp && dapl_ep_has_watermarks(ep);

	if (wanted && !ep->watches_receives && dapl_evd_watch(ep->receives.evd))
		return -ENOMEM;
	if (!wanted && ep->watches_receives)
		dapl_evd_unwatch(ep->receives.evd);
	ep->watches_receives = wanted;
	return 0;
}

static uint32_t buffers_of(struct dapl_ep *ep)
{
	uint32_t posted = dapl_queue_pending(&ep->receives);

	return ep->srq ? ep->held : posted;
}

DAT_RETURN dapl_ep_set_watermark(DAT_EP_HANDLE handle, DAT_COUNT soft, DAT_COUNT hard)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	if (soft < DAT_WATERMARK_INFINITE || hard < DAT_WATERMARK_INFINITE)
		return soft < DAT_WATERMARK_INFINITE ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD_IA(ep);
	ep->attr.srq_soft_hw = soft;
	ep->soft_watermark = soft;
	ep->hard_watermark = hard;
	dapl_queue_set_open(&ep->receives, true);
	if (dapl_ep_watch_buffers(ep))
		return OUT_OF(MEMORY);
	dapl_ep_check_watermarks(ep, buffers_of(ep));
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_recv_query(DAT_EP_HANDLE handle, DAT_COUNT *buffers, DAT_COUNT *span)
{
	struct dapl_ep *ep = dapl_find(EP, handle);
	DAT_COUNT count;

	if (!ep)
		return BAD_HANDLE(EP);
	DAPL_HOLD_IA(ep);
	count = (DAT_COUNT)buffers_of(ep);
	if (buffers)
		*buffers = count;
	if (span)
		*span = count; /* messages arrive in order, so there are no gaps */
	return DAT_SUCCESS;
}
