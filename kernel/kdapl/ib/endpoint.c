// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An endpoint's attributes and state. It has a queue pair only while it has a peer. */

#include <linux/log2.h>

#include "kdapl_ib.h"

#define DEFAULT_DTOS	64
#define DEFAULT_IOV	4
#define DEFAULT_READS	4

static struct dat_ep_attr default_attr(const struct dat_ia_attr *max)
{
	return (struct dat_ep_attr) {
		.max_recv_dtos = min(DEFAULT_DTOS, max->max_dto_per_ep),
		.max_request_dtos = min(DEFAULT_DTOS, max->max_dto_per_ep),
		.max_recv_iov = min(DEFAULT_IOV, max->max_iov_segments_per_dto),
		.max_request_iov = min(DEFAULT_IOV, max->max_iov_segments_per_dto),
		.max_rdma_read_in = min(DEFAULT_READS, max->max_rdma_read_per_ep_in),
		.max_rdma_read_out = min(DEFAULT_READS, max->max_rdma_read_per_ep_out),
		.srq_soft_hw = DAT_HW_DEFAULT,
	};
}

static bool within(int value, int max)
{
	return value >= 0 && value <= max;
}

static u32 check_attr(const struct dat_ep_attr *attr, const struct dat_ia_attr *max)
{
	if (attr->service_type != DAT_SERVICE_TYPE_RC || attr->qos != DAT_QOS_BEST_EFFORT ||
	    attr->srq_soft_hw > 0 || attr->ep_transport_specific_count ||
	    attr->ep_provider_specific_count)
		return DAT_UNSUPPORTED;
	if (attr->max_message_size > max->max_message_size ||
	    attr->max_rdma_size > max->max_rdma_size ||
	    (attr->recv_completion_flags &
	     ~(DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG)) ||
	    (attr->request_completion_flags &
	     ~(DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_SUPPRESS_FLAG)) ||
	    !within(attr->max_recv_dtos, max->max_dto_per_ep) ||
	    !within(attr->max_request_dtos, max->max_dto_per_ep) ||
	    !within(attr->max_recv_iov, max->max_iov_segments_per_dto) ||
	    !within(attr->max_request_iov, max->max_iov_segments_per_dto) ||
	    !within(attr->max_rdma_read_iov, max->max_iov_segments_per_rdma_read) ||
	    !within(attr->max_rdma_write_iov, max->max_iov_segments_per_rdma_write) ||
	    !within(attr->max_rdma_read_in, max->max_rdma_read_per_ep_in) ||
	    !within(attr->max_rdma_read_out, max->max_rdma_read_per_ep_out))
		return DAT_BAD_ARG(3);
	return DAT_SUCCESS;
}

/* Consumers commonly leave these four at 0. */
static void complete_attr(struct dat_ep_attr *attr, const struct dat_ia_attr *max)
{
	if (!attr->max_message_size)
		attr->max_message_size = max->max_message_size;
	if (!attr->max_rdma_size)
		attr->max_rdma_size = max->max_rdma_size;
	if (!attr->max_rdma_write_iov)
		attr->max_rdma_write_iov = attr->max_request_iov;
	if (!attr->max_rdma_read_iov)
		attr->max_rdma_read_iov = min(attr->max_request_iov,
					      max->max_iov_segments_per_rdma_read);
	attr->ep_transport_specific = NULL;
	attr->ep_provider_specific = NULL;
}

static bool ring_alloc(struct kdapl_ring *ring, int depth, int width)
{
	ring->size = roundup_pow_of_two(max(depth, 1));
	ring->width = width;
	ring->slots = kvcalloc(ring->size, sizeof(*ring->slots), GFP_KERNEL);
	ring->sges = kvcalloc(ring->size * width, sizeof(*ring->sges), GFP_KERNEL);
	return ring->slots && ring->sges;
}

static void ring_free(struct kdapl_ring *ring)
{
	kvfree(ring->slots);
	kvfree(ring->sges);
}

