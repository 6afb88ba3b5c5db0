/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns a TOPOLOGY argument into a graph. */
#pragma once

#include "base/text.h"
#include "topo/graph.h"

#define TOPO_DEFAULT "fat-tree:8,2"

enum {
	TOPO_NODES_MAX = IB_LID_UNICAST_MAX,
	TOPO_CABLES_MAX = 1000000,
};

/*
 * `source` is a file or a generator. Nodes keep the order of the file. Each LID in the result is
 * valid and unique; a port whose LID was stale, repeated or absent has 0. Oddities are logged as
 * warnings. The caller destroys `*topo`.
 */
int topo_load(const char *source, struct topo **topo, struct error *error);

/* The same from an open text, which it uses up. Gives -ENOMSG if that holds no topology at all. */
int topo_read(struct text *text, struct topo **topo, struct error *error);
