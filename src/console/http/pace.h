/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A rate limit, as the time up to which a lane's work is booked. Reads no clock. */
#pragma once

#include "base/util.h"

struct pace_limit {
	uint32_t requests_per_s;
	uint32_t burst; /* requests that may come at once */
	uint32_t bytes_per_us;
	uint32_t wait_max_ms; /* a request that would wait longer is refused */
};

/* Returns how long the request must wait, or -1 to refuse it. `*booked_us` starts at 0. */
static inline int64_t pace_admit(const struct pace_limit *limit, uint64_t *booked_us,
				 uint64_t now_us)
{
	uint64_t cost_us = 1000000 / limit->requests_per_s,
		 end_us = MAX(*booked_us, now_us) + cost_us;
	int64_t wait_us = (int64_t)(end_us - now_us) - (int64_t)(limit->burst * cost_us);

	if (wait_us > (int64_t)limit->wait_max_ms * 1000)
		return -1;
	*booked_us = end_us;
	return MAX(wait_us, 0);
}

static inline void pace_charge(const struct pace_limit *limit, uint64_t *booked_us, size_t bytes)
{
	*booked_us += bytes / limit->bytes_per_us;
}
