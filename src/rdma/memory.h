/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making a span reachable for an adapter, under one key. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <infiniband/verbs.h>

/* A protection domain, and the regions that stay registered in it. */
struct rdma_domain {
	struct ibv_pd *pd;
	void *regions;
};

/* Peers may write to a region. -EEXIST if it overlaps another. */
int rdma_region_add(struct rdma_domain *domain, void *start, size_t length, struct error *error);
void rdma_region_remove(struct rdma_domain *domain, void *start);
void rdma_regions_clear(struct rdma_domain *domain);

enum rdma_use {
	RDMA_SOURCE,
	RDMA_SINK, /* a peer writes to it */
};

/* Zeros are an empty one. It must not move while it is held. */
struct rdma_memory {
	struct span span; /* what the adapter uses: the caller's bytes, or the bounce buffer */
	struct ibv_mr *mr;
	bool owns_mr;
	struct span original;
	struct iovec bounce;
};

/*
 * A span inside one region costs nothing, and a contiguous one a registration. Any other, or one
 * of more than `pieces_max` pieces, goes through a bounce buffer. The span must not be empty.
 */
int rdma_memory_hold(struct rdma_memory *memory, struct rdma_domain *domain, struct span span,
		     enum rdma_use use, size_t pieces_max, struct error *error);

/* Hands the first `written` bytes of a sink to its owner. Harmless on an empty one. */
void rdma_memory_release(struct rdma_memory *memory, size_t written);
