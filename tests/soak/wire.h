/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One connection at a time, which verbs.c and dat.c each provide for peer.c. Whatever returns bool
 * gives up after PATIENCE_MS, and wire_hang_up() must follow both success and failure.
 */
#pragma once

#include "base/util.h"

#include <netinet/in.h>

enum {
	PATIENCE_MS = 3000,
	SOAK_PORT = 7100,
};

enum wire_operation {
	WIRE_SEND,
	WIRE_READ,
	WIRE_WRITE,
};

struct wire_place {
	uint64_t address, key;
};

/* The memory that one connection registers. Each message arrives in `inbox`. */
struct wire_memory {
	void *start, *inbox;
	size_t size, inbox_size;
};

/* False if the adapter has gone, or is not there yet. Then it may be called again. */
bool wire_open(const char *name, bool listening);
void wire_close(void);

/* Accepts a connection if `server` is NULL. Gives the key to the memory. */
bool wire_join(const struct sockaddr_in *server, const struct wire_memory *memory, uint64_t *key);
void wire_hang_up(void);

/* Waits for its completion. */
bool wire_transfer(enum wire_operation operation, void *local, size_t size,
		   struct wire_place remote);

/* Waits for a message, and posts the next receive. The peer sends nothing more until we do. */
bool wire_receive(size_t *size);

/* Whether only wire_close() and wire_open() can help. */
bool wire_is_dead(void);
