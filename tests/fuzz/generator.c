/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The lines that name generated topologies. */
#include "fuzz.h"
#include "topo/generate.h"
#include "topo/load.h"

void fuzz_start(void)
{
	static const char *const seeds[] = { "pair", "fat-tree:4,2,speed=HDR", "torus:2x3,1",
					     "dragonfly:2,1,1,width=1x", "random:6,3,1,7" };

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	char *line = fuzz_string(data, size);
	struct error error = { "" };
	struct topo *topo;

	if (accepted(topo_generate(line, &topo, &error), &error)) {
		check(topo_is_generator(line) && topo->node_count <= TOPO_NODES_MAX);
		for (uint32_t port = 0; port < topo->port_count; port++) {
			uint32_t peer = topo->ports[port].peer;

			check(peer == TOPO_NONE || topo->ports[peer].peer == port);
		}
		topo_destroy(topo);
	}
	free(line);
}
