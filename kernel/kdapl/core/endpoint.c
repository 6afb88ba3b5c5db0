// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls on endpoints and shared receive queues. */

#include <linux/export.h>

#include "core.h"

#define MODIFIABLE	(DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | \
			 DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE | \
			 DAT_EP_FIELD_EP_ATTR_ALL)

static u32 resolve_handles(struct dat_adapter *ia, const struct dat_ep_param *param,
			   struct dat_object *uses[DAT_ROLES])
{
	uses[DAT_ROLE_PZ] = dat_object_find(ia, param->pz_handle, DAT_HANDLE_TYPE_PZ);
	if (param->pz_handle && !uses[DAT_ROLE_PZ])
		return DAT_BAD_HANDLE(PZ);
	uses[DAT_ROLE_RECV_EVD] = dat_evd_find(ia, param->recv_evd_handle, DAT_EVD_DTO_FLAG);
	if (param->recv_evd_handle && !uses[DAT_ROLE_RECV_EVD])
		return DAT_BAD_HANDLE(EVD_RECV);
	uses[DAT_ROLE_REQUEST_EVD] = dat_evd_find(ia, param->request_evd_handle, DAT_EVD_DTO_FLAG);
	if (param->request_evd_handle && !uses[DAT_ROLE_REQUEST_EVD])
		return DAT_BAD_HANDLE(EVD_REQUEST);
	uses[DAT_ROLE_CONNECT_EVD] = dat_evd_find(ia, param->connect_evd_handle,
						  DAT_EVD_CONNECTION_FLAG);
	if (param->connect_evd_handle && !uses[DAT_ROLE_CONNECT_EVD])
		return DAT_BAD_HANDLE(EVD_CONN);
	uses[DAT_ROLE_SRQ] = dat_object_find(ia, param->srq_handle, DAT_HANDLE_TYPE_SRQ);
	if (param->srq_handle && !uses[DAT_ROLE_SRQ])
		return DAT_BAD_HANDLE(SRQ);
	/* A shared queue delivers whether or not the endpoint has posted. */
	if (param->srq_handle && !param->recv_evd_handle)
		return DAT_BAD_HANDLE(EVD_RECV);
	return DAT_SUCCESS;
}

/* @bad_attr is the error that names the caller's own argument. */
static u32 create(struct dat_ia *ia, const struct dat_ep_param *param,
		  const struct dat_ep_attr *attr, u32 bad_attr, struct dat_ep **ep)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *obj, *uses[DAT_ROLES] = { };
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	ret = resolve_handles(call.ia, param, uses);
	if (ret)
		return ret;
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->ep_create(call.ia, uses, attr, &obj);
	if (!ret)
		*ep = dat_handle(obj);
	return DAT_GET_TYPE(ret) == DAT_INVALID_PARAMETER ? bad_attr : ret;
}

u32 dat_ep_create(struct dat_ia *ia, struct dat_pz *pz, struct dat_evd *recv_evd,
		  struct dat_evd *request_evd, struct dat_evd *connect_evd,
		  const struct dat_ep_attr *attr, struct dat_ep **ep)
{
	struct dat_ep_param param = {
		.pz_handle = pz,
		.recv_evd_handle = recv_evd,
		.request_evd_handle = request_evd,
		.connect_evd_handle = connect_evd,
	};

	return ep ? create(ia, &param, attr, DAT_BAD_ARG(6), ep) : DAT_BAD_ARG(7);
}
EXPORT_SYMBOL(dat_ep_create);

u32 dat_ep_create_with_srq(struct dat_ia *ia, struct dat_pz *pz, struct dat_evd *recv_evd,
			   struct dat_evd *request_evd, struct dat_evd *connect_evd,
			   struct dat_srq *srq, const struct dat_ep_attr *attr, struct dat_ep **ep)
{
	struct dat_ep_param param = {
		.pz_handle = pz,
		.recv_evd_handle = recv_evd,
		.request_evd_handle = request_evd,
		.connect_evd_handle = connect_evd,
		.srq_handle = srq,
	};

	if (!srq)
		return DAT_BAD_HANDLE(SRQ);
	return ep ? create(ia, &param, attr, DAT_BAD_ARG(7), ep) : DAT_BAD_ARG(8);
}
EXPORT_SYMBOL(dat_ep_create_with_srq);

static void describe(struct dat_object *ep, struct dat_ep_param *param)
{
	ep->ia->ops->ep_query(ep, param);
	param->ia_handle = dat_handle(&ep->ia->obj);
	param->pz_handle = dat_handle(ep->uses[DAT_ROLE_PZ]);
	param->recv_evd_handle = dat_handle(ep->uses[DAT_ROLE_RECV_EVD]);
	param->request_evd_handle = dat_handle(ep->uses[DAT_ROLE_REQUEST_EVD]);
	param->connect_evd_handle = dat_handle(ep->uses[DAT_ROLE_CONNECT_EVD]);
	param->srq_handle = dat_handle(ep->uses[DAT_ROLE_SRQ]);
}

