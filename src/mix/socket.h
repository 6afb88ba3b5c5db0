/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The sockets and files of a client's link to its proxy. */
#pragma once

#include "mix/protocol.h"

#include <sys/un.h>

enum {
	MIX_FILES_MAX = 2, /* with one answer */
	MIX_PATIENCE_S = 10,
};

int mix_socket_address(struct sockaddr_un *address, const char *path, struct error *error);

/* Returns a socket on which no call waits for more than MIX_PATIENCE_S. */
int mix_dial(const char *path, struct error *error);

/* For a request that has no answer. */
int mix_tell(int socket, const struct mix_request *request);

/*
 * Fills `files` with `count` descriptors, unless it fails. A refusal is 0 here, and has its
 * `status` and reason in the answer. After any failure but -EMFILE, which loses only the
 * files, the socket is of no more use.
 */
int mix_ask(int socket, const struct mix_request *request, struct mix_answer *answer, int *files,
	    size_t count, struct error *error);

/* Never blocks. */
int mix_answer_send(int socket, const struct mix_answer *answer, const int *files, size_t count);

/* Returns a file of zeros whose size nobody can change. */
int mix_file_create(const char *name, size_t size);

/* NULL if it fails, or if the file is too short. */
void *mix_file_map(int file, size_t size);

/* After publishing: wakes the other side if it sleeps, and says whether it did. Never blocks. */
bool mix_bell_ring(int bell, _Atomic uint32_t *asleep);

/* False if the other side has gone. */
bool mix_bell_clear(int bell);
