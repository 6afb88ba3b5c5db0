/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Small macros that every folder uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array)		    (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define PRINTF_LIKE(format_index, first_index)                                                     \
	__attribute__((format(printf, format_index, first_index)))
#define PACKED __attribute__((packed))
#define UNUSED __attribute__((unused))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define COMPARE(a, b)		  (((a) > (b)) - ((a) < (b))) /* -1, 0 or 1, for qsort() */
#define DIV_ROUND_UP(value, unit) (((value) + (unit)-1) / (unit))
#define ROUND_UP(value, unit)	  (DIV_ROUND_UP(value, unit) * (unit))

/* The least power of two that is no smaller, up to 2^31. */
static inline uint32_t power_of_two_from(uint32_t least)
{
	return least <= 1 ? 1 : UINT32_C(2) << (31 - __builtin_clz(least - 1));
}
