/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/pool.h"

#include <stdlib.h>

enum {
	RESTING_MAX = 200
};

uint32_t pool_take(struct pool *pool)
{
	uint32_t number = pool->free_first;

	if (!pool->free_next)
		pool->free_next = calloc(pool->limit, sizeof(*pool->free_next));
	if (!pool->free_next)
		return 0;
	if (pool->free_count <= RESTING_MAX && pool->highest + 1 < pool->limit)
		return ++pool->highest;
	if (!pool->free_count)
		return 0;
	pool->free_first = pool->free_next[number];
	pool->free_count--;
	return number;
}

void pool_give_back(struct pool *pool, uint32_t number)
{
	if (pool->free_count++)
		pool->free_next[pool->free_last] = number;
	else
		pool->free_first = number;
	pool->free_last = number;
}

void pool_reset(struct pool *pool)
{
	free(pool->free_next);
	*pool = (struct pool){ .limit = pool->limit };
}
