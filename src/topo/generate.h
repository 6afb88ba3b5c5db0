/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Builds regular topologies from a line such as "fat-tree:36,3,speed=HDR". Switches come first in
 * the graph, then the hosts h0, h1 and so on, which sit on each switch's lowest ports.
 */
#pragma once

#include "base/error.h"
#include "topo/graph.h"

/* Whether `source` starts with a generator's name. A file of that name is written "./pair". */
bool topo_is_generator(const char *source);

/* The synopsis of the generator whose name is most like the start of `source`. */
const char *topo_nearest_generator(const char *source);

int topo_generate(const char *source, struct topo **topo, struct error *error);
