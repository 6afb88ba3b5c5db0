/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Service points: public, reserved and common. */
#include "dat/core/link.h"

#include <errno.h>
#include <string.h>

struct dapl_sp *dapl_sp_by_qualifier(struct dapl_ia *ia, DAT_CONN_QUAL qualifier)
{
	return map_get_pointer(&ia->service_points, qualifier);
}

void dapl_sp_destroy(struct dapl_sp *sp)
{
	struct dapl_ia *ia = sp->object.ia;

	if (sp->state)
		dapl_manager.unlisten(sp);
	if (dapl_sp_by_qualifier(ia, sp->qualifier) == sp)
		map_remove(&ia->service_points, sp->qualifier);
	if (sp->reserved)
		dapl_ep_set_state(sp->reserved, DAT_EP_STATE_UNCONNECTED);
	sp->evd->users--;
	dapl_object_destroy(&sp->object);
}

static DAT_RETURN listen_failure(int rc, bool any)
{
	if (rc == -EADDRINUSE)
		return any ? FAILURE(CONN_QUAL_UNAVAILABLE, NO_SUBTYPE)
			   : FAILURE(CONN_QUAL_IN_USE, NO_SUBTYPE);
	if (rc == -EINVAL || rc == -EACCES)
		return BAD_ARGUMENT(2);
	dapl_log(DAPL_LOG_ERROR, "cannot listen: %s", strerror(-rc));
	return OUT_OF(DEVICE);
}

/* `qualifier` is NULL for any. */
static DAT_RETURN create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, const DAT_CONN_QUAL *qualifier,
			 DAT_EVD_HANDLE evd_handle, struct dapl_sp **out)
{
	struct dapl_evd *evd = dapl_evd_find(ia, evd_handle, DAT_EVD_CR_FLAG);
	struct dapl_sp *sp;
	int rc;

	if (!evd)
		return BAD_HANDLE(EVD_CR);
	sp = dapl_object_create(ia, type, sizeof(*sp));
	if (!sp)
		return OUT_OF(MEMORY);
	sp->qualifier = qualifier ? *qualifier : 0;
	sp->evd = evd;
	evd->users++;
	rc = dapl_manager.listen(sp, !qualifier);
	if (!rc)
		rc = map_put_pointer(&ia->service_points, sp->qualifier, sp);
	if (rc) {
		dapl_sp_destroy(sp);
		return listen_failure(rc, !qualifier);
	}
	dapl_count(ia, CM_LISTEN);
	*out = sp;
	return DAT_SUCCESS;
}

static DAT_RETURN create_public(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL *qualifier, bool any,
				DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_sp *sp;
	DAT_RETURN status;

	if (!ia)
		return BAD_HANDLE(IA);
	if (!qualifier)
		return BAD_ARGUMENT(2);
	if (flags > DAT_PSP_PROVIDER_FLAG || !handle)
		return handle ? BAD_ARGUMENT(4) : BAD_ARGUMENT(5);
	DAPL_HOLD(&ia->lock);
	status = create(ia, DAT_HANDLE_TYPE_PSP, any ? NULL : qualifier, evd, &sp);
	if (status)
		return status;
	ia->counters[any ? DCNT_IA_PSP_CREATE_ANY : DCNT_IA_PSP_CREATE]++;
	sp->makes_eps = flags == DAT_PSP_PROVIDER_FLAG;
	*qualifier = sp->qualifier;
	*handle = sp->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
			   DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	return create_public(ia, &qualifier, false, evd, flags, handle);
}

DAT_RETURN dapl_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL *qualifier, DAT_EVD_HANDLE evd,
			       DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	return create_public(ia, qualifier, true, evd, flags, handle);
}

DAT_RETURN dapl_rsp_create(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL qualifier,
			   DAT_EP_HANDLE ep_handle, DAT_EVD_HANDLE evd, DAT_RSP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_ep *ep = dapl_find_in(ia, EP, ep_handle);
	struct dapl_sp *sp;
	DAT_RETURN status;

	if (!ia || !ep)
		return ia ? BAD_HANDLE(EP) : BAD_HANDLE(IA);
	if (!handle)
		return BAD_ARGUMENT(5);
	DAPL_HOLD(&ia->lock);
	if (ep->state != DAT_EP_STATE_UNCONNECTED || !list_empty(&ep->links))
		return dapl_ep_bad_state(ep);
	status = create(ia, DAT_HANDLE_TYPE_RSP, &qualifier, evd, &sp);
	if (status)
		return status;
	dapl_count(ia, RSP_CREATE);
	sp->reserved = ep;
	sp->reserved_handle = ep_handle;
	dapl_ep_set_state(ep, DAT_EP_STATE_RESERVED);
	*handle = sp->object.handle;
	return DAT_SUCCESS;
}

