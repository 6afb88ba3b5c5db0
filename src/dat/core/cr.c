/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Connection requests, from their arrival to the consumer's answer. */
#include "dat/core/link.h"

#include <string.h>

enum {
	BACKLOG = 16384 /* unless the dispatcher is longer */
};

static bool takes_requests(struct dapl_sp *sp)
{
	DAPL_HOLD(&sp->evd->lock);

	return (sp->reserved || !sp->reserved_handle) &&
	       sp->evd->count < (uint32_t)MAX(sp->evd->qlen, BACKLOG);
}

/* Gives back the endpoint that came with it, and leaves its link alone. */
static void discard(struct dapl_cr *cr)
{
	if (cr->ep && cr->ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
		dapl_ep_destroy(cr->ep);
	else if (cr->ep)
		dapl_ep_set_state(cr->ep, DAT_EP_STATE_UNCONNECTED);
	dapl_object_destroy(&cr->object);
}

void dapl_cr_destroy(struct dapl_cr *cr)
{
	dapl_link_destroy(cr->link);
	discard(cr);
}

static void announce(struct dapl_sp *sp, struct dapl_cr *cr)
{
	struct dapl_ia *ia = sp->object.ia;
	DAT_EVENT event = { DAT_CONNECTION_REQUEST_EVENT,
			    .event_data.cr_arrival_event_data = {
				    .sp_handle.psp_handle = sp->object.handle,
				    .local_ia_address_ptr = &ia->address.any,
				    .conn_qual = sp->qualifier,
				    .cr_handle = cr->object.handle } };

	if (cr->link->datagram) {
		event.event_number = (DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_REQUEST_EVENT;
		dapl_extension_data(&event)->type = DAT_IB_UD_CONNECT_REQUEST;
	}
	dapl_count(ia, SP_CR);
	dapl_evd_post(sp->evd, &event);
}

static bool offer(struct dapl_sp *sp, struct dapl_link *link)
{
	struct dapl_cr *cr = takes_requests(sp)
				     ? dapl_object_create(link->ia, DAT_HANDLE_TYPE_CR, sizeof(*cr))
				     : NULL;

	if (!cr)
		return false;
	cr->link = link;
	cr->ep = sp->makes_eps ? dapl_ep_make_unconfigured(link->ia, link->datagram) : sp->reserved;
	if (sp->makes_eps && !cr->ep) {
		discard(cr);
		return false;
	}
	if (cr->ep)
		dapl_ep_set_state(cr->ep, sp->makes_eps ? DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING
							: DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
	sp->reserved = NULL;
	link->local_port = sp->qualifier;
	announce(sp, cr);
	return true;
}

struct dapl_link *dapl_link_arrived(struct dapl_sp *sp, const struct dapl_request *request)
{
	struct dapl_link *link = dapl_link_create(sp->object.ia);

	if (!link)
		return NULL;
	link->remote = request->remote;
	link->remote_port = request->remote_port;
	link->datagram = request->datagram;
	dapl_link_receive(link, request->data, request->size);
	link->ia->counters[link->datagram ? DCNT_IA_CM_AH_REQ_RX : DCNT_IA_CM_REQ_RX]++;
	if (!offer(sp, link)) {
		dapl_link_destroy(link);
		return NULL;
	}
	link->state = request->state;
	return link;
}

DAT_RETURN dapl_cr_query(DAT_CR_HANDLE handle, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM *param)
{
	const struct dapl_cr *cr = dapl_find(CR, handle);

	if (!cr)
		return BAD_HANDLE(CR);
	if (mask & ~DAT_CR_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD_IA(cr);
	*param = (DAT_CR_PARAM){ &cr->link->remote.any, cr->link->remote_port,
				 (DAT_COUNT)cr->link->received.size, cr->link->received.bytes,
				 dapl_handle_of(cr->ep) };
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cr_accept(DAT_CR_HANDLE handle, DAT_EP_HANDLE ep_handle, DAT_COUNT size,
			  DAT_PVOID data)
{
	struct dapl_cr *cr = dapl_find(CR, handle);
	struct dapl_link *link;
	DAT_RETURN status;
	struct dapl_ep *ep;

	if (!cr)
		return BAD_HANDLE(CR);
	DAPL_HOLD_IA(cr);
	link = cr->link;
	ep = ep_handle ? dapl_find_in(link->ia, EP, ep_handle) : cr->ep;
	if (!ep || ep->datagram != link->datagram)
		return BAD_HANDLE(EP);
	if ((status =
		     ep == cr->ep ? dapl_ep_check_configured(ep) : dapl_ep_check_connectable(ep)) ||
	    (status = dapl_private_data_set(&link->sent, dapl_manager.accept_data, size, data, 3)))
		return status;
	if (ep == cr->ep) {
		dapl_ep_set_state(ep, DAT_EP_STATE_UNCONNECTED);
		cr->ep = NULL;
	}
	discard(cr);
	dapl_count(link->ia, SP_CR_ACCEPTED);
	dapl_link_attach(link, ep);
	link->qos = ep->attr.qos;
	if (!ep->datagram)
		ep->state = DAT_EP_STATE_COMPLETION_PENDING;
	if (!link->state || dapl_manager.accept(link))
		dapl_link_ended(link, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	else
		dapl_ep_set_state(ep, ep->state);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cr_reject(DAT_CR_HANDLE handle, DAT_COUNT size, DAT_PVOID data)
{
	struct dapl_cr *cr = dapl_find(CR, handle);
	DAT_RETURN status;

	if (!cr)
		return BAD_HANDLE(CR);
	DAPL_HOLD_IA(cr);
	status = dapl_private_data_set(&cr->link->sent, dapl_manager.reject_data, size, data, 2);
	if (status)
		return status;
	if (cr->link->state)
		dapl_manager.reject(cr->link);
	cr->link->state = NULL;
	dapl_count(cr->object.ia, SP_CR_REJECTED);
	dapl_count(cr->object.ia, CM_USER_REJ_TX);
	dapl_cr_destroy(cr);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cr_handoff(DAT_CR_HANDLE handle, DAT_CONN_QUAL qualifier)
{
	struct dapl_cr *cr = dapl_find(CR, handle);
	struct dapl_sp *sp;

	if (!cr)
		return BAD_HANDLE(CR);
	DAPL_HOLD_IA(cr);
	sp = dapl_sp_by_qualifier(cr->object.ia, qualifier);
	if (!sp || !offer(sp, cr->link))
		return BAD_ARGUMENT(2);
	discard(cr);
	return DAT_SUCCESS;
}
