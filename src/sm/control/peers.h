/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The other subnet managers, in the subnet's `managers`, and SMInfo to and from them. */
#pragma once

#include "sm/sweep/subnet.h"

/* The modifier of a Set of SMInfo. */
enum peer_order {
	PEER_HANDOVER = 1,
	PEER_ACKNOWLEDGE,
	PEER_DISABLE,
	PEER_STANDBY,
	PEER_DISCOVER,
};

/* In place of an enum ib_sm_state, for a port that claims a manager and gives no SMInfo. */
enum {
	PEER_SILENT = 0xf
};

/* Lists the ports that claim a manager, and returns whether one is new. Sends nothing. */
bool peers_list(struct subnet *subnet);

/* Asks the manager with this port GUID, or each for 0, for its SMInfo. */
void peers_poll(struct subnet *subnet, uint64_t guid);

/* Returns whether the other manager accepted the order. */
bool peers_order(struct subnet *subnet, const struct sm_peer *peer, enum peer_order order);

const struct sm_peer *peers_find(const struct subnet *subnet, uint64_t guid);

/* The best of the others that is in one of `states`, a set of bits by state. NULL if none is. */
const struct sm_peer *peers_best(const struct subnet *subnet, unsigned states);

static inline bool peer_outranks(const struct sm_peer *a, const struct sm_peer *b)
{
	return a->priority != b->priority ? a->priority > b->priority : a->guid < b->guid;
}

/* This manager's own SMInfo. */
void peers_write_own(const struct subnet *subnet, struct ib_sm_info *info);

/* Sends trap 144, which makes the other manager look at this one again. */
void peers_nudge(struct subnet *subnet, const struct sm_peer *peer);