/* With the spinlock. Leaves the rings that are no longer needed in @recv and @request. */
static u32 install(struct kdapl_ep *ep, struct dat_object *const uses[DAT_ROLES],
		   const struct dat_ep_attr *attr, struct kdapl_ring *recv,
		   struct kdapl_ring *request)
{
	enum dat_role role;

	if (!kdapl_ring_count(&ep->recv.ring))
		swap(ep->recv.ring, *recv);
	else if (uses[DAT_ROLE_PZ] != &ep->pz->obj || uses[DAT_ROLE_RECV_EVD] != ep->recv.evd ||
		 attr->max_recv_dtos != ep->attr.max_recv_dtos ||
		 attr->max_recv_iov != ep->attr.max_recv_iov)
		return DAT_BAD_STATE(EP_NOTREADY);

	swap(ep->request.ring, *request);
	ep->attr = *attr;
	ep->pz = uses[DAT_ROLE_PZ] ? to_pz(uses[DAT_ROLE_PZ]) : NULL;
	ep->srq = uses[DAT_ROLE_SRQ] ? to_srq(uses[DAT_ROLE_SRQ]) : NULL;
	ep->recv.evd = uses[DAT_ROLE_RECV_EVD];
	ep->request.evd = uses[DAT_ROLE_REQUEST_EVD];
	for (role = 0; role < DAT_ROLES; role++)
		dat_object_use(&ep->obj, role, uses[role]);
	return DAT_SUCCESS;
}

u32 kdapl_ep_modify(struct dat_object *obj, struct dat_object *const uses[DAT_ROLES],
		    const struct dat_ep_attr *wanted)
{
	struct dat_ep_attr attr = wanted ? *wanted : default_attr(&obj->ia->attr);
	struct kdapl_ring recv = { }, request = { };
	struct kdapl_ep *ep = to_ep(obj);
	u32 ret;

	if (ep->link || ep->state == DAT_EP_STATE_DISCONNECTED)
		return kdapl_ep_state_error(ep);
	ret = check_attr(&attr, &obj->ia->attr);
	if (ret)
		return ret;
	complete_attr(&attr, &obj->ia->attr);

	if (ring_alloc(&recv, attr.max_recv_dtos, attr.max_recv_iov) &&
	    ring_alloc(&request, attr.max_request_dtos, 0)) {
		spin_lock_irq(&ep->lock);
		ret = install(ep, uses, &attr, &recv, &request);
		spin_unlock_irq(&ep->lock);
	} else {
		ret = DAT_OUT_OF(MEMORY);
	}
	ring_free(&recv);
	ring_free(&request);
	return ret;
}

static void forget_private_data(struct kdapl_ep *ep)
{
	if (ep->obj.uses[DAT_ROLE_CONNECT_EVD])
		dat_evd_forget(ep->obj.uses[DAT_ROLE_CONNECT_EVD], ep->data);
}

static void ep_stop(struct dat_object *obj)
{
	struct kdapl_ep *ep = to_ep(obj);

	/* Unless the adapter has stopped, the consumer is freeing it and needs no telling. */
	kdapl_ep_close(ep, ep->link && obj->ia->stopped ? DAT_CONNECTION_EVENT_BROKEN : 0);
}

static void ep_release(struct dat_object *obj)
{
	struct kdapl_ep *ep = to_ep(obj);

	spin_lock_irq(&ep->lock);
	ep->released = true;
	spin_unlock_irq(&ep->lock);
	forget_private_data(ep);
	ring_free(&ep->recv.ring);
	ring_free(&ep->request.ring);
}

static const struct dat_object_ops ep_ops = {
	.stop = ep_stop,
	.release = ep_release,
};

