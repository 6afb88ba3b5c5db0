/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The cma provider: connections through rdma_cm. The queue pairs stay the core's, so an id knows
 * one only by its number.
 */
#include "base/clock.h"
#include "dat/cma/farewell.h"

#include <errno.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <string.h>

enum {
	REQUEST_DATA = 56,
	ACCEPT_DATA = 160,
	REJECT_DATA = 112,
	FOLDED_PORTS = 32001, /* for qualifiers that are no port */
	REJECTED_NO_LISTENER = 8,
	BACKLOG = 4096,
	EVENTS_AT_A_TURN = 64,
	PATIENCE_MS = 250,
	IMPATIENT_FOR_MS = 2000,
};

/* Starts the private data of a consumer's refusal. */
static const uint8_t reject_mark[] = { 2, 0, 2, 0 };

struct cma {
	struct dapl_ia *ia;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *anchor; /* keeps librdmacm's hold on the device between connections */
	struct dapl_watch watch;
	struct list closing; /* connections whose peers have yet to confirm the end */
	uint64_t impatient_until_ms;
};

struct conn {
	struct rdma_cm_id *id;
	struct dapl_link *link; /* NULL while it is closing */
	struct list closing;
	struct rdma_conn_param asked; /* by the requester, from our side */
	struct farewell farewell;
	unsigned tries;
	bool connected;
};

static uint16_t port_of(DAT_CONN_QUAL qualifier)
{
	return qualifier > UINT16_MAX ? UINT16_MAX - FOLDED_PORTS + qualifier % FOLDED_PORTS
				      : qualifier;
}

static struct conn *adopt(struct rdma_cm_id *id)
{
	struct conn *conn = calloc(1, sizeof(*conn));

	if (!conn) {
		rdma_destroy_id(id);
		return NULL;
	}
	conn->id = id;
	id->context = conn;
	list_init(&conn->closing);
	return conn;
}

static void destroy(struct conn *conn)
{
	list_remove(&conn->closing);
	rdma_destroy_id(conn->id);
	free(conn);
}

static int resolve_address(struct conn *conn)
{
	struct dapl_link *link = conn->link;
	union rdma_address target =
		rdma_address_with_port(link->remote, port_of(link->remote_port));
	union rdma_address *source = &link->ia->address;

	if (source->any.sa_family != target.any.sa_family)
		return -EAFNOSUPPORT;
	return rdma_resolve_addr(conn->id, &source->any, &target.any,
				 (int)link->ia->settings.address_timeout_ms)
		       ? -errno
		       : 0;
}

static int cma_connect(struct dapl_link *link)
{
	struct cma *cma = link->ia->state;
	uint8_t service = link->ia->settings.type_of_service;
	struct rdma_cm_id *id;
	struct conn *conn;
	int rc;

	if (rdma_create_id(cma->channel, &id, NULL, RDMA_PS_TCP))
		return -errno;
	conn = adopt(id);
	if (!conn)
		return -ENOMEM;
	conn->link = link;
	if (service)
		rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &service, sizeof(service));
	rc = resolve_address(conn);
	if (rc)
		destroy(conn);
	else
		link->state = conn;
	return rc;
}

static struct rdma_conn_param parameters(const struct dapl_link *link)
{
	const struct dapl_ep *ep = link->ep;

	return (struct rdma_conn_param){
		.private_data = link->sent.bytes,
		.private_data_len = link->sent.size,
		.responder_resources = ep->attr.max_rdma_read_in,
		.initiator_depth = ep->attr.max_rdma_read_out,
		.flow_control = 1,
		.retry_count = link->ia->settings.ack_retries,
		.rnr_retry_count = link->ia->settings.rnr_retries,
		.srq = ep->srq != NULL,
		.qp_num = ep->qp->qp_num,
	};
}

/* Takes the queue pair to RTS, by the route and the peer's message. */
static int ready_queue_pair(struct conn *conn, const struct rdma_conn_param *agreed)
{
	const struct dapl_link *link = conn->link;
	static const enum ibv_qp_state states[] = { IBV_QPS_RTR, IBV_QPS_RTS };

	for (size_t step = 0; step < ARRAY_SIZE(states); step++) {
		struct ibv_qp_attr attr = { .qp_state = states[step] };
		int mask, rc;

		if (rdma_init_qp_attr(conn->id, &attr, &mask))
			return -errno;
		attr.max_dest_rd_atomic = agreed->responder_resources;
		attr.max_rd_atomic = agreed->initiator_depth;
		attr.min_rnr_timer = link->ia->settings.rnr_timer;
		attr.ah_attr.sl = dapl_ia_service_level(link->ia, link->qos, attr.ah_attr.sl);
		rc = ibv_modify_qp(link->ep->qp, &attr, mask);
		if (rc)
			return -rc;
	}
	return 0;
}

