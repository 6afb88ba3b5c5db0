// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Links: rdma_cm's events, carried from its callbacks to under the adapter's mutex. */

#include "kdapl_ib.h"

/* uDAPL's rdma_cm provider folds large qualifiers into ports like this. */
#define FOLDED_BASE	33534
#define FOLDED_RANGE	32001

u16 kdapl_port_of(u64 conn_qual)
{
	return conn_qual <= U16_MAX ? conn_qual : FOLDED_BASE + do_div(conn_qual, FOLDED_RANGE);
}

static __be16 *port_field(union kdapl_address *address)
{
	return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

/* DAT keeps the port apart from the address. Returns the port. */
u16 kdapl_address_split(union kdapl_address *address, const struct sockaddr_storage *from)
{
	u16 port;

	memcpy(address, from, sizeof(*address));
	port = be16_to_cpu(*port_field(address));
	*port_field(address) = 0;
	return port;
}

void kdapl_address_join(union kdapl_address *joined, const union kdapl_address *address, u16 port)
{
	*joined = *address;
	*port_field(joined) = cpu_to_be16(port);
}

void kdapl_link_raise(struct kdapl_link *link, enum kdapl_news news)
{
	struct kdapl_ia *ia = link->ia;
	unsigned long flags;

	spin_lock_irqsave(&ia->link_lock, flags);
	if (!link->news)
		list_move_tail(&link->node, &ia->raised_links);
	__set_bit(news, &link->news);
	queue_work(kdapl_wq, &ia->link_work);
	spin_unlock_irqrestore(&ia->link_lock, flags);
}

static void timer_expired(struct work_struct *work)
{
	kdapl_link_raise(container_of(work, struct kdapl_link, timer.work), KDAPL_TIMED_OUT);
}

static struct kdapl_link *link_alloc(struct kdapl_ia *ia)
{
	struct kdapl_link *link = kzalloc(sizeof(*link), GFP_KERNEL);

	if (!link)
		return NULL;
	link->ia = ia;
	INIT_DELAYED_WORK(&link->timer, timer_expired);
	init_completion(&link->last_wqe);
	spin_lock_irq(&ia->link_lock);
	list_add_tail(&link->node, &ia->quiet_links);
	spin_unlock_irq(&ia->link_lock);
	return link;
}

void kdapl_link_destroy(struct kdapl_link *link)
{
	if (!link)
		return;
	if (link->id)
		rdma_destroy_id(link->id);
	cancel_delayed_work_sync(&link->timer);
	spin_lock_irq(&link->ia->link_lock);
	list_del(&link->node);
	spin_unlock_irq(&link->ia->link_lock);
	kfree(link);
}

static void keep_peer_terms(struct kdapl_link *link, const struct rdma_conn_param *terms)
{
	link->reads_in = terms->responder_resources;
	link->reads_out = terms->initiator_depth;
	link->data_size = min_t(size_t, terms->private_data_len, sizeof(link->data));
	if (link->data_size)
		memcpy(link->data, terms->private_data, link->data_size);
}

static int requested(struct kdapl_link *listener, struct rdma_cm_id *id,
		     const struct rdma_cm_event *event)
{
	struct kdapl_link *link;

	if (id->device != listener->id->device)
		return -ENODEV;
	link = link_alloc(listener->ia);
	if (!link)
		return -ENOMEM;
	link->id = id;
	link->listener = listener->listener;
	keep_peer_terms(link, &event->param.conn);
	id->context = link;
	kdapl_link_raise(link, KDAPL_REQUESTED);
	return 0;
}

static void ended(struct kdapl_link *link, enum dat_event_number ending)
{
	if (link->ending)
		return;
	WRITE_ONCE(link->ending, ending);
	kdapl_link_raise(link, KDAPL_ENDED);
}

static int cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct kdapl_link *link = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return requested(link, id, event);
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		kdapl_link_raise(link, KDAPL_ADDRESS_RESOLVED);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		kdapl_link_raise(link, KDAPL_ROUTE_RESOLVED);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (!link->listener)
			keep_peer_terms(link, &event->param.conn);
		kdapl_link_raise(link, KDAPL_ESTABLISHED);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		ended(link, DAT_CONNECTION_EVENT_UNREACHABLE);
		break;
	case RDMA_CM_EVENT_REJECTED:
		ended(link, event->status == IB_CM_REJ_CONSUMER_DEFINED ?
			    DAT_CONNECTION_EVENT_PEER_REJECTED :
			    DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		ended(link, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		ended(link, DAT_CONNECTION_EVENT_DISCONNECTED);
		break;
	default:
		/* The removal of a device reaches remove_device() first. */
		break;
	}
	return 0;
}

struct kdapl_link *kdapl_link_create(struct kdapl_ia *ia, struct dat_object *owner, u16 port)
{
	struct kdapl_link *link = link_alloc(ia);
	union kdapl_address address;
	struct rdma_cm_id *id;
	int ret;

	if (!link)
		return ERR_PTR(-ENOMEM);
	link->owner = owner;
	id = rdma_create_id(&init_net, cm_event, link, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		ret = PTR_ERR(id);
		goto err_destroy;
	}
	link->id = id;
	/* Lets a server listen again while its earlier connections live on. */
	if (port)
		rdma_set_reuseaddr(id, 1);
	kdapl_address_join(&address, &ia->address, port);
	ret = rdma_bind_addr(id, &address.any);
	if (ret)
		goto err_destroy;
	/* The address may have moved since the adapter was opened. */
	if (id->device != ia->device) {
		ret = -EADDRNOTAVAIL;
		goto err_destroy;
	}
	return link;

err_destroy:
	kdapl_link_destroy(link);
	return ERR_PTR(ret);
}

static struct kdapl_link *take_news(struct kdapl_ia *ia, enum kdapl_news *news)
{
	struct kdapl_link *link;

	spin_lock_irq(&ia->link_lock);
	link = list_first_entry_or_null(&ia->raised_links, struct kdapl_link, node);
	if (link) {
		*news = __ffs(link->news);
		__clear_bit(*news, &link->news);
		if (!link->news)
			list_move_tail(&link->node, &ia->quiet_links);
	}
	spin_unlock_irq(&ia->link_lock);
	return link;
}

static bool handle_news(struct kdapl_ia *ia)
{
	struct kdapl_link *link;
	enum kdapl_news news;

	guard(mutex)(&ia->base.lock);
	link = take_news(ia, &news);
	if (!link)
		return false;
	if (news == KDAPL_REQUESTED)
		kdapl_cr_arrive(link);
	else if (link->owner && link->owner->type == DAT_HANDLE_TYPE_EP)
		kdapl_ep_news(to_ep(link->owner), news);
	else if (!link->owner && news == KDAPL_ENDED)
		kdapl_link_destroy(link);
	return true;
}

static void link_work(struct work_struct *work)
{
	while (handle_news(container_of(work, struct kdapl_ia, link_work)))
		cond_resched();
}

void kdapl_links_init(struct kdapl_ia *ia)
{
	spin_lock_init(&ia->link_lock);
	INIT_LIST_HEAD(&ia->quiet_links);
	INIT_LIST_HEAD(&ia->raised_links);
	INIT_WORK(&ia->link_work, link_work);
}

static struct kdapl_link *any_link(struct kdapl_ia *ia)
{
	struct kdapl_link *link;

	spin_lock_irq(&ia->link_lock);
	link = list_first_entry_or_null(&ia->raised_links, struct kdapl_link, node);
	if (!link)
		link = list_first_entry_or_null(&ia->quiet_links, struct kdapl_link, node);
	spin_unlock_irq(&ia->link_lock);
	return link;
}

/* Those with no owner: requests that nobody has seen, and disconnects with no answer yet. */
void kdapl_links_destroy(struct kdapl_ia *ia)
{
	struct kdapl_link *link;

	while ((link = any_link(ia)))
		kdapl_link_destroy(link);
}
