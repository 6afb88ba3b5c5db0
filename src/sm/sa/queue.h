/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Admits requests, gives each port its turn, and holds acknowledgements until they are true. */
#pragma once

#include "sm/sa/state.h"

/* Takes a few turns. */
void sa_queue_serve(struct sa *sa);

/*
 * Sends the acknowledgements that need wait no longer. The changes behind them must have been
 * handed to the database and the manager. Returns when to call again, or 0.
 */
uint64_t sa_queue_acknowledge(struct sa *sa);

/* Drops every request without an answer. */
void sa_queue_clear(struct sa *sa);
