/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process around a fabric's daemon: its manager, its signals and its end. */
#pragma once

#include "cli/fabric/launch.h"

/* The one message from the daemon to the process that started it. */
struct verdict {
	int rc;
	struct error error;
};

/* In the child of launch_start(). Sends the verdict over `tie_fd`, and exits with the fabric. */
__attribute__((noreturn)) void serve_fabric(struct launch *launch);
