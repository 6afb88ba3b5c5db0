/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One connection: frames packed into buffers, each of which is one libfabric message. */
#include "base/array.h"
#include "base/clock.h"
#include "fabric/relay/link_private.h"
#include "fabric/shared/channel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	BUFFER_SIZE = 260 << 10, /* four of the largest packets */
	RECEIVES = 4,
	SENDS_MAX = 16,	    /* in flight */
	BUFFERS_KEPT = 32,  /* once a burst is over */
	BUFFERS_MAX = 4096, /* about 1 GiB */
	COMPLETIONS_BATCH = 8,
	LONG_PAYLOAD_MAX = CHANNEL_MESSAGE_MAX,
};

struct buffer {
	struct fi_context2 context;
	struct list link;
	struct fid_mr *region;
	size_t size;
	bool receives;
	alignas(CACHE_LINE) char bytes[BUFFER_SIZE];
};

void link_fail(struct link *link, const char *reason)
{
	if (!*link->failure)
		snprintf(link->failure, sizeof(link->failure), "%s", reason);
}

const char *link_failure(const struct link *link)
{
	return *link->failure ? link->failure : NULL;
}

const char *link_peer(const struct link *link)
{
	return link->peer;
}

void link_own(struct link *link, link_receive_fn *receive, void *context)
{
	link->receive = receive;
	link->context = context;
}

void link_trust(struct link *link)
{
	link->trusted = true;
	link->heard_ms = clock_now_ms();
}

static struct buffer *buffer_create(struct link *link)
{
	struct buffer *buffer = link->buffer_count < BUFFERS_MAX
					? aligned_alloc(alignof(struct buffer), sizeof(*buffer))
					: NULL;

	if (!buffer)
		return NULL;
	memset(buffer, 0, offsetof(struct buffer, bytes));
	list_init(&buffer->link);
	if (link->registers &&
	    fi_mr_reg(link->domain, buffer->bytes, BUFFER_SIZE, FI_SEND | FI_RECV, 0,
		      link->next_key++, 0, &buffer->region, NULL)) {
		free(buffer);
		return NULL;
	}
	link->buffer_count++;
	return buffer;
}

static void buffer_destroy(struct link *link, struct buffer *buffer)
{
	list_remove(&buffer->link);
	network_release(buffer->region);
	free(buffer);
	link->buffer_count--;
}

static void *descriptor(const struct buffer *buffer)
{
	return buffer->region ? fi_mr_desc(buffer->region) : NULL;
}

static int post_receive(struct link *link, struct buffer *buffer)
{
	return (int)fi_recv(link->endpoint, buffer->bytes, BUFFER_SIZE, descriptor(buffer), 0,
			    buffer);
}

void link_flush(struct link *link)
{
	list_for_each_safe (struct buffer, buffer, &link->unsent, link) {
		ssize_t rc;

		if (!link->connected || *link->failure || link->sends_posted == SENDS_MAX)
			return;
		rc = fi_send(link->endpoint, buffer->bytes, buffer->size, descriptor(buffer), 0,
			     buffer);
		if (rc) {
			if (rc != -FI_EAGAIN)
				link_fail(link, fi_strerror((int)-rc));
			return;
		}
		list_remove(&buffer->link);
		list_append(&link->posted, &buffer->link);
		link->sends_posted++;
	}
}

static struct buffer *buffer_with_room(struct link *link, size_t size)
{
	struct buffer *buffer = container_of(link->unsent.prev, struct buffer, link);

	if (!list_empty(&link->unsent) && buffer->size + size <= BUFFER_SIZE)
		return buffer;
	link_flush(link);
	buffer = list_first(&link->spare, struct buffer, link) ?: buffer_create(link);
	if (!buffer)
		return NULL;
	list_remove(&buffer->link);
	list_append(&link->unsent, &buffer->link);
	buffer->size = 0;
	return buffer;
}

void *link_reserve(struct link *link, struct frame frame)
{
	static alignas(8) char nowhere[LINK_PAYLOAD_MAX];
	size_t size = sizeof(frame) + ROUND_UP(frame.size, 8U);
	struct buffer *buffer = *link->failure ? NULL : buffer_with_room(link, size);
	char *start;

	assert(frame.size <= LINK_PAYLOAD_MAX);
	if (!buffer) {
		link_fail(link, "there is no memory for what it has not taken yet");
		return nowhere;
	}
	start = buffer->bytes + buffer->size;
	buffer->size += size;
	memset(start + size - 8, 0, 8);
	memcpy(start, &frame, sizeof(frame));
	return start + sizeof(frame);
}

void link_send(struct link *link, struct frame frame, const void *payload)
{
	const struct frame part = { .type = FRAME_PART, .size = LINK_PAYLOAD_MAX };
	const char *rest = payload;
	void *last;

	for (; frame.size > part.size; frame.size -= part.size, rest += part.size)
		memcpy(link_reserve(link, part), rest, part.size);
	last = link_reserve(link, frame);
	if (frame.size)
		memcpy(last, rest, frame.size);
}

static int deliver_long(struct link *link, struct frame frame, const void *payload)
{
	int rc;

	if (!link->trusted || link->long_size + frame.size > LONG_PAYLOAD_MAX || !frame.size)
		return -EMSGSIZE;
	if (array_reserve(link->long_payload, link->long_capacity, link->long_size + frame.size))
		return -ENOMEM;
	memcpy(link->long_payload + link->long_size, payload, frame.size);
	link->long_size += frame.size;
	if (frame.type == FRAME_PART)
		return 0;
	frame.size = (uint32_t)link->long_size;
	rc = link->receive(link->context, &frame, link->long_payload);
	free(link->long_payload);
	link->long_payload = NULL;
	link->long_size = link->long_capacity = 0;
	return rc;
}

