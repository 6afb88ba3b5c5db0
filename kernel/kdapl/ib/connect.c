// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An endpoint's connection, from the first step to the last event. */

#include "kdapl_ib.h"

#define RESOLVE_TIMEOUT_MS	4000
/* The most that InfiniBand allows. For a receiver that is not ready, it means for ever. */
#define RETRIES			7

/* With the endpoint's spinlock, so that it keeps its place among the completions. */
static void report(struct kdapl_ep *ep, enum dat_event_number number)
{
	bool has_data = number == DAT_CONNECTION_EVENT_ESTABLISHED && ep->data_size;
	struct dat_event event = {
		.event_number = number,
		.event_data.connect_event_data = {
			.ep_handle = dat_handle(&ep->obj),
			.private_data_size = has_data ? ep->data_size : 0,
			.private_data = has_data ? ep->data : NULL,
		},
	};

	dat_evd_deliver(ep->obj.uses[DAT_ROLE_CONNECT_EVD], &event, true);
}

static bool is_connected(const struct kdapl_ep *ep)
{
	return ep->state == DAT_EP_STATE_CONNECTED || ep->state == DAT_EP_STATE_DISCONNECT_PENDING;
}

void kdapl_ep_close(struct kdapl_ep *ep, enum dat_event_number event)
{
	struct kdapl_link *link = ep->link;
	bool connected = is_connected(ep);

	if (link) {
		kdapl_qp_destroy(ep);
		if (connected && ep->faulted && event)
			event = DAT_CONNECTION_EVENT_BROKEN;
		/*
		 * A link lives on until the peer answers, so that a lost request
		 * to disconnect is sent again. The consumer need not wait for it.
		 */
		if (connected && !rdma_disconnect(link->id) && !READ_ONCE(link->ending))
			link->owner = NULL;
		else
			kdapl_link_destroy(link);
	}

	spin_lock_irq(&ep->lock);
	ep->link = NULL;
	ep->state = DAT_EP_STATE_DISCONNECTED;
	kdapl_ep_flush(ep);
	if (event)
		report(ep, event);
	spin_unlock_irq(&ep->lock);
}

/* Ends an attempt or a connection, with an event that makes sense for how far it got. */
static void fail(struct kdapl_ep *ep, enum dat_event_number cause)
{
	if (ep->state == DAT_EP_STATE_COMPLETION_PENDING)
		cause = DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
	else if (is_connected(ep) && cause != DAT_CONNECTION_EVENT_DISCONNECTED)
		cause = DAT_CONNECTION_EVENT_BROKEN;
	kdapl_ep_close(ep, cause);
}

static void attach(struct kdapl_ep *ep, struct kdapl_link *link, enum dat_ep_state state)
{
	union kdapl_address local;

	link->owner = &ep->obj;
	ep->local_port = kdapl_address_split(&local, &link->id->route.addr.src_addr);
	spin_lock_irq(&ep->lock);
	ep->link = link;
	ep->state = state;
	spin_unlock_irq(&ep->lock);
}

