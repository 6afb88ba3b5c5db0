/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A seeded generator (SplitMix64) that gives the same sequence everywhere. Not for secrets. */
#pragma once

#include <stdint.h>

/* Scatters the bits of a value; also the hash of base/map. */
static inline uint64_t random_mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

static inline uint64_t random_next(uint64_t *state)
{
	*state += UINT64_C(0x9e3779b97f4a7c15);
	return random_mix(*state);
}

/* A value from 0 to limit - 1. */
static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)(((random_next(state) >> 32) * limit) >> 32);
}
