/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The head's relay. For each program on a member it makes a connection of its own to the daemon,
 * which therefore serves that program as it does a local one. Those calls block, but the daemon
 * never does.
 */
#pragma once

#include "fabric/message.h"
#include "fabric/relay/mirror.h"
#include "fabric/relay/relay.h"

#include <jansson.h>

/* Another machine, from its first packet on. */
struct machine {
	struct neighbour neighbour;
	struct list link;
	struct handshake handshake;
	uint32_t number; /* 0 until it has proved itself */
	bool refused;
	struct map guests, channels;
};

/* Sends the members what has been added to the logs. */
void head_share_logs(struct relay *relay);

/* These are in guest.c. */

/* Sends a request to the daemon, and unless it wants none, receives the reply in its place. */
int daemon_call(int fd, struct message *message);

/* Takes the frames that concern a member's programs, and passes on the rest. */
int guests_receive(struct machine *machine, const struct frame *frame, const void *payload);
int guest_open_ring(struct stand_in *from, uint32_t process, uint32_t *slot);
void guests_close(struct machine *machine);

/* These are in guest_channel.c. */

/* Takes over a reply's two descriptors. */
int guest_channel_open(struct machine *machine, uint32_t id, const int fds[2]);
int guest_channel_receive(struct machine *machine, const struct frame *frame, const void *payload);
void guest_channels_close(struct machine *machine);
