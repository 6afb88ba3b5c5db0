/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Watches the way between two ports, in the tables that the running fabric publishes. */
#pragma once

#include "base/error.h"
#include "fabric/shared/walk.h"
#include "topo/graph.h"

#include <jansson.h>

struct demo_path {
	struct topo *topo; /* for the nodes' names */
	const struct fabric_state *state;
	uint32_t from, to; /* ports */
	struct fabric_walk walk;
};

/* From the first host to the last. `topology` is what the fabric was started with. */
int demo_path_open(struct demo_path *path, const char *topology, struct error *error);
void demo_path_close(struct demo_path *path);

/* Brings `walk` up to date. True if packets arrive, and so do their acknowledgements. */
bool demo_path_follow(struct demo_path *path);

/* "NODE:PORT" */
json_t *demo_path_port_name(const struct demo_path *path, uint32_t port);

/* The names of the nodes on `walk`, both hosts included. */
json_t *demo_path_nodes(const struct demo_path *path);
