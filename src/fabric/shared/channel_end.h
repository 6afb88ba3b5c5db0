/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The program's end of a channel (see fabric/shared/channel.h). Any thread of any process that
 * shares the file may call. `fd` is the caller's descriptor for the file.
 */
#pragma once

#include "fabric/shared/channel.h"

#include <sys/types.h>

/*
 * Takes the two descriptors of a reply that channel_create() filled. `flags` are open()'s.
 * Returns the file's descriptor, or a negative errno.
 */
int channel_end_attach(const int *fds, unsigned fd_count, int flags,
		       struct channel_memory **channel);
void channel_end_detach(struct channel_memory *channel);

static inline bool channel_end_readable(const struct channel_memory *channel)
{
	return atomic_load_explicit(&channel->unread, memory_order_acquire) != 0;
}

/*
 * Takes the next message, its first `head_size` bytes to `head` and the rest to `body`, and
 * returns its size. One that does not fit stays queued: its size is returned all the same, and
 * only its first CHANNEL_HEAD_SIZE bytes at most are copied. Waits unless `fd` is non-blocking.
 * Fails with -EAGAIN, -EINTR, or -ENODEV once the daemon is gone.
 */
ssize_t channel_end_read(struct channel_memory *channel, int fd, void *head, size_t head_size,
			 void *body, size_t body_size);

/* Sends `head` and then `body` as one message. Returns 0, -EMSGSIZE or -ENODEV. */
int channel_end_write(struct channel_memory *channel, int fd, const void *head, size_t head_size,
		      const void *body, size_t body_size);
