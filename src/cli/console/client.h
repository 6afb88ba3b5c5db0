/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A command's way to a manager's console: finding it, and asking it over HTTP. */
#pragma once

#include "base/json.h"

#include <jansson.h>
#include <limits.h>

struct console_client {
	char url[256];
	char token_file[PATH_MAX]; /* may be empty */
	int timeout_s;
};

/*
 * The console that WEFT_CONSOLE names, by its address or its folder; or else the running fabric's;
 * or else that of a manager on this machine. -ENOENT if there is none.
 */
int console_client_find(struct console_client *client, struct error *error);

/* A GET, or with a `body`, which it consumes, a POST. The answer, with its strings escaped, or
 * NULL. */
json_t *console_client_call(const struct console_client *client, const char *path, json_t *body,
			    struct error *error);

/* Hands over each event of a stream, until `take` returns false or the stream fails. */
int console_client_follow(const struct console_client *client, const char *path,
			  bool (*take)(void *context, json_t *event), void *context,
			  struct error *error);

/* Finds and calls, and reports a failure itself. Returns the exit status. */
int console_client_ask(const char *path, json_t *body, json_t **answer);

/* `text` as part of an address. */
struct console_word {
	char text[1024];
};

struct console_word console_encode(const char *text);

/* Such as "leaf0:5", for a place; or its GUID if it has no name. */
struct console_word console_place(const json_t *place);
