/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Dumps of forwarding tables. Whatever is accepted, a repair must make sound. */
#include "fuzz.h"
#include "route/dump.h"
#include "route/router.h"
#include "topo/load.h"

static const struct route_options options = { .threads = 1 };
static struct topo *topo;

static void seed_dump(const struct router *router, enum route_dump_format format)
{
	size_t size;
	char *bytes;
	FILE *out = open_memstream(&bytes, &size);

	check(out && !route_dump_write(out, topo, router_tables(router), format) && !fclose(out));
	fuzz_seed(bytes, size);
	free(bytes);
}

void fuzz_start(void)
{
	struct router *router = router_create(&options);
	struct route_result result;
	uint16_t lid = 0;

	check(router && !topo_load("torus:3,1", &topo, NULL));
	for (uint32_t port = 0; port < topo->port_count; port++) {
		if (topo->nodes[topo->ports[port].node].type == IB_NODE_SWITCH
			    ? !topo->ports[port].number
			    : topo->ports[port].peer != TOPO_NONE)
			topo->ports[port].lid = ++lid;
	}
	check(!router_compute(router, topo, NULL, &result, NULL));
	seed_dump(router, ROUTE_DUMP_FTS);
	seed_dump(router, ROUTE_DUMP_OPENSM);
	router_destroy(router);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct route_tables tables = { 0 };
	struct error error = { "" };
	struct route_result result;
	struct router *router;

	if (!accepted(route_dump_read(fuzz_file(data, size), topo, &tables, &error), &error))
		return;
	router = router_create(&options);
	check(router && !router_adopt(router, topo, &tables, &result.verdict));
	check(!router_repair(router, topo, NULL, &result, &error));
	router_destroy(router);
	route_tables_free(&tables);
}
