/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One message of the control socket, with its descriptors. */
#pragma once

#include "fabric/shared/protocol.h"

#include <stddef.h>

struct message {
	struct fabric_header header;
	void *body;
	size_t size; /* for receiving: the room on entry, the length on return */
	int fds[FABRIC_FDS_MAX];
	unsigned fd_count;
};

/* Both return 0 or a negative errno: -ECONNRESET once the other end has closed. */
int message_send(int fd, const struct message *message);
int message_receive(int fd, struct message *message);

/* Appends a duplicate of `fd` to the list. Returns 0 or a negative errno. */
int message_add_copy(int fds[FABRIC_FDS_MAX], unsigned *count, int fd);

/* Skips those that are -1. */
void message_close_fds(const int *fds, unsigned count);
