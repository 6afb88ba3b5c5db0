/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A command's connection to the running fabric. fabric/commands.h has the other end. */
#pragma once

#include "fabric/folder.h"

#include <jansson.h>

struct client {
	struct folder folder;
	int fd;
	bool misused; /* the last call was refused for its wording */
};

/* -ENOENT if no fabric is running. Call client_close() either way. */
int client_open(struct client *client, struct error *error);
void client_close(struct client *client);

/* The daemon's process id, or 0 if it is in another namespace. */
pid_t client_daemon_pid(const struct client *client);

/* Consumes `request`, and does not wait for the answer. */
int client_send(struct client *client, json_t *request, struct error *error);

/* The answer, or NULL. `fd`, unless NULL, gets the descriptor that comes with it. */
json_t *client_call(struct client *client, json_t *request, int *fd, struct error *error);

/* For a call whose answer says nothing. Returns false if it failed. */
bool client_tell(struct client *client, json_t *request, struct error *error);

/* Opens, calls and closes. Reports a failure itself. Returns the exit status. `answer` may be NULL.
 */
int client_ask(json_t *request, json_t **answer);
