/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reaches memory through keys, and says in words what is wrong with one. */
#include "hca/control.h"
#include "hca/verbs/device.h"
#include "hca/verbs/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
	LONG_COPY = 2048
};

bool memory_touch(uintptr_t address, size_t size, bool writable)
{
	uintptr_t page = address & ~((uintptr_t)getpagesize() - 1);
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	if (size > UINTPTR_MAX - address)
		return false;
	size += address - page;
	if (madvise((void *)page, size, advice) == 0)
		return true;
	/* A kernel before 5.14 knows no such advice, and can tell only whether the pages exist. */
	return madvise(NULL, 0, advice) && syscall(SYS_msync, page, size, MS_ASYNC) == 0;
}

static const char *right_name(uint32_t missing)
{
	if (missing & IBV_ACCESS_REMOTE_WRITE)
		return "IBV_ACCESS_REMOTE_WRITE";
	if (missing & IBV_ACCESS_REMOTE_READ)
		return "IBV_ACCESS_REMOTE_READ";
	if (missing & IBV_ACCESS_REMOTE_ATOMIC)
		return "IBV_ACCESS_REMOTE_ATOMIC";
	return "IBV_ACCESS_LOCAL_WRITE";
}

static void describe(char *out, size_t size, enum key_fault fault, const struct segment_key *entry,
		     const struct access *access)
{
	const char *kind = entry->window ? "window" : "region";
	uint64_t before = entry->start - access->start, past = access->size - before - entry->size;

	switch (fault) {
	case KEY_DOMAIN:
		snprintf(out, size, "uses a %s of another protection domain", kind);
		break;
	case KEY_QP:
		snprintf(out, size, "uses a window that is bound to QP %#x", entry->qpn);
		break;
	case KEY_RIGHTS:
		snprintf(out, size, "needs %s, which its %s lacks",
			 right_name(access->rights & ~entry->access), kind);
		break;
	case KEY_BEFORE:
		snprintf(out, size, "starts %" PRIu64 " byte%s before its %s", before,
			 before == 1 ? "" : "s", kind);
		break;
	case KEY_AFTER:
		snprintf(out, size, "ends %" PRIu64 " byte%s past its %s", past,
			 past == 1 ? "" : "s", kind);
		break;
	case KEY_UNMAPPED:
		snprintf(out, size, "touches on-demand memory that is not mapped for it");
		break;
	default:
		snprintf(out, size,
			 "uses a key that this process has not registered, or has withdrawn");
	}
}

void *memory_resolve_slow(const struct access *access, struct purpose purpose)
{
	const struct segment_key *entry = &engine.segment->keys[segment_key_index(access->key)];
	bool writes = access->rights & ~(uint32_t)IBV_ACCESS_REMOTE_READ;
	enum key_fault fault = key_check(entry, access);
	char cause[96];

	if (fault == KEY_OK &&
	    memory_touch(key_address(entry, access->start), access->size, writes))
		return (void *)key_address(entry, access->start);
	describe(cause, sizeof(cause), fault == KEY_OK ? KEY_UNMAPPED : fault, entry, access);
	hca_explain("QP %#x: %s of %" PRIu64 " bytes %s (address %#" PRIx64 ", %s %#x)",
		    purpose.qpn, purpose.operation, access->size, cause, access->start,
		    access->rights & ACCESS_REMOTE ? "rkey" : "lkey", access->key);
	return NULL;
}

int buffers_resolve(const struct buffers *buffers, uint32_t offset, uint32_t size, uint32_t rights,
		    struct iovec *pieces)
{
	int count = 0;

	for (const struct ibv_sge *sge = buffers->sges; size; sge++) {
		struct access access = { .key = sge->lkey,
					 .domain = buffers->domain,
					 .rights = rights };

		assert(sge < buffers->sges + buffers->count);
		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		access.start = sge->addr + offset;
		access.size = MIN(size, sge->length - offset);
		pieces[count].iov_base = memory_resolve(&access, buffers->purpose);
		pieces[count].iov_len = access.size;
		if (unlikely(!pieces[count++].iov_base))
			return -1;
		size -= (uint32_t)access.size;
		offset = 0;
	}
	return count;
}

void pieces_gather(void *to, const struct iovec *pieces, int count)
{
	for (int i = 0; i < count; i++) {
		dma_copy(to, pieces[i].iov_base, pieces[i].iov_len);
		to = (char *)to + pieces[i].iov_len;
	}
}

/*
 * Copies a payload that another core has just written. libc would use a string move for a long
 * one, which fetches such lines at less than half the speed of plain loads.
 */
static void copy_in(char *to, const char *from, size_t size)
{
	typedef uint8_t quarter_line
		__attribute__((vector_size(CACHE_LINE / 4), aligned(1), may_alias));
	size_t done = 0;

	for (; size >= LONG_COPY && done + CACHE_LINE <= size; done += CACHE_LINE) {
		const quarter_line *line = (const quarter_line *)(from + done);
		quarter_line a = line[0], b = line[1], c = line[2], d = line[3];
		quarter_line *target = (quarter_line *)(to + done);

		target[0] = a;
		target[1] = b;
		target[2] = c;
		target[3] = d;
	}
	dma_copy(to + done, from + done, size - done);
}

bool buffers_scatter(const struct buffers *buffers, uint32_t offset, const void *from,
		     uint32_t size)
{
	struct iovec pieces[DEVICE_SGES_MAX];
	int count = buffers_resolve(buffers, offset, size, IBV_ACCESS_LOCAL_WRITE, pieces);

	for (int i = 0; i < count; i++) {
		copy_in(pieces[i].iov_base, from, pieces[i].iov_len);
		from = (const char *)from + pieces[i].iov_len;
	}
	return count >= 0;
}

void memory_store_in_order(void *to, const void *from, size_t size)
{
	size_t body = size - write_tail_size((uintptr_t)to, size);
	uint64_t word;

	copy_in(to, from, body);
	if (size - body == 1) {
		__atomic_store_n((uint8_t *)to + body, ((const uint8_t *)from)[body],
				 __ATOMIC_RELEASE);
		return;
	}
	__builtin_memcpy(&word, (const char *)from + body, sizeof(word));
	__atomic_store_n((uint64_t *)((char *)to + body), word, __ATOMIC_RELEASE);
}
