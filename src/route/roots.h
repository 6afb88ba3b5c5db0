/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* OpenSM's root_guid_file: one hexadecimal GUID a line. */
#pragma once

#include "base/error.h"
#include "route/graph.h"

/*
 * Fills `roots`, which has room for every switch, with those that the file names. An adapter stands
 * for its switch. Fails if a line is not a GUID, or if none is in the fabric.
 */
int route_roots_read(const char *path, const struct topo *topo, const struct route_graph *graph,
		     uint32_t *roots, uint32_t *root_count, struct error *error);
