/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns a TOPOLOGY argument into a graph. */
#pragma once

#include "base/error.h"
#include "topo/graph.h"

#define TOPO_DEFAULT "fat-tree:8,2"

/*
 * `source` is a file or a generator. Nodes keep the order of the file. Each LID in the result is
 * valid and unique; a port whose LID was stale, repeated or absent has 0. Oddities are logged as
 * warnings. The caller destroys `*topo`.
 */
int topo_load(const char *source, struct topo **topo, struct error *error);
