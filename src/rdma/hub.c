/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making and ending links, and waiting for their events. */
#include "ib/cm.h"
#include "rdma/cq.h"
#include "rdma/hub_private.h"
#include "rdma/port.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	BACKLOG = 1024,
	EVENT_BATCH = 32,
	PRIVATE_DATA_MAX = 256,
	/* Privileged ports, clear of those on which Lustre listens. */
	SOURCE_PORT_FIRST = 512,
	SOURCE_PORT_COUNT = 448,
};

static int take_address(struct rdma_hub *hub, bool listens, struct error *error)
{
	char text[INET_ADDRSTRLEN];

	inet_ntop(AF_INET, &hub->address.sin_addr, text, sizeof(text));
	hub->events = rdma_create_event_channel();
	if (!hub->events)
		return error_set(error, -ENODEV,
				 "this host has no RDMA adapter, or rdma_ucm is not loaded");
	if (rdma_create_id(hub->events, &hub->id, NULL, RDMA_PS_TCP))
		return error_set(error, -errno, "cannot use rdma_cm: %m");
	if (rdma_bind_addr(hub->id, (struct sockaddr *)&hub->address) && errno != ENODEV &&
	    errno != EADDRNOTAVAIL)
		return error_set(error, -errno, "cannot take rdma_cm port %u on %s: %m",
				 ntohs(hub->address.sin_port), text);
	if (!hub->id->verbs)
		return error_set(error, -ENODEV, "no RDMA adapter of this host has the address %s",
				 text);
	if (listens && rdma_listen(hub->id, BACKLOG))
		return error_set(error, -errno, "cannot listen on rdma_cm port %u of %s: %m",
				 ntohs(hub->address.sin_port), text);
	return 0;
}

int rdma_hub_open(struct rdma_hub **out, const struct sockaddr_in *address, bool listens,
		  const struct rdma_hub_handlers *handlers, void *context, struct error *error)
{
	struct rdma_hub *hub = calloc(1, sizeof(*hub));
	int rc;

	if (!hub)
		return error_set(error, -ENOMEM, "out of memory");
	hub->handlers = handlers;
	hub->context = context;
	hub->address = *address;
	list_init(&hub->awake);
	list_init(&hub->closed);
	rc = take_address(hub, listens, error);
	if (rc)
		goto err_close;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): error_set() returns its code */
	hub->domain.pd = ibv_alloc_pd(hub->id->verbs);
	hub->completions = ibv_create_comp_channel(hub->id->verbs);
	if (!hub->domain.pd || !hub->completions || rdma_set_nonblocking(hub->events->fd) ||
	    rdma_set_nonblocking(hub->completions->fd)) {
		rc = error_set(error, -EIO, "cannot prepare the adapter: %m");
		goto err_close;
	}
	*out = hub;
	return 0;

err_close:
	rdma_hub_close(hub);
	return rc;
}

static void free_closed(struct rdma_hub *hub)
{
	list_for_each_safe (struct rdma_link, link, &hub->closed, link)
		hub_link_free(link);
	list_init(&hub->closed);
}

void rdma_hub_close(struct rdma_hub *hub)
{
	if (!hub)
		return;
	assert(!hub->link_count);
	free_closed(hub);
	rdma_regions_clear(&hub->domain);
	if (hub->completions)
		ibv_destroy_comp_channel(hub->completions);
	if (hub->domain.pd)
		ibv_dealloc_pd(hub->domain.pd);
	if (hub->id)
		rdma_destroy_id(hub->id);
	if (hub->events)
		rdma_destroy_event_channel(hub->events);
	free(hub);
}

struct rdma_domain *rdma_hub_domain(struct rdma_hub *hub)
{
	return &hub->domain;
}

/* Consumes the id, even on failure. */
static struct rdma_link *link_new(struct rdma_hub *hub, struct rdma_cm_id *id,
				  enum link_state state)
{
	struct rdma_link *link = calloc(1, sizeof(*link));

