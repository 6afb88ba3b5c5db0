/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The core's own side of connections and service points. Call with the adapter's lock. */
#pragma once

#include "dat/core/manager.h"

struct dapl_cr {
	struct dapl_object object;
	struct dapl_link *link;
	struct dapl_ep *ep; /* reserved for it, or made for it */
};

/* link.c */
struct dapl_link *dapl_link_create(struct dapl_ia *ia);
void dapl_link_destroy(struct dapl_link *link);

/* An RC endpoint's present or last connection, or NULL. */
struct dapl_link *dapl_ep_link(struct dapl_ep *ep);

/* Stops its timers, and has the manager release it if it has not let go already. */
void dapl_link_close(struct dapl_link *link);

/* Gives the link to the endpoint, which then owns it. */
void dapl_link_attach(struct dapl_link *link, struct dapl_ep *ep);

/* Ends every connection, with no event. */
void dapl_ep_drop_links(struct dapl_ep *ep);

/* Breaks the connection, if there is one. */
void dapl_ep_break(struct dapl_ep *ep);

/* An endpoint whose connection has ended takes no more of its shared queue's buffers. */
void dapl_ep_drained(struct dapl_ep *ep);

/* Ends the connection, or the attempt. With `gracefully`, once its requests are done. */
void dapl_ep_hang_up(struct dapl_ep *ep, bool gracefully);
void dapl_ep_timer_expired(struct dapl_timer *timer);

/* connect.c. `argument` is the size's position in the call. */
DAT_RETURN dapl_private_data_set(struct dapl_private_data *out, size_t limit, DAT_COUNT size,
				 const void *data, unsigned argument);
DAT_RETURN dapl_ep_check_configured(const struct dapl_ep *ep);
DAT_RETURN dapl_ep_check_connectable(const struct dapl_ep *ep);

/* False unless it is IPv4 or IPv6. */
bool dapl_address_copy(union rdma_address *out, const struct sockaddr *address);

/* datagram.c */
void dapl_link_datagram_failed(struct dapl_link *link, DAT_EVENT_NUMBER why);
DAT_RETURN dapl_ep_forget_link(struct dapl_ep *ep, const void *context);
DAT_RETURN dapl_ep_forget_address(struct dapl_ep *ep, const DAT_IB_ADDR_HANDLE *address);
void dapl_ep_destroy_addresses(struct dapl_ep *ep);

/* sp.c and cr.c */
struct dapl_sp *dapl_sp_by_qualifier(struct dapl_ia *ia, DAT_CONN_QUAL qualifier);
void dapl_sp_destroy(struct dapl_sp *sp);
void dapl_cr_destroy(struct dapl_cr *cr);