/* An adapter whose own address is no IP address cannot tell. */
static bool is_own_address(const struct dapl_ia *ia, const union rdma_address *address)
{
	in_addr_t host = address->in.sin_addr.s_addr;

	return address->any.sa_family != AF_INET || ia->address.any.sa_family != AF_INET ||
	       host == htonl(INADDR_ANY) || host == ia->address.in.sin_addr.s_addr;
}

DAT_RETURN dapl_csp_create(DAT_IA_HANDLE ia_handle, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address,
			   DAT_EVD_HANDLE evd, DAT_CSP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	union rdma_address copy;
	DAT_CONN_QUAL port;
	struct dapl_sp *sp;
	DAT_RETURN status;

	if (!ia)
		return BAD_HANDLE(IA);
	if (!comm || !handle)
		return comm ? BAD_ARGUMENT(5) : BAD_ARGUMENT(2);
	if ((comm->domain != AF_INET && comm->domain != AF_INET6) || comm->type != SOCK_STREAM)
		return FAILURE(COMM_NOT_SUPPORTED, NO_SUBTYPE);
	DAPL_HOLD(&ia->lock);
	if (!dapl_address_copy(&copy, address) || !is_own_address(ia, &copy))
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_UNSUPPORTED);
	port = ntohs(copy.in.sin_port);
	status = create(ia, DAT_HANDLE_TYPE_CSP, port ? &port : NULL, evd, &sp);
	if (status)
		return DAT_GET_TYPE(status) == DAT_CONN_QUAL_IN_USE
			       ? FAILURE(PORT_IN_USE, NO_SUBTYPE)
			       : status;
	ia->counters[DCNT_IA_PSP_CREATE]++;
	sp->comm = *comm;
	sp->address = rdma_address_with_port(copy, sp->qualifier);
	*handle = sp->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_psp_query(DAT_PSP_HANDLE handle, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM *param)
{
	const struct dapl_sp *sp = dapl_find(PSP, handle);

	if (!sp)
		return BAD_HANDLE(PSP);
	if (mask & ~DAT_PSP_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	*param = (DAT_PSP_PARAM){ dapl_ia_number(sp->object.ia), sp->qualifier,
				  sp->evd->object.handle,
				  sp->makes_eps ? DAT_PSP_PROVIDER_FLAG : DAT_PSP_CONSUMER_FLAG };
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rsp_query(DAT_RSP_HANDLE handle, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM *param)
{
	const struct dapl_sp *sp = dapl_find(RSP, handle);

	if (!sp)
		return BAD_HANDLE(RSP);
	if (mask & ~DAT_RSP_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	*param = (DAT_RSP_PARAM){ dapl_ia_number(sp->object.ia), sp->qualifier,
				  sp->evd->object.handle, sp->reserved_handle };
	return DAT_SUCCESS;
}

DAT_RETURN dapl_csp_query(DAT_CSP_HANDLE handle, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param)
{
	struct dapl_sp *sp = dapl_find(CSP, handle);

	if (!sp)
		return BAD_HANDLE(CSP);
	if (mask & ~DAT_CSP_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	*param = (DAT_CSP_PARAM){ dapl_ia_number(sp->object.ia), &sp->comm, &sp->address.any,
				  sp->evd->object.handle };
	return DAT_SUCCESS;
}

/* Requests that it has already reported outlive it. */
static DAT_RETURN free_any(struct dapl_sp *sp, DAT_RETURN failure, DAT_IA_COUNTERS counter)
{
	if (!sp)
		return failure;
	DAPL_HOLD_IA(sp);
	sp->object.ia->counters[counter]++;
	dapl_sp_destroy(sp);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_psp_free(DAT_PSP_HANDLE handle)
{
	return free_any(dapl_find(PSP, handle), BAD_HANDLE(PSP), DCNT_IA_PSP_FREE);
}

DAT_RETURN dapl_rsp_free(DAT_RSP_HANDLE handle)
{
	return free_any(dapl_find(RSP, handle), BAD_HANDLE(RSP), DCNT_IA_RSP_FREE);
}

DAT_RETURN dapl_csp_free(DAT_CSP_HANDLE handle)
{
	return free_any(dapl_find(CSP, handle), BAD_HANDLE(CSP), DCNT_IA_PSP_FREE);
}
