/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* System calls are made directly: none may be diverted, or cancel a thread that holds a lock. */
#include "fabric/shared/channel_end.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	LENGTH_SIZE = sizeof(uint64_t),
	LIVENESS_INTERVAL_NS = 100000000,
};

int channel_end_attach(const int *fds, unsigned fd_count, int flags,
		       struct channel_memory **channel)
{
	int rc = fd_count == 2 ? 0 : -EMFILE;

	if (!rc) {
		*channel = mmap(NULL, sizeof(**channel), PROT_READ | PROT_WRITE, MAP_SHARED, fds[1],
				0);
		if (*channel == MAP_FAILED)
			rc = -errno;
	}
	for (unsigned i = rc ? 0 : 1; i < fd_count; i++)
		syscall(SYS_close, fds[i]);
	if (rc)
		return rc;
	if (flags & O_NONBLOCK)
		syscall(SYS_fcntl, fds[0], F_SETFL, O_NONBLOCK);
	if (!(flags & O_CLOEXEC))
		syscall(SYS_fcntl, fds[0], F_SETFD, 0);
	return fds[0];
}

void channel_end_detach(struct channel_memory *channel)
{
	munmap(channel, sizeof(*channel));
}

/* Returns the events that are ready. */
static int poll_socket(int fd, short events, const struct timespec *timeout)
{
	struct pollfd watch = { .fd = fd, .events = events };

	syscall(SYS_ppoll, &watch, 1, timeout, NULL, 0);
	return watch.revents;
}

static bool daemon_gone(int fd)
{
	return poll_socket(fd, 0, &(struct timespec){ 0 }) != 0;
}

static int ring_doorbell(int fd)
{
	long sent = syscall(SYS_sendto, fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);

	return sent < 0 && errno != EAGAIN ? -ENODEV : 0;
}

/* Sleeps until the daemon has moved `position` on from `seen`. */
static int await_daemon(struct channel_ring *ring, _Atomic uint32_t *position, uint32_t seen,
			int fd)
{
	for (;;) {
		struct timespec timeout = { .tv_nsec = LIVENESS_INTERVAL_NS };

		ring->stalled = true;
		if (*position != seen)
			return 0;
		if (syscall(SYS_futex, position, FUTEX_WAIT, seen, &timeout, NULL, 0) &&
		    errno == ETIMEDOUT && daemon_gone(fd))
			return -ENODEV;
	}
}

