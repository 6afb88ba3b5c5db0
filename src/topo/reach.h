/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a manager can reach from where it runs. Only switches pass packets on. */
#pragma once

#include "topo/graph.h"

enum {
	TOPO_DIRECTED_HOPS_MAX = 63
};

/*
 * Each node's distance in cables from `start`, or TOPO_NONE. An adapter sends from its first
 * cabled port. The caller frees the array, which is NULL when out of memory.
 */
uint32_t *topo_distances(const struct topo *topo, uint32_t start);

/*
 * Logs a warning that names the nodes which a manager on `start` cannot reach, for want of a cable
 * or of a long enough directed route. Returns their number, or -ENOMEM.
 */
int topo_warn_unreachable(const struct topo *topo, uint32_t start);
