/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Protection domains, memory regions and windows, and every access through a key. */
#pragma once

#include "hca/verbs/object.h"

enum {
	ACCESS_REMOTE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC
};

struct keyed {
	struct object object;
	struct object *domain;
	uint32_t key;
};

struct region {
	struct keyed keyed;
	uint64_t locked_bytes;
};

struct window {
	struct keyed keyed;
	struct region *region; /* NULL while unbound */
	uint8_t type;	       /* enum ibv_mw_type */
};

/* One use of a key. With none of ACCESS_REMOTE in `rights`, it is a local key. */
struct access {
	uint64_t start, size;
	uint32_t key, domain, qpn, rights;
};

enum key_fault {
	KEY_OK,
	KEY_UNKNOWN,
	KEY_DOMAIN,
	KEY_QP,
	KEY_RIGHTS,
	KEY_BEFORE,
	KEY_AFTER,
	KEY_UNMAPPED
};

/* Judges an access by a segment's entry, which may be another process's. */
static inline enum key_fault key_check(const struct segment_key *entry, const struct access *access)
{
	uint64_t offset;

	if (atomic_load_explicit(&entry->key, memory_order_acquire) != access->key ||
	    !access->key || (entry->window && !(access->rights & ACCESS_REMOTE)))
		return KEY_UNKNOWN;
	if (entry->domain != access->domain)
		return KEY_DOMAIN;
	if (entry->qpn && entry->qpn != access->qpn)
		return KEY_QP;
	if (access->rights & ~entry->access)
		return KEY_RIGHTS;
	if (access->start < entry->start)
		return KEY_BEFORE;
	offset = access->start - entry->start;
	return offset > entry->size || access->size > entry->size - offset ? KEY_AFTER : KEY_OK;
}

static inline uintptr_t key_address(const struct segment_key *entry, uint64_t start)
{
	return entry->address + (start - entry->start);
}

/* Names an operation in `weft log`: "RDMA write", "receive". */
struct purpose {
	const char *operation;
	uint32_t qpn;
};

void *memory_resolve_slow(const struct access *access, struct purpose purpose);

/* The address of an access of at least a byte. If it is refused, logs why and returns NULL. */
static inline void *memory_resolve(const struct access *access, struct purpose purpose)
{
	const struct segment_key *entry = &engine.segment->keys[segment_key_index(access->key)];

	if (likely(key_check(entry, access) == KEY_OK && !(entry->access & IBV_ACCESS_ON_DEMAND)))
		return (void *)key_address(entry, access->start);
	return memory_resolve_slow(access, purpose);
}

/* The buffers of a work request. */
struct buffers {
	const struct ibv_sge *sges;
	uint32_t count;
	uint32_t domain;
	struct purpose purpose;
};

/* Resolves `size` bytes from `offset` on. Returns the number of pieces, or -1 as above. */
int buffers_resolve(const struct buffers *buffers, uint32_t offset, uint32_t size, uint32_t rights,
		    struct iovec *pieces);

void pieces_gather(void *to, const struct iovec *pieces, int count);
bool buffers_scatter(const struct buffers *buffers, uint32_t offset, const void *from,
		     uint32_t size);

/* Programs poll the end of a write, so these last bytes must land by themselves, after the rest. */
static inline size_t write_tail_size(uintptr_t address, size_t size)
{
	return size >= 8 && (address + size) % 8 == 0 ? 8 : 1;
}

void memory_store_in_order(void *to, const void *from, size_t size);

struct window_binding {
	uint64_t start, size;
	uint32_t window_key, region_key, new_key, rights;
	uint32_t domain, qpn;
};

/* Both log why they fail. Once a key is withdrawn, no peer touches its memory. */
bool window_bind(const struct window_binding *binding);
bool window_invalidate(uint32_t key, uint32_t domain, uint32_t qpn);

/* Unbinds the windows that only this queue pair could use. */
void windows_leave_qp(uint32_t qpn);

void region_destroy(struct region *region);
void window_destroy(struct window *window);
void keys_forget(void);

/* Faults the pages in, as pinning does. False if some are not mapped with that right. */
bool memory_touch(uintptr_t address, size_t size, bool writable);
