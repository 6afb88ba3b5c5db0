/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A socket in the state folder, which admits the user's own programs. */
#pragma once

#include "fabric/folder.h"

#include <event2/event.h>

struct listener;

/* Takes over a non-blocking socket and returns 0, or leaves it and returns a negative errno. */
typedef int listener_accept_fn(void *context, int fd, pid_t pid);

int listener_open(struct event_base *events, const struct folder *folder, const char *name,
		  listener_accept_fn *accept, void *context, struct listener **listener,
		  struct error *error);

/* Accepts NULL. */
void listener_close(struct listener *listener);
