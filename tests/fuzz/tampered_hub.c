/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each message arrives in an allocation of its own size, which lasts until it is reposted. A write
 * lands only where an adapter would allow it, so memory that is freed while registered shows.
 */
#include "tampered_hub.h"

#include "base/list.h"
#include "rdma/host.h"
#include "rdma/hub.h"

#include <errno.h>

struct event {
	struct list link;
	enum event_type {
		CALLED,
		ESTABLISHED,
		RECEIVED,
		SENT,
		REFUSED,
		BROKEN,
	} type;
	void *token;
	size_t size;
	_Alignas(uint64_t) char bytes[];
};

struct rdma_hub {
	struct list link, links;
	struct sockaddr_in address;
	bool listens;
	const struct rdma_hub_handlers *handlers;
	void *context;
	struct rdma_domain domain;
	struct ibv_pd pd;
};

struct rdma_link {
	struct list link, events, lent;
	struct rdma_hub *hub;
	struct rdma_link *far;
	struct rdma_link_config config;
	bool dialed, up, failed, closed;
	unsigned sending, writes_left;
	void *outgoing;
};

struct registration {
	struct list link;
	struct ibv_mr mr;
	unsigned access;
};

static struct list hubs = LIST_INITIALIZER(hubs), registrations = LIST_INITIALIZER(registrations);
static uint32_t last_key;

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	check(memory);
	return memory;
}

int host_adapter_at(uint32_t address UNUSED)
{
	return 0;
}

int host_adapter_address(int adapter UNUSED, uint32_t *address UNUSED, struct error *error)
{
	return error_set(error, -ENODEV, "there is no adapter");
}

WRAPPER(ibv_reg_mr_iova2, struct ibv_mr *, struct ibv_pd *pd, void *start, size_t length,
	uint64_t iova UNUSED, unsigned access)
{
	struct registration *added = allocate(sizeof(*added));

	added->mr = (struct ibv_mr){ .pd = pd, .addr = start, .length = length };
	added->mr.lkey = added->mr.rkey = ++last_key;
	added->access = access;
	list_append(&registrations, &added->link);
	return &added->mr;
}

WRAPPER(ibv_reg_mr, struct ibv_mr *, struct ibv_pd *pd, void *start, size_t length, int access)
{
	return wrapped_ibv_reg_mr_iova2(pd, start, length, 0, access);
}

WRAPPER(ibv_dereg_mr, int, struct ibv_mr *mr)
{
	struct registration *registration = container_of(mr, struct registration, mr);

	list_remove(&registration->link);
	free(registration);
	return 0;
}

static bool may_touch(const struct rdma_hub *hub, uint32_t key, uint64_t address, size_t length,
		      unsigned access)
{
	list_for_each (struct registration, known, &registrations, link) {
		uint64_t offset = address - (uintptr_t)known->mr.addr;

		if (known->mr.rkey == key)
			return known->mr.pd == &hub->pd && !(access & ~known->access) &&
			       offset <= known->mr.length && length <= known->mr.length - offset;
	}
	return false;
}

static struct event *post(struct rdma_link *link, enum event_type type, const void *bytes,
			  size_t size)
{
	struct event *event = allocate(sizeof(*event) + size);

	*event = (struct event){ .type = type, .size = size };
	if (size)
		memcpy(event->bytes, bytes, size);
	list_append(&link->events, &event->link);
	return event;
}

/* rdma_cm neither loses nor repeats private data. */
static void greet(struct rdma_link *link, enum event_type type, const void *greeting, size_t size)
{
	char copy[TAMPER_MESSAGE_MAX] = { 0 };

	if (size)
		memcpy(copy, greeting, size);
	tamper(0, copy, &size);
	if (link->far)
		post(link->far, type, copy, size);
}

static void cut(struct rdma_link *link)
{
	if (!link->far)
		return;
	post(link, BROKEN, NULL, 0);
	post(link->far, BROKEN, NULL, 0);
	link->far->far = NULL;
	link->far = NULL;
}

static struct rdma_link *add_link(struct rdma_hub *hub)
{
	struct rdma_link *link = allocate(sizeof(*link));

	link->hub = hub;
	list_init(&link->events);
	list_init(&link->lent);
	list_append(&hub->links, &link->link);
	return link;
}

static void configure(struct rdma_link *link, const struct rdma_link_config *config)
{
	link->config = *config;
	link->outgoing = allocate(config->message_size);
}

int rdma_link_dial(struct rdma_link **out, struct rdma_hub *hub, const struct sockaddr_in *address,
		   const struct rdma_link_config *config, struct error *error UNUSED)
{
	struct rdma_link *link = *out = add_link(hub);

	link->dialed = true;
	configure(link, config);
	list_for_each (struct rdma_hub, other, &hubs, link) {
		if (other->listens && !memcmp(&other->address, address, sizeof(*address))) {
			link->far = add_link(other);
			link->far->far = link;
			greet(link, CALLED, config->greeting, config->greeting_size);
			return 0;
		}
	}
	post(link, REFUSED, NULL, 0);
	return 0;
}

int rdma_link_accept(struct rdma_link *link, const struct rdma_link_config *config,
		     struct error *error UNUSED)
{
	configure(link, config);
	greet(link, ESTABLISHED, config->greeting, config->greeting_size);
	post(link, ESTABLISHED, NULL, 0);
	return 0;
}

void rdma_link_refuse(struct rdma_link *link, const void *refusal, uint8_t size)
{
	greet(link, REFUSED, refusal, size);
	rdma_link_close(link);
}

