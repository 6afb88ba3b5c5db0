/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * This process's connection to the daemon, made on first use and made anew after fork(). Any
 * thread may call; calls are serialised.
 */
#pragma once

#include "base/util.h"
#include "fabric/shared/dial.h"
#include "fabric/shared/protocol.h"
#include "fabric/shared/state.h"

#include <sys/types.h>

struct hca_host {
	const struct fabric_state *fabric; /* stays mapped for the life of the process */
	struct fabric_view view;
};

/* NULL if no fabric answers. */
const struct hca_host *hca_host(void);

/*
 * The same for callers that only ask who we are: it does not reconnect after fork(), so
 * `view.process` may be an ancestor's. Leaves errno alone, and is safe after vfork().
 */
const struct hca_host *hca_identity(void);

/* The fabric's state folder, or NULL outside `weft run`. */
const char *hca_state_folder(void);

struct hca_call {
	enum fabric_service service;
	uint8_t op;
	const void *request;
	size_t request_size;
	void *reply;
	size_t reply_size;	 /* the room on entry, the length on return */
	int fds[FABRIC_FDS_MAX]; /* received, close-on-exec; the caller closes them */
	unsigned fd_count;
};

/* Returns the daemon's status, or -ENODEV once the daemon is gone. */
int hca_call(struct hca_call *call);

/* Whether the daemon has closed the connection, as by dying. Never blocks, and takes no lock. */
bool hca_is_cut_off(void);

/* Sends a request that has no reply. */
void hca_post(enum fabric_service service, uint8_t op, const void *request, size_t size);

/* See shared/dial.h. */
int hca_ask_relay(const struct fabric_dial *request);

/* Adds a line to `weft log`. */
void hca_explain(const char *format, ...) PRINTF_LIKE(1, 2);

/*
 * Registers handlers as pthread_atfork() does, ordered so that a caller which holds its own lock
 * across hca_call() cannot deadlock, and so that `child` runs after the connection is dropped.
 */
void hca_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void));