	if (!link) {
		rdma_destroy_id(id);
		return NULL;
	}
	list_init(&link->link);
	link->hub = hub;
	link->state = state;
	link->id = id;
	id->context = link;
	hub->link_count++;
	return link;
}

static void configure(struct rdma_link *link, const struct rdma_link_config *config)
{
	assert(config->greeting_size <= sizeof(link->greeting));
	link->config = *config;
	memcpy(link->greeting, config->greeting, config->greeting_size);
}

static struct rdma_conn_param parameters_of(const struct rdma_link *link)
{
	return (struct rdma_conn_param){ .private_data = link->greeting,
					 .private_data_len = link->config.greeting_size,
					 .flow_control = 1,
					 .retry_count = link->config.retries,
					 .rnr_retry_count = link->config.rnr_retries };
}

static int bind_source(struct rdma_hub *hub, struct rdma_cm_id *id, bool privileged)
{
	struct sockaddr_in source = hub->address;

	for (int i = 0; privileged && !hub->lacks_privilege && i < SOURCE_PORT_COUNT; i++) {
		source.sin_port =
			htons(SOURCE_PORT_FIRST + hub->next_source_port++ % SOURCE_PORT_COUNT);
		if (!rdma_bind_addr(id, (struct sockaddr *)&source))
			return 0;
		hub->lacks_privilege = errno == EACCES;
	}
	source.sin_port = 0;
	return rdma_bind_addr(id, (struct sockaddr *)&source);
}

int rdma_link_dial(struct rdma_link **out, struct rdma_hub *hub, const struct sockaddr_in *address,
		   const struct rdma_link_config *config, struct error *error)
{
	struct sockaddr_in target = *address;
	struct rdma_link *link;
	struct rdma_cm_id *id;
	int rc;

	if (rdma_create_id(hub->events, &id, NULL, RDMA_PS_TCP))
		return error_set(error, -errno, "cannot use rdma_cm: %m");
	link = link_new(hub, id, LINK_RESOLVING);
	if (!link)
		return error_set(error, -ENOMEM, "out of memory");
	configure(link, config);
	if (bind_source(hub, id, config->privileged_port) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&target,
			      (int)config->resolve_timeout_ms)) {
		rc = error_set(error, -errno, "cannot resolve its address: %m");
		rdma_link_close(link);
		return rc;
	}
	*out = link;
	return 0;
}

int rdma_link_accept(struct rdma_link *link, const struct rdma_link_config *config,
		     struct error *error)
{
	struct rdma_conn_param parameters;
	int rc;

	configure(link, config);
	parameters = parameters_of(link);
	rc = hub_link_equip(link, error);
	if (!rc && rdma_accept(link->id, &parameters))
		return error_set(error, -errno, "cannot accept the connection: %m");
	return rc;
}

void rdma_link_refuse(struct rdma_link *link, const void *refusal, uint8_t size)
{
	rdma_reject(link->id, refusal, size);
	rdma_link_close(link);
}

struct sockaddr_in rdma_link_peer(const struct rdma_link *link)
{
	return link->id->route.addr.dst_sin;
}

static void fail(struct rdma_link *link, int status, const char *cause)
{
	hub_link_fail(link, (struct rdma_failure){ .status = status, .cause = cause });
}

static void call(struct rdma_link *link)
{
	struct rdma_conn_param parameters = parameters_of(link);
	struct error error;
	int rc = hub_link_equip(link, &error);

	link->state = LINK_CALLING;
	if (!rc && rdma_connect(link->id, &parameters))
		rc = error_set(&error, -errno, "cannot connect: %m");
	if (rc)
		fail(link, rc, error.message);
}