void rdma_link_close(struct rdma_link *link)
{
	if (!link)
		return;
	check(!link->closed);
	link->closed = true;
	cut(link);
}

struct sockaddr_in rdma_link_peer(const struct rdma_link *link UNUSED)
{
	return (struct sockaddr_in){ .sin_family = AF_INET };
}

void rdma_link_repost(struct rdma_link *link, void *buffer)
{
	struct event *event = (void *)((char *)buffer - offsetof(struct event, bytes));

	link->config.receives++;
	list_remove(&event->link);
	free(event);
}

void *rdma_link_begin(struct rdma_link *link, bool writes)
{
	if (!link->up || link->failed || link->closed || link->sending == link->config.sends)
		return NULL;
	link->writes_left = writes ? 2 * RDMA_PIECES_MAX : 0;
	return link->outgoing;
}

void rdma_link_write(struct rdma_link *link, struct span *source, uint32_t lkey, uint64_t address,
		     uint32_t rkey, size_t length)
{
	struct span part = span_slice(*source, 0, MIN(length, source->length));

	*source = span_slice(*source, part.length, source->length - part.length);
	for (struct iovec piece; span_next(&part, &piece); address += piece.iov_len) {
		check(link->writes_left--);
		check(may_touch(link->hub, lkey, (uintptr_t)piece.iov_base, piece.iov_len, 0));
		if (link->far && may_touch(link->far->hub, rkey, address, piece.iov_len,
					   IBV_ACCESS_REMOTE_WRITE))
			memmove((void *)(uintptr_t)address, piece.iov_base, piece.iov_len);
		else
			cut(link);
	}
}

void rdma_link_send(struct rdma_link *link, size_t size, void *token)
{
	void *message = link->outgoing;

	check(size <= link->config.message_size);
	for (unsigned copies = tamper(tampered_hub_kind(message, link->dialed), message, &size);
	     copies && link->far; copies--)
		post(link->far, RECEIVED, message, size);
	link->sending++;
	post(link, SENT, NULL, 0)->token = token;
}

static void fail(struct rdma_link *link, const struct event *event)
{
	const struct rdma_failure failure = {
		.status = event->type == REFUSED ? -ECONNREFUSED : -ECONNRESET,
		.stage = link->up ? RDMA_STAGE_TRANSFER : RDMA_STAGE_CONNECT,
		.cause = "the link failed",
		.refusal = event->size ? event->bytes : NULL,
		.refusal_size = event->size,
	};

	link->failed = true;
	link->hub->handlers->failed(link->config.owner, &failure);
}

static void handle(struct rdma_link *link, struct event *event)
{
	const struct rdma_hub_handlers *handlers = link->hub->handlers;

	list_remove(&event->link);
	switch (event->type) {
	case RECEIVED:
		link->config.receives--;
		list_append(&link->lent, &event->link);
		handlers->received(link->config.owner, event->bytes, event->size);
		return;
	case CALLED:
		handlers->called(link->hub->context, link, event->bytes, event->size);
		break;
	case ESTABLISHED:
		link->up = true;
		handlers->established(link->config.owner, event->bytes, event->size);
		break;
	case SENT:
		link->sending--;
		handlers->sent(link->config.owner, event->token);
		break;
	default:
		fail(link, event);
	}
	free(event);
}

static void free_closed_links(struct rdma_hub *hub)
{
	list_for_each_safe (struct rdma_link, link, &hub->links, link) {
		if (!link->closed)
			continue;
		list_splice(&link->events, &link->lent);
		list_for_each_safe (struct event, event, &link->events, link)
			free(event);
		list_remove(&link->link);
		free(link->outgoing);
		free(link);
	}
}

bool rdma_hub_poll(struct rdma_hub *hub)
{
	bool found = false;
	struct event *event;

	list_for_each (struct rdma_link, link, &hub->links, link) {
		while (!link->failed && !link->closed &&
		       (event = list_first(&link->events, struct event, link)) &&
		       (event->type != RECEIVED || link->config.receives)) {
			handle(link, event);
			found = true;
		}
	}
	free_closed_links(hub);
	return found;
}

bool rdma_hub_arm(struct rdma_hub *hub)
{
	return rdma_hub_poll(hub);
}

void rdma_hub_read(struct rdma_hub *hub, unsigned index UNUSED)
{
	rdma_hub_poll(hub);
}

int rdma_hub_fd(const struct rdma_hub *hub UNUSED, unsigned index UNUSED)
{
	return -1;
}

struct rdma_domain *rdma_hub_domain(struct rdma_hub *hub)
{
	return &hub->domain;
}

int rdma_hub_open(struct rdma_hub **out, const struct sockaddr_in *address, bool listens,
		  const struct rdma_hub_handlers *handlers, void *context,
		  struct error *error UNUSED)
{
	struct rdma_hub *hub = *out = allocate(sizeof(*hub));

	*hub = (struct rdma_hub){ .address = *address,
				  .listens = listens,
				  .handlers = handlers,
				  .context = context,
				  .domain.pd = &hub->pd };
	list_init(&hub->links);
	list_append(&hubs, &hub->link);
	return 0;
}

void rdma_hub_close(struct rdma_hub *hub)
{
	/* Only calls that nobody has heard may be left. */
	list_for_each (struct rdma_link, link, &hub->links, link) {
		if (!link->outgoing && !link->closed)
			rdma_link_close(link);
	}
	free_closed_links(hub);
	check(list_empty(&hub->links));
	rdma_regions_clear(&hub->domain);
	list_remove(&hub->link);
	free(hub);
	if (list_empty(&hubs)) {
		check(list_empty(&registrations));
		last_key = 0;
	}
}
