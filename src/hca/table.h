/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The descriptor table behind file.h, as the replaced libc calls see it. Nothing here takes a
 * lock or calls malloc(), so all of it is safe in a signal handler.
 *
 * A slot is one word: a pointer in its low 48 bits, and above them the number of calls that are
 * using the file through this slot. Counting in the slot lets a call claim the file in the same
 * atomic step that finds it.
 */
#pragma once

#include "base/util.h"
#include "hca/file.h"

enum {
	TABLE_PAGE_SLOTS = 1024,
	TABLE_PAGES = 1024,
	TABLE_SLOTS = TABLE_PAGES * TABLE_PAGE_SLOTS,
};

#define SLOT_PIN     (UINT64_C(1) << 48)
#define SLOT_PRIVATE UINT64_C(1) /* the pointer is to a struct hca_private_fd */

typedef _Atomic uint64_t table_slot;

extern table_slot *_Atomic table_pages[TABLE_PAGES] __attribute__((visibility("hidden")));

/* NULL if no descriptor near `fd` was ever ours. */
static inline table_slot *table_find(int fd)
{
	table_slot *page;

	if ((unsigned)fd >= TABLE_SLOTS)
		return NULL;
	page = atomic_load_explicit(&table_pages[fd / TABLE_PAGE_SLOTS], memory_order_acquire);
	return page ? &page[fd % TABLE_PAGE_SLOTS] : NULL;
}

static inline uint64_t table_peek(int fd)
{
	table_slot *slot = table_find(fd);

	return slot ? atomic_load_explicit(slot, memory_order_acquire) : 0;
}

static inline bool table_is_private(int fd)
{
	return table_peek(fd) & SLOT_PRIVATE;
}

static inline struct hca_file *slot_file(uint64_t word)
{
	return word & SLOT_PRIVATE ? NULL : (struct hca_file *)(uintptr_t)(word % SLOT_PIN);
}

/* The file behind `fd`, or NULL. It stays alive until table_unpin(). */
static inline struct hca_file *table_pin(int fd)
{
	table_slot *slot = table_find(fd);
	uint64_t word = slot ? atomic_load_explicit(slot, memory_order_relaxed) : 0;

	while (slot_file(word) && !atomic_compare_exchange_weak(slot, &word, word + SLOT_PIN))
		;
	return slot_file(word);
}

static inline void table_unpin(int fd, struct hca_file *file)
{
	table_slot *slot = table_find(fd);
	uint64_t word = atomic_load_explicit(slot, memory_order_relaxed);

	while (slot_file(word) == file && word >= SLOT_PIN)
		if (atomic_compare_exchange_weak(slot, &word, word - SLOT_PIN))
			return;
	/* The descriptor was closed meanwhile, which turned the pin into a reference. */
	hca_file_put(file);
}

/*
 * Empties the slot of an emulated file, and returns the file with a reference, or NULL. Call it
 * before the real close(), after which another thread may be given the number.
 */
struct hca_file *table_take(int fd);

/* Makes `to` stand for whatever `from` does, once the kernel has made it a duplicate. */
int table_copy(int from, int to);

/* Moves a private descriptor off the number `fd`, if one is there. */
int table_vacate(int fd);

/* The lowest descriptor from `fd` up that has an entry, or -1. */
int table_next(unsigned fd);
