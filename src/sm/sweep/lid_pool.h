/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has which LIDs, and who had them. No I/O. A range is 2^lmc LIDs from an aligned base. */
#pragma once

#include "base/map.h"

struct lid_pool {
	uint64_t *owner;    /* by LID: the port GUID that has it or had it last, or 0 */
	bool *in_use;	    /* by LID */
	struct map by_guid; /* port GUID to the base LID that it had last */
	uint16_t limit;	    /* the highest LID to give out */
	/* Where the search for a range goes on: by whether it may be somebody's, and by LMC. */
	uint32_t next[2][8];
	bool unsaved; /* a memory has changed */
	bool file_is_damaged;
};

int lid_pool_init(struct lid_pool *pool);
void lid_pool_free(struct lid_pool *pool);

/* Starts an assignment, with no LID in use. Memories stay. */
void lid_pool_begin(struct lid_pool *pool, uint16_t limit);

/* Notes that a port had a range. Ignores one that is not valid. Returns 0 or -ENOMEM. */
int lid_pool_remember(struct lid_pool *pool, uint64_t guid, uint16_t lid, uint8_t lmc);

/* The base LID that a port had last and that nobody has had since, or 0. */
uint16_t lid_pool_recall(const struct lid_pool *pool, uint64_t guid);

/* Whether the LID was last another port's. */
bool lid_pool_is_reserved(const struct lid_pool *pool, uint64_t guid, uint16_t lid);

/* Puts that very range in use, if it is valid and free. */
bool lid_pool_claim(struct lid_pool *pool, uint16_t lid, uint8_t lmc);

/* Puts the lowest range in use that was never anybody's, else any free one. 0 if there is none. */
uint16_t lid_pool_allocate(struct lid_pool *pool, uint8_t lmc);

/* Drops every memory. */
void lid_pool_forget_all(struct lid_pool *pool);
