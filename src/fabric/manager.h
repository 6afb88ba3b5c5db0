/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The subnet manager that `weft up` starts: a child of the daemon, and an ordinary client. */
#pragma once

#include "fabric/fabric.h"

struct manager_plan {
	uint32_t adapter;  /* where it runs */
	char *const *argv; /* argv[0] is a path */
	int log_fd;	   /* takes its output */
	/* Called once: with 0 when the subnet is active, or with the reason why it will not be. */
	void (*settled)(void *context, int rc, const char *reason);
	void *context;
};

int manager_start(struct fabric *fabric, const struct manager_plan *plan, struct error *error);

/* For the loop: notices that the last port has become active. */
void manager_check_progress(struct fabric *fabric);

/* Its process, if it runs on that adapter. Otherwise 0. */
pid_t manager_pid_on(const struct fabric *fabric, uint32_t adapter);

/* Asks it to end; manager_stop() then waits for that, and kills it if need be. */
void manager_dismiss(struct fabric *fabric);
void manager_stop(struct fabric *fabric);
