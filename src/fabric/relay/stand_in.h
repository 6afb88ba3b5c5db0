/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A stand-in is the segment of a process that runs on another machine. Programs here send to it
 * as to any peer. The relay forwards each packet into a ring of the real process, and gives the
 * room back only once that process has read it. So the far ring always has room, and the transport
 * can still tell a slow peer from a lost packet.
 */
#pragma once

#include "fabric/relay/relay.h"

/* `segment` is mapped whole, and must outlive it. NULL on failure. */
struct stand_in *stand_in_create(struct neighbour *home, uint32_t process, struct segment *segment,
				 void *owner);

/* Its peers see it die. Accepts NULL. */
void stand_in_destroy(struct stand_in *stand_in);
void *stand_in_owner(const struct stand_in *stand_in);

/* Takes FRAME_PACKET, from this process. */
int stand_in_deliver(struct stand_in *stand_in, const struct frame *frame, const void *payload);

/* Takes FRAME_PACKETS_READ. */
int stand_ins_release(struct neighbour *home, const struct frame *frame, const void *payload);

/* Forwards all that has been sent to the neighbour's processes so far. */
void stand_ins_drain(struct neighbour *home);

/* For the loop: after the doorbell, in each turn, and before it sleeps (false if it must not). */
void stand_ins_notice(struct relay *relay);
bool stand_ins_pump(struct relay *relay);
bool stand_ins_sleep(struct relay *relay);
