/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/graph.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct topo *topo_create(void)
{
	return calloc(1, sizeof(struct topo));
}

struct topo *topo_clone(const struct topo *topo)
{
	struct topo *copy = topo_create();

	if (!copy || !topo->node_count)
		return copy;
	if (array_reserve(copy->nodes, copy->node_capacity, topo->node_count) ||
	    array_reserve(copy->ports, copy->port_capacity, topo->port_count))
		goto err_destroy;
	copy->node_count = topo->node_count;
	copy->port_count = topo->port_count;
	memcpy(copy->nodes, topo->nodes, topo->node_count * sizeof(*topo->nodes));
	memcpy(copy->ports, topo->ports, topo->port_count * sizeof(*topo->ports));
	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (map_put(&copy->node_by_guid, topo->nodes[node].guid, node))
			goto err_destroy;
	}
	return copy;

err_destroy:
	topo_destroy(copy);
	return NULL;
}

void topo_destroy(struct topo *topo)
{
	if (!topo)
		return;
	map_clear(&topo->node_by_guid);
	free(topo->ports);
	free(topo->nodes);
	free(topo);
}

int topo_add_node(struct topo *topo, enum ib_node_type type, uint64_t guid, uint8_t port_count)
{
	uint32_t node = topo->node_count;

	if (topo_find_node(topo, guid) != TOPO_NONE)
		return -EEXIST;
	if (array_reserve(topo->nodes, topo->node_capacity, (size_t)node + 1) ||
	    array_reserve(topo->ports, topo->port_capacity,
			  (size_t)topo->port_count + port_count + 1) ||
	    map_put(&topo->node_by_guid, guid, node))
		return -ENOMEM;
	topo->nodes[topo->node_count++] = (struct topo_node){
		.guid = guid,
		.system_guid = guid,
		.first_port = topo->port_count,
		.type = (uint8_t)type,
		.port_count = port_count,
	};
	for (unsigned number = 0; number <= port_count; number++) {
		topo->ports[topo->port_count++] = (struct topo_port){
			.node = node,
			.peer = TOPO_NONE,
			.number = (uint8_t)number,
		};
	}
	return (int)node;
}

uint32_t topo_find_node(const struct topo *topo, uint64_t guid)
{
	uintptr_t node;

	return map_get(&topo->node_by_guid, guid, &node) ? (uint32_t)node : TOPO_NONE;
}

void topo_connect(struct topo *topo, uint32_t a, uint32_t b, uint8_t lanes, enum ib_speed speed)
{
	struct topo_port *near = &topo->ports[a], *far = &topo->ports[b];

	assert(a != b && near->peer == TOPO_NONE && far->peer == TOPO_NONE);
	near->peer = b;
	far->peer = a;
	near->lanes = far->lanes = lanes;
	near->speed = far->speed = (uint8_t)speed;
}

void topo_disconnect(struct topo *topo, uint32_t port)
{
	uint32_t peer = topo->ports[port].peer;

	if (peer == TOPO_NONE)
		return;
	topo->ports[peer].peer = TOPO_NONE;
	topo->ports[port].peer = TOPO_NONE;
}
