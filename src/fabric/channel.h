/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's end of a channel (see shared/channel.h). A stalled program delays nobody. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/shared/channel.h"

struct channel;

struct channel_ops {
	/* A message from the program, aligned to 8 bytes, which the callee may change. */
	void (*message)(void *context, void *message, size_t size);
	/* The file's last descriptor has closed, in every process. Call channel_destroy(). */
	void (*closed)(void *context);
};

/* Adds two descriptors to the reply, for channel_end_attach(). Returns 0 or a negative errno. */
int channel_create(struct fabric_request *request, const struct channel_ops *ops, void *context,
		   struct channel **channel);

/* Accepts NULL. Not from inside message(). */
void channel_destroy(struct channel *channel);

/*
 * Queues `head` and then `body` as one message, which the program sees once this turn of the loop
 * ends. Returns 0, or -ENOBUFS if it has left 64 MiB unread.
 */
int channel_push(struct channel *channel, const void *head, size_t head_size, const void *body,
		 size_t body_size);

/* Handles what the program has sent so far, so that a request cannot overtake it. */
void channel_drain(struct channel *channel);

/* Whether closed() is due, though the loop has not noticed yet. */
bool channel_hung_up(const struct channel *channel);

/* For the loop. Takes messages from busy channels; returns true if there were any. */
bool channels_poll(struct fabric *fabric);

/* Shows programs what was pushed. */
void channels_publish(struct fabric *fabric);

/* Asks for doorbells. Returns false if a message slipped in, and the loop must not sleep. */
bool channels_sleep(struct fabric *fabric);