static void send_request(struct kdapl_ep *ep)
{
	struct rdma_conn_param terms = {
		.private_data = ep->data,
		.private_data_len = ep->data_size,
		.responder_resources = ep->attr.max_rdma_read_in,
		.initiator_depth = ep->attr.max_rdma_read_out,
		.flow_control = 1,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};

	if (kdapl_qp_create(ep) || rdma_connect(ep->link->id, &terms))
		fail(ep, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

/* Completions are left in their queues until now, so that this event comes first. */
static void establish(struct kdapl_ep *ep)
{
	struct kdapl_link *link = ep->link;

	cancel_delayed_work(&link->timer);
	ep->data_size = link->listener ? 0 : link->data_size;
	memcpy(ep->data, link->data, ep->data_size);

	spin_lock_irq(&ep->lock);
	ep->state = DAT_EP_STATE_CONNECTED;
	ep->may_read = link->reads_out && ep->attr.max_rdma_read_out;
	report(ep, DAT_CONNECTION_EVENT_ESTABLISHED);
	kdapl_ep_start_polling(ep);
	spin_unlock_irq(&ep->lock);
}

void kdapl_ep_news(struct kdapl_ep *ep, enum kdapl_news news)
{
	switch (news) {
	case KDAPL_ADDRESS_RESOLVED:
		if (rdma_resolve_route(ep->link->id, RESOLVE_TIMEOUT_MS))
			fail(ep, DAT_CONNECTION_EVENT_UNREACHABLE);
		break;
	case KDAPL_ROUTE_RESOLVED:
		send_request(ep);
		break;
	case KDAPL_ESTABLISHED:
		establish(ep);
		break;
	case KDAPL_FAULT:
		/* A reject also fails the queue pair, and its own news says more. */
		if (ep->state != DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)
			fail(ep, DAT_CONNECTION_EVENT_BROKEN);
		break;
	case KDAPL_ENDED:
		fail(ep, ep->link->ending);
		break;
	case KDAPL_DRAINED:
		kdapl_ep_close(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
		break;
	case KDAPL_TIMED_OUT:
		if (!is_connected(ep))
			fail(ep, DAT_CONNECTION_EVENT_TIMED_OUT);
		break;
	case KDAPL_REQUESTED:
		break;
	}
}

u32 kdapl_ep_check_configured(const struct kdapl_ep *ep)
{
	if (!ep->pz)
		return DAT_BAD_STATE(EP_PZ);
	if (!READ_ONCE(ep->obj.uses[DAT_ROLE_CONNECT_EVD]))
		return DAT_BAD_STATE(EP_EVD_CONNECT);
	return DAT_SUCCESS;
}

static u32 check_address(struct kdapl_ia *ia, const struct sockaddr *address,
			 union kdapl_address *copy)
{
	bool v4 = address->sa_family == AF_INET;

	if (address->sa_family != ia->address.any.sa_family)
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	memcpy(copy, address, v4 ? sizeof(copy->v4) : sizeof(copy->v6));
	if (v4 ? !copy->v4.sin_addr.s_addr : ipv6_addr_any(&copy->v6.sin6_addr))
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	return DAT_SUCCESS;
}

u32 kdapl_ep_connect(struct dat_object *obj, const struct sockaddr *address, u64 conn_qual,
		     u32 timeout_us, struct dat_private_data data)
{
	struct kdapl_ia *ia = to_ia(obj->ia);
	struct kdapl_ep *ep = to_ep(obj);
	union kdapl_address peer = { };
	struct kdapl_link *link;
	u32 ret;

	if (ep->state != DAT_EP_STATE_UNCONNECTED)
		return kdapl_ep_state_error(ep);
	ret = kdapl_ep_check_configured(ep) ?: check_address(ia, address, &peer);
	if (ret)
		return ret;
	link = kdapl_link_create(ia, obj, 0);
	if (IS_ERR(link))
		return PTR_ERR(link) == -ENOMEM ? DAT_OUT_OF(MEMORY) : DAT_OUT_OF(DEVICE);

	kdapl_address_join(&ep->remote, &peer, 0);
	ep->remote_port = kdapl_port_of(conn_qual);
	ep->data_size = data.size;
	if (data.size)
		memcpy(ep->data, data.bytes, data.size);
	attach(ep, link, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);

	if (timeout_us != DAT_TIMEOUT_INFINITE)
		queue_delayed_work(kdapl_wq, &link->timer, usecs_to_jiffies(timeout_us));
	kdapl_address_join(&peer, &ep->remote, ep->remote_port);
	if (rdma_resolve_addr(link->id, NULL, &peer.any, RESOLVE_TIMEOUT_MS))
		fail(ep, DAT_CONNECTION_EVENT_UNREACHABLE);
	return DAT_SUCCESS;
}

void kdapl_ep_accept(struct kdapl_ep *ep, struct kdapl_link *link, struct dat_private_data data)
{
	struct rdma_conn_param terms = {
		.private_data = data.bytes,
		.private_data_len = data.size,
		.responder_resources = min_t(int, ep->attr.max_rdma_read_in, link->reads_in),
		.initiator_depth = min_t(int, ep->attr.max_rdma_read_out, link->reads_out),
		.flow_control = 1,
		.rnr_retry_count = RETRIES,
	};
	int ret;

	ep->remote_port = kdapl_address_split(&ep->remote, &link->id->route.addr.dst_addr);
	attach(ep, link, DAT_EP_STATE_COMPLETION_PENDING);
	ret = READ_ONCE(link->ending) ? -ECONNRESET : kdapl_qp_create(ep);
	if (!ret) {
		rdma_lock_handler(link->id);
		ret = rdma_accept(link->id, &terms);
		rdma_unlock_handler(link->id);
	}
	if (ret)
		fail(ep, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

/* Returns whether there are requests to wait for. */
static bool begin_draining(struct kdapl_ep *ep)
{
	bool busy;

	spin_lock_irq(&ep->lock);
	ep->state = DAT_EP_STATE_DISCONNECT_PENDING;
	busy = kdapl_ring_count(&ep->request.ring);
	spin_unlock_irq(&ep->lock);
	return busy;
}

u32 kdapl_ep_disconnect(struct dat_object *obj, bool graceful)
{
	struct kdapl_ep *ep = to_ep(obj);

	if (ep->state == DAT_EP_STATE_DISCONNECTED)
		return DAT_SUCCESS;
	if (!ep->link)
		return kdapl_ep_state_error(ep);
	if (!graceful || !is_connected(ep) || !begin_draining(ep))
		kdapl_ep_close(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
	return DAT_SUCCESS;
}
