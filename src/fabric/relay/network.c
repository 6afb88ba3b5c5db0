/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A libfabric provider: its addresses, its listener, and the making and losing of connections. */
#include "base/clock.h"
#include "fabric/relay/link_private.h"
#include "fabric/watch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define API_VERSION FI_VERSION(1, 9)

enum {
	LINGER_MS = 500,
	CONNECTION_DATA_MAX = 256,
};

struct event *network_watch(struct network *network, struct fid *queue, event_callback_fn ready)
{
	int fd;

	return fi_control(queue, FI_GETWAIT, &fd)
		       ? NULL
		       : watch_start(network->events, fd, ready, network);
}

/* An event may outlive its endpoint. */
static struct link *find_link(struct network *network, const struct fid *endpoint)
{
	list_for_each (struct link, link, &network->links, link) {
		if (&link->endpoint->fid == endpoint)
			return link;
	}
	return NULL;
}

static void accept_link(struct network *network, struct fi_info *info)
{
	struct link *link;

	if (link_open(network, info, &link))
		fi_reject(network->listener, info->handle, NULL, 0);
	else if (fi_accept(link->endpoint, NULL, 0))
		link_close(link);
	else
		network->accept(network->context, link);
	fi_freeinfo(info);
}

static bool take_event(struct network *network)
{
	union {
		struct fi_eq_cm_entry entry;
		char room[sizeof(struct fi_eq_cm_entry) + CONNECTION_DATA_MAX];
	} event;
	struct fi_eq_err_entry failed = { 0 };
	struct link *link;
	uint32_t type;
	ssize_t rc = fi_eq_read(network->queue, &type, &event, sizeof(event), 0);

	if (rc == -FI_EAVAIL && fi_eq_readerr(network->queue, &failed, 0) > 0) {
		link = find_link(network, failed.fid);
		if (link)
			link_fail(link, fi_strerror(abs(failed.err)));
		return true;
	}
	if (rc < 0)
		return false;
	if (type == FI_CONNREQ) {
		accept_link(network, event.entry.info);
		return true;
	}
	link = find_link(network, event.entry.fid);
	if (link && type == FI_CONNECTED)
		link->connected = true;
	if (link && type == FI_SHUTDOWN) {
		/* Its last words may say why. */
		while (link_poll(link))
			;
		link_fail(link, "the connection was closed");
	}
	return true;
}

static void on_queue_ready(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	while (take_event(context))
		;
}

bool network_poll(struct network *network)
{
	bool worked = false;

	list_for_each (struct link, link, &network->links, link)
		worked |= link->connected && link_poll(link);
	return worked;
}

void network_flush(struct network *network)
{
	list_for_each (struct link, link, &network->links, link)
		link_flush(link);
}

bool network_can_sleep(struct network *network)
{
	list_for_each (struct link, link, &network->links, link) {
		if (*link->failure ||
		    (link->connected &&
		     fi_trywait(network->fabric, &(struct fid *){ &link->completions->fid }, 1)))
			return false;
	}
	if (!fi_trywait(network->fabric, &(struct fid *){ &network->queue->fid }, 1))
		return true;
	take_event(network);
	return false;
}

void network_tick(struct network *network, uint64_t now_ms)
{
	/* If this process was the one that stalled, the others' heartbeats are waiting. */
	network_poll(network);
	list_for_each (struct link, link, &network->links, link) {
		if (now_ms > link->heard_ms + LINK_SILENCE_MS)
			link_fail(link, "it does not answer");
		else if (link->trusted)
			link_send(link, (struct frame){ .type = FRAME_HEARTBEAT }, NULL);
	}
}

void network_linger(struct network *network)
{
	uint64_t deadline_ms = clock_now_ms() + LINGER_MS;

	list_for_each (struct link, link, &network->links, link) {
		while (link->connected && !*link->failure && clock_now_ms() < deadline_ms &&
		       (link->sends_posted || !list_empty(&link->unsent))) {
			link_flush(link);
			link_poll(link);
		}
	}
}

struct link *link_connect(struct network *network, struct error *error)
{
	struct link *link = NULL;
	int rc = link_open(network, network->info, &link)
			 ?: fi_connect(link->endpoint, network->info->dest_addr, NULL, 0);

	if (!rc)
		return link;
	link_close(link);
	error_set(error, rc, "%s", fi_strerror(-rc));
	return NULL;
}

struct endpoint_name {
	char host[256], port[8];
};

