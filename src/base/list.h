/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An intrusive, circular, doubly linked list. A link on no list points at itself. */
#pragma once

#include "base/util.h"

struct list {
	struct list *next, *prev;
};

#define LIST_INITIALIZER(name)                                                                     \
	{                                                                                          \
		&(name), &(name)                                                                   \
	}

static inline void list_init(struct list *link)
{
	link->next = link;
	link->prev = link;
}

/* For a head, whether the list is empty; for a link, whether it is on no list. */
static inline bool list_empty(const struct list *link)
{
	return link->next == link;
}

/* Adds at the tail. Passing a member as the head inserts before that member. */
static inline void list_append(struct list *head, struct list *link)
{
	link->next = head;
	link->prev = head->prev;
	head->prev->next = link;
	head->prev = link;
}

/* For a list of things to do: a link that is on it already keeps its place. */
static inline void list_append_once(struct list *head, struct list *link)
{
	if (list_empty(link))
		list_append(head, link);
}

/* Harmless on a link that is on no list. */
static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	list_init(link);
}

/* Moves every member of `from` to the tail of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
	if (list_empty(from))
		return;
	from->next->prev = to->prev;
	from->prev->next = to;
	to->prev->next = from->next;
	to->prev = from->prev;
	list_init(from);
}

static inline void *list_item(const struct list *head, struct list *link, size_t offset)
{
	return link == head ? NULL : (char *)link - offset;
}

/* The first member, or NULL. */
#define list_first(head, type, member)                                                             \
	((type *)list_item(head, (head)->next, offsetof(type, member)))
#define list_next(head, item, member)                                                              \
	((typeof(item))list_item(head, (item)->member.next, offsetof(typeof(*(item)), member)))

/* Declares `item`. The _safe form lets the body remove that item, but no other. */
#define list_for_each(type, item, head, member)                                                    \
	for (type *item = list_first(head, type, member); item;                                    \
	     item = list_next(head, item, member))
#define list_for_each_safe(type, item, head, member)                                               \
	for (type *item = list_first(head, type, member), *item##_next;                            \
	     item && (item##_next = list_next(head, item, member), true); item = item##_next)
