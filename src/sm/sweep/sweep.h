/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What follows discovery: making the subnet as policy would have it. */
#pragma once

#include "sm/sweep/subnet.h"

struct sweep_result {
	bool routed;	       /* the switches have tables for this graph */
	uint64_t routed_ns;    /* when the last block of them was acknowledged */
	uint64_t smps_by_then; /* the link's count at that time */
	uint64_t entries_changed;
};

/* Assigns LIDs, routes, programs and activates, touching only what differs. */
void sweep_configure(struct subnet *subnet, struct sweep_result *result);

/* Programs the multicast groups that have changed, and nothing else. */
void sweep_multicast(struct subnet *subnet);
