/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps freed objects of one size, so that a steady flow of messages allocates nothing. */
#pragma once

#include <stdlib.h>

struct pool {
	size_t size;
	void *spare;
};

/* Zeros when new, and otherwise as its last user left it. NULL when out of memory. */
static inline void *pool_take(struct pool *pool)
{
	void **object = pool->spare;

	if (!object)
		return calloc(1, pool->size);
	pool->spare = *object;
	return object;
}

static inline void pool_give(struct pool *pool, void *object)
{
#ifdef __SANITIZE_ADDRESS__
	(void)pool;
	free(object);
#else
	*(void **)object = pool->spare;
	pool->spare = object;
#endif
}

static inline void pool_clear(struct pool *pool)
{
	while (pool->spare)
		free(pool_take(pool));
}
