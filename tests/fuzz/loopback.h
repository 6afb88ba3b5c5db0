/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * As much of verbs and rdma_cm as src/mix uses, in memory. Every address is this one adapter's.
 * It checks that work stays within its region, and that no queue overflows.
 */
#pragma once

#include "fuzz.h"

#include <rdma/rdma_cma.h>

enum {
	LOOPBACK_MESSAGE_MAX = 512
};

/* The target defines this, and may edit what rdma_cm's queue pairs send. Returns the copies. */
unsigned loopback_carry(void *message, size_t *size);

/* Of the verbs that can fail, the one with this ordinal from now does. 0 for none. */
void loopback_fail(unsigned ordinal);

/* These pick an object by any number, and do nothing if there is none. */
void loopback_forge(unsigned qp, enum ibv_wc_status status, const void *message, size_t size);
void loopback_disturb(unsigned id, unsigned how);

/* Checks that all has been freed, and starts the numbers again. */
void loopback_finish(void);
