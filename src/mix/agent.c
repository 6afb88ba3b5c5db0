/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An agent's address, its listeners and its events. */
#include "mix/agent_private.h"
#include "rdma/cq.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
	BACKLOG = 1024,
	FIRST_CQ_SIZE = 256,
	EVENTS_AT_ONCE = 64,
};

static int bind_id(struct mix_agent *agent, union rdma_address address, struct rdma_cm_id **out)
{
	int rc;

	if (rdma_create_id(agent->events, out, NULL, RDMA_PS_TCP))
		return -ENOMEM;
	if (!rdma_bind_addr(*out, &address.any))
		return 0;
	rc = errno == EADDRINUSE || errno == EADDRNOTAVAIL ? -EADDRINUSE : -EIO;
	rdma_destroy_id(*out);
	*out = NULL;
	return rc;
}

static bool is_on(const struct rdma_cm_id *id, const struct rdma_port *port)
{
	return id->verbs && id->port_num == port->number &&
	       !strcmp(ibv_get_device_name(id->verbs->device), port->device);
}

/* Only rdma_cm knows which interface is which port's. */
static int find_address(struct mix_agent *agent, const struct rdma_port *port, struct error *error)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return error_set(error, -errno, "cannot list the interfaces: %s", strerror(errno));
	for (const struct ifaddrs *one = all; one && !agent->anchor; one = one->ifa_next) {
		union rdma_address address = { 0 };
		struct rdma_cm_id *id;

		if (!one->ifa_addr || one->ifa_addr->sa_family != AF_INET)
			continue;
		memcpy(&address, one->ifa_addr, sizeof(address.in));
		/* The loopback's own address leads to whichever adapter comes first. */
		if (address.in.sin_addr.s_addr == htonl(INADDR_LOOPBACK) ||
		    bind_id(agent, rdma_address_with_port(address, 0), &id))
			continue;
		if (is_on(id, port))
			agent->anchor = id;
		else
			rdma_destroy_id(id);
	}
	freeifaddrs(all);
	if (agent->anchor)
		return 0;
	return error_set(error, -EADDRNOTAVAIL,
			 "%s port %u has no IPv4 address; give its network interface one",
			 port->device, port->number);
}

static bool watch(struct mix_agent *agent, int fd)
{
	return !epoll_ctl(agent->epoll_fd, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ .events = EPOLLIN });
}

