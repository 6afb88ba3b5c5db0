/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/roots.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint32_t switch_behind(const struct topo *topo, const struct route_graph *graph,
			      const struct topo_port *port)
{
	if (topo_is_switch(topo, port->node))
		return graph->switch_of_node[port->node];
	if (port->peer == TOPO_NONE)
		return ROUTE_NONE;
	return graph->switch_of_node[topo->ports[port->peer].node];
}

/* The switch that a node or port GUID stands for, or ROUTE_NONE. */
static uint32_t find_switch(const struct topo *topo, const struct route_graph *graph, uint64_t guid)
{
	for (uint32_t i = 0; i < topo->port_count; i++) {
		const struct topo_port *port = &topo->ports[i];
		uint32_t at;

		if (port->guid != guid && topo->nodes[port->node].guid != guid)
			continue;
		at = switch_behind(topo, graph, port);
		if (at != ROUTE_NONE && graph->switches[at].present)
			return at;
	}
	return ROUTE_NONE;
}

static void add_root(uint32_t *roots, uint32_t *root_count, uint32_t at)
{
	for (uint32_t i = 0; i < *root_count; i++)
		if (roots[i] == at)
			return;
	roots[(*root_count)++] = at;
}

int route_roots_read(const char *path, const struct topo *topo, const struct route_graph *graph,
		     uint32_t *roots, uint32_t *root_count, struct error *error)
{
	unsigned absent = 0;
	struct text text;
	char *line, *end;
	int rc = text_open(&text, path, error);

	if (rc)
		return rc;
	*root_count = 0;
	text_tidy(&text, false);
	while (!rc && (line = text_next_line(&text))) {
		uint64_t guid;
		uint32_t at;

		line[strcspn(line, "#")] = '\0';
		line = text_trim(line);
		if (!*line)
			continue;
		errno = 0;
		guid = strtoull(line, &end, 16);
		if (errno || !guid || !isxdigit((unsigned char)*line) ||
		    (*end && !isspace((unsigned char)*end))) {
			rc = error_at(error, -EINVAL, path, text.line,
				      "expected a GUID, such as 0x0002c90200400000");
			continue;
		}
		at = find_switch(topo, graph, guid);
		if (at == ROUTE_NONE)
			absent++;
		else
			add_root(roots, root_count, at);
	}
	text_close(&text);
	if (!rc && !*root_count)
		return error_at(error, -ENOENT, path, 0, "names no switch of this fabric");
	if (!rc && absent)
		log_warning("%s: %u of the roots are not in the fabric", path, absent);
	return rc;
}
