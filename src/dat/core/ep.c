/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making, changing and freeing endpoints. */
#include "dat/core/link.h"

#include <string.h>

enum {
	DEFAULT_DTOS = 16,
	DEFAULT_SEGMENTS = 4,
	DEFAULT_READS = 4,
};

/* What an endpoint is made of. */
struct parts {
	struct dapl_pz *pz;
	struct dapl_evd *receive_evd, *request_evd, *connect_evd;
	DAT_EP_ATTR attr;
};

static DAT_EP_ATTR default_attr(const struct dapl_ia *ia)
{
	const struct ibv_device_attr *limits = &ia->port.limits;
	DAT_COUNT dtos = MIN(DEFAULT_DTOS, dapl_ia_max_dtos(ia));
	DAT_COUNT segments = MIN(DEFAULT_SEGMENTS, limits->max_sge);

	return (DAT_EP_ATTR){
		.max_message_size = ia->port.attr.max_msg_sz,
		.max_rdma_size = ia->port.attr.max_msg_sz,
		.recv_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG,
		.request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG,
		.max_recv_dtos = dtos,
		.max_request_dtos = dtos,
		.max_recv_iov = segments,
		.max_request_iov = segments,
		.max_rdma_read_in = MIN(DEFAULT_READS, limits->max_qp_rd_atom),
		.max_rdma_read_out = MIN(DEFAULT_READS, limits->max_qp_init_rd_atom),
		.srq_soft_hw = DAT_HW_DEFAULT,
		.max_rdma_read_iov = segments,
		.max_rdma_write_iov = segments,
	};
}

static bool is_within(const struct dapl_ia *ia, const char *name, int64_t value, int64_t most)
{
	if (value >= 0 && value <= most)
		return true;
	dapl_log(DAPL_LOG_WARNING, "%s: an endpoint's %s is %lld, and can be %lld at most",
		 ia->entry->info.ia_name, name, (long long)value, (long long)most);
	return false;
}

#define WITHIN(member, most) is_within(ia, #member, attr->member, most)

/* `invalid` is the failure to return. Programs leave the members that are not checked unset. */
static DAT_RETURN check_attr(const struct dapl_ia *ia, DAT_EP_ATTR *attr, bool shares,
			     DAT_RETURN invalid)
{
	const struct ibv_device_attr *limits = &ia->port.limits;

	if ((int)attr->service_type == DAT_IB_SERVICE_TYPE_UD &&
	    !(dapl_manager.datagrams && limits->max_ah))
		return NOT_SUPPORTED;
	if (!WITHIN(service_type, DAT_IB_SERVICE_TYPE_UD) ||
	    !WITHIN(max_message_size, ia->port.attr.max_msg_sz) ||
	    !WITHIN(max_rdma_size, ia->port.attr.max_msg_sz) ||
	    !WITHIN(max_request_dtos, limits->max_qp_wr) ||
	    !WITHIN(max_request_iov, limits->max_sge) ||
	    !WITHIN(max_rdma_read_in, limits->max_qp_rd_atom) ||
	    !WITHIN(max_rdma_read_out, limits->max_qp_init_rd_atom) ||
	    (!shares &&
	     (!WITHIN(max_recv_dtos, limits->max_qp_wr) || !WITHIN(max_recv_iov, limits->max_sge))))
		return invalid;
	attr->max_request_dtos = MIN(attr->max_request_dtos, dapl_ia_max_dtos(ia));
	if (!shares)
		attr->max_recv_dtos = MIN(attr->max_recv_dtos, dapl_ia_max_dtos(ia));
	attr->ep_transport_specific_count = attr->ep_provider_specific_count = 0;
	attr->ep_transport_specific = attr->ep_provider_specific = NULL;
	return DAT_SUCCESS;
}

/* Each handle may be null. */
static DAT_RETURN find_parts(const struct dapl_ia *ia, const DAT_EP_PARAM *param,
			     struct parts *parts)
{
	*parts = (struct parts){
		dapl_find_in(ia, PZ, param->pz_handle),
		dapl_evd_find(ia, param->recv_evd_handle, DAT_EVD_DTO_FLAG),
		dapl_evd_find(ia, param->request_evd_handle,
			      DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG),
		dapl_evd_find(ia, param->connect_evd_handle, DAT_EVD_CONNECTION_FLAG),
		param->ep_attr,
	};
	if (param->pz_handle && !parts->pz)
		return BAD_HANDLE(PZ);
	if (param->recv_evd_handle && !parts->receive_evd)
		return BAD_HANDLE(EVD_RECV);
	if (param->request_evd_handle && !parts->request_evd)
		return BAD_HANDLE(EVD_REQUEST);
	return param->connect_evd_handle && !parts->connect_evd ? BAD_HANDLE(EVD_CONN)
								: DAT_SUCCESS;
}

