/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/monitor/flap.h"

bool flap_count(struct flap *flap, const struct flap_limits *limits, uint64_t now_ms)
{
	bool damped = flap->release_ms;
	uint64_t oldest_ms;

	flap->down_ms[flap->count++ % FLAP_THRESHOLD_MAX] = now_ms;
	if (!damped) {
		if (!limits->threshold || flap->count < limits->threshold)
			return false;
		oldest_ms = flap->down_ms[(flap->count - limits->threshold) % FLAP_THRESHOLD_MAX];
		if (now_ms - oldest_ms > limits->window_ms)
			return false;
	}
	flap->release_ms = now_ms + limits->window_ms;
	return !damped;
}

bool flap_release(struct flap *flap, uint64_t now_ms)
{
	if (!flap->release_ms || now_ms < flap->release_ms)
		return false;
	flap->release_ms = 0;
	return true;
}
