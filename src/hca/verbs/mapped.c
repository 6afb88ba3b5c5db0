/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/mapped.h"

#include "hca/verbs/guarded.h"
#include "hca/verbs/proc.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	CACHED_REGIONS = 64,
	/* In cross-memory calls, each of which counts once more for so many bytes. */
	LOOK_COST = 128,
	BYTES_PER_CALL = 16384,
};

struct mapping {
	const struct segment_key *entry;
	uint32_t serial;
	uint32_t cost; /* so far; once it has reached LOOK_COST, `local` is final */
	char *local;
	uintptr_t remote;
	size_t size;
};

struct mapping_cache {
	struct mapping mappings[CACHED_REGIONS];
};

static void forget(struct mapping *mapping)
{
	if (mapping->local)
		munmap(mapping->local, mapping->size);
	*mapping = (struct mapping){ 0 };
}

void mapping_cache_destroy(struct mapping_cache *cache)
{
	for (size_t i = 0; cache && i < CACHED_REGIONS; i++)
		forget(&cache->mappings[i]);
	free(cache);
}

/* A mapping keeps its file's pages alive. */
static void forget_withdrawn(struct mapping_cache *cache)
{
	for (size_t i = 0; i < CACHED_REGIONS; i++) {
		struct mapping *mapping = &cache->mappings[i];

		if (mapping->local &&
		    (!mapping->entry->key || mapping->entry->serial != mapping->serial))
			forget(mapping);
	}
}

static void look(const struct peer *peer, struct mapping *mapping)
{
	static struct proc_mapping theirs;
	const struct segment_key *entry = mapping->entry;
	uintptr_t page = (uintptr_t)getpagesize(), start = entry->address & ~(page - 1);
	size_t size = ROUND_UP(entry->address - start + entry->size, page);
	int saved_errno = errno;

	/* An on-demand region follows whatever its owner maps there next. */
	if (!(entry->access & IBV_ACCESS_ON_DEMAND) && guarded_copy_works() &&
	    proc_find_mapping(peer->pid, start, &theirs) && theirs.shared && theirs.writable &&
	    size <= theirs.end - start) {
		forget_withdrawn(peer->mappings);
		mapping->local = proc_share_mapping(peer->pid, &theirs, start, size);
		mapping->remote = start;
		mapping->size = size;
	}
	errno = saved_errno;
}

char *mapped_find(struct peer *peer, const struct segment_key *entry, uint32_t serial,
		  uintptr_t address, uint32_t size)
{
	struct mapping *mapping;

	if (unlikely(!peer->mappings)) {
		peer->mappings = calloc(1, sizeof(*peer->mappings));
		if (!peer->mappings)
			return NULL;
	}
	mapping = &peer->mappings->mappings[(size_t)(entry - peer->segment->keys) % CACHED_REGIONS];
	if (unlikely(mapping->entry != entry || mapping->serial != serial)) {
		forget(mapping);
		mapping->entry = entry;
		mapping->serial = serial;
	}
	if (unlikely(mapping->cost < LOOK_COST)) {
		mapping->cost += 1 + MIN(size / BYTES_PER_CALL, LOOK_COST / 4);
		if (mapping->cost >= LOOK_COST)
			look(peer, mapping);
	}
	return mapping->local ? mapping->local + (address - mapping->remote) : NULL;
}

bool mapped_has(const struct peer *peer, uint32_t key_index)
{
	return peer->mappings && peer->mappings->mappings[key_index % CACHED_REGIONS].local;
}

bool mapped_copy(char *mapped, const struct ring_claim *claim, bool writes,
		 const struct iovec *pieces, int count)
{
	void *const *guard = &claim->target[0].iov_base;
	size_t body = claim->target[0].iov_len, tail = claim->target[1].iov_len, gathered = 0;
	uint8_t last[sizeof(uint64_t)];

	for (int i = 0; i < count; i++) {
		size_t size = MIN(pieces[i].iov_len, body), rest = pieces[i].iov_len - size;
		char *local = pieces[i].iov_base;

		if (size &&
		    !guarded_copy(writes ? mapped : local, writes ? local : mapped, size, guard))
			return false;
		mapped += size;
		body -= size;
		if (likely(rest == sizeof(last)))
			__builtin_memcpy(last, local + size, sizeof(last));
		else if (rest)
			dma_copy(last + gathered, local + size, rest);
		gathered += rest;
	}
	if (tail == sizeof(last))
		return guarded_store(mapped, last, guard);
	return !tail || guarded_copy(mapped, last, tail, guard);
}
