/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The default engine. */
#pragma once

#include "route/graph.h"

/*
 * Fills empty rows with routes that are free of credit loops, and `order` with the order of the
 * switches that they started from. Returns 0 or -ENOMEM.
 */
int route_auto(const struct route_graph *graph, uint8_t **rows, uint32_t *order, unsigned threads);