static void count_uses(const struct dapl_ep *ep, int change)
{
	struct dapl_evd *const evds[] = { ep->receive_evd, ep->request_evd, ep->connect_evd };

	if (ep->pz)
		ep->pz->users += change;
	for (size_t index = 0; index < ARRAY_SIZE(evds); index++)
		if (evds[index])
			evds[index]->users += change;
}

static void set_parts(struct dapl_ep *ep, const struct parts *parts)
{
	count_uses(ep, -1);
	ep->pz = parts->pz;
	ep->receive_evd = parts->receive_evd;
	ep->request_evd = parts->request_evd;
	ep->connect_evd = parts->connect_evd;
	count_uses(ep, 1);
	if (parts->attr.srq_soft_hw != ep->attr.srq_soft_hw && ep->srq)
		ep->soft_watermark = parts->attr.srq_soft_hw > 0 ? parts->attr.srq_soft_hw : -1;
	ep->attr = parts->attr;
	ep->datagram = ep->attr.service_type != DAT_SERVICE_TYPE_RC;
}

struct dapl_ep *dapl_ep_make_unconfigured(struct dapl_ia *ia, bool datagram)
{
	struct dapl_ep *ep = dapl_object_create(ia, DAT_HANDLE_TYPE_EP, sizeof(*ep));

	if (!ep)
		return NULL;
	ep->requests.ep = ep->receives.ep = ep;
	ep->attr = default_attr(ia);
	ep->datagram = datagram;
	if (datagram)
		ep->attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
	ep->soft_watermark = ep->hard_watermark = UINT32_MAX;
	ep->timer.expired = dapl_ep_timer_expired;
	list_init(&ep->links);
	list_init(&ep->draining);
	dapl_count(ia, EP_CREATE);
	return ep;
}

void dapl_ep_destroy(struct dapl_ep *ep)
{
	dapl_ep_drop_links(ep);
	dapl_ep_destroy_qp(ep);
	dapl_ep_destroy_addresses(ep);
	count_uses(ep, -1);
	if (ep->srq)
		ep->srq->users--;
	dapl_count(ep->object.ia, EP_FREE);
	dapl_object_destroy(&ep->object);
}

/* Requests may follow an accept at once, as the original allows. After the end they are flushed. */
void dapl_ep_set_state(struct dapl_ep *ep, DAT_EP_STATE state)
{
	ep->state = state;
	dapl_queue_set_open(&ep->requests, ep->datagram || state == DAT_EP_STATE_CONNECTED ||
						   state == DAT_EP_STATE_COMPLETION_PENDING ||
						   state == DAT_EP_STATE_DISCONNECTED);
}

DAT_RETURN dapl_ep_bad_state(const struct dapl_ep *ep)
{
	static const DAT_RETURN failures[] = {
		[DAT_EP_STATE_UNCONNECTED] = BAD_STATE(EP_UNCONNECTED),
		[DAT_EP_STATE_RESERVED] = BAD_STATE(EP_RESERVED),
		[DAT_EP_STATE_PASSIVE_CONNECTION_PENDING] = BAD_STATE(EP_PASSCONNPENDING),
		[DAT_EP_STATE_ACTIVE_CONNECTION_PENDING] = BAD_STATE(EP_ACTCONNPENDING),
		[DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING] = BAD_STATE(EP_TENTCONNPENDING),
		[DAT_EP_STATE_CONNECTED] = BAD_STATE(EP_CONNECTED),
		[DAT_EP_STATE_DISCONNECT_PENDING] = BAD_STATE(EP_DISCPENDING),
		[DAT_EP_STATE_DISCONNECTED] = BAD_STATE(EP_DISCONNECTED),
		[DAT_EP_STATE_COMPLETION_PENDING] = BAD_STATE(EP_COMPLPENDING),
	};

	return failures[atomic_load(&ep->state)];
}

/* Whether it has neither started a connection nor accepted one. */
static bool is_idle(const struct dapl_ep *ep)
{
	return list_empty(&ep->links) && ep->state != DAT_EP_STATE_CONNECTED;
}

/* Each of the idle states is followed by its form for an endpoint that cannot yet connect. */
static DAT_EP_STATE visible_state(const struct dapl_ep *ep)
{
	return is_idle(ep) && dapl_ep_check_configured(ep) ? ep->state + 1 : ep->state;
}

