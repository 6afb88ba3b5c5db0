/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/channel.h"

#include "fabric/watch.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	LENGTH_SIZE = sizeof(uint64_t),
	BATCH = 64, /* messages from one channel before the next has its turn */
	SHORT_MAX = 1024,
	BACKLOG_MAX = 64 << 20,
};

/* A message, with its length and padding, that has not all fitted into the ring. */
struct waiting {
	struct list link;
	size_t size, done;
	uint8_t bytes[];
};

/* A program may scribble on the memory, so the daemon keeps its own positions here. */
struct channel {
	struct fabric *fabric;
	const struct channel_ops *ops;
	void *context;
	struct channel_memory *memory;
	struct event *event;
	struct list busy_link, dirty_link;
	int fd;

	uint32_t written;
	uint32_t room;	      /* at least this much is free in `to_program` */
	uint32_t unannounced; /* messages in the ring that `unread` does not count yet */
	struct list backlog;
	size_t backlog_bytes;

	uint32_t consumed;
	uint8_t *partial; /* a long message that is still arriving */
	size_t partial_size, partial_done;
	bool broken;
};

static void wake_if_stalled(struct channel_ring *ring, _Atomic uint32_t *position)
{
	if (ring->stalled) {
		ring->stalled = false;
		syscall(SYS_futex, position, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
	}
}

static void mark_dirty(struct channel *channel)
{
	list_append_once(&channel->fabric->dirty_channels, &channel->dirty_link);
}

static bool has_room(struct channel *channel, size_t size)
{
	if (channel->room < size) {
		uint32_t used = channel->written - channel->memory->to_program.consumed;

		channel->room = CHANNEL_RING_SIZE - MIN(used, CHANNEL_RING_SIZE);
	}
	return channel->room >= size;
}

static void advance(struct channel *channel, size_t size)
{
	channel->written += (uint32_t)size;
	channel->room -= (uint32_t)size;
}

static void refill(struct channel *channel)
{
	list_for_each_safe (struct waiting, waiting, &channel->backlog, link) {
		size_t left = waiting->size - waiting->done, part;

		channel->room = 0;
		if (!has_room(channel, MIN(left, LENGTH_SIZE + CHANNEL_HEAD_SIZE)))
			return;
		part = MIN(left, channel->room);
		channel_copy_in(&channel->memory->to_program, channel->written,
				waiting->bytes + waiting->done, part);
		advance(channel, part);
		channel->unannounced += !waiting->done;
		waiting->done += part;
		channel->backlog_bytes -= part;
		if (part < left)
			return;
		list_remove(&waiting->link);
		free(waiting);
	}
}

int channel_push(struct channel *channel, const void *head, size_t head_size, const void *body,
		 size_t body_size)
{
	struct channel_ring *ring = &channel->memory->to_program;
	uint64_t length = head_size + body_size;
	size_t size = LENGTH_SIZE + ROUND_UP(length, 8);
	struct waiting *waiting;

	mark_dirty(channel);
	if (list_empty(&channel->backlog) && has_room(channel, size)) {
		channel_copy_in(ring, channel->written, &length, LENGTH_SIZE);
		channel_copy_in(ring, channel->written + LENGTH_SIZE, head, head_size);
		channel_copy_in(ring, (uint32_t)(channel->written + LENGTH_SIZE + head_size), body,
				body_size);
		advance(channel, size);
		channel->unannounced++;
		return 0;
	}
	waiting = channel->backlog_bytes < BACKLOG_MAX ? calloc(1, sizeof(*waiting) + size) : NULL;
	if (!waiting)
		return -ENOBUFS;
	waiting->size = size;
	memcpy(waiting->bytes, &length, LENGTH_SIZE);
	if (head_size)
		memcpy(waiting->bytes + LENGTH_SIZE, head, head_size);
	if (body_size)
		memcpy(waiting->bytes + LENGTH_SIZE + head_size, body, body_size);
	list_append(&channel->backlog, &waiting->link);
	channel->backlog_bytes += size;
	return 0;
}

static void publish(struct channel *channel)
{
	struct channel_memory *memory = channel->memory;

	if (!list_empty(&channel->backlog)) {
		/* Set before looking for room, so that a reader which makes some rings. */
		memory->backlog = true;
		refill(channel);
	}
	memory->to_program.written = channel->written;
	wake_if_stalled(&memory->to_program, &memory->to_program.written);
	if (channel->unannounced && !atomic_fetch_add(&memory->unread, channel->unannounced))
		send(channel->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	channel->unannounced = 0;
}

void channels_publish(struct fabric *fabric)
{
	list_for_each_safe (struct channel, channel, &fabric->dirty_channels, dirty_link) {
		list_remove(&channel->dirty_link);
		publish(channel);
	}
}

/* Hanging up makes the loop call closed(). */
static bool break_channel(struct channel *channel)
{
	channel->broken = true;
	shutdown(channel->fd, SHUT_RDWR);
	return false;
}

static void take_bytes(struct channel *channel, void *to, size_t size)
{
	channel_copy_out(&channel->memory->to_daemon, channel->consumed, to, size);
	channel->consumed += (uint32_t)size;
}

static bool take_piece(struct channel *channel, size_t available)
{
	size_t left = ROUND_UP(channel->partial_size, 8) - channel->partial_done;
	size_t part = MIN(left, available);

	take_bytes(channel, channel->partial + channel->partial_done, part);
	channel->partial_done += part;
	if (part == left) {
		channel->ops->message(channel->context, channel->partial, channel->partial_size);
		free(channel->partial);
		channel->partial = NULL;
	}
	return true;
}

static bool take_message(struct channel *channel, size_t available)
{
	alignas(8) uint8_t message[SHORT_MAX];
	uint64_t length;

	if (available > CHANNEL_RING_SIZE || available % 8)
		return break_channel(channel);
	if (channel->partial)
		return take_piece(channel, available);
	take_bytes(channel, &length, LENGTH_SIZE);
	if (length <= MIN(SHORT_MAX, available - LENGTH_SIZE)) {
		take_bytes(channel, message, ROUND_UP(length, 8));
		channel->ops->message(channel->context, message, length);
		return true;
	}
	channel->partial = length <= CHANNEL_MESSAGE_MAX ? malloc(ROUND_UP(length, 8)) : NULL;
	channel->partial_size = length;
	channel->partial_done = 0;
	return channel->partial ? true : break_channel(channel);
}

static bool take_messages(struct channel *channel, unsigned limit)
{
	struct channel_ring *ring = &channel->memory->to_daemon;
	uint32_t written = ring->written;

	if (written == channel->consumed || channel->broken)
		return false;
	while (limit-- && written != channel->consumed &&
	       take_message(channel, written - channel->consumed))
		;
	ring->consumed = channel->consumed;
	wake_if_stalled(ring, &ring->consumed);
	return true;
}

void channel_drain(struct channel *channel)
{
	take_messages(channel, UINT_MAX);
}

bool channels_poll(struct fabric *fabric)
{
	bool worked = false;

	list_for_each (struct channel, channel, &fabric->busy_channels, busy_link)
		worked |= take_messages(channel, BATCH);
	return worked;
}

bool channels_sleep(struct fabric *fabric)
{
	list_for_each_safe (struct channel, channel, &fabric->busy_channels, busy_link) {
		channel->memory->daemon_asleep = true;
		if (channel->memory->to_daemon.written != channel->consumed && !channel->broken)
			return false;
		list_remove(&channel->busy_link);
	}
	return true;
}

bool channel_hung_up(const struct channel *channel)
{
	return watch_hung_up(channel->fd);
}

static void on_doorbell(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct channel *channel = context;
	char rings[64];
	ssize_t count = recv(fd, rings, sizeof(rings), MSG_DONTWAIT);

	if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
		channel_drain(channel);
		channel->ops->closed(channel->context);
		return;
	}
	list_append_once(&channel->fabric->busy_channels, &channel->busy_link);
	if (!list_empty(&channel->backlog))
		mark_dirty(channel);
}

static int map_memory(struct channel *channel, struct fabric_request *request)
{
	int fd = memfd_create("weft-channel", MFD_CLOEXEC);
	struct channel_memory *memory;
	pthread_mutexattr_t attributes;

	if (fd < 0)
		return -errno;
	request->reply_fds[request->reply_fd_count++] = fd;
	if (ftruncate(fd, sizeof(*memory)))
		return -errno;
	memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&memory->to_daemon.lock, &attributes);
	pthread_mutex_init(&memory->to_program.lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	memory->daemon_asleep = true;
	channel->memory = memory;
	return 0;
}

static int open_channel(struct channel *channel, struct fabric_request *request)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return -errno;
	channel->fd = pair[0];
	request->reply_fds[request->reply_fd_count++] = pair[1];
	channel->event = watch_start(channel->fabric->events, channel->fd, on_doorbell, channel);
	if (!channel->event)
		return -ENOMEM;
	return map_memory(channel, request);
}

int channel_create(struct fabric_request *request, const struct channel_ops *ops, void *context,
		   struct channel **created)
{
	struct channel *channel = malloc(sizeof(*channel));
	int rc;

	if (!channel)
		return -ENOMEM;
	*channel = (struct channel){
		.fabric = request->client->fabric, .ops = ops, .context = context, .fd = -1
	};
	list_init(&channel->busy_link);
	list_init(&channel->dirty_link);
	list_init(&channel->backlog);
	rc = open_channel(channel, request);
	if (rc)
		channel_destroy(channel);
	else
		*created = channel;
	return rc;
}

void channel_destroy(struct channel *channel)
{
	if (!channel)
		return;
	list_remove(&channel->busy_link);
	list_remove(&channel->dirty_link);
	list_for_each_safe (struct waiting, waiting, &channel->backlog, link)
		free(waiting);
	if (channel->memory)
		munmap(channel->memory, sizeof(*channel->memory));
	if (channel->event)
		event_free(channel->event);
	if (channel->fd >= 0)
		close(channel->fd);
	free(channel->partial);
	free(channel);
}