/* `peer` is from our side, as events give it. */
static struct rdma_conn_param agree(const struct dapl_link *link,
				    const struct rdma_conn_param *peer)
{
	struct rdma_conn_param agreed = parameters(link);

	agreed.responder_resources = MIN(agreed.responder_resources, peer->responder_resources);
	agreed.initiator_depth = MIN(agreed.initiator_depth, peer->initiator_depth);
	return agreed;
}

static int cma_accept(struct dapl_link *link)
{
	struct conn *conn = link->state;
	struct rdma_conn_param agreed = agree(link, &conn->asked);
	struct {
		uint8_t data[ACCEPT_DATA];
		struct farewell_offer offer;
	} reply = { 0 };
	int rc = 0;

	/* iWARP's kernel readies the queue pair, and gives private data its exact length. */
	if (!dapl_ia_is_iwarp(link->ia)) {
		rc = ready_queue_pair(conn, &agreed);
		memcpy(reply.data, link->sent.bytes, link->sent.size);
		agreed.private_data = &reply;
		agreed.private_data_len = farewell_offer(&conn->farewell, link->ep, &reply.offer)
						  ? sizeof(reply)
						  : link->sent.size;
	}
	if (rc || rdma_accept(conn->id, &agreed))
		return rc ? rc : -errno;
	dapl_count(link->ia, CM_REP_TX);
	return 0;
}

static void cma_reject(struct dapl_link *link)
{
	struct conn *conn = link->state;
	uint8_t data[sizeof(reject_mark) + REJECT_DATA];

	memcpy(data, reject_mark, sizeof(reject_mark));
	memcpy(data + sizeof(reject_mark), link->sent.bytes, link->sent.size);
	rdma_reject(conn->id, data, sizeof(reject_mark) + link->sent.size);
	destroy(conn);
}

/* After one peer has kept it waiting, the next get no such time: many may be out of reach. */
static void take_leave(struct cma *cma, struct conn *conn)
{
	unsigned patience_ms = clock_now_ms() < cma->impatient_until_ms ? 1 : PATIENCE_MS;

	if (!farewell_say(&conn->farewell, conn->link->ep, patience_ms))
		cma->impatient_until_ms = clock_now_ms() + IMPATIENT_FOR_MS;
}

/* Destroying an id refuses a request, and confirms a peer's disconnection. */
static void cma_release(struct dapl_link *link)
{
	struct cma *cma = link->ia->state;
	struct conn *conn = link->state;

	if (conn->connected && link->hung_up)
		take_leave(cma, conn);
	farewell_release(&conn->farewell);
	conn->link = NULL;
	if (conn->connected && !rdma_disconnect(conn->id)) {
		dapl_count(link->ia, CM_DREQ_TX);
		list_append(&cma->closing, &conn->closing);
	} else {
		destroy(conn);
	}
}

static void requested(struct dapl_sp *sp, const struct rdma_cm_event *event)
{
	struct conn *conn = adopt(event->id);
	struct dapl_request request = { .state = conn,
					.data = event->param.conn.private_data,
					.size = event->param.conn.private_data_len };

	if (!conn)
		return;
	memcpy(&request.remote, rdma_get_peer_addr(conn->id), sizeof(request.remote));
	request.remote_port = ntohs(request.remote.in.sin_port);
	conn->asked = event->param.conn;
	conn->link = dapl_link_arrived(sp, &request);
	if (!conn->link) {
		rdma_reject(conn->id, NULL, 0);
		destroy(conn);
	}
}

static void established(struct conn *conn)
{
	conn->connected = true;
	if (conn->link->active)
		conn->link->local_port = ntohs(rdma_get_src_port(conn->id));
	dapl_link_established(conn->link);
}

static bool answered(struct conn *conn, const struct rdma_conn_param *reply)
{
	struct dapl_link *link = conn->link;
	struct rdma_conn_param agreed = agree(link, reply);

	dapl_count(link->ia, CM_REP_RX);
	dapl_link_receive(link, reply->private_data, MIN(reply->private_data_len, ACCEPT_DATA));
	if (!dapl_ia_is_iwarp(link->ia)) {
		if (ready_queue_pair(conn, &agreed))
			return false;
		if (reply->private_data_len >= ACCEPT_DATA + sizeof(struct farewell_offer))
			farewell_answer(&conn->farewell, link->ep,
					(const char *)reply->private_data + ACCEPT_DATA);
		if (rdma_establish(conn->id))
			return false;
		dapl_count(link->ia, CM_RTU_TX);
	}
	established(conn);
	return true;
}

