/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast trees. */
#pragma once

#include "topo/graph.h"

/* A switch of a tree. It forwards to port N if bit N % 64 of ports[N / 64] is set. */
struct route_branch {
	uint32_t node;
	uint64_t ports[4];
};

/* Starts as zeros. Branches are in the order of their nodes. */
struct route_tree {
	struct route_branch *branches;
	size_t count;
	size_t capacity;
};

/* What the trees of one cabling share. Keeps no pointer to the graph. One thread at a time. */
struct route_multicast;

/* NULL when out of memory. Make a new one when cables change. */
struct route_multicast *route_multicast_create(const struct topo *topo);
void route_multicast_destroy(struct route_multicast *multicast);

/*
 * Replaces `tree` by one that spans `members`: indexes of adapter ports, or of a switch's port 0.
 * Members that no cable joins to a switch are left out, and each island gets a tree of its own.
 * `mlid` spreads groups over roots and cables. One more or one fewer member changes only the
 * switches between that member and the rest. Returns 0 or -ENOMEM.
 */
int route_multicast_span(struct route_multicast *multicast, uint16_t mlid, const uint32_t *members,
			 size_t member_count, struct route_tree *tree);

/* Leaves the tree empty and usable. */
void route_tree_free(struct route_tree *tree);

/* The switch's mask for ports 16 * position and up, as a multicast table holds it. */
static inline uint16_t route_branch_mask(const struct route_branch *branch, unsigned position)
{
	return (uint16_t)(branch->ports[position / 4] >> (position % 4 * 16));
}