static DAT_RETURN create(struct dapl_ia *ia, DAT_EP_PARAM *param, const DAT_EP_ATTR *attr,
			 DAT_EP_HANDLE *handle)
{
	struct dapl_srq *srq = dapl_find_in(ia, SRQ, param->srq_handle);
	struct dapl_ep *ep;
	struct parts parts;
	DAT_RETURN status;

	if (!ia)
		return BAD_HANDLE(IA);
	if (param->srq_handle && !srq)
		return BAD_HANDLE(SRQ);
	DAPL_HOLD(&ia->lock);
	param->ep_attr = attr ? *attr : default_attr(ia);
	if ((status = find_parts(ia, param, &parts)) ||
	    (status = check_attr(ia, &parts.attr, srq, srq ? BAD_ARGUMENT(7) : BAD_ARGUMENT(6))))
		return status;
	if (!handle)
		return srq ? BAD_ARGUMENT(8) : BAD_ARGUMENT(7);
	if (srq && !parts.receive_evd)
		return BAD_HANDLE(EVD_RECV);
	ep = dapl_ep_make_unconfigured(ia, false);
	if (!ep)
		return OUT_OF(MEMORY);
	ep->srq = srq;
	if (srq)
		srq->users++;
	set_parts(ep, &parts);
	status = dapl_ep_create_qp(ep);
	if (status)
		dapl_ep_destroy(ep);
	else
		*handle = ep->object.handle;
	return status;
}

DAT_RETURN dapl_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
			  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
			  const DAT_EP_ATTR *attr, DAT_EP_HANDLE *handle)
{
	DAT_EP_PARAM param = { .pz_handle = pz, receive_evd, request_evd, connect_evd };

	return create(dapl_ia_find(ia), &param, attr, handle);
}

DAT_RETURN dapl_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
				   DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
				   DAT_SRQ_HANDLE srq, const DAT_EP_ATTR *attr,
				   DAT_EP_HANDLE *handle)
{
	DAT_EP_PARAM param = { .pz_handle = pz, receive_evd, request_evd, connect_evd, srq };

	return srq ? create(dapl_ia_find(ia), &param, attr, handle) : BAD_HANDLE(SRQ);
}

DAT_RETURN dapl_ep_free(DAT_EP_HANDLE handle)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	DAPL_HOLD_IA(ep);
	if (is_idle(ep) && ep->state != DAT_EP_STATE_UNCONNECTED)
		return dapl_ep_bad_state(ep);
	dapl_ep_destroy(ep);
	return DAT_SUCCESS;
}

/* With a new queue pair, so that nothing of the last connection can reach the next. */
DAT_RETURN dapl_ep_reset(DAT_EP_HANDLE handle)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	DAPL_HOLD_IA(ep);
	if (ep->state == DAT_EP_STATE_UNCONNECTED)
		return DAT_SUCCESS;
	if (ep->state != DAT_EP_STATE_DISCONNECTED)
		return dapl_ep_bad_state(ep);
	dapl_ep_drop_links(ep);
	dapl_ep_destroy_qp(ep);
	ep->state = DAT_EP_STATE_UNCONNECTED;
	return dapl_ep_create_qp(ep);
}

static void describe(struct dapl_ep *ep, DAT_EP_PARAM *param)
{
	struct dapl_ia *ia = ep->object.ia;
	struct dapl_link *link = dapl_ep_link(ep);

	*param = (DAT_EP_PARAM){
		.ia_handle = dapl_ia_number(ia),
		.ep_state = visible_state(ep),
		.comm = { ia->address.any.sa_family, ep->datagram ? SOCK_DGRAM : SOCK_STREAM, 0 },
		.local_ia_address_ptr = &ia->address.any,
		.local_port_qual = link ? link->local_port : 0,
		.remote_ia_address_ptr = &ep->remote.any,
		.remote_port_qual = link ? link->remote_port : 0,
		.pz_handle = dapl_handle_of(ep->pz),
		.recv_evd_handle = dapl_handle_of(ep->receive_evd),
		.request_evd_handle = dapl_handle_of(ep->request_evd),
		.connect_evd_handle = dapl_handle_of(ep->connect_evd),
		.srq_handle = dapl_handle_of(ep->srq),
		.ep_attr = ep->attr,
	};
}

DAT_RETURN dapl_ep_query(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM *param)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	if (mask & ~DAT_EP_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD_IA(ep);
	describe(ep, param);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_get_status(DAT_EP_HANDLE handle, DAT_EP_STATE *state, DAT_BOOLEAN *receives_idle,
			      DAT_BOOLEAN *requests_idle)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	DAPL_HOLD_IA(ep);
	if (state)
		*state = visible_state(ep);
	if (receives_idle)
		*receives_idle = !dapl_queue_pending(&ep->receives);
	if (requests_idle)
		*requests_idle = !dapl_ep_has_requests(ep);
	return DAT_SUCCESS;
}

