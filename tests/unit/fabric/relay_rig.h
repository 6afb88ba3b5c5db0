/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A relay in this process, whose neighbours the caller plays. libfabric, the handshake, the daemon,
 * the state folder and TCP are fakes, and no thread starts.
 */
#pragma once

#include "fabric/fabric.h"
#include "fabric/relay/link.h"

/* The topology is `pair`. A member's relay is machine 2, and its only neighbour is 0. */
enum {
	RIG_NEIGHBOURS = 2, /* of the head: machine 2, which has h1, and machine 3, which has h0 */
	RIG_MESSAGE_MAX = 256,
	RIG_PROGRAM = 1, /* the first one's id, and its process */
};

struct relay_rig {
	struct fabric *fabric;		 /* the daemon's, whose state the caller may edit */
	struct fabric_view view;	 /* of h1 */
	unsigned sent[FRAME_TYPE_COUNT]; /* by the relay */
	uint32_t claimed_machine;	 /* as the daemon was last told */
};

extern struct relay_rig rig;

/* Once, before all else. */
void rig_start(void);

/* Runs the script once the handshakes are over. Aborts if the relay leaks a descriptor. */
void rig_run_head(void (*script)(void));
void rig_run_member(void (*script)(void));

/* These give the relay a libfabric message or one frame, and return whether the link still works.
 */
bool rig_send_bytes(unsigned neighbour, const void *bytes, size_t size);
bool rig_send(unsigned neighbour, struct frame frame, const void *payload);

/* Sends the daemon's state to a member, but for its keys, GUIDs and tables. */
typedef bool rig_send_fn(unsigned neighbour, struct frame frame, const void *payload);
bool rig_send_state(rig_send_fn *send);

/* A new program on a member, which makes its requests and gets its replies by the returned socket.
 */
int rig_connect(const char *socket_name);
void rig_write(int fd, const void *bytes, size_t size);
