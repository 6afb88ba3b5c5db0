/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps a copy of the published state on each member, by sending the parts that have changed. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/relay/link.h"

typedef void mirror_send_fn(void *context, struct frame frame, const void *payload);

/* The head's end. `shadow` is what the members have been told. */
struct mirror {
	const struct fabric_state *state;
	struct fabric_state *shadow;
};

int mirror_open(struct mirror *mirror, int state_fd);
void mirror_close(struct mirror *mirror);

/* Sends what has changed, if the epoch has moved or with `always`. */
void mirror_send_changes(struct mirror *mirror, bool always, mirror_send_fn *send, void *context);

/* Brings a new member to where the others are. */
void mirror_send_all(const struct mirror *mirror, struct link *link);

/*
 * A member's end: takes FRAME_LAYOUT, FRAME_STATE and FRAME_EPOCH. publish_stop() undoes it. It is
 * `loading` up to and with the first FRAME_EPOCH. From then on, the indexes and codes in the nodes,
 * ports and hosts are safe to follow.
 */
int mirror_receive(struct fabric *fabric, bool loading, const struct frame *frame,
		   const void *payload);
