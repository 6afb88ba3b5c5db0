/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/pkey_table.h"

#include "ib/link.h"

#include <string.h>

/* A set of P_Keys. */
struct key_set {
	uint64_t words[(UINT16_MAX + 1) / 64];
};

static bool take(struct key_set *set, uint16_t key)
{
	uint64_t bit = UINT64_C(1) << key % 64;
	bool present = set->words[key / 64] & bit;

	set->words[key / 64] &= ~bit;
	return present;
}

static void keep_places(const struct pkey_layout *layout, struct key_set *unplaced, uint16_t flip,
			uint16_t *table, size_t capacity)
{
	for (size_t i = 0; i < MIN(layout->held_count, capacity); i++) {
		if (!table[i] && take(unplaced, layout->held[i] ^ flip))
			table[i] = layout->held[i] ^ flip;
	}
}

static size_t wrap(size_t index, size_t capacity)
{
	return capacity ? index % capacity : 0;
}

/*
 * The place of a key that has just gone is used last: a queue pair that still names it would find
 * itself in another partition.
 */
static void fill_gaps(const struct pkey_layout *layout, struct key_set *unplaced, size_t count,
		      uint16_t *table, size_t capacity)
{
	size_t next = 0;

	for (size_t k = 0; k < count; k++) {
		if (!take(unplaced, layout->keys[k]))
			continue;
		for (; next < 2 * capacity; next++) {
			size_t i = wrap(next, capacity);
			bool vacated =
				i && i < layout->held_count && (layout->held[i] & ~IB_PKEY_FULL);

			if (!table[i] && (!vacated || next >= capacity))
				break;
		}
		table[wrap(next, capacity)] = layout->keys[k];
	}
}

/* Most programs use index 0, so the first key moves there if the one that was there has gone. */
static bool loses_first(const struct pkey_layout *layout)
{
	uint16_t first = layout->held_count ? layout->held[0] & ~IB_PKEY_FULL : 0;

	for (size_t k = 0; k < layout->key_count; k++) {
		if ((layout->keys[k] & ~IB_PKEY_FULL) == first)
			return false;
	}
	return first;
}

size_t pkey_table_lay_out(const struct pkey_layout *layout, uint16_t *table, size_t capacity)
{
	size_t count = MIN(layout->key_count, capacity);
	struct key_set unplaced = { 0 };

	memset(table, 0, capacity * sizeof(*table));
	for (size_t k = 0; k < count; k++)
		unplaced.words[layout->keys[k] / 64] |= UINT64_C(1) << layout->keys[k] % 64;
	if (count && (layout->pin_first || loses_first(layout)) && take(&unplaced, layout->keys[0]))
		table[0] = layout->keys[0];
	keep_places(layout, &unplaced, 0, table, capacity);
	keep_places(layout, &unplaced, IB_PKEY_FULL, table, capacity);
	fill_gaps(layout, &unplaced, count, table, capacity);
	return layout->key_count - count;
}