static void rejected(struct dapl_link *link, const struct rdma_cm_event *event)
{
	const char *data = event->param.conn.private_data;
	size_t size = event->param.conn.private_data_len;

	if (link->active && size >= sizeof(reject_mark) &&
	    !memcmp(data, reject_mark, sizeof(reject_mark))) {
		dapl_count(link->ia, CM_USER_REJ_RX);
		dapl_link_receive(link, data + sizeof(reject_mark),
				  MIN(size - sizeof(reject_mark), REJECT_DATA));
		dapl_link_ended(link, DAT_CONNECTION_EVENT_PEER_REJECTED);
	} else if (link->active && !link->established &&
		   (event->status == REJECTED_NO_LISTENER || event->status == -ECONNREFUSED)) {
		dapl_link_refused(link);
	} else {
		dapl_count(link->ia, CM_ERR_REJ_RX);
		dapl_link_ended(link, DAT_CONNECTION_EVENT_BROKEN);
	}
}

/* The steps up to the request. False if the peer cannot be reached. */
static bool advance(struct conn *conn, const struct rdma_cm_event *event)
{
	const struct dapl_settings *settings = &conn->link->ia->settings;
	bool timed_out = event->status == -ETIMEDOUT;
	struct rdma_conn_param param;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
		return timed_out && conn->tries++ < settings->address_retries &&
		       !resolve_address(conn);
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		conn->tries = 0;
		return !rdma_resolve_route(conn->id, (int)settings->route_timeout_ms);
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return timed_out && conn->tries++ < settings->route_retries &&
		       !rdma_resolve_route(conn->id, (int)settings->route_timeout_ms);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		param = parameters(conn->link);
		dapl_count(conn->link->ia, CM_REQ_TX);
		return !rdma_connect(conn->id, &param);
	default:
		return false;
	}
}

static void handle(struct conn *conn, const struct rdma_cm_event *event)
{
	struct dapl_link *link = conn->link;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
	case RDMA_CM_EVENT_ESTABLISHED:
		if (!link->active) {
			dapl_count(link->ia, CM_RTU_RX);
			established(conn);
		} else if (!answered(conn, &event->param.conn)) {
			dapl_link_ended(link, DAT_CONNECTION_EVENT_BROKEN);
		}
		break;
	case RDMA_CM_EVENT_REJECTED:
		rejected(link, event);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		dapl_count(link->ia, CM_DREQ_RX);
		if (!link->established && !link->active && link->ep)
			established(conn); /* the peer's confirmation was lost */
		conn->connected = false;
		dapl_link_ended(link, farewell_is_missing(&conn->farewell, link->ep)
					      ? DAT_CONNECTION_EVENT_BROKEN
					      : DAT_CONNECTION_EVENT_DISCONNECTED);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		conn->connected = false;
		dapl_link_ended(link, DAT_CONNECTION_EVENT_BROKEN);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		if (!advance(conn, event))
			dapl_link_ended(link, link->active ? DAT_CONNECTION_EVENT_UNREACHABLE
							   : DAT_CONNECTION_EVENT_BROKEN);
	}
}

static bool is_listener(struct dapl_ia *ia, struct rdma_cm_id *id)
{
	return dapl_handle_type(id->context) != DAPL_HANDLE_FREED &&
	       ((struct dapl_object *)dapl_handle_object(id->context))->ia == ia;
}

static void readable(struct dapl_watch *watch)
{
	struct cma *cma = container_of(watch, struct cma, watch);
	struct rdma_cm_event *taken;

	for (int turn = 0; turn < EVENTS_AT_A_TURN && !rdma_get_cm_event(cma->channel, &taken);
	     turn++) {
		struct rdma_cm_event event = *taken;
		struct conn *conn = event.id->context;
		uint8_t data[UINT8_MAX];

		/* Copied and acknowledged first, since destroying its id would wait for that. */
		if (event.param.conn.private_data_len)
			event.param.conn.private_data = memcpy(data, event.param.conn.private_data,
							       event.param.conn.private_data_len);
		rdma_ack_cm_event(taken);
		dapl_log(DAPL_LOG_CM, "%s, with status %d", rdma_event_str(event.event),
			 event.status);
		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			requested(dapl_handle_object(event.listen_id->context), &event);
		else if (!conn || is_listener(cma->ia, event.id))
			continue;
		else if (conn->link)
			handle(conn, &event);
		else
			destroy(conn);
	}
}

/* A listener's context is its service point's handle. */
static int cma_listen(struct dapl_sp *sp, bool any)
{
	struct dapl_ia *ia = sp->object.ia;
	union rdma_address address = rdma_address_with_port(ia->address, port_of(sp->qualifier));
	struct rdma_cm_id *id;

	if (!any && !sp->qualifier)
		return -EINVAL;
	if (rdma_create_id(((struct cma *)ia->state)->channel, &id, sp->object.handle, RDMA_PS_TCP))
		return -errno;
	sp->state = id;
	if (rdma_bind_addr(id, &address.any) || rdma_listen(id, BACKLOG))
		return errno == EADDRNOTAVAIL ? -EADDRINUSE : -errno;
	if (any)
		sp->qualifier = ntohs(rdma_get_src_port(id));
	return 0;
}

