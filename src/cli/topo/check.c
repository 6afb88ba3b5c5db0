/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `weft check` says of a topology. */
#include "cli/check/check.h"
#include "cli/cli.h"
#include "topo/hosts.h"
#include "topo/load.h"
#include "topo/reach.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void add_count(json_t *object, const char *key, json_int_t count)
{
	count += json_integer_value(json_object_get(object, key));
	json_object_set_new(object, key, json_integer(count));
}

static void count_cables(const struct topo *topo, json_t *facts)
{
	json_t *links = json_object();

	add_count(facts, "cables", 0);
	for (uint32_t index = 0; index < topo->port_count; index++) {
		const struct topo_port *port = &topo->ports[index];
		char link[16];

		if (port->peer == TOPO_NONE || port->peer < index)
			continue;
		snprintf(link, sizeof(link), "%ux%s", port->lanes, ib_speed_name(port->speed));
		add_count(links, link, 1);
		add_count(facts, "cables", 1);
	}
	json_object_set_new(facts, "links", links);
}

/* Consumes `topo`. */
static int describe(struct topo *topo, json_t *facts, struct error *error)
{
	uint32_t kinds[IB_NODE_ROUTER + 1] = { 0 }, named = 0;
	struct topo_hosts hosts;
	int unreachable = topo_hosts_build(topo, &hosts);

	if (!unreachable)
		unreachable =
			topo_warn_unreachable(topo, hosts.count ? hosts.hosts[0].adapters[0] : 0);
	for (uint32_t node = 0; node < topo->node_count; node++)
		kinds[topo->nodes[node].type]++;
	for (uint32_t host = 0; host < hosts.count; host++)
		named += hosts.hosts[host].named;
	add_count(facts, "switches", kinds[IB_NODE_SWITCH]);
	add_count(facts, "adapters", kinds[IB_NODE_ADAPTER]);
	add_count(facts, "routers", kinds[IB_NODE_ROUTER]);
	add_count(facts, "hosts", hosts.count);
	add_count(facts, "named_hosts", named);
	count_cables(topo, facts);
	add_count(facts, "unreachable_nodes", unreachable);
	topo_hosts_free(&hosts);
	topo_destroy(topo);
	return unreachable < 0 ? error_set(error, -ENOMEM, "out of memory") : 0;
}

int check_generator(const char *source, json_t *facts, struct error *error)
{
	struct topo *topo;
	int rc = topo_load(source, &topo, error);

	return rc ? rc : describe(topo, facts, error);
}

static int check(struct text *text, json_t *facts, struct error *error)
{
	struct topo *topo;
	int rc = topo_read(text, &topo, error);

	return rc ? rc : describe(topo, facts, error);
}

/* Every format ends a cable's line in one of these ways. */
static bool recognizes(const struct text *text)
{
	return strstr(text->cursor, "\"[") || strstr(text->cursor, "' - '");
}

const struct check_kind check_topology = { "topology", recognizes, check };