/* A process that died in the middle of a long message has left the stream unusable. */
static int lock_ring(struct channel_ring *ring)
{
	if (pthread_mutex_lock(&ring->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&ring->lock);
	if (!ring->torn)
		return 0;
	pthread_mutex_unlock(&ring->lock);
	return -ENODEV;
}

/* A position in a ring, ahead of the published one while a message is being copied. */
struct cursor {
	struct channel_memory *channel;
	int fd;
	uint32_t position;
};

static void publish_consumed(const struct cursor *cursor)
{
	struct channel_memory *channel = cursor->channel;
	struct channel_ring *ring = &channel->to_program;

	ring->consumed = cursor->position & ~7U;
	if (channel->backlog && ring->written - cursor->position <= CHANNEL_RING_SIZE / 2) {
		channel->backlog = false;
		ring_doorbell(cursor->fd);
	}
}

static int read_bytes(struct cursor *cursor, void *to, size_t size)
{
	struct channel_ring *ring = &cursor->channel->to_program;

	while (size) {
		uint32_t written = atomic_load_explicit(&ring->written, memory_order_acquire);
		size_t part = MIN(size, written - cursor->position);

		if (!part) {
			ring->torn = true;
			publish_consumed(cursor);
			if (await_daemon(ring, &ring->written, written, cursor->fd))
				return -ENODEV;
		}
		channel_copy_out(ring, cursor->position, to, part);
		cursor->position += (uint32_t)part;
		to = (char *)to + part;
		size -= part;
	}
	return 0;
}

/* The daemon raises `unread` before it sends the byte, so that may be a moment away. */
static void take_doorbell(int fd)
{
	char byte;

	while (syscall(SYS_recvfrom, fd, &byte, 1, MSG_DONTWAIT, NULL, NULL) < 0 && errno == EAGAIN)
		poll_socket(fd, POLLIN, NULL);
}

static ssize_t read_locked(struct channel_memory *channel, int fd, void *head, size_t head_size,
			   void *body, size_t body_size)
{
	struct channel_ring *ring = &channel->to_program;
	struct cursor cursor = { channel, fd, ring->consumed + LENGTH_SIZE };
	uint64_t length;
	size_t wanted;

	if (!channel_end_readable(channel))
		return -EAGAIN;
	channel_copy_out(ring, ring->consumed, &length, LENGTH_SIZE);
	wanted = length <= head_size + body_size ? length
						 : MIN(head_size + body_size, CHANNEL_HEAD_SIZE);
	head_size = MIN(head_size, wanted);
	if (read_bytes(&cursor, head, head_size) || read_bytes(&cursor, body, wanted - head_size))
		return -ENODEV;
	if (wanted < length)
		return (ssize_t)length;
	cursor.position = ROUND_UP(cursor.position, 8U);
	publish_consumed(&cursor);
	ring->torn = false;
	if (atomic_fetch_sub(&channel->unread, 1) == 1)
		take_doorbell(fd);
	return (ssize_t)length;
}

/* The socket decides whether to block, and whether a signal restarts the wait. */
static int await_message(int fd)
{
	char byte;
	ssize_t count = recv(fd, &byte, 1, MSG_PEEK);

	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return -errno;
	return count > 0 ? 0 : -ENODEV;
}

ssize_t channel_end_read(struct channel_memory *channel, int fd, void *head, size_t head_size,
			 void *body, size_t body_size)
{
	for (;;) {
		ssize_t rc = lock_ring(&channel->to_program);

		if (rc)
			return rc;
		rc = read_locked(channel, fd, head, head_size, body, body_size);
		pthread_mutex_unlock(&channel->to_program.lock);
		if (rc != -EAGAIN)
			return rc;
		rc = await_message(fd);
		if (rc)
			return rc;
		if (!channel_end_readable(channel) && daemon_gone(fd))
			return -ENODEV;
	}
}

static int publish_written(const struct cursor *cursor)
{
	struct channel_memory *channel = cursor->channel;

	channel->to_daemon.written = cursor->position & ~7U;
	if (!channel->daemon_asleep || !atomic_exchange(&channel->daemon_asleep, false))
		return 0;
	if (!ring_doorbell(cursor->fd))
		return 0;
	channel->daemon_asleep = true;
	return -ENODEV;
}

static int await_room(struct cursor *cursor, size_t size)
{
	struct channel_ring *ring = &cursor->channel->to_daemon;

	for (;;) {
		uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
		uint32_t room = CHANNEL_RING_SIZE - (cursor->position - consumed);

		if (room >= size)
			return (int)room;
		ring->torn |= cursor->position != ring->written;
		if (publish_written(cursor) ||
		    await_daemon(ring, &ring->consumed, consumed, cursor->fd))
			return -ENODEV;
	}
}

static int write_bytes(struct cursor *cursor, const void *from, size_t size)
{
	while (size) {
		int room = await_room(cursor, MIN(size, CHANNEL_RING_SIZE / 2));
		size_t part = MIN(size, (size_t)room);

		if (room < 0)
			return room;
		channel_copy_in(&cursor->channel->to_daemon, cursor->position, from, part);
		cursor->position += (uint32_t)part;
		from = (const char *)from + part;
		size -= part;
	}
	return 0;
}

static int write_locked(struct channel_memory *channel, int fd, const void *head, size_t head_size,
			const void *body, size_t body_size)
{
	struct cursor cursor = { channel, fd, channel->to_daemon.written };
	uint64_t length = head_size + body_size;

	/* Waiting first keeps a short message whole, should this process die. */
	if (await_room(&cursor, MIN(LENGTH_SIZE + length, CHANNEL_RING_SIZE / 2)) < 0 ||
	    write_bytes(&cursor, &length, LENGTH_SIZE) || write_bytes(&cursor, head, head_size) ||
	    write_bytes(&cursor, body, body_size))
		return -ENODEV;
	cursor.position = ROUND_UP(cursor.position, 8U);
	channel->to_daemon.torn = false;
	return publish_written(&cursor);
}

int channel_end_write(struct channel_memory *channel, int fd, const void *head, size_t head_size,
		      const void *body, size_t body_size)
{
	int rc;

	if (body_size > CHANNEL_MESSAGE_MAX - head_size)
		return -EMSGSIZE;
	rc = lock_ring(&channel->to_daemon);
	if (rc)
		return rc;
	rc = write_locked(channel, fd, head, head_size, body, body_size);
	pthread_mutex_unlock(&channel->to_daemon.lock);
	return rc;
}
