/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/map.h"

#include "base/random.h"

#include <errno.h>
#include <stdlib.h>

void map_clear(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

static size_t home_of(const struct map *map, uint64_t key)
{
	return random_mix(key) & (map->capacity - 1);
}

/* The entry that holds `key`, or the free one where it would go. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
	size_t i = home_of(map, key);

	while (map->entries[i].used && map->entries[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->entries[i];
}

static int grow(struct map *map)
{
	struct map grown = { .capacity = map->capacity ? map->capacity * 2 : 16,
			     .count = map->count };

	grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return -ENOMEM;
	map_for_each (entry, map)
		*probe(&grown, entry->key) = *entry;
	free(map->entries);
	*map = grown;
	return 0;
}

int map_put(struct map *map, uint64_t key, uintptr_t value)
{
	struct map_entry *entry;

	if ((map->count + 1) * 4 > map->capacity * 3 && grow(map))
		return -ENOMEM;
	entry = probe(map, key);
	map->count += !entry->used;
	*entry = (struct map_entry){ .key = key, .value = value, .used = true };
	return 0;
}

bool map_get(const struct map *map, uint64_t key, uintptr_t *value)
{
	const struct map_entry *entry;

	if (!map->count)
		return false;
	entry = probe(map, key);
	if (entry->used && value)
		*value = entry->value;
	return entry->used;
}

bool map_remove(struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t hole;

	if (!map_get(map, key, NULL))
		return false;
	hole = (size_t)(probe(map, key) - map->entries);
	/* Pull back each later entry that a probe could no longer reach across the hole. */
	for (size_t i = (hole + 1) & mask; map->entries[i].used; i = (i + 1) & mask) {
		if (((i - home_of(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].used = false;
	map->count--;
	return true;
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
	for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->capacity; i++) {
		if (map->entries[i].used)
			return &map->entries[i];
	}
	return NULL;
}
