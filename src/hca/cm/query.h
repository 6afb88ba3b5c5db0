/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The rdma_cm commands that only look at an id, answered from the daemon's description of it. */
#pragma once

#include "fabric/shared/cm.h"

/* `operation` is an RDMA_USER_CM_CMD_*. Writes at most `room` bytes. Returns 0 or a negative errno.
 */
int cm_answer_query(const struct cm_description *id, unsigned operation,
		    const union cm_command *command, void *response, size_t room);
