/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hands out small numbers, and lets a freed one rest, so that a stale use of it is caught. */
#pragma once

#include <stdint.h>

/* Set `limit` and zero the rest. Numbers run from 1 to limit - 1. */
struct pool {
	uint32_t limit;
	uint32_t highest; /* ever given out */
	uint32_t free_count, free_first, free_last;
	uint32_t *free_next;
};

/* Returns 0 if there is none left. */
uint32_t pool_take(struct pool *pool);
void pool_give_back(struct pool *pool, uint32_t number);
void pool_reset(struct pool *pool);
