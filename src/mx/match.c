/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Entries that share a mask share a hash table. Ranks keep the order across the tables. */
#include "mx/match.h"

#include "base/random.h"

void match_init(struct match_table *table)
{
	for (unsigned i = 0; i < MATCH_MASKS; i++) {
		table->groups[i].mask = 0;
		table->groups[i].count = 0;
		for (unsigned bucket = 0; bucket < MATCH_BUCKETS; bucket++)
			list_init(&table->groups[i].buckets[bucket]);
	}
	list_init(&table->others);
	table->added = 0;
}

static unsigned bucket_of(const struct match_group *group, uint64_t bits)
{
	return random_mix(bits & group->mask) % MATCH_BUCKETS;
}

/* The group that has this mask, else an empty one, else MATCH_MASKS. */
static unsigned group_for(const struct match_table *table, uint64_t mask)
{
	unsigned empty = MATCH_MASKS;

	for (unsigned i = 0; i < MATCH_MASKS; i++) {
		if (!table->groups[i].count)
			empty = i;
		else if (table->groups[i].mask == mask)
			return i;
	}
	return empty;
}

void match_add(struct match_table *table, struct match_entry *entry, bool first)
{
	struct list *head = &table->others;

	entry->group = group_for(table, entry->mask);
	if (entry->group < MATCH_MASKS) {
		struct match_group *group = &table->groups[entry->group];

		group->mask = entry->mask;
		group->count++;
		head = &group->buckets[bucket_of(group, entry->bits)];
	}
	table->added++;
	entry->rank = first ? -table->added : table->added;
	list_append(first ? head->next : head, &entry->link);
}

void match_remove(struct match_table *table, struct match_entry *entry)
{
	if (entry->group < MATCH_MASKS)
		table->groups[entry->group].count--;
	list_remove(&entry->link);
}

static struct match_entry *improve(struct match_entry *best, const struct list *head, uint64_t bits,
				   match_filter *filter, const void *context)
{
	list_for_each (struct match_entry, entry, head, link) {
		if (best && entry->rank > best->rank)
			break;
		if (match_bits(entry, bits) && filter(entry, context))
			return entry;
	}
	return best;
}

struct match_entry *match_find(const struct match_table *table, uint64_t bits, match_filter *filter,
			       const void *context)
{
	struct match_entry *best = NULL;

	for (unsigned i = 0; i < MATCH_MASKS; i++) {
		const struct match_group *group = &table->groups[i];

		if (group->count)
			best = improve(best, &group->buckets[bucket_of(group, bits)], bits, filter,
				       context);
	}
	return improve(best, &table->others, bits, filter, context);
}
