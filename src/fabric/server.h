/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control socket and its clients. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/folder.h"

enum {
	SERVER_PROGRAM_SIZE = 17,
	SERVER_DRAIN_MAX = 4096, /* more requests than a socket holds */
};

int server_start(struct fabric *fabric, const struct folder *folder, struct error *error);

/* Tells the services that each client has gone. */
void server_stop(struct fabric *fabric);

/* Serves the requests that programs have already sent. Not while serving one of those. */
void server_drain(struct fabric *fabric);

/* How many programs are attached. */
size_t server_client_count(const struct fabric *fabric);

/* Fills in the host and the adapters that a program sees, whose weft0 is `first`. */
void server_fill_view(const struct fabric *fabric, uint32_t first, struct fabric_view *view);

/* Empty if the process cannot be seen. */
void server_read_program_name(pid_t pid, char name[SERVER_PROGRAM_SIZE]);