static void refused(struct rdma_link *link, int reason, const void *data, size_t size)
{
	struct rdma_failure failure = { .status = -ECONNREFUSED, .cause = "nothing listens there" };

	/* iWARP gives an errno for a reason. */
	if (reason == IB_CM_REJ_CONSUMER || (reason < 0 && size)) {
		failure.refusal = data;
		failure.refusal_size = size;
	}
	if (failure.refusal ||
	    (reason != IB_CM_REJ_INVALID_SERVICE_ID && reason != -ECONNREFUSED)) {
		failure.status = -ECONNABORTED;
		failure.cause = "it refused the connection";
	}
	hub_link_fail(link, failure);
}

static void handle_event(struct rdma_link *link, const struct rdma_cm_event *event,
			 const void *data)
{
	size_t size = event->param.conn.private_data_len;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (rdma_resolve_route(link->id, (int)link->config.resolve_timeout_ms))
			fail(link, -errno, "cannot ask for a path; is the port active?");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		call(link);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		hub_link_wake(link);
		hub_link_establish(link, data, size);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		fail(link, -EHOSTUNREACH,
		     "no adapter answers to that address; check it, and that both ports are "
		     "active");
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		fail(link, -EHOSTUNREACH,
		     "there is no path to it; check the links, the partition and the subnet "
		     "manager");
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		fail(link, -EHOSTUNREACH,
		     "its adapter does not answer; a link or the host may be down");
		break;
	case RDMA_CM_EVENT_REJECTED:
		refused(link, event->status, data, size);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		while (hub_link_poll(link))
			;
		fail(link, -ECONNRESET, "it closed the connection");
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		fail(link, -ENODEV, "the adapter was removed");
		break;
	default:
		break;
	}
}

static bool read_event(struct rdma_hub *hub)
{
	uint8_t data[PRIVATE_DATA_MAX] = { 0 };
	struct rdma_cm_event *original, event;
	struct rdma_link *link;

	if (rdma_get_cm_event(hub->events, &original))
		return false;
	/* An id cannot be destroyed while one of its events is unacknowledged. */
	event = *original;
	if (event.param.conn.private_data)
		memcpy(data, event.param.conn.private_data, event.param.conn.private_data_len);
	rdma_ack_cm_event(original);
	if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		link = link_new(hub, event.id, LINK_ACCEPTING);
		if (link)
			hub->handlers->called(hub->context, link, data,
					      event.param.conn.private_data_len);
		return true;
	}
	link = event.id->context;
	if (link && link->state < LINK_FAILED)
		handle_event(link, &event, data);
	return true;
}

static bool read_notification(struct rdma_hub *hub)
{
	struct ibv_cq *cq = rdma_cq_take_event(hub->completions);

	if (cq)
		hub_link_wake(cq->cq_context);
	return cq;
}

int rdma_hub_fd(const struct rdma_hub *hub, unsigned index)
{
	return index ? hub->completions->fd : hub->events->fd;
}

void rdma_hub_read(struct rdma_hub *hub, unsigned index)
{
	/* With one link, a second read could only come back empty. */
	unsigned batch = index ? MIN(MAX(hub->link_count, 1), EVENT_BATCH) : EVENT_BATCH;

	while (batch-- && (index ? read_notification(hub) : read_event(hub)))
		;
}

static bool visit_awake(struct rdma_hub *hub, bool arm)
{
	struct list round = LIST_INITIALIZER(round);
	bool found = false;

	/* A handler may close any link, which takes it off either list. */
	list_splice(&round, &hub->awake);
	for (struct rdma_link *link; (link = list_first(&round, struct rdma_link, link));) {
		list_remove(&link->link);
		if (arm)
			ibv_req_notify_cq(link->cq, 0);
		else
			hub_link_wake(link);
		if (hub_link_poll(link)) {
			hub_link_wake(link);
			found = true;
		}
	}
	free_closed(hub);
	return found;
}

bool rdma_hub_poll(struct rdma_hub *hub)
{
	return visit_awake(hub, false);
}

bool rdma_hub_arm(struct rdma_hub *hub)
{
	return visit_awake(hub, true);
}
