/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls of DAT 1.2 whose structures 2.0 lays out otherwise. A query fills in every member. */
#include "dat/v1/layer.h"

#include <dat2/dat_ib_extensions.h>
#include <string.h>

enum {
	DAT1_PZ_SHAREABLE = 2,
	DAT1_SRQ_OPERATIONAL = 0,
	DAT1_SRQ_ERROR = 1,
	DAT1_EP_SHIFTED_FIELDS = 0x7fc, /* by the member that 2.0 put before them */
};

/* Copies the members from `first` to `last`, which lie alike in both. */
#define COPY(to, from, first, last)                                                                \
	memcpy(&(to)->first, &(from)->first,                                                       \
	       (size_t)((const char *)(&(from)->last + 1) - (const char *)&(from)->first))

static void old_ia_attr(struct dat1_ia_attr *old, const DAT_IA_ATTR *attr)
{
	COPY(old, attr, adapter_name, max_lmrs);
	old->max_lmr_block_size = attr->max_lmr_block_size;
	COPY(old, attr, max_lmr_virtual_address, max_pzs);
	old->max_message_size = attr->max_message_size;
	old->max_rdma_size = attr->max_rdma_size;
	old->max_rmrs = attr->max_rmrs;
	COPY(old, attr, max_rmr_target_address, max_rdma_read_per_ep_out_guaranteed);
	old->num_transport_attr = attr->num_transport_attr;
	COPY(old, attr, transport_attr, vendor_attr);
}

static void old_provider_attr(struct dat1_provider_attr *old, const DAT_PROVIDER_ATTR *attr)
{
	COPY(old, attr, provider_name, rdma_write_for_rdma_read_req);
	old->dapl_version_major = DAT1_MAJOR;
	old->dapl_version_minor = DAT1_MINOR;
	if (attr->pz_support == DAT_PZ_SHAREABLE)
		old->pz_support = (DAT_PZ_SUPPORT)DAT1_PZ_SHAREABLE;
	old->num_provider_specific_attr = attr->num_provider_specific_attr;
	old->provider_specific_attr = attr->provider_specific_attr;
}

CALL(ia_query, DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
     struct dat1_ia_attr *old_ia, DAT_PROVIDER_ATTR_MASK provider_mask,
     struct dat1_provider_attr *old_provider)
{
	DAT_PROVIDER_ATTR provider;
	DAT_IA_ATTR attr;
	DAT_RETURN status = dat2_ia_query(
		ia, async_evd, ia_mask ? DAT_IA_FIELD_ALL : 0, old_ia ? &attr : NULL,
		provider_mask ? DAT_PROVIDER_FIELD_ALL : 0, old_provider ? &provider : NULL);

	if (!status && ia_mask && old_ia)
		old_ia_attr(old_ia, &attr);
	if (!status && provider_mask && old_provider)
		old_provider_attr(old_provider, &provider);
	return dat1_result(status);
}

