/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps freed objects of one size, so that a steady flow of messages allocates nothing. */
#pragma once

#include <stdlib.h>

/* So that ASan sees a use after pool_give(). gcc and clang announce it differently. */
#if defined(__SANITIZE_ADDRESS__)
#define POOL_KEEPS_NOTHING
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define POOL_KEEPS_NOTHING
#endif
#endif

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
#ifdef POOL_KEEPS_NOTHING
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
