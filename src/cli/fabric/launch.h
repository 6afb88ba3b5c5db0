/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starts the daemon in the background, and waits until its fabric is ready. */
#pragma once

#include "cli/fabric/relay.h"
#include "fabric/folder.h"
#include "topo/graph.h"

#include <sys/types.h>

struct launch {
	const char *source; /* the TOPOLOGY argument */
	bool no_sm, no_console;
	const char *sm_config, *sm_host; /* may be NULL */
	const char *http, *expected;	 /* likewise */
	struct relay_plan listen;	 /* its address may be NULL */
	bool tied;			 /* the fabric ends with this process */
	struct folder folder;		 /* claimed; the daemon takes the claim over */
	struct topo *topo;

	pid_t daemon;
	int tie_fd; /* the daemon stops when this closes, unless it has been sent a byte */
};

/* Reports a failure itself, after which nothing is running. Returns the exit status. */
int launch_start(struct launch *launch);

/* Stops a tied fabric, and waits for that. */
void launch_stop(struct launch *launch);

/* Copies the last lines of a file in the state folder to stderr, after `title` if there are any. */
void launch_show_log(const struct folder *folder, const char *name, const char *title);