static void cma_unlisten(struct dapl_sp *sp)
{
	rdma_destroy_id(sp->state);
}

static bool look_up(const char *name, int flags, union rdma_address *address)
{
	struct addrinfo *found, hints = { .ai_flags = flags,
					  .ai_socktype = SOCK_STREAM,
					  .ai_family = flags ? AF_UNSPEC : AF_INET };

	if (getaddrinfo(name, NULL, &hints, &found))
		return false;
	memcpy(address, found->ai_addr, rdma_address_size(found->ai_addr));
	freeaddrinfo(found);
	return true;
}

/* A name such as ib0 or eth2.5 is not put to the resolver, which can take long to say no. */
static bool looks_like_interface(const char *name)
{
	static const char *const prefixes[] = { "ib", "eth", "bond", "mlx", "en" };

	for (size_t index = 0; index < ARRAY_SIZE(prefixes); index++) {
		size_t length = strlen(prefixes[index]);

		if (!strncmp(name, prefixes[index], length) && name[length] &&
		    !name[length + strspn(name + length, "0123456789.pfos")])
			return true;
	}
	return false;
}

static int find_address(const char *name, union rdma_address *address, struct error *error)
{
	int rc = rdma_netdev_address(name, address, error);

	if (rc != -ENODEV)
		return rc;
	return look_up(name, looks_like_interface(name) ? AI_NUMERICHOST : 0, address) ||
			       look_up(name, AI_NUMERICHOST, address)
		       ? 0
		       : error_set(error, -EADDRNOTAVAIL,
				   "%s is not a network interface, an address or a host; cma needs "
				   "the IPoIB or RoCE interface of an adapter",
				   name);
}

static int cma_open(struct dapl_ia *ia, const char *device, UNUSED unsigned port,
		    struct error *error)
{
	struct cma *cma = ia->state = calloc(1, sizeof(*cma));
	char text[RDMA_ADDRESS_TEXT_MAX];
	struct rdma_cm_id *id;
	int rc;

	if (!cma)
		return error_set(error, -ENOMEM, "out of memory");
	cma->ia = ia;
	list_init(&cma->closing);
	rc = find_address(device, &ia->address, error);
	if (rc)
		return rc;
	cma->channel = rdma_create_event_channel();
	if (!cma->channel || rdma_create_id(cma->channel, &cma->anchor, NULL, RDMA_PS_TCP))
		return error_set(error, -ENODEV, "cannot open rdma_cm: %m; %s",
				 errno == ENODEV
					 ? "it needs an RDMA adapter and the rdma_ucm module"
					 : "see /dev/infiniband/rdma_cm");
	id = cma->anchor;
	if (rdma_bind_addr(id, &ia->address.any) || !id->verbs)
		return error_set(
			error, -EADDRNOTAVAIL,
			"%s (%s) is not the address of an RDMA adapter; cma needs an IPoIB "
			"or RoCE interface",
			device, rdma_address_format(&ia->address, text));
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IB)
		ia->settings.pkey = ntohs(id->route.addr.addr.ibaddr.pkey);
	rc = dapl_ia_open_port(ia, ibv_get_device_name(id->verbs->device), id->port_num, error);
	if (rc || ia->query_only)
		return rc;
	cma->watch = (struct dapl_watch){ cma->channel->fd, readable };
	if ((rc = rdma_set_nonblocking(cma->watch.fd)) ||
	    (rc = dapl_watch_start(&ia->loop, &cma->watch, EPOLLIN)))
		return error_set(error, rc, "cannot watch rdma_cm: %s", strerror(-rc));
	return 0;
}

static bool cma_is_busy(struct dapl_ia *ia)
{
	return !list_empty(&((struct cma *)ia->state)->closing);
}

static void cma_close(struct dapl_ia *ia)
{
	struct cma *cma = ia->state;

	if (!cma)
		return;
	list_for_each_safe (struct conn, conn, &cma->closing, closing)
		destroy(conn);
	if (cma->anchor)
		rdma_destroy_id(cma->anchor);
	if (cma->channel)
		rdma_destroy_event_channel(cma->channel);
	free(cma);
}

const struct dapl_manager dapl_manager = {
	.name = "CMA",
	.inline_bytes = 64,
	.request_data = REQUEST_DATA,
	.accept_data = ACCEPT_DATA,
	.reject_data = REJECT_DATA,
	.open = cma_open,
	.is_busy = cma_is_busy,
	.close = cma_close,
	.release_pz = farewell_release_pz,
	.listen = cma_listen,
	.unlisten = cma_unlisten,
	.connect = cma_connect,
	.accept = cma_accept,
	.reject = cma_reject,
	.release = cma_release,
};
