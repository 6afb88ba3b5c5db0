/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Datagram endpoints, whose connections only fetch an address. */
#include "dat/core/link.h"

#include <stdlib.h>

/* One for each destination, however many times it is given out. */
struct address {
	struct ibv_ah *handle;
	uint64_t key;
	unsigned users;
};

static void post_event(struct dapl_link *link, DAT_IB_EVENT_NUMBER number,
		       DAT_IB_EXTENSION_EVENT_DATA extension)
{
	DAT_EVENT event = { (DAT_EVENT_NUMBER)number,
			    .event_data.connect_event_data = { link->ep->object.handle,
							       (DAT_COUNT)link->received.size,
							       link->received.bytes } };

	extension.context.as_ptr = link;
	*dapl_extension_data(&event) = extension;
	dapl_evd_post(link->ep->connect_evd, &event);
}

void dapl_link_datagram_failed(struct dapl_link *link, DAT_EVENT_NUMBER why)
{
	bool rejected = why == DAT_CONNECTION_EVENT_PEER_REJECTED ||
			why == DAT_CONNECTION_EVENT_NON_PEER_REJECTED;

	post_event(link,
		   rejected ? DAT_IB_UD_CONNECTION_REJECT_EVENT : DAT_IB_UD_CONNECTION_ERROR_EVENT,
		   (DAT_IB_EXTENSION_EVENT_DATA){ .type = rejected ? DAT_IB_UD_CONNECT_REJECT
								   : DAT_IB_UD_CONNECT_ERROR,
						  .status = DAT_IB_OP_ERR });
}

static void destroy_address(struct dapl_ep *ep, struct address *address)
{
	if (address->handle)
		ep->object.ia->device->destroy_ah(address->handle);
	free(address);
}

static void remove_address(struct dapl_ep *ep, struct address *address)
{
	map_remove(&ep->addresses, address->key);
	map_remove(&ep->addresses_by_handle, (uintptr_t)address->handle);
	destroy_address(ep, address);
}

static struct address *get_address(struct dapl_ep *ep, const struct rdma_path *path)
{
	struct dapl_ia *ia = ep->object.ia;
	struct address *address = map_get_pointer(&ep->addresses, rdma_path_key(path));
	struct ibv_ah_attr attr = rdma_path_address(&ia->port, path);

	if (address || !(address = calloc(1, sizeof(*address))))
		return address;
	address->key = rdma_path_key(path);
	address->handle = ia->device->create_ah(ep->pz->pd, &attr);
	if (address->handle && !map_put_pointer(&ep->addresses, address->key, address) &&
	    !map_put_pointer(&ep->addresses_by_handle, (uintptr_t)address->handle, address))
		return address;
	remove_address(ep, address);
	return NULL;
}

void dapl_link_resolved(struct dapl_link *link, const struct rdma_path *path, uint32_t qpn)
{
	struct address *address = get_address(link->ep, path);

	if (!address) {
		dapl_link_ended(link, DAT_CONNECTION_EVENT_UNREACHABLE);
		return;
	}
	address->users++;
	link->established = true;
	dapl_link_close(link);
	dapl_count(link->ia, CM_AH_RESOLVED);
	dapl_ep_set_state(link->ep, DAT_EP_STATE_CONNECTED);
	post_event(link, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED,
		   (DAT_IB_EXTENSION_EVENT_DATA){
			   .type = link->active ? DAT_IB_UD_REMOTE_AH : DAT_IB_UD_PASSIVE_REMOTE_AH,
			   .remote_ah = { address->handle, qpn, link->remote.in6 } });
}

DAT_RETURN dapl_ep_forget_link(struct dapl_ep *ep, const void *context)
{
	list_for_each (struct dapl_link, link, &ep->links, sibling)
		if (ep->datagram && link == context) {
			dapl_link_destroy(link);
			return DAT_SUCCESS;
		}
	return BAD_ARGUMENT(2);
}

/* One that a send may still be using stays until the endpoint goes. */
DAT_RETURN dapl_ep_forget_address(struct dapl_ep *ep, const DAT_IB_ADDR_HANDLE *given)
{
	struct address *address =
		given ? map_get_pointer(&ep->addresses_by_handle, (uintptr_t)given->ah) : NULL;

	if (!address || !address->users)
		return BAD_ARGUMENT(2);
	if (!--address->users && !dapl_queue_pending(&ep->requests))
		remove_address(ep, address);
	return DAT_SUCCESS;
}

void dapl_ep_destroy_addresses(struct dapl_ep *ep)
{
	map_for_each (entry, &ep->addresses)
		destroy_address(ep, (struct address *)entry->value);
	map_clear(&ep->addresses);
	map_clear(&ep->addresses_by_handle);
}
