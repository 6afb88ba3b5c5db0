/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An ordered list of 64-bit patterns with masks, which finds the first that matches without
 * walking it: MX's posted receives, and LNet's portals.
 */
#pragma once

#include "base/list.h"

enum {
	MATCH_MASKS = 4, /* entries with yet other masks are searched one by one */
	MATCH_BUCKETS = 256
};

struct match_entry {
	struct list link;
	uint64_t bits, mask; /* the caller's; only bits that are set in the mask count */
	int64_t rank;
	unsigned group;
};

struct match_table {
	struct match_group {
		uint64_t mask;
		size_t count;
		struct list buckets[MATCH_BUCKETS];
	} groups[MATCH_MASKS];
	struct list others;
	int64_t added;
};

/* A further condition on an entry whose bits match. */
typedef bool match_filter(const struct match_entry *entry, const void *context);

static inline bool match_bits(const struct match_entry *entry, uint64_t bits)
{
	return !((entry->bits ^ bits) & entry->mask);
}

void match_init(struct match_table *table);
void match_add(struct match_table *table, struct match_entry *entry, bool first);
void match_remove(struct match_table *table, struct match_entry *entry);
struct match_entry *match_find(const struct match_table *table, uint64_t bits, match_filter *filter,
			       const void *context);
