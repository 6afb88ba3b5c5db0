/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Shares numbered jobs among threads that live for one call. */
#pragma once

#include "base/util.h"

#include <stdatomic.h>

struct route_jobs {
	atomic_uint next;
	unsigned count;
};

static inline bool route_jobs_take(struct route_jobs *jobs, unsigned *job)
{
	*job = atomic_fetch_add_explicit(&jobs->next, 1, memory_order_relaxed);
	return *job < jobs->count;
}

/* Takes jobs until none is left. Returns 0 or a negative errno. */
typedef int route_worker_fn(void *context, struct route_jobs *jobs);

/*
 * Runs `worker` on up to `threads` threads (0: one for each processor), the caller's among them.
 * Returns an error if any worker did.
 */
int route_workers_run(unsigned threads, unsigned job_count, route_worker_fn *worker, void *context);
