/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static bool drop_last(_Atomic unsigned *references)
{
	return atomic_fetch_sub(references, 1) == 1;
}

void sm_row_release(struct sm_row *row)
{
	if (row && drop_last(&row->references))
		free(row);
}

int sm_row_own(struct sm_row **row, size_t size, uint8_t fill)
{
	struct sm_row *old = *row, *copy;
	size_t old_size = old ? old->size : 0;

	if (old && size <= old_size && old->references == 1)
		return 0;
	size = MAX(size, old_size);
	copy = malloc(sizeof(*copy) + size);
	if (!copy)
		return -ENOMEM;
	atomic_init(&copy->references, 1);
	copy->size = (uint32_t)size;
	if (old)
		memcpy(copy->bytes, old->bytes, old_size);
	memset(copy->bytes + old_size, fill, size - old_size);
	sm_row_release(old);
	*row = copy;
	return 0;
}

static void graph_release(struct sm_graph *graph)
{
	if (!graph || !drop_last(&graph->references))
		return;
	map_clear(&graph->port_by_guid);
	topo_destroy(graph->topo);
	free(graph);
}

static bool topo_equal(const struct topo *a, const struct topo *b)
{
	return a->node_count == b->node_count && a->port_count == b->port_count &&
	       !memcmp(a->ports, b->ports, a->port_count * sizeof(*a->ports)) &&
	       !memcmp(a->nodes, b->nodes, a->node_count * sizeof(*a->nodes));
}

static int graph_index(struct sm_graph *graph)
{
	const struct topo *topo = graph->topo;

	memset(graph->port_by_lid, 0xff, sizeof(graph->port_by_lid));
	for (uint32_t index = 0; index < topo->port_count; index++) {
		const struct topo_port *port = &topo->ports[index];

		if (!port->lid)
			continue;
		for (unsigned offset = 0; offset < 1U << port->lmc; offset++)
			graph->port_by_lid[port->lid + offset] = index;
		if (map_put(&graph->port_by_guid, port->guid, index))
			return -ENOMEM;
	}
	return 0;
}

static int take_graph(struct sm_snapshot *snapshot, const struct topo *topo,
		      const struct sm_snapshot *previous)
{
	struct sm_graph *graph;

	if (previous && topo_equal(previous->topo, topo)) {
		snapshot->graph = previous->graph;
		snapshot->graph->references++;
	} else {
		snapshot->graph = graph = calloc(1, sizeof(*graph));
		if (!graph)
			return -ENOMEM;
		graph->references = 1;
		graph->topo = topo_clone(topo);
		if (!graph->topo || graph_index(graph))
			return -ENOMEM;
	}
	snapshot->topo = snapshot->graph->topo;
	snapshot->lid_top = IB_LID_UNICAST_MAX;
	while (snapshot->lid_top && snapshot->graph->port_by_lid[snapshot->lid_top] == TOPO_NONE)
		snapshot->lid_top--;
	return 0;
}

static size_t page_count(const struct topo *topo)
{
	return DIV_ROUND_UP(topo->port_count, SM_PAGE_PORTS);
}

static int take_ports(struct sm_snapshot *snapshot, const struct sm_port *ports,
		      const struct sm_snapshot *previous)
{
	size_t count = page_count(snapshot->topo);
	size_t shared = previous ? page_count(previous->topo) : 0;

	snapshot->pages = calloc(count + 1, sizeof(struct sm_port_page *));
	if (!snapshot->pages)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct sm_port *first = ports + i * SM_PAGE_PORTS;
		size_t left = snapshot->topo->port_count - i * SM_PAGE_PORTS;
		size_t size = MIN(left, SM_PAGE_PORTS) * sizeof(*ports);

		if (i < shared && !memcmp(previous->pages[i]->ports, first, size)) {
			snapshot->pages[i] = previous->pages[i];
		} else {
			snapshot->pages[i] = calloc(1, sizeof(struct sm_port_page));
			if (!snapshot->pages[i])
				return -ENOMEM;
			memcpy(snapshot->pages[i]->ports, first, size);
		}
		snapshot->pages[i]->references++;
	}
	return 0;
}