u32 kdapl_ep_create(struct dat_adapter *ia, struct dat_object *const uses[DAT_ROLES],
		    const struct dat_ep_attr *attr, struct dat_object **result)
{
	struct kdapl_ep *ep = kdapl_object_new(ia, sizeof(*ep), &ep_ops);

	if (!ep)
		return DAT_OUT_OF(MEMORY);
	spin_lock_init(&ep->lock);
	ep->state = DAT_EP_STATE_UNCONNECTED;
	kdapl_queue_init(&ep->recv, ep);
	kdapl_queue_init(&ep->request, ep);
	return kdapl_object_finish(&ep->obj, DAT_HANDLE_TYPE_EP,
				   kdapl_ep_modify(&ep->obj, uses, attr), result);
}

void kdapl_ep_set_state(struct kdapl_ep *ep, enum dat_ep_state state)
{
	spin_lock_irq(&ep->lock);
	ep->state = state;
	spin_unlock_irq(&ep->lock);
}

u32 kdapl_ep_state_error(const struct kdapl_ep *ep)
{
	switch (ep->state) {
	case DAT_EP_STATE_RESERVED:
		return DAT_BAD_STATE(EP_RESERVED);
	case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
		return DAT_BAD_STATE(EP_PASSCONNPENDING);
	case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
		return DAT_BAD_STATE(EP_ACTCONNPENDING);
	case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
		return DAT_BAD_STATE(EP_TENTCONNPENDING);
	case DAT_EP_STATE_COMPLETION_PENDING:
		return DAT_BAD_STATE(EP_COMPLPENDING);
	case DAT_EP_STATE_CONNECTED:
		return DAT_BAD_STATE(EP_CONNECTED);
	case DAT_EP_STATE_DISCONNECT_PENDING:
		return DAT_BAD_STATE(EP_DISCPENDING);
	case DAT_EP_STATE_DISCONNECTED:
		return DAT_BAD_STATE(EP_DISCONNECTED);
	default:
		return DAT_BAD_STATE(EP_UNCONNECTED);
	}
}

/* The unconfigured states are not stored, because they follow from what is missing. */
static enum dat_ep_state visible_state(const struct kdapl_ep *ep)
{
	if (!kdapl_ep_check_configured(ep))
		return ep->state;
	switch (ep->state) {
	case DAT_EP_STATE_UNCONNECTED:
		return DAT_EP_STATE_UNCONFIGURED_UNCONNECTED;
	case DAT_EP_STATE_RESERVED:
		return DAT_EP_STATE_UNCONFIGURED_RESERVED;
	case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
		return DAT_EP_STATE_UNCONFIGURED_PASSIVE;
	case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
		return DAT_EP_STATE_UNCONFIGURED_TENTATIVE;
	default:
		return ep->state;
	}
}

void kdapl_ep_query(struct dat_object *obj, struct dat_ep_param *param)
{
	struct kdapl_ep *ep = to_ep(obj);

	param->ep_state = visible_state(ep);
	param->local_ia_address_ptr = obj->ia->attr.ia_address_ptr;
	param->local_port_qual = ep->local_port;
	param->remote_ia_address_ptr = ep->remote_port ? &ep->remote.any : NULL;
	param->remote_port_qual = ep->remote_port;
	param->ep_attr = ep->attr;
}

void kdapl_ep_status(struct dat_object *obj, struct dat_ep_status *status)
{
	struct kdapl_ep *ep = to_ep(obj);
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	status->state = visible_state(ep);
	status->receives = ep->srq ? DAT_VALUE_UNKNOWN : kdapl_ring_count(&ep->recv.ring);
	status->requests = kdapl_ring_count(&ep->request.ring);
	spin_unlock_irqrestore(&ep->lock, flags);
}

u32 kdapl_ep_reset(struct dat_object *obj)
{
	struct kdapl_ep *ep = to_ep(obj);

	if (ep->state != DAT_EP_STATE_DISCONNECTED && ep->state != DAT_EP_STATE_UNCONNECTED)
		return kdapl_ep_state_error(ep);
	forget_private_data(ep);
	ep->local_port = 0;
	ep->remote_port = 0;
	kdapl_ep_set_state(ep, DAT_EP_STATE_UNCONNECTED);
	return DAT_SUCCESS;
}
