/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Comparisons for qsort() and qsort_r(). */
#pragma once

#include "base/util.h"

static inline int route_compare_keys(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Of switches, by their uint32_t in `values` and then by their numbers. */
static inline int route_compare_switches(const void *a, const void *b, void *values)
{
	const uint32_t *value = values;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return COMPARE(value[left], value[right]) ?: COMPARE(left, right);
}