static int take_nodes(struct sm_snapshot *snapshot, const struct sm_node *nodes)
{
	unsigned capacity = IB_LID_PERMISSIVE - IB_LID_MULTICAST_BASE;

	snapshot->nodes = malloc((snapshot->topo->node_count + 1) * sizeof(*nodes));
	if (!snapshot->nodes)
		return -ENOMEM;
	for (uint32_t i = 0; i < snapshot->topo->node_count; i++) {
		const struct sm_node *node = &nodes[i];

		snapshot->nodes[i] = *node;
		if (node->unicast)
			node->unicast->references++;
		if (node->multicast)
			node->multicast->references++;
		if (node->present && node->switch_info.multicast_cap)
			capacity = MIN(capacity, be16toh(node->switch_info.multicast_cap));
	}
	snapshot->multicast_capacity = (uint16_t)capacity;
	return 0;
}

struct sm_snapshot *sm_snapshot_create(const struct sm_snapshot_source *source,
				       const struct sm_snapshot *previous)
{
	struct sm_snapshot *snapshot = calloc(1, sizeof(*snapshot));

	if (!snapshot)
		return NULL;
	snapshot->references = 1;
	snapshot->serial = previous ? previous->serial + 1 : 1;
	snapshot->policy = sm_policy_hold(source->policy);
	snapshot->local_port = source->local_port;
	snapshot->manager_count = source->manager_count;
	snapshot->managers = calloc(source->manager_count + 1, sizeof(*source->managers));
	if (!snapshot->managers || take_graph(snapshot, source->topo, previous) ||
	    take_ports(snapshot, source->ports, previous) || take_nodes(snapshot, source->nodes)) {
		sm_snapshot_release(snapshot);
		return NULL;
	}
	for (size_t i = 0; i < source->manager_count; i++)
		snapshot->managers[i] = source->managers[i];
	return snapshot;
}

struct sm_snapshot *sm_snapshot_hold(struct sm_snapshot *snapshot)
{
	snapshot->references++;
	return snapshot;
}

void sm_snapshot_release(struct sm_snapshot *snapshot)
{
	if (!snapshot || !drop_last(&snapshot->references))
		return;
	for (uint32_t i = 0; snapshot->nodes && i < snapshot->topo->node_count; i++) {
		sm_row_release(snapshot->nodes[i].unicast);
		sm_row_release(snapshot->nodes[i].multicast);
	}
	for (size_t i = 0; snapshot->pages && snapshot->pages[i]; i++) {
		if (drop_last(&snapshot->pages[i]->references))
			free(snapshot->pages[i]);
	}
	graph_release(snapshot->graph);
	sm_policy_release(snapshot->policy);
	free(snapshot->pages);
	free(snapshot->nodes);
	free(snapshot->managers);
	free(snapshot);
}

uint16_t sm_pkeys_find(const struct sm_pkeys *pkeys, uint16_t pkey)
{
	uint16_t found = 0;

	for (size_t i = 0; pkeys && i < pkeys->count && !(found & IB_PKEY_FULL); i++) {
		if (ib_pkey_match(pkeys->keys[i], pkey | IB_PKEY_FULL))
			found = pkeys->keys[i];
	}
	return found;
}

uint16_t sm_snapshot_pkey_index(const struct sm_snapshot *snapshot, uint16_t pkey)
{
	const struct sm_pkeys *pkeys = sm_snapshot_port(snapshot, snapshot->local_port)->pkeys;
	uint16_t key = sm_pkeys_find(pkeys, pkey) ?: sm_pkeys_find(pkeys, IB_PKEY_DEFAULT);

	for (uint16_t i = 0; key && i < pkeys->count; i++) {
		if (pkeys->keys[i] == key)
			return i;
	}
	return 0;
}

/* Every port is in the default partition, where the manager is a full member. */
ib_mad_addr_t sm_snapshot_gsi_address(const struct sm_snapshot *snapshot, uint16_t lid)
{
	return (ib_mad_addr_t){
		.qpn = htobe32(1),
		.qkey = htobe32(UMAD_QKEY),
		.lid = htobe16(lid),
		.sl = (uint8_t)snapshot->policy->config.sm_sl,
		.pkey_index = sm_snapshot_pkey_index(snapshot, IB_PKEY_DEFAULT),
	};
}

struct sm_name sm_port_name(const struct topo *topo, const struct sm_policy *policy, uint32_t port)
{
	const struct topo_node *node = &topo->nodes[topo->ports[port].node];
	const char *given = map_get_pointer(&policy->node_names, node->guid);
	unsigned number = topo->ports[port].number;
	struct sm_name name;

	snprintf(name.text, sizeof(name.text),
		 number ? "\"%.96s\" (0x%016" PRIx64 ") port %u" : "\"%.96s\" (0x%016" PRIx64 ")",
		 given ? given : node->description, node->guid, number);
	return name;
}