/* Defines dat1_NAME_query() by old_NAME_param(). */
#define QUERY(name, NAME)                                                                          \
	CALL(name##_query, DAT_HANDLE handle, UNUSED DAT_##NAME##_PARAM_MASK mask,                 \
	     struct dat1_##name##_param *old)                                                      \
	{                                                                                          \
		DAT_##NAME##_PARAM param;                                                          \
		DAT_RETURN status =                                                                \
			dat2_##name##_query(handle, DAT_##NAME##_FIELD_ALL, old ? &param : NULL);  \
                                                                                                   \
		if (!status && old)                                                                \
			old_##name##_param(old, &param);                                           \
		return dat1_result(status);                                                        \
	}

static void old_lmr_param(struct dat1_lmr_param *old, const DAT_LMR_PARAM *param)
{
	COPY(old, param, ia_handle, mem_priv);
	COPY(old, param, lmr_context, rmr_context);
	COPY(old, param, registered_size, registered_address);
}

static void old_rmr_param(struct dat1_rmr_param *old, const DAT_RMR_PARAM *param)
{
	const DAT_LMR_TRIPLET *range = &param->lmr_triplet;

	*old = (struct dat1_rmr_param){ param->ia_handle,
					param->pz_handle,
					{ range->lmr_context, 0, range->virtual_address,
					  range->segment_length },
					param->mem_priv,
					param->rmr_context };
}

static void old_srq_param(struct dat1_srq_param *old, const DAT_SRQ_PARAM *param)
{
	COPY(old, param, ia_handle, outstanding_dto_count);
	old->srq_state =
		(DAT_SRQ_STATE)(param->srq_state == DAT_SRQ_STATE_OPERATIONAL ? DAT1_SRQ_OPERATIONAL
									      : DAT1_SRQ_ERROR);
}

static void old_cno_param(struct dat1_cno_param *old, const DAT_CNO_PARAM *param)
{
	*old = (struct dat1_cno_param){ param->ia_handle, param->proxy.agent };
}

#define COPY_EP_ATTR(to, from)                                                                     \
	((to)->service_type = (from)->service_type,                                                \
	 COPY(to, from, qos, ep_transport_specific_count),                                         \
	 COPY(to, from, ep_transport_specific, ep_provider_specific))

static void old_ep_param(struct dat1_ep_param *old, const DAT_EP_PARAM *param)
{
	COPY(old, param, ia_handle, ep_state);
	COPY(old, param, local_ia_address_ptr, srq_handle);
	COPY_EP_ATTR(&old->ep_attr, &param->ep_attr);
	old->ep_attr.max_message_size = param->ep_attr.max_message_size;
	old->ep_attr.max_rdma_size = param->ep_attr.max_rdma_size;
}

QUERY(lmr, LMR)
QUERY(rmr, RMR)
QUERY(srq, SRQ)
QUERY(cno, CNO)
QUERY(ep, EP)

/* Returns `attr`, or NULL for NULL. */
static DAT_EP_ATTR *new_ep_attr(DAT_EP_ATTR *attr, const struct dat1_ep_attr *old)
{
	if (!old)
		return NULL;
	COPY_EP_ATTR(attr, old);
	attr->max_message_size = MIN(old->max_message_size, UINT32_MAX);
	attr->max_rdma_size = MIN(old->max_rdma_size, UINT32_MAX);
	return attr;
}

CALL(ep_create, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
     DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd, const struct dat1_ep_attr *old,
     DAT_EP_HANDLE *ep)
{
	DAT_EP_ATTR attr;

	return dat1_result(dat2_ep_create(ia, pz, receive_evd, request_evd, connect_evd,
					  new_ep_attr(&attr, old), ep));
}

CALL(ep_create_with_srq, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
     DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
     const struct dat1_ep_attr *old, DAT_EP_HANDLE *ep)
{
	DAT_EP_ATTR attr;

	return dat1_result(dat2_ep_create_with_srq(ia, pz, receive_evd, request_evd, connect_evd,
						   srq, new_ep_attr(&attr, old), ep));
}

CALL(ep_modify, DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const struct dat1_ep_param *old)
{
	DAT_EP_PARAM param = { 0 };

	if (old) {
		COPY(&param, old, pz_handle, srq_handle);
		new_ep_attr(&param.ep_attr, &old->ep_attr);
	}
	mask = (mask & ~DAT1_EP_SHIFTED_FIELDS) | (mask & DAT1_EP_SHIFTED_FIELDS) << 1;
	return dat1_result(dat2_ep_modify(ep, mask, old ? &param : NULL));
}

static DAT_RETURN old_event(DAT_RETURN status, struct dat1_event *old, const DAT_EVENT *event)
{
	if (status || !old)
		return dat1_result(status);
	old->event_number = event->event_number;
	old->evd_handle = event->evd_handle;
	memcpy(&old->event_data, &event->event_data, sizeof(old->event_data));
	/* A peer on 2.0 can send immediate data, for which 1.2 has no room. */
	if ((int)event->event_number == DAT_IB_DTO_EVENT)
		old->event_number = DAT_DTO_COMPLETION_EVENT;
	if (old->event_number == DAT_DTO_COMPLETION_EVENT)
		old->event_data.dto_completion_event_data.transfered_length =
			event->event_data.dto_completion_event_data.transfered_length;
	return DAT_SUCCESS;
}

CALL(evd_dequeue, DAT_EVD_HANDLE evd, struct dat1_event *old)
{
	DAT_EVENT event;

	return old_event(dat2_evd_dequeue(evd, old ? &event : NULL), old, &event);
}

CALL(evd_wait, DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, struct dat1_event *old,
     DAT_COUNT *more)
{
	DAT_EVENT event;

	return old_event(dat2_evd_wait(evd, timeout, threshold, old ? &event : NULL, more), old,
			 &event);
}

CALL(evd_post_se, DAT_EVD_HANDLE evd, const struct dat1_event *old)
{
	DAT_EVENT event = { 0 };

	if (old) {
		event.event_number = old->event_number;
		event.event_data.software_event_data = old->event_data.software_event_data;
	}
	return dat1_result(dat2_evd_post_se(evd, &event));
}
