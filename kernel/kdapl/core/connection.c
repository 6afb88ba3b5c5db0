// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls that make and end connections. */

#include <linux/export.h>

#include "core.h"

/* The size is argument @size_arg of the call, and the bytes are the next. */
static u32 check_private_data(struct dat_private_data data, int max,
			      enum dat_return_subtype size_arg)
{
	if (data.size < 0 || data.size > max)
		return DAT_ERROR(DAT_INVALID_PARAMETER, size_arg);
	if (data.size && !data.bytes)
		return DAT_ERROR(DAT_INVALID_PARAMETER, size_arg + 1);
	return DAT_SUCCESS;
}

u32 dat_ep_connect(struct dat_ep *ep, const struct sockaddr *address, u64 conn_qual, u32 timeout_us,
		   int private_data_size, const void *private_data, enum dat_qos qos,
		   enum dat_connect_flags flags)
{
	CLASS(dat_call, call)(ep, DAT_HANDLE_TYPE_EP);
	struct dat_private_data data = { private_data_size, private_data };
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(EP);
	if (!address)
		return DAT_BAD_ARG(2);
	if (!conn_qual)
		return DAT_BAD_ARG(3);
	if (!timeout_us)
		return DAT_BAD_ARG(4);
	ret = check_private_data(data, call.ia->ops->attr->max_private_data_size, DAT_INVALID_ARG5);
	if (ret)
		return ret;
	if (flags > DAT_CONNECT_MULTIPATH_FLAG)
		return DAT_BAD_ARG(8);
	if (qos != DAT_QOS_BEST_EFFORT || flags == DAT_CONNECT_MULTIPATH_FLAG)
		return DAT_UNSUPPORTED;
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);
	return call.ia->ops->ep_connect(call.obj, address, conn_qual, timeout_us, data);
}
EXPORT_SYMBOL(dat_ep_connect);

u32 dat_ep_dup_connect(struct dat_ep *ep, struct dat_ep *original, u32 timeout_us,
		       int private_data_size, const void *private_data, enum dat_qos qos)
{
	CLASS(dat_call, call)(ep, DAT_HANDLE_TYPE_EP);
	struct dat_private_data data = { private_data_size, private_data };
	struct dat_ep_param param;
	struct dat_object *model;
	u32 ret;

	model = call.obj ? dat_object_find(call.ia, original, DAT_HANDLE_TYPE_EP) : NULL;
	if (!model)
		return DAT_BAD_HANDLE(EP);
	if (!timeout_us)
		return DAT_BAD_ARG(3);
	ret = check_private_data(data, call.ia->ops->attr->max_private_data_size, DAT_INVALID_ARG4);
	if (ret)
		return ret;
	if (qos != DAT_QOS_BEST_EFFORT)
		return DAT_UNSUPPORTED;

	call.ia->ops->ep_query(model, &param);
	if (param.ep_state != DAT_EP_STATE_CONNECTED)
		return DAT_BAD_STATE(EP_NOTREADY);
	return call.ia->ops->ep_connect(call.obj, param.remote_ia_address_ptr,
					param.remote_port_qual, timeout_us, data);
}
EXPORT_SYMBOL(dat_ep_dup_connect);

u32 dat_ep_disconnect(struct dat_ep *ep, enum dat_close_flags flags)
{
	CLASS(dat_call, call)(ep, DAT_HANDLE_TYPE_EP);

	if (!call.obj)
		return DAT_BAD_HANDLE(EP);
	if (flags > DAT_CLOSE_GRACEFUL_FLAG)
		return DAT_BAD_ARG(2);
	return call.ia->ops->ep_disconnect(call.obj, flags == DAT_CLOSE_GRACEFUL_FLAG);
}
EXPORT_SYMBOL(dat_ep_disconnect);

u32 dat_ep_reset(struct dat_ep *ep)
{
	CLASS(dat_call, call)(ep, DAT_HANDLE_TYPE_EP);

	if (!call.obj)
		return DAT_BAD_HANDLE(EP);
	return call.ia->stopped ? DAT_OUT_OF(DEVICE) : call.ia->ops->ep_reset(call.obj);
}
EXPORT_SYMBOL(dat_ep_reset);

static u32 psp_create(struct dat_ia *ia, u64 *conn_qual, struct dat_evd *evd,
		      enum dat_psp_flags flags, struct dat_psp **psp)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *requests, *obj;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	requests = dat_evd_find(call.ia, evd, DAT_EVD_CR_FLAG);
	if (!requests)
		return DAT_BAD_HANDLE(EVD_CR);
	if (flags > DAT_PSP_PROVIDER_FLAG)
		return DAT_BAD_ARG(4);
	if (!psp)
		return DAT_BAD_ARG(5);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->sp_create(requests, NULL, *conn_qual, flags, &obj);
	if (ret)
		return ret;
	call.ia->ops->sp_query(obj, conn_qual, &flags);
	*psp = dat_handle(obj);
	return DAT_SUCCESS;
}

u32 dat_psp_create(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd, enum dat_psp_flags flags,
		   struct dat_psp **psp)
{
	return conn_qual ? psp_create(ia, &conn_qual, evd, flags, psp) : DAT_BAD_ARG(2);
}
EXPORT_SYMBOL(dat_psp_create);

