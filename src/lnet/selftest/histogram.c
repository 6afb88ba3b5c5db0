/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/selftest/histogram.h"

#include "base/util.h"

enum {
	STEPS = 1 << HISTOGRAM_STEP_BITS
};

static unsigned bucket_of(uint64_t value)
{
	unsigned shift = value < STEPS ? 0 : 63 - __builtin_clzll(value) - HISTOGRAM_STEP_BITS;

	return shift * STEPS + (unsigned)(value >> shift);
}

static uint64_t middle_of(unsigned bucket)
{
	unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

	return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void widen(struct histogram *histogram, uint64_t min, uint64_t max)
{
	histogram->min = histogram->count ? MIN(histogram->min, min) : min;
	histogram->max = MAX(histogram->max, max);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	widen(histogram, value, value);
	histogram->count++;
	histogram->buckets[bucket_of(value)]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	widen(into, from->min, from->max);
	into->count += from->count;
	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->buckets[i] += from->buckets[i];
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
	uint64_t seen = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if (seen && (double)seen >= fraction * (double)histogram->count)
			return MIN(MAX(middle_of(i), histogram->min), histogram->max);
	}
	return 0;
}
