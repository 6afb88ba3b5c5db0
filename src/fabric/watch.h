/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Descriptors in libevent's loop. */
#pragma once

#include <event2/event.h>
#include <poll.h>
#include <stdbool.h>

/* Calls `readable` whenever the descriptor is, until event_free(). NULL if out of memory. */
static inline struct event *watch_start(struct event_base *events, int fd,
					event_callback_fn readable, void *context)
{
	struct event *event = event_new(events, fd, EV_READ | EV_PERSIST, readable, context);

	if (event && event_add(event, NULL)) {
		event_free(event);
		return NULL;
	}
	return event;
}

/* Whether a socket's other end has closed, though the loop may not have noticed yet. */
static inline bool watch_hung_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd }, 1, 0) > 0;
}