static int deliver(struct link *link, const char *bytes, size_t size)
{
	while (size && !*link->failure) {
		const struct frame *frame = (const void *)bytes;
		size_t step;
		int rc = 0;

		if (size < sizeof(*frame) || frame->size > LINK_PAYLOAD_MAX)
			return -EPROTO;
		step = sizeof(*frame) + ROUND_UP(frame->size, 8U);
		if (step > size)
			return -EPROTO;
		if (frame->type == FRAME_PART || link->long_size)
			rc = deliver_long(link, *frame, frame + 1);
		else if (frame->type != FRAME_HEARTBEAT)
			rc = link->receive(link->context, frame, frame + 1);
		if (rc)
			return rc;
		bytes += step;
		size -= step;
	}
	return 0;
}

static void complete(struct link *link, struct buffer *buffer, size_t size)
{
	int rc;

	if (buffer->receives) {
		if (link->trusted)
			link->heard_ms = clock_now_ms();
		rc = deliver(link, buffer->bytes, MIN(size, BUFFER_SIZE))
			     ?: post_receive(link, buffer);
		if (rc)
			link_fail(link, fi_strerror(-rc));
		return;
	}
	link->sends_posted--;
	if (link->buffer_count > BUFFERS_KEPT) {
		buffer_destroy(link, buffer);
		return;
	}
	/* At the front, since the cache still holds it. */
	list_remove(&buffer->link);
	list_append(link->spare.next, &buffer->link);
}

bool link_poll(struct link *link)
{
	struct fi_cq_msg_entry entries[COMPLETIONS_BATCH];
	struct fi_cq_err_entry failed = { 0 };
	ssize_t count;

	if (*link->failure)
		return false;
	count = fi_cq_read(link->completions, entries, ARRAY_SIZE(entries));
	if (count == -FI_EAGAIN)
		return false;
	if (count == -FI_EAVAIL && fi_cq_readerr(link->completions, &failed, 0) > 0)
		count = -failed.err;
	/* The event of a connection that was never made has the better reason. */
	if (count < 0 && link->connected)
		link_fail(link, count == -FI_ECANCELED || count == -FI_ENOTCONN
					? "the connection was closed"
					: fi_strerror((int)-count));
	for (ssize_t i = 0; i < count; i++)
		complete(link, entries[i].op_context, entries[i].len);
	return true;
}

static void wake_only(evutil_socket_t fd UNUSED, short what UNUSED, void *context UNUSED)
{
}

static int make_endpoint(struct link *link, struct fi_info *info)
{
	struct fi_cq_attr attributes = { .size = (size_t)2 * (RECEIVES + SENDS_MAX),
					 .format = FI_CQ_FORMAT_MSG,
					 .wait_obj = FI_WAIT_FD };
	struct network *network = link->network;
	int rc = fi_domain(network->fabric, info, &link->domain, NULL);

	rc = rc ?: fi_cq_open(link->domain, &attributes, &link->completions, NULL);
	rc = rc ?: fi_endpoint(link->domain, info, &link->endpoint, link);
	rc = rc ?: fi_ep_bind(link->endpoint, &network->queue->fid, 0);
	rc = rc ?: fi_ep_bind(link->endpoint, &link->completions->fid, FI_SEND | FI_RECV);
	rc = rc ?: fi_enable(link->endpoint);
	if (rc)
		return rc;
	link->completions_ready = network_watch(network, &link->completions->fid, wake_only);
	return link->completions_ready ? 0 : -FI_ENOMEM;
}

int link_open(struct network *network, struct fi_info *info, struct link **opened)
{
	struct link *link = calloc(1, sizeof(*link));
	int rc;

	if (!link)
		return -FI_ENOMEM;
	link->network = network;
	link->registers = info->domain_attr->mr_mode & FI_MR_LOCAL;
	link->heard_ms = clock_now_ms();
	list_init(&link->unsent);
	list_init(&link->posted);
	list_init(&link->spare);
	list_append(&network->links, &link->link);
	if (info->dest_addr)
		getnameinfo(info->dest_addr, (socklen_t)info->dest_addrlen, link->peer,
			    sizeof(link->peer), NULL, 0, NI_NUMERICHOST);
	rc = make_endpoint(link, info);
	for (int i = 0; !rc && i < RECEIVES; i++) {
		struct buffer *buffer = buffer_create(link);

		if (buffer) {
			buffer->receives = true;
			list_append(&link->posted, &buffer->link);
		}
		rc = buffer ? post_receive(link, buffer) : -FI_ENOMEM;
	}
	if (rc)
		link_close(link);
	else
		*opened = link;
	return rc;
}

void link_close(struct link *link)
{
	if (!link)
		return;
	if (link->completions_ready)
		event_free(link->completions_ready);
	network_release(link->endpoint);
	network_release(link->completions);
	list_splice(&link->spare, &link->unsent);
	list_splice(&link->spare, &link->posted);
	list_for_each_safe (struct buffer, buffer, &link->spare, link)
		buffer_destroy(link, buffer);
	network_release(link->domain);
	list_remove(&link->link);
	free(link->long_payload);
	free(link);
}
