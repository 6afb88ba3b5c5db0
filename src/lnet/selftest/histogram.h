/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts values in buckets at most 1/32 as wide as they are high. Starts as zeros. */
#pragma once

#include <stdint.h>

enum {
	HISTOGRAM_STEP_BITS = 5,
	HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

struct histogram {
	uint64_t count, min, max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The value that `fraction` of them do not exceed, to within 2%. 0 if there are none. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);