#define FIELD(name, member, rebuilds)                                                              \
	{                                                                                          \
		DAT_EP_FIELD_##name, offsetof(DAT_EP_PARAM, member),                               \
			sizeof(((DAT_EP_PARAM *)0)->member), rebuilds                              \
	}
#define ATTR(name, member, rebuilds) FIELD(EP_ATTR_##name, ep_attr.member, rebuilds)

/* What can be changed, and whether that takes a new queue pair. */
static const struct field {
	DAT_EP_PARAM_MASK bit;
	size_t offset, size;
	bool rebuilds;
} fields[] = {
	FIELD(PZ_HANDLE, pz_handle, true),
	FIELD(RECV_EVD_HANDLE, recv_evd_handle, true),
	FIELD(REQUEST_EVD_HANDLE, request_evd_handle, true),
	FIELD(CONNECT_EVD_HANDLE, connect_evd_handle, false),
	ATTR(SERVICE_TYPE, service_type, true),
	ATTR(MAX_MESSAGE_SIZE, max_message_size, false),
	ATTR(MAX_RDMA_SIZE, max_rdma_size, false),
	ATTR(QOS, qos, false),
	ATTR(RECV_COMPLETION_FLAGS, recv_completion_flags, true),
	ATTR(REQUEST_COMPLETION_FLAGS, request_completion_flags, false),
	ATTR(MAX_RECV_DTOS, max_recv_dtos, true),
	ATTR(MAX_REQUEST_DTOS, max_request_dtos, true),
	ATTR(MAX_RECV_IOV, max_recv_iov, true),
	ATTR(MAX_REQUEST_IOV, max_request_iov, true),
	ATTR(MAX_RDMA_READ_IN, max_rdma_read_in, false),
	ATTR(MAX_RDMA_READ_OUT, max_rdma_read_out, false),
	ATTR(SRQ_SOFT_HW, srq_soft_hw, false),
	ATTR(MAX_RDMA_READ_IOV, max_rdma_read_iov, true),
	ATTR(MAX_RDMA_WRITE_IOV, max_rdma_write_iov, true),
};

/* Returns whether the result takes a new queue pair. */
static bool merge(DAT_EP_PARAM *into, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *from)
{
	bool rebuilds = false;

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		const char *wanted = (const char *)from + field->offset;
		char *value = (char *)into + field->offset;

		if (mask & field->bit && memcmp(value, wanted, field->size) != 0) {
			memcpy(value, wanted, field->size);
			rebuilds |= field->rebuilds;
		}
	}
	return rebuilds;
}

static DAT_RETURN rebuild(struct dapl_ep *ep, const struct parts *parts)
{
	struct parts old = { ep->pz, ep->receive_evd, ep->request_evd, ep->connect_evd, ep->attr };
	DAT_RETURN status;

	/* The receives would be lost with the queue pair. */
	if (dapl_queue_pending(&ep->receives))
		return BAD_STATE(EP_NOTREADY);
	dapl_ep_destroy_qp(ep);
	set_parts(ep, parts);
	status = dapl_ep_create_qp(ep);
	if (status) {
		set_parts(ep, &old);
		dapl_ep_create_qp(ep);
	}
	return status;
}

DAT_RETURN dapl_ep_modify(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param)
{
	const DAT_EP_PARAM_MASK changeable =
		DAT_EP_FIELD_EP_ATTR_ALL | DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
		DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE;
	struct dapl_ep *ep = dapl_find(EP, handle);
	DAT_EP_PARAM merged;
	struct parts parts;
	DAT_RETURN status;
	bool rebuilds;

	if (!ep)
		return BAD_HANDLE(EP);
	if (mask & ~changeable || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD_IA(ep);
	if (!is_idle(ep))
		return dapl_ep_bad_state(ep);
	describe(ep, &merged);
	rebuilds = merge(&merged, mask, param);
	if ((status = find_parts(ep->object.ia, &merged, &parts)) ||
	    (status = check_attr(ep->object.ia, &parts.attr, ep->srq, BAD_ARGUMENT(3))))
		return status;
	if (ep->srq && !parts.receive_evd)
		return BAD_HANDLE(EVD_RECV);
	if (rebuilds)
		return rebuild(ep, &parts);
	set_parts(ep, &parts);
	return dapl_ep_watch_buffers(ep) ? OUT_OF(MEMORY) : DAT_SUCCESS;
}
