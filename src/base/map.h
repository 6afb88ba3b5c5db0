/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A hash table from 64-bit keys to indexes or pointers. Starts as zeros. Not thread-safe. */
#pragma once

#include "base/util.h"

struct map_entry {
	uint64_t key;
	uintptr_t value;
	bool used;
};

struct map {
	struct map_entry *entries;
	size_t capacity; /* 0 or a power of two */
	size_t count;
};

/* Frees the table, not what its values point to, and leaves it empty and usable. */
void map_clear(struct map *map);

/* Adds or replaces. Returns 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, uintptr_t value);
bool map_get(const struct map *map, uint64_t key, uintptr_t *value);
bool map_remove(struct map *map, uint64_t key);

static inline int map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
	return map_put(map, key, (uintptr_t)pointer);
}

/* NULL if absent. */
static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
	uintptr_t value;

	return map_get(map, key, &value) ? (void *)value : NULL;
}

/* The used entry after `entry`, the first for NULL, or NULL at the end. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

/* Declares `entry`. The body must not add or remove keys. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
