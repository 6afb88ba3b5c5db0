/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/lid_pool.h"

#include "ib/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	LID_COUNT = IB_LID_UNICAST_MAX + 1,
	LMC_MAX = 7
};

int lid_pool_init(struct lid_pool *pool)
{
	*pool = (struct lid_pool){
		.owner = calloc(LID_COUNT, sizeof(*pool->owner)),
		.in_use = calloc(LID_COUNT, sizeof(*pool->in_use)),
	};
	return pool->owner && pool->in_use ? 0 : -ENOMEM;
}

void lid_pool_free(struct lid_pool *pool)
{
	map_clear(&pool->by_guid);
	free(pool->in_use);
	free(pool->owner);
}

void lid_pool_begin(struct lid_pool *pool, uint16_t limit)
{
	pool->limit = MIN(limit, IB_LID_UNICAST_MAX);
	memset(pool->in_use, 0, LID_COUNT * sizeof(*pool->in_use));
	memset(pool->next, 0, sizeof(pool->next));
}

static bool is_valid(uint32_t lid, uint8_t lmc, uint16_t limit)
{
	return lmc <= LMC_MAX && lid && lid % (1U << lmc) == 0 && lid + (1U << lmc) - 1 <= limit;
}

static void forget(struct lid_pool *pool, uint64_t guid)
{
	uintptr_t lid;

	if (!map_get(&pool->by_guid, guid, &lid))
		return;
	for (; lid < LID_COUNT && pool->owner[lid] == guid; lid++)
		pool->owner[lid] = 0;
	map_remove(&pool->by_guid, guid);
}

int lid_pool_remember(struct lid_pool *pool, uint64_t guid, uint16_t lid, uint8_t lmc)
{
	if (!guid || !is_valid(lid, lmc, IB_LID_UNICAST_MAX))
		return 0;
	pool->unsaved |=
		lid_pool_recall(pool, guid) != lid || pool->owner[lid + (1U << lmc) - 1] != guid;
	forget(pool, guid);
	for (unsigned offset = 0; offset < 1U << lmc; offset++) {
		if (pool->owner[lid + offset])
			forget(pool, pool->owner[lid + offset]);
		pool->owner[lid + offset] = guid;
	}
	return map_put(&pool->by_guid, guid, lid);
}

uint16_t lid_pool_recall(const struct lid_pool *pool, uint64_t guid)
{
	uintptr_t lid;

	return map_get(&pool->by_guid, guid, &lid) ? (uint16_t)lid : 0;
}

bool lid_pool_is_reserved(const struct lid_pool *pool, uint64_t guid, uint16_t lid)
{
	return lid < LID_COUNT && pool->owner[lid] && pool->owner[lid] != guid;
}

static bool take(struct lid_pool *pool, uint32_t lid, uint8_t lmc, bool second_hand)
{
	if (!is_valid(lid, lmc, pool->limit))
		return false;
	for (unsigned offset = 0; offset < 1U << lmc; offset++) {
		if (pool->in_use[lid + offset] || (!second_hand && pool->owner[lid + offset]))
			return false;
	}
	memset(pool->in_use + lid, true, 1U << lmc);
	return true;
}

bool lid_pool_claim(struct lid_pool *pool, uint16_t lid, uint8_t lmc)
{
	return take(pool, lid, lmc, true);
}

uint16_t lid_pool_allocate(struct lid_pool *pool, uint8_t lmc)
{
	for (int second_hand = 0; second_hand < 2; second_hand++) {
		uint32_t *next = &pool->next[second_hand][lmc];

		for (; *next <= pool->limit; *next += 1U << lmc) {
			if (take(pool, *next, lmc, second_hand))
				return (uint16_t)*next;
		}
	}
	return 0;
}

void lid_pool_forget_all(struct lid_pool *pool)
{
	map_clear(&pool->by_guid);
	memset(pool->owner, 0, LID_COUNT * sizeof(*pool->owner));
}
