/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Carries a socket's bytes to a socket on a neighbour, no faster than that one takes them. */
#pragma once

#include "fabric/relay/relay.h"

enum stream_kind {
	STREAM_DUPLEX, /* each direction ends by itself */
	STREAM_FILE,   /* a daemon's file, which ends whole and goes before requests */
};

/* Takes over `fd`, even on failure, when it resets the other end. With -1, what comes is kept. */
int stream_open(struct neighbour *neighbour, uint32_t id, int fd, enum stream_kind kind);

/* Gives a socket to a stream that was opened with -1. Another -1 resets it. */
int stream_attach(struct neighbour *neighbour, uint32_t id, int fd);

/* Forwards what the files hold by now. */
void streams_drain_files(struct neighbour *neighbour);

int stream_receive(struct neighbour *neighbour, const struct frame *frame, const void *payload);
void streams_close(struct neighbour *neighbour);