u32 dat_psp_create_any(struct dat_ia *ia, u64 *conn_qual, struct dat_evd *evd,
		       enum dat_psp_flags flags, struct dat_psp **psp)
{
	if (!conn_qual)
		return DAT_BAD_ARG(2);
	*conn_qual = 0;
	return psp_create(ia, conn_qual, evd, flags, psp);
}
EXPORT_SYMBOL(dat_psp_create_any);

u32 dat_psp_query(struct dat_psp *psp, u64 mask, struct dat_psp_param *param)
{
	CLASS(dat_call, call)(psp, DAT_HANDLE_TYPE_PSP);

	if (!call.obj)
		return DAT_BAD_HANDLE(PSP);
	if (mask & ~DAT_PSP_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	call.ia->ops->sp_query(call.obj, &param->conn_qual, &param->psp_flags);
	param->ia_handle = dat_handle(&call.ia->obj);
	param->evd_handle = dat_handle(call.obj->uses[DAT_ROLE_CR_EVD]);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_psp_query);

u32 dat_psp_free(struct dat_psp *psp)
{
	return dat_object_free(psp, DAT_HANDLE_TYPE_PSP, DAT_BAD_HANDLE(PSP), DAT_BAD_HANDLE(PSP));
}
EXPORT_SYMBOL(dat_psp_free);

u32 dat_rsp_create(struct dat_ia *ia, u64 conn_qual, struct dat_ep *ep, struct dat_evd *evd,
		   struct dat_rsp **rsp)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *endpoint, *requests, *obj;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (!conn_qual)
		return DAT_BAD_ARG(2);
	endpoint = dat_object_find(call.ia, ep, DAT_HANDLE_TYPE_EP);
	if (!endpoint)
		return DAT_BAD_HANDLE(EP);
	requests = dat_evd_find(call.ia, evd, DAT_EVD_CR_FLAG);
	if (!requests)
		return DAT_BAD_HANDLE(EVD_CR);
	if (!rsp)
		return DAT_BAD_ARG(5);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->sp_create(requests, endpoint, conn_qual, DAT_PSP_CONSUMER_FLAG, &obj);
	if (!ret)
		*rsp = dat_handle(obj);
	return ret;
}
EXPORT_SYMBOL(dat_rsp_create);

u32 dat_rsp_query(struct dat_rsp *rsp, u64 mask, struct dat_rsp_param *param)
{
	CLASS(dat_call, call)(rsp, DAT_HANDLE_TYPE_RSP);
	enum dat_psp_flags flags;

	if (!call.obj)
		return DAT_BAD_HANDLE(RSP);
	if (mask & ~DAT_RSP_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	call.ia->ops->sp_query(call.obj, &param->conn_qual, &flags);
	param->ia_handle = dat_handle(&call.ia->obj);
	param->evd_handle = dat_handle(call.obj->uses[DAT_ROLE_CR_EVD]);
	param->ep_handle = dat_handle(call.obj->uses[DAT_ROLE_EP]);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_rsp_query);

u32 dat_rsp_free(struct dat_rsp *rsp)
{
	return dat_object_free(rsp, DAT_HANDLE_TYPE_RSP, DAT_BAD_HANDLE(RSP), DAT_BAD_HANDLE(RSP));
}
EXPORT_SYMBOL(dat_rsp_free);

u32 dat_cr_query(struct dat_cr *cr, u64 mask, struct dat_cr_param *param)
{
	CLASS(dat_call, call)(cr, DAT_HANDLE_TYPE_CR);

	if (!call.obj)
		return DAT_BAD_HANDLE(CR);
	if (mask & ~DAT_CR_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	call.ia->ops->cr_query(call.obj, param);
	param->local_ep_handle = dat_handle(call.obj->uses[DAT_ROLE_EP]);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_cr_query);

u32 dat_cr_accept(struct dat_cr *cr, struct dat_ep *ep, int private_data_size,
		  const void *private_data)
{
	CLASS(dat_call, call)(cr, DAT_HANDLE_TYPE_CR);
	struct dat_private_data data = { private_data_size, private_data };
	struct dat_object *own, *endpoint;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(CR);
	own = call.obj->uses[DAT_ROLE_EP];
	endpoint = ep ? dat_object_find(call.ia, ep, DAT_HANDLE_TYPE_EP) : own;
	if (!endpoint || (own && endpoint != own))
		return DAT_BAD_HANDLE(EP);
	ret = check_private_data(data, call.ia->ops->max_reply_data_size, DAT_INVALID_ARG3);
	if (ret)
		return ret;
	return call.ia->stopped ? DAT_OUT_OF(DEVICE) :
				  call.ia->ops->cr_accept(call.obj, endpoint, data);
}
EXPORT_SYMBOL(dat_cr_accept);

u32 dat_cr_reject(struct dat_cr *cr)
{
	CLASS(dat_call, call)(cr, DAT_HANDLE_TYPE_CR);

	if (!call.obj)
		return DAT_BAD_HANDLE(CR);
	call.ia->ops->cr_reject(call.obj);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_cr_reject);

u32 dat_cr_handoff(struct dat_cr *cr, u64 conn_qual)
{
	CLASS(dat_call, call)(cr, DAT_HANDLE_TYPE_CR);

	if (!call.obj)
		return DAT_BAD_HANDLE(CR);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);
	return call.ia->ops->cr_handoff(call.obj, conn_qual);
}
EXPORT_SYMBOL(dat_cr_handoff);