static int start(struct mix_agent *agent, const struct rdma_port *port, struct error *error)
{
	int rc;

	if (rdma_port_is_iwarp(port))
		return error_set(error, -ENODEV, "%s is an iWARP adapter, which needs cma",
				 port->device);
	agent->events = rdma_create_event_channel();
	if (!agent->events || rdma_set_nonblocking(agent->events->fd))
		return error_set(error, -ENODEV, "cannot open rdma_cm: %s", strerror(errno));
	rc = find_address(agent, port, error);
	if (rc)
		return rc;
	if (!(agent->pd = ibv_alloc_pd(agent->anchor->verbs)) ||
	    !(agent->cq = mix_cq_create(agent->anchor->verbs, FIRST_CQ_SIZE)) ||
	    ibv_req_notify_cq(agent->cq, 0))
		return rdma_pinning_failed(error, "create a completion queue");
	if ((agent->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    (agent->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
	    !watch(agent, agent->events->fd) || !watch(agent, agent->cq->channel->fd) ||
	    !watch(agent, agent->timer_fd))
		return error_set(error, -errno, "cannot watch rdma_cm: %s", strerror(errno));
	return 0;
}

int mix_agent_open(struct mix_agent **out, const struct rdma_port *port,
		   const struct mix_agent_config *config, struct error *error)
{
	struct mix_agent *agent = malloc(sizeof(*agent));
	int rc;

	if (!agent)
		return error_set(error, -ENOMEM, "out of memory");
	*agent = (struct mix_agent){ .config = *config, .epoll_fd = -1, .timer_fd = -1 };
	list_init(&agent->order);
	list_init(&agent->failed);
	rc = start(agent, port, error);
	if (rc)
		mix_agent_close(agent);
	else
		*out = agent;
	return rc;
}

void mix_agent_close(struct mix_agent *agent)
{
	if (!agent)
		return;
	list_for_each_safe (struct mix_call, call, &agent->order, link)
		mix_call_destroy(call);
	mix_agent_unlisten_all(agent);
	map_clear(&agent->calls);
	if (agent->timer_fd >= 0)
		close(agent->timer_fd);
	if (agent->epoll_fd >= 0)
		close(agent->epoll_fd);
	mix_cq_destroy(agent->cq);
	if (agent->pd)
		ibv_dealloc_pd(agent->pd);
	if (agent->anchor)
		rdma_destroy_id(agent->anchor);
	if (agent->events)
		rdma_destroy_event_channel(agent->events);
	free(agent);
}

union rdma_address mix_agent_address(const struct mix_agent *agent)
{
	return rdma_address_with_port(
		(union rdma_address){ .in = agent->anchor->route.addr.src_sin }, 0);
}

int mix_agent_fd(const struct mix_agent *agent)
{
	return agent->epoll_fd;
}

bool mix_agent_is_busy(const struct mix_agent *agent)
{
	return agent->leaving;
}

size_t mix_agent_listeners(const struct mix_agent *agent)
{
	return agent->listeners.count;
}

int mix_agent_listen(struct mix_agent *agent, uint64_t *qualifier, bool any)
{
	uint16_t port = any ? 0 : mix_port_of(*qualifier);
	struct rdma_cm_id *id;
	int rc;

	if (agent->listeners.count >= agent->config.listeners_max)
		return -EDQUOT;
	rc = bind_id(agent, rdma_address_with_port(mix_agent_address(agent), port), &id);
	if (rc)
		return rc;
	if (any)
		*qualifier = ntohs(rdma_get_src_port(id));
	id->context = (void *)(uintptr_t)*qualifier;
	rc = rdma_listen(id, BACKLOG) ? -errno : map_put_pointer(&agent->listeners, *qualifier, id);
	if (rc)
		rdma_destroy_id(id);
	return rc;
}

void mix_agent_unlisten(struct mix_agent *agent, uint64_t qualifier)
{
	struct rdma_cm_id *id = map_get_pointer(&agent->listeners, qualifier);

	if (map_remove(&agent->listeners, qualifier))
		rdma_destroy_id(id);
}

void mix_agent_unlisten_all(struct mix_agent *agent)
{
	map_for_each (entry, &agent->listeners)
		rdma_destroy_id((struct rdma_cm_id *)entry->value);
	map_clear(&agent->listeners);
}

void mix_agent_set_timer(struct mix_agent *agent, bool at_once)
{
	struct itimerspec when = { .it_value = { .tv_sec = agent->calls.count ? MIX_TICK_S : 0 } };

	if (at_once)
		when.it_value = (struct timespec){ .tv_nsec = 1 };
	timerfd_settime(agent->timer_fd, 0, &when, NULL);
}

/* A requester starts its private data with the magic number, which keeps other protocols out. */
static bool is_ours(const struct rdma_cm_event *event)
{
	const __be32 magic = htonl(MIX_WIRE_MAGIC);

	return event->param.conn.private_data_len >= sizeof(magic) &&
	       !memcmp(event->param.conn.private_data, &magic, sizeof(magic));
}

static bool take_event(struct mix_agent *agent)
{
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;
	bool is_request;

	if (rdma_get_cm_event(agent->events, &event))
		return false;
	id = event->id;
	type = event->event;
	is_request = type == RDMA_CM_EVENT_CONNECT_REQUEST && is_ours(event);
	rdma_ack_cm_event(event);
	if (is_request) {
		mix_call_answer(agent, id, (uintptr_t)id->context);
	} else if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		rdma_reject(id, NULL, 0);
		rdma_destroy_id(id);
	} else if (id != agent->anchor &&
		   map_get_pointer(&agent->listeners, (uintptr_t)id->context) != id) {
		mix_call_event(id->context, type);
	}
	return true;
}

void mix_agent_work(struct mix_agent *agent)
{
	uint64_t expiries;

	if (rdma_cq_take_event(agent->cq->channel))
		ibv_req_notify_cq(agent->cq, 0);
	mix_calls_poll(agent);
	for (int count = 0; count < EVENTS_AT_ONCE && take_event(agent); count++)
		;
	if (read(agent->timer_fd, &expiries, sizeof(expiries)) > 0) {
		if (list_empty(&agent->failed))
			mix_calls_tick(agent);
		mix_agent_set_timer(agent, false);
	}
	mix_calls_report_failures(agent);
}
