// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Service points, and the connection requests that arrive at them. */

#include "kdapl_ib.h"

#define BACKLOG	1024

struct service_point {
	struct dat_object obj;
	struct kdapl_link *link;
	u64 conn_qual;
	enum dat_psp_flags flags;
};

struct conn_request {
	struct dat_object obj;
	struct kdapl_link *link;
	union kdapl_address remote;
	u16 remote_port;
	u8 data_size;
	u8 data[KDAPL_REQUEST_DATA_SIZE];
};

static struct service_point *to_sp(struct dat_object *obj)
{
	return container_of(obj, struct service_point, obj);
}

static struct conn_request *to_request(struct dat_object *obj)
{
	return container_of(obj, struct conn_request, obj);
}

static void sp_stop(struct dat_object *obj)
{
	struct service_point *sp = to_sp(obj);

	kdapl_link_destroy(sp->link);
	sp->link = NULL;
}

static void sp_release(struct dat_object *obj)
{
	struct dat_object *ep = obj->uses[DAT_ROLE_EP];

	if (ep && to_ep(ep)->state == DAT_EP_STATE_RESERVED)
		kdapl_ep_set_state(to_ep(ep), DAT_EP_STATE_UNCONNECTED);
}

static const struct dat_object_ops sp_ops = {
	.stop = sp_stop,
	.release = sp_release,
};

static int sp_listen(struct service_point *sp)
{
	union kdapl_address local;
	struct kdapl_link *link;

	link = kdapl_link_create(to_ia(sp->obj.ia), &sp->obj, kdapl_port_of(sp->conn_qual));
	if (IS_ERR(link))
		return PTR_ERR(link);
	sp->link = link;
	link->listener = dat_handle(&sp->obj);
	if (!sp->conn_qual)
		sp->conn_qual = kdapl_address_split(&local, &link->id->route.addr.src_addr);
	return rdma_listen(link->id, BACKLOG);
}

u32 kdapl_sp_create(struct dat_object *evd, struct dat_object *ep, u64 conn_qual,
		    enum dat_psp_flags flags, struct dat_object **result)
{
	struct service_point *sp;
	u32 ret;

	if (ep && to_ep(ep)->state != DAT_EP_STATE_UNCONNECTED)
		return kdapl_ep_state_error(to_ep(ep));
	sp = kdapl_object_new(evd->ia, sizeof(*sp), &sp_ops);
	if (!sp)
		return DAT_OUT_OF(MEMORY);
	sp->conn_qual = conn_qual;
	sp->flags = flags;
	dat_object_use(&sp->obj, DAT_ROLE_CR_EVD, evd);
	dat_object_use(&sp->obj, DAT_ROLE_EP, ep);
	ret = kdapl_object_finish(&sp->obj, ep ? DAT_HANDLE_TYPE_RSP : DAT_HANDLE_TYPE_PSP,
				  DAT_SUCCESS, result);
	if (ret)
		return ret;

	switch (sp_listen(sp)) {
	case 0:
		if (ep)
			kdapl_ep_set_state(to_ep(ep), DAT_EP_STATE_RESERVED);
		return DAT_SUCCESS;
	case -EADDRINUSE:
		ret = DAT_ERROR(DAT_CONN_QUAL_IN_USE, DAT_NO_SUBTYPE);
		break;
	case -ENOMEM:
		ret = DAT_OUT_OF(MEMORY);
		break;
	default:
		ret = DAT_ERROR(DAT_CONN_QUAL_UNAVAILABLE, DAT_NO_SUBTYPE);
	}
	dat_object_destroy(&sp->obj);
	return ret;
}

void kdapl_sp_query(struct dat_object *obj, u64 *conn_qual, enum dat_psp_flags *flags)
{
	*conn_qual = to_sp(obj)->conn_qual;
	*flags = to_sp(obj)->flags;
}

/* A reject that the peer can tell from one by our consumer. */
static void refuse(struct kdapl_link *link)
{
	rdma_reject(link->id, NULL, 0, IB_CM_REJ_NO_RESOURCES);
	kdapl_link_destroy(link);
}

static void request_stop(struct dat_object *obj)
{
	struct conn_request *cr = to_request(obj);

	if (cr->link)
		refuse(cr->link);
	cr->link = NULL;
}

static void request_release(struct dat_object *obj)
{
	struct dat_object *ep = obj->uses[DAT_ROLE_EP];

	if (!ep)
		return;
	dat_object_use(obj, DAT_ROLE_EP, NULL);
	if (ep->provided)
		dat_object_destroy(ep);
	else if (to_ep(ep)->state == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING)
		kdapl_ep_set_state(to_ep(ep), DAT_EP_STATE_UNCONNECTED);
}

static const struct dat_object_ops request_ops = {
	.stop = request_stop,
	.release = request_release,
};

