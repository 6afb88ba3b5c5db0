/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/tables.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint16_t highest_lid(const struct topo *topo, uint32_t top)
{
	for (uint32_t i = 0; i < topo->port_count; i++) {
		const struct topo_port *port = &topo->ports[i];

		if (port->lid)
			top = MAX(top, port->lid + (1U << port->lmc) - 1);
	}
	return (uint16_t)MIN(top, IB_LID_UNICAST_MAX);
}

static int resize_ports(struct route_tables *tables, uint32_t row_count, uint32_t stride)
{
	uint8_t *ports = aligned_alloc(ROUTE_BLOCK_LIDS, (size_t)MAX(row_count, 1) * stride);

	if (!ports)
		return -ENOMEM;
	memset(ports, IB_PORT_NONE, (size_t)row_count * stride);
	for (size_t row = 0; row < tables->row_count; row++)
		memcpy(ports + row * stride, tables->ports + row * tables->stride, tables->stride);
	free(tables->ports);
	tables->ports = ports;
	tables->row_count = row_count;
	tables->stride = stride;
	return 0;
}

int route_tables_fit(struct route_tables *tables, const struct topo *topo, uint16_t lid_top)
{
	uint16_t top = highest_lid(topo, MAX(lid_top, tables->lid_top));
	uint32_t stride = ROUND_UP(top + 1U, ROUTE_BLOCK_LIDS);
	uint32_t row_count = tables->row_count;

	if (topo->node_count > tables->node_count) {
		uint32_t *rows = reallocarray(tables->row_of_node, topo->node_count, sizeof(*rows));

		if (!rows)
			return -ENOMEM;
		tables->row_of_node = rows;
		for (uint32_t node = tables->node_count; node < topo->node_count; node++)
			rows[node] = topo_is_switch(topo, node) ? row_count++ : TOPO_NONE;
	}
	if ((row_count != tables->row_count || stride != tables->stride) &&
	    resize_ports(tables, row_count, stride))
		return -ENOMEM;
	tables->node_count = MAX(tables->node_count, topo->node_count);
	tables->lid_top = top;
	return 0;
}

int route_tables_copy(struct route_tables *to, const struct route_tables *from)
{
	size_t size = (size_t)from->row_count * from->stride;
	struct route_tables copy = *from;

	copy.ports = aligned_alloc(ROUTE_BLOCK_LIDS, MAX(size, ROUTE_BLOCK_LIDS));
	copy.row_of_node = calloc(from->node_count + 1, sizeof(*copy.row_of_node));
	if (!copy.ports || !copy.row_of_node) {
		route_tables_free(&copy);
		return -ENOMEM;
	}
	if (size)
		memcpy(copy.ports, from->ports, size);
	for (uint32_t node = 0; node < from->node_count; node++)
		copy.row_of_node[node] = from->row_of_node[node];
	route_tables_free(to);
	*to = copy;
	return 0;
}

void route_tables_free(struct route_tables *tables)
{
	free(tables->ports);
	free(tables->row_of_node);
	*tables = (struct route_tables){ 0 };
}