u32 dat_ep_query(struct dat_ep *ep, u64 mask, struct dat_ep_param *param)
{
	CLASS(dat_call, call)(ep, DAT_HANDLE_TYPE_EP);

	if (!call.obj)
		return DAT_BAD_HANDLE(EP);
	if (mask & ~DAT_EP_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	describe(call.obj, param);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_ep_query);

static void merge_attr(struct dat_ep_attr *to, const struct dat_ep_attr *from, u64 mask)
{
	if (mask & DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE)
		to->service_type = from->service_type;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE)
		to->max_message_size = from->max_message_size;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE)
		to->max_rdma_size = from->max_rdma_size;
	if (mask & DAT_EP_FIELD_EP_ATTR_QOS)
		to->qos = from->qos;
	if (mask & DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS)
		to->recv_completion_flags = from->recv_completion_flags;
	if (mask & DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS)
		to->request_completion_flags = from->request_completion_flags;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS)
		to->max_recv_dtos = from->max_recv_dtos;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS)
		to->max_request_dtos = from->max_request_dtos;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV)
		to->max_recv_iov = from->max_recv_iov;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV)
		to->max_request_iov = from->max_request_iov;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN)
		to->max_rdma_read_in = from->max_rdma_read_in;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT)
		to->max_rdma_read_out = from->max_rdma_read_out;
	if (mask & DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW)
		to->srq_soft_hw = from->srq_soft_hw;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV)
		to->max_rdma_read_iov = from->max_rdma_read_iov;
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV)
		to->max_rdma_write_iov = from->max_rdma_write_iov;
	if (mask & DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR)
		to->ep_transport_specific_count = from->ep_transport_specific_count;
	if (mask & DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR)
		to->ep_provider_specific_count = from->ep_provider_specific_count;
}

static void merge(struct dat_ep_param *to, const struct dat_ep_param *from, u64 mask)
{
	if (mask & DAT_EP_FIELD_PZ_HANDLE)
		to->pz_handle = from->pz_handle;
	if (mask & DAT_EP_FIELD_RECV_EVD_HANDLE)
		to->recv_evd_handle = from->recv_evd_handle;
	if (mask & DAT_EP_FIELD_REQUEST_EVD_HANDLE)
		to->request_evd_handle = from->request_evd_handle;
	if (mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE)
		to->connect_evd_handle = from->connect_evd_handle;
	merge_attr(&to->ep_attr, &from->ep_attr, mask);
}

u32 dat_ep_modify(struct dat_ep *ep, u64 mask, const struct dat_ep_param *param)
{
	CLASS(dat_call, call)(ep, DAT_HANDLE_TYPE_EP);
	struct dat_object *uses[DAT_ROLES] = { };
	struct dat_ep_param merged;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(EP);
	if (mask & ~MODIFIABLE)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);

	describe(call.obj, &merged);
	merge(&merged, param, mask);
	ret = resolve_handles(call.ia, &merged, uses);
	return ret ?: call.ia->ops->ep_modify(call.obj, uses, &merged.ep_attr);
}
EXPORT_SYMBOL(dat_ep_modify);

u32 dat_ep_free(struct dat_ep *ep)
{
	return dat_object_free(ep, DAT_HANDLE_TYPE_EP, DAT_BAD_HANDLE(EP),
			       DAT_BAD_STATE(EP_PROVIDERCONTROL));
}
EXPORT_SYMBOL(dat_ep_free);

static u32 post(struct dat_ep *ep, const struct dat_dto *dto)
{
	struct dat_object *obj;
	u32 ret;

	if (dto->count < 0)
		return DAT_BAD_ARG(2);
	if (dto->count && !dto->iov)
		return DAT_BAD_ARG(3);
	if (dto->op >= DAT_OP_RDMA_WRITE && !dto->remote)
		return DAT_BAD_ARG(5);

	rcu_read_lock();
	obj = dat_object_lookup(ep, DAT_HANDLE_TYPE_EP);
	ret = obj ? obj->ia->ops->ep_post(obj, dto) : DAT_BAD_HANDLE(EP);
	rcu_read_unlock();
	return ret;
}

u32 dat_ep_post_send(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
		     union dat_context cookie, enum dat_completion_flags flags)
{
	return post(ep, &(struct dat_dto){ DAT_OP_SEND, count, iov, cookie, NULL, flags });
}
EXPORT_SYMBOL(dat_ep_post_send);

u32 dat_ep_post_recv(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
		     union dat_context cookie, enum dat_completion_flags flags)
{
	return post(ep, &(struct dat_dto){ DAT_OP_RECV, count, iov, cookie, NULL, flags });
}
EXPORT_SYMBOL(dat_ep_post_recv);

u32 dat_ep_post_rdma_read(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
			  union dat_context cookie, const struct dat_rmr_triplet *remote,
			  enum dat_completion_flags flags)
{
	return post(ep, &(struct dat_dto){ DAT_OP_RDMA_READ, count, iov, cookie, remote, flags });
}
EXPORT_SYMBOL(dat_ep_post_rdma_read);

