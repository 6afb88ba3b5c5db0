/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tables in closed form, after Dmodc (Gliksberg et al., arXiv 2211.13101).
 *
 * Adapters are numbered along the leaves. Of the ports that start a shortest permitted route, a
 * switch takes the one at (number / divider) modulo their count, where the divider is the product
 * of the choices on the levels below. On a perfect fat tree no shift permutation has contention.
 * Where a few cables are missing, the others keep their places and share the work of those.
 */
#pragma once

#include "route/shape.h"

/*
 * Fills the entry of every switch for every LID on its island. `order` (see order.h) says which
 * routes are permitted; NULL permits all. Returns 0 or -ENOMEM.
 */
int route_modulo(const struct route_graph *graph, const struct route_shape *shape,
		 const uint32_t *order, uint8_t *const *rows, unsigned threads);

/* Fills `sequence` with the switches in the order in which their adapters are numbered. */
int route_modulo_sequence(uint32_t *sequence, const struct route_graph *graph,
			  const struct route_shape *shape);
