/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A peer's region that is a shared mapping of a file can be mapped here too, and then a write or
 * a read is a plain copy. Private memory is never replaced to that end: doing so loses the writes
 * of other threads, and changes what fork() and madvise() mean.
 */
#pragma once

#include "hca/verbs/peer.h"

/*
 * Where the peer's `size` bytes at `address` are in our memory, or NULL. A region is looked into
 * only once its use has cost about as much as the look does.
 */
char *mapped_find(struct peer *peer, const struct segment_key *entry, uint32_t serial,
		  uintptr_t address, uint32_t size);

/* Whether the last mapped_find() for that entry of the peer's keys succeeded. */
bool mapped_has(const struct peer *peer, uint32_t key_index);

/* Copies as the claim describes, to or from `mapped`. False if the owner has cancelled it. */
bool mapped_copy(char *mapped, const struct ring_claim *claim, bool writes,
		 const struct iovec *pieces, int count);

/* Accepts NULL. */
void mapping_cache_destroy(struct mapping_cache *cache);
