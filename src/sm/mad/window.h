/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Decides which request goes out next, and when to repeat or abandon it. Requests wait in a lane
 * for each node and leave in order; lanes take turns. The number in flight is bounded in all and
 * for each lane, since a switch drops the management packets that it cannot queue.
 *
 * It does no I/O and reads no clock. One thread owns it.
 */
#pragma once

#include "base/util.h"

enum {
	MAD_WINDOW_MAX = 256,
	/* After this many abandoned requests in a row, the rest of a lane's are not even sent. */
	MAD_WINDOW_MUTE_AFTER = 2,
};

struct mad_limits {
	unsigned in_flight; /* 1 to MAD_WINDOW_MAX */
	unsigned per_lane;
	unsigned timeout_ms;
	unsigned retries;
};

/* The window gives no meaning to `op`, `port` or `modifier`. */
struct mad_request {
	const void *op;
	uint32_t lane;
	uint32_t port;
	uint32_t modifier;
	bool relayed; /* the lane's node only passes it on, and is not to blame for silence */
};

/* One try of a request. */
struct mad_attempt {
	struct mad_request request;
	uint32_t tid;
	unsigned number; /* from 0 */
};

enum mad_step {
	MAD_WAIT,
	MAD_SEND,    /* put the attempt on the wire */
	MAD_GIVE_UP, /* the request has failed, and is forgotten */
};

struct mad_window;

struct mad_window *mad_window_create(const struct mad_limits *limits);
void mad_window_destroy(struct mad_window *window);
void mad_window_set_limits(struct mad_window *window, const struct mad_limits *limits);

/* Queues `count` requests whose modifiers count up from the given one. Returns 0 or -ENOMEM. */
int mad_window_submit(struct mad_window *window, const struct mad_request *request, uint32_t count);

/* Call until it returns MAD_WAIT. */
enum mad_step mad_window_step(struct mad_window *window, uint64_t now_ms,
			      struct mad_attempt *attempt);

/* The attempt that is in flight with this transaction ID, or NULL. */
const struct mad_attempt *mad_window_find(const struct mad_window *window, uint32_t tid);

/* Both take an attempt from mad_window_find(): it was answered, or it will not be. */
void mad_window_complete(struct mad_window *window, const struct mad_attempt *attempt);
void mad_window_expire(struct mad_window *window, const struct mad_attempt *attempt);

/* When mad_window_step() next has work without any news, or UINT64_MAX. */
uint64_t mad_window_deadline_ms(const struct mad_window *window);

/* Whether nothing is queued or in flight. */
bool mad_window_idle(const struct mad_window *window);
