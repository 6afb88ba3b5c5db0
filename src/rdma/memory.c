/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rdma/memory.h"

#include "rdma/port.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#define SINK_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct ibv_mr *a = left, *b = right;

	if ((uintptr_t)a->addr + a->length <= (uintptr_t)b->addr)
		return -1;
	return (uintptr_t)b->addr + b->length <= (uintptr_t)a->addr;
}

static struct ibv_mr *region_touching(const struct rdma_domain *domain, void *start, size_t length)
{
	const struct ibv_mr range = { .addr = start, .length = length };
	struct ibv_mr **found = tfind(&range, &domain->regions, compare_ranges);

	return found ? *found : NULL;
}

int rdma_region_add(struct rdma_domain *domain, void *start, size_t length, struct error *error)
{
	struct ibv_mr *mr;

	if (region_touching(domain, start, length))
		return error_set(error, -EEXIST, "the region overlaps another");
	mr = ibv_reg_mr(domain->pd, start, length, SINK_ACCESS);
	if (!mr)
		return rdma_pinning_failed(error, "register %zu bytes", length);
	if (tsearch(mr, &domain->regions, compare_ranges))
		return 0;
	ibv_dereg_mr(mr);
	return error_set(error, -ENOMEM, "out of memory");
}

void rdma_region_remove(struct rdma_domain *domain, void *start)
{
	struct ibv_mr *mr = region_touching(domain, start, 1);

	if (!mr || mr->addr != start)
		return;
	tdelete(mr, &domain->regions, compare_ranges);
	ibv_dereg_mr(mr);
}

static void deregister(void *mr)
{
	ibv_dereg_mr(mr);
}

void rdma_regions_clear(struct rdma_domain *domain)
{
	tdestroy(domain->regions, deregister);
	domain->regions = NULL;
}

/* The smallest range that holds all of a span. */
static struct iovec extent_of(struct span span, size_t *pieces)
{
	uintptr_t low = UINTPTR_MAX, high = 0;

	*pieces = 0;
	for (struct iovec piece; span_next(&span, &piece); ++*pieces) {
		low = MIN(low, (uintptr_t)piece.iov_base);
		high = MAX(high, (uintptr_t)piece.iov_base + piece.iov_len);
	}
	return (struct iovec){ (void *)low, high - low };
}

static bool contains(const struct ibv_mr *mr, struct iovec range)
{
	return (uintptr_t)range.iov_base >= (uintptr_t)mr->addr &&
	       (uintptr_t)range.iov_base + range.iov_len <= (uintptr_t)mr->addr + mr->length;
}

int rdma_memory_hold(struct rdma_memory *memory, struct rdma_domain *domain, struct span span,
		     enum rdma_use use, size_t pieces_max, struct error *error)
{
	size_t pieces;
	struct iovec range = extent_of(span, &pieces);
	struct ibv_mr *region = region_touching(domain, range.iov_base, 1);
	int rc;

	*memory = (struct rdma_memory){ .span = span, .original = span };
	if (region && contains(region, range) && pieces <= pieces_max) {
		memory->mr = region;
		return 0;
	}
	if (pieces > 1) {
		/* Zeroed, lest a peer that writes less than it says show us our own heap. */
		range = memory->bounce = (struct iovec){ calloc(1, span.length), span.length };
		if (!range.iov_base)
			return error_set(error, -ENOMEM, "out of memory");
		memory->span = span_of(&memory->bounce, 1);
		if (use == RDMA_SOURCE)
			span_gather(range.iov_base, span);
	}
	memory->mr = ibv_reg_mr(domain->pd, range.iov_base, range.iov_len,
				use == RDMA_SINK ? SINK_ACCESS : 0);
	memory->owns_mr = memory->mr;
	if (memory->mr)
		return 0;
	rc = rdma_pinning_failed(error, "register %zu bytes", range.iov_len);
	rdma_memory_release(memory, 0);
	return rc;
}

void rdma_memory_release(struct rdma_memory *memory, size_t written)
{
	if (memory->owns_mr)
		ibv_dereg_mr(memory->mr);
	if (memory->bounce.iov_base) {
		span_scatter(span_slice(memory->original, 0, written), memory->bounce.iov_base);
		free(memory->bounce.iov_base);
	}
	*memory = (struct rdma_memory){ 0 };
}
