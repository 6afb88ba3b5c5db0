/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the cables that exist to those that carry routes, and the news of both. */
#pragma once

#include "sm/sweep/subnet.h"

/* Counts a failure of the port's link, and damps the link if it fails too often. */
void links_count_down(struct subnet *subnet, uint32_t port);

/* Lets quiet links back in. Returns when to call it again, or UINT64_MAX. */
uint64_t links_release_damped(struct subnet *subnet, uint64_t now_ms);

/* Gives the graph every cable, except drained and damped ones that the subnet can do without. */
void links_update_graph(struct subnet *subnet);

/* Reports the nodes, links and ports that came or went since the last call. */
void links_announce(struct subnet *subnet);