static int parse_address(const char *address, bool listens, struct endpoint_name *name,
			 struct error *error)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	size_t length = colon ? (size_t)(colon - address) : 0, digits = strspn(port, "0123456789");
	unsigned long number = strtoul(port, NULL, 10);
	bool bracketed = length >= 2 && address[0] == '[' && address[length - 1] == ']';

	if (!digits || port[digits] || number > UINT16_MAX || (!number && !listens) ||
	    length >= sizeof(name->host) || (!bracketed && memchr(address, ':', length)))
		return error_set(
			error, -EINVAL,
			"'%s' is not ADDRESS:PORT, such as 10.0.0.1:7400 or [fd00::1]:7400",
			address);
	snprintf(name->port, sizeof(name->port), "%lu", number);
	snprintf(name->host, sizeof(name->host), "%.*s", (int)length - 2 * bracketed,
		 address + bracketed);
	if (!*name->host)
		strcpy(name->host, "127.0.0.1");
	return 0;
}

/* Here, and not in libfabric, which takes a name that it cannot resolve for none at all. */
static int resolve(struct endpoint_name *name, struct error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found, *chosen;
	int rc = getaddrinfo(name->host, NULL, &hints, &found);

	if (rc)
		return error_set(error, -ENOENT, "cannot find the address of %s: %s", name->host,
				 gai_strerror(rc));
	for (chosen = found; chosen->ai_family != AF_INET && chosen->ai_next;)
		chosen = chosen->ai_next;
	getnameinfo(chosen->ai_addr, chosen->ai_addrlen, name->host, sizeof(name->host), NULL, 0,
		    NI_NUMERICHOST);
	freeaddrinfo(found);
	return 0;
}

static int find_provider(struct network *network, const char *provider,
			 const struct endpoint_name *name, struct error *error)
{
	struct fi_info *hints = fi_allocinfo();
	int rc;

	if (!hints)
		return error_set(error, -ENOMEM, "out of memory");
	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->fabric_attr->prov_name = strdup(provider);
	rc = fi_getinfo(API_VERSION, name->host, name->port, network->accept ? FI_SOURCE : 0, hints,
			&network->info);
	fi_freeinfo(hints);
	if (rc)
		return error_set(error, rc,
				 "libfabric has no provider '%s' with connected endpoints for %s; "
				 "'fi_info -t FI_EP_MSG' lists those that it has",
				 provider, name->host);
	return 0;
}

static int start_listening(struct network *network, struct endpoint_name *name)
{
	struct sockaddr_storage bound;
	size_t size = sizeof(bound);
	int rc = fi_passive_ep(network->fabric, network->info, &network->listener, NULL);

	rc = rc ?: fi_pep_bind(network->listener, &network->queue->fid, 0);
	rc = rc ?: fi_listen(network->listener);
	rc = rc ?: fi_getname(&network->listener->fid, &bound, &size);
	if (!rc)
		getnameinfo((struct sockaddr *)&bound, (socklen_t)size, name->host,
			    sizeof(name->host), name->port, sizeof(name->port),
			    NI_NUMERICHOST | NI_NUMERICSERV);
	return rc;
}

static int start(struct network *network, const char *provider, const char *address,
		 struct error *error)
{
	struct fi_eq_attr attributes = { .wait_obj = FI_WAIT_FD };
	struct endpoint_name name;
	int rc = parse_address(address, network->accept, &name, error);

	rc = rc ?: resolve(&name, error) ?: find_provider(network, provider, &name, error);
	if (rc)
		return rc;
	rc = fi_fabric(network->info->fabric_attr, &network->fabric, NULL);
	rc = rc ?: fi_eq_open(network->fabric, &attributes, &network->queue, NULL);
	if (!rc)
		network->queue_ready = network_watch(network, &network->queue->fid, on_queue_ready);
	if (!network->queue_ready)
		return error_set(error, -EIO, "cannot start libfabric's provider '%s': %s",
				 provider, fi_strerror(-rc ?: FI_ENOSYS));
	rc = network->accept ? start_listening(network, &name) : 0;
	if (rc)
		return error_set(error, rc, "cannot listen on %s: %s", address, fi_strerror(-rc));
	snprintf(network->address, sizeof(network->address),
		 strchr(name.host, ':') ? "[%s]:%s" : "%s:%s", name.host, name.port);
	return 0;
}

int network_open(struct event_base *events, const char *provider, const char *address,
		 link_accept_fn *accept, void *context, struct network **opened,
		 struct error *error)
{
	struct network *network = malloc(sizeof(*network));
	int rc;

	if (!network)
		return error_set(error, -ENOMEM, "out of memory");
	*network = (struct network){ .events = events, .accept = accept, .context = context };
	list_init(&network->links);
	rc = start(network, provider, address, error);
	if (rc)
		network_close(network);
	else
		*opened = network;
	return rc;
}

const char *network_address(const struct network *network)
{
	return network->address;
}

void network_close(struct network *network)
{
	if (!network)
		return;
	if (network->queue_ready)
		event_free(network->queue_ready);
	network_release(network->listener);
	network_release(network->queue);
	network_release(network->fabric);
	fi_freeinfo(network->info);
	free(network);
}
