/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Damping of a link that keeps going down. No I/O and no clock. */
#pragma once

#include "base/util.h"

enum {
	FLAP_THRESHOLD_MAX = 32
};

struct flap_limits {
	unsigned threshold; /* this many failures within the window damp a link; 0 never does */
	uint64_t window_ms; /* also how long a damped link must stay up */
};

/* Starts as zeros. */
struct flap {
	uint64_t down_ms[FLAP_THRESHOLD_MAX]; /* a ring of the latest failures */
	uint64_t count;
	uint64_t release_ms; /* 0 unless damped */
};

/* Counts a failure. Returns true if that is the one that damps the link. */
bool flap_count(struct flap *flap, const struct flap_limits *limits, uint64_t now_ms);

/* Returns true, once, when a damped link has been quiet for long enough. */
bool flap_release(struct flap *flap, uint64_t now_ms);