static u32 choose_endpoint(struct conn_request *cr, struct service_point *sp)
{
	struct dat_object *ep = sp->obj.uses[DAT_ROLE_EP], *none[DAT_ROLES] = { };
	u32 ret;

	if (sp->flags == DAT_PSP_PROVIDER_FLAG) {
		ret = kdapl_ep_create(sp->obj.ia, none, NULL, &ep);
		if (ret)
			return ret;
		ep->provided = true;
		kdapl_ep_set_state(to_ep(ep), DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	}
	dat_object_use(&cr->obj, DAT_ROLE_EP, ep);
	return DAT_SUCCESS;
}

/* Makes a request of the link and announces it. A failure leaves the link as it was. */
static u32 present(struct service_point *sp, struct kdapl_link *link)
{
	struct conn_request *cr = kdapl_object_new(sp->obj.ia, sizeof(*cr), &request_ops);
	struct dat_event event = { .event_number = DAT_CONNECTION_REQUEST_EVENT };
	struct dat_cr_arrival_event_data *arrival = &event.event_data.cr_arrival_event_data;
	bool reserved = sp->obj.type == DAT_HANDLE_TYPE_RSP;
	struct dat_object *obj;
	u32 ret;

	if (!cr)
		return DAT_OUT_OF(MEMORY);
	cr->remote_port = kdapl_address_split(&cr->remote, &link->id->route.addr.dst_addr);
	cr->data_size = min_t(size_t, link->data_size, sizeof(cr->data));
	memcpy(cr->data, link->data, cr->data_size);
	ret = kdapl_object_finish(&cr->obj, DAT_HANDLE_TYPE_CR, choose_endpoint(cr, sp), &obj);
	if (ret)
		return ret;

	arrival->sp_handle.psp_handle = reserved ? NULL : dat_handle(&sp->obj);
	arrival->local_ia_address_ptr = obj->ia->attr.ia_address_ptr;
	arrival->conn_qual = sp->conn_qual;
	arrival->cr_handle = dat_handle(obj);
	/* The dispatcher's length is the backlog. */
	if (!dat_evd_offer(sp->obj.uses[DAT_ROLE_CR_EVD], &event)) {
		dat_object_destroy(obj);
		return DAT_OUT_OF(MEMORY);
	}

	cr->link = link;
	link->owner = obj;
	if (reserved) {
		kdapl_ep_set_state(to_ep(obj->uses[DAT_ROLE_EP]),
				   DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
		dat_object_destroy(&sp->obj);
	}
	return DAT_SUCCESS;
}

void kdapl_cr_arrive(struct kdapl_link *link)
{
	struct dat_adapter *ia = &link->ia->base;
	struct dat_object *sp = dat_object_find(ia, link->listener, DAT_HANDLE_TYPE_PSP);

	if (!sp)
		sp = dat_object_find(ia, link->listener, DAT_HANDLE_TYPE_RSP);
	if (!sp || present(to_sp(sp), link))
		refuse(link);
}

void kdapl_cr_query(struct dat_object *obj, struct dat_cr_param *param)
{
	struct conn_request *cr = to_request(obj);

	param->remote_ia_address_ptr = &cr->remote.any;
	param->remote_port_qual = cr->remote_port;
	param->private_data_size = cr->data_size;
	param->private_data = cr->data;
}

u32 kdapl_cr_accept(struct dat_object *obj, struct dat_object *endpoint,
		    struct dat_private_data data)
{
	struct conn_request *cr = to_request(obj);
	struct kdapl_ep *ep = to_ep(endpoint);
	u32 ret;

	if (!obj->uses[DAT_ROLE_EP] && ep->state != DAT_EP_STATE_UNCONNECTED)
		return kdapl_ep_state_error(ep);
	ret = kdapl_ep_check_configured(ep);
	if (ret)
		return ret;

	kdapl_ep_accept(ep, cr->link, data);
	cr->link = NULL;
	endpoint->provided = false;
	dat_object_destroy(obj);
	return DAT_SUCCESS;
}

void kdapl_cr_reject(struct dat_object *obj)
{
	/* uDAPL starts the data of a consumer's reject with its versions. */
	static const u8 versions[] = { 2, 0, 2, 0 };
	struct conn_request *cr = to_request(obj);

	if (cr->link)
		rdma_reject(cr->link->id, versions, sizeof(versions), IB_CM_REJ_CONSUMER_DEFINED);
	kdapl_link_destroy(cr->link);
	cr->link = NULL;
	dat_object_destroy(obj);
}

static struct service_point *find_sp(struct list_head *list, u64 conn_qual)
{
	struct service_point *sp;

	list_for_each_entry(sp, list, obj.node)
		if (sp->conn_qual == conn_qual)
			return sp;
	return NULL;
}

u32 kdapl_cr_handoff(struct dat_object *obj, u64 conn_qual)
{
	struct service_point *sp = find_sp(&obj->ia->objects[DAT_HANDLE_TYPE_PSP], conn_qual);
	struct conn_request *cr = to_request(obj);
	u32 ret;

	if (!sp)
		sp = find_sp(&obj->ia->objects[DAT_HANDLE_TYPE_RSP], conn_qual);
	ret = sp ? present(sp, cr->link) : DAT_BAD_ARG(2);
	if (ret)
		return ret;
	cr->link = NULL;
	dat_object_destroy(obj);
	return DAT_SUCCESS;
}