u32 dat_ep_post_rdma_write(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
			   union dat_context cookie, const struct dat_rmr_triplet *remote,
			   enum dat_completion_flags flags)
{
	return post(ep, &(struct dat_dto){ DAT_OP_RDMA_WRITE, count, iov, cookie, remote, flags });
}
EXPORT_SYMBOL(dat_ep_post_rdma_write);

static u32 get_status(struct dat_ep *ep, struct dat_ep_status *status)
{
	struct dat_object *obj;

	rcu_read_lock();
	obj = dat_object_lookup(ep, DAT_HANDLE_TYPE_EP);
	if (obj)
		obj->ia->ops->ep_status(obj, status);
	rcu_read_unlock();
	return obj ? DAT_SUCCESS : DAT_BAD_HANDLE(EP);
}

u32 dat_ep_get_status(struct dat_ep *ep, enum dat_ep_state *state, bool *recv_idle,
		      bool *request_idle)
{
	struct dat_ep_status status;
	u32 ret = get_status(ep, &status);

	if (ret)
		return ret;
	if (state)
		*state = status.state;
	if (recv_idle)
		*recv_idle = status.receives <= 0;
	if (request_idle)
		*request_idle = !status.requests;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_ep_get_status);

u32 dat_ep_recv_query(struct dat_ep *ep, int *allocated, int *span)
{
	struct dat_ep_status status;
	u32 ret = get_status(ep, &status);

	if (ret)
		return ret;
	/* Messages arrive in order, so the buffers have no gaps between them. */
	if (allocated)
		*allocated = status.receives;
	if (span)
		*span = status.receives;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_ep_recv_query);

u32 dat_ep_set_watermark(struct dat_ep *ep, int soft_high_watermark, int hard_high_watermark)
{
	return DAT_UNIMPLEMENTED;
}
EXPORT_SYMBOL(dat_ep_set_watermark);

u32 dat_srq_create(struct dat_ia *ia, struct dat_pz *pz, const struct dat_srq_attr *attr,
		   struct dat_srq **srq)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *zone, *obj;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	zone = dat_object_find(call.ia, pz, DAT_HANDLE_TYPE_PZ);
	if (!zone)
		return DAT_BAD_HANDLE(PZ);
	if (!attr)
		return DAT_BAD_ARG(3);
	if (!srq)
		return DAT_BAD_ARG(4);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->srq_create(zone, attr, &obj);
	if (!ret)
		*srq = dat_handle(obj);
	return ret;
}
EXPORT_SYMBOL(dat_srq_create);

u32 dat_srq_query(struct dat_srq *srq, u64 mask, struct dat_srq_param *param)
{
	CLASS(dat_call, call)(srq, DAT_HANDLE_TYPE_SRQ);

	if (!call.obj)
		return DAT_BAD_HANDLE(SRQ);
	if (mask & ~DAT_SRQ_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	call.ia->ops->srq_query(call.obj, param);
	param->ia_handle = dat_handle(&call.ia->obj);
	param->pz_handle = dat_handle(call.obj->uses[DAT_ROLE_PZ]);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_srq_query);

u32 dat_srq_resize(struct dat_srq *srq, int max_recv_dtos)
{
	CLASS(dat_call, call)(srq, DAT_HANDLE_TYPE_SRQ);

	if (!call.obj)
		return DAT_BAD_HANDLE(SRQ);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);
	return call.ia->ops->srq_resize(call.obj, max_recv_dtos);
}
EXPORT_SYMBOL(dat_srq_resize);

u32 dat_srq_set_lw(struct dat_srq *srq, int low_watermark)
{
	CLASS(dat_call, call)(srq, DAT_HANDLE_TYPE_SRQ);

	return call.obj ? call.ia->ops->srq_set_lw(call.obj, low_watermark) : DAT_BAD_HANDLE(SRQ);
}
EXPORT_SYMBOL(dat_srq_set_lw);

u32 dat_srq_post_recv(struct dat_srq *srq, int count, const struct dat_lmr_triplet *iov,
		      union dat_context cookie)
{
	struct dat_dto dto = { .op = DAT_OP_RECV, .count = count, .iov = iov, .cookie = cookie };
	struct dat_object *obj;
	u32 ret;

	if (count < 0)
		return DAT_BAD_ARG(2);
	if (count && !iov)
		return DAT_BAD_ARG(3);

	rcu_read_lock();
	obj = dat_object_lookup(srq, DAT_HANDLE_TYPE_SRQ);
	ret = obj ? obj->ia->ops->srq_post(obj, &dto) : DAT_BAD_HANDLE(SRQ);
	rcu_read_unlock();
	return ret;
}
EXPORT_SYMBOL(dat_srq_post_recv);

u32 dat_srq_free(struct dat_srq *srq)
{
	return dat_object_free(srq, DAT_HANDLE_TYPE_SRQ, DAT_BAD_HANDLE(SRQ),
			       DAT_BAD_STATE(SRQ_IN_USE));
}
EXPORT_SYMBOL(dat_srq_free);
