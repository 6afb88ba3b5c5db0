/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The console: the page, the JSON API, /metrics and the CIM provider, on one HTTP port. It is one
 * of the manager's services, with one thread of low priority that reads snapshots and makes
 * requests.
 */
#pragma once

#include "sm/manager.h"

/* In the console's folder. The address is locked with flock() for as long as it is served. */
#define CONSOLE_TOKEN_FILE   "console.token"
#define CONSOLE_ADDRESS_FILE "console.url"

enum {
	CONSOLE_HOSTS_MAX = 8,
	CONSOLE_TOKEN_MAX = 256,
};

struct console_options {
	const char *listen;		      /* ADDRESS:PORT or PORT; NULL turns the console off */
	const char *folder;		      /* NULL for the manager's state folder */
	const char *hosts[CONSOLE_HOSTS_MAX]; /* further names that Host may give, up to a NULL */
	const char *expected_topology;	      /* may be NULL */
	const char *cable_command;	      /* for the shell; may be NULL */
	unsigned counter_interval_ms;	      /* 0 to suit the subnet's size */
};

/*
 * Takes a struct console_options from sm_options.settings. It must start after the database, the
 * SA, the counter poller and the CFM.
 */
extern const struct sm_service console_service;

/* Reads a token file, and refuses one that another user could read or have written. */
int console_read_token(const char *path, char token[CONSOLE_TOKEN_MAX + 1], struct error *error);
