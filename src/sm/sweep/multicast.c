/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/multicast.h"

#include "base/array.h"
#include "route/multicast.h"
#include "sm/sweep/smp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	BLOCK_BYTES = IB_MFT_BLOCK * sizeof(uint16_t),
	POSITION_SHIFT = 28,
};

struct group {
	uint64_t *guids;
	size_t count;
	bool changed;
};

struct multicast {
	struct group *groups; /* from the first multicast LID */
	size_t group_count, group_capacity;

	/* For one graph */
	struct route_multicast *router;
	struct map port_by_guid;
	uint32_t *switches;
	size_t switch_count, switch_capacity;

	/* Scratch */
	struct route_tree tree;
	uint32_t *members;
	size_t member_capacity;
};

struct multicast *multicast_create(void)
{
	return calloc(1, sizeof(struct multicast));
}

void multicast_destroy(struct multicast *multicast)
{
	if (!multicast)
		return;
	for (size_t i = 0; i < multicast->group_count; i++)
		free(multicast->groups[i].guids);
	route_tree_free(&multicast->tree);
	route_multicast_destroy(multicast->router);
	map_clear(&multicast->port_by_guid);
	free(multicast->switches);
	free(multicast->members);
	free(multicast->groups);
	free(multicast);
}

int multicast_set(struct multicast *multicast, uint16_t mlid, uint64_t *guids, size_t count)
{
	size_t index = mlid - IB_LID_MULTICAST_BASE;

	if (index >= multicast->group_count) {
		if (!count ||
		    array_reserve(multicast->groups, multicast->group_capacity, index + 1)) {
			free(guids);
			return count ? -ENOMEM : 0;
		}
		multicast->group_count = index + 1;
	}
	free(multicast->groups[index].guids);
	multicast->groups[index] = (struct group){ guids, count, true };
	return 0;
}

/* The end of the last block, so that only one new group in 32 costs each switch a SwitchInfo. */
uint16_t multicast_top(const struct multicast *multicast)
{
	size_t count = ROUND_UP(multicast->group_count, IB_MFT_BLOCK);

	return (uint16_t)MIN(IB_LID_MULTICAST_BASE - 1 + count, IB_LID_PERMISSIVE - 1);
}

static int study_graph(struct subnet *subnet)
{
	struct multicast *multicast = subnet->multicast;
	const struct topo *topo = subnet->topo;

	map_clear(&multicast->port_by_guid);
	for (uint32_t port = 0; port < topo->port_count; port++) {
		if (topo->ports[port].lid &&
		    map_put(&multicast->port_by_guid, topo->ports[port].guid, port))
			return -ENOMEM;
	}
	multicast->switch_count = 0;
	if (array_reserve(multicast->switches, multicast->switch_capacity, topo->node_count))
		return -ENOMEM;
	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (subnet_has_switch(subnet, node) &&
		    subnet->nodes[node].switch_info.multicast_cap)
			multicast->switches[multicast->switch_count++] = node;
	}
	multicast->router = route_multicast_create(topo);
	return multicast->router ? 0 : -ENOMEM;
}

static int span(struct multicast *multicast, size_t index)
{
	const struct group *group = &multicast->groups[index];
	size_t count = 0;
	uintptr_t port;

	if (array_reserve(multicast->members, multicast->member_capacity, group->count))
		return -ENOMEM;
	for (size_t i = 0; i < group->count; i++) {
		if (map_get(&multicast->port_by_guid, group->guids[i], &port))
			multicast->members[count++] = (uint32_t)port;
	}
	return route_multicast_span(multicast->router, (uint16_t)(IB_LID_MULTICAST_BASE + index),
				    multicast->members, count, &multicast->tree);
}

static size_t block_offset(const struct sm_node *node, size_t block, unsigned position)
{
	return (block * sm_node_multicast_positions(node) + position) * BLOCK_BYTES;
}

/* Puts a switch's part of a tree, which may be none, in its row. */
static int enter_branch(struct subnet *subnet, uint32_t index, size_t group,
			const struct route_branch *branch)
{
	struct sm_node *node = &subnet->nodes[index];
	uint16_t mlid = (uint16_t)(IB_LID_MULTICAST_BASE + group);
	size_t block = group / IB_MFT_BLOCK;

	for (unsigned position = 0; position < sm_node_multicast_positions(node); position++) {
		uint16_t mask = branch ? route_branch_mask(branch, position) : 0;
		__be16 wire = htobe16(mask);

		if (mask == sm_node_multicast_mask(node, mlid, position))
			continue;
		if (sm_row_own(&node->multicast, block_offset(node, block + 1, 0), 0))
			return -ENOMEM;
		memcpy(node->multicast->bytes + block_offset(node, block, position) +
			       group % IB_MFT_BLOCK * sizeof(wire),
		       &wire, sizeof(wire));
		subnet->node_work[index].changed_positions |= 1U << position;
	}
	return 0;
}

static int enter_group(struct subnet *subnet, size_t group)
{
	struct multicast *multicast = subnet->multicast;
	const struct route_tree *tree = &multicast->tree;
	int rc = span(multicast, group);
	size_t next = 0;

	for (size_t i = 0; i < multicast->switch_count && !rc; i++) {
		uint32_t node = multicast->switches[i];

		while (next < tree->count && tree->branches[next].node < node)
			next++;
		rc = enter_branch(subnet, node, group,
				  next < tree->count && tree->branches[next].node == node
					  ? &tree->branches[next]
					  : NULL);
	}
	multicast->groups[group].changed = false;
	return rc;
}

static void fill_block(struct subnet *subnet, uint32_t port, uint32_t modifier, void *data)
{
	const struct sm_node *node = &subnet->nodes[subnet_node_of(subnet, port)];
	size_t offset = block_offset(node, (uint16_t)modifier, modifier >> POSITION_SHIFT);

	if (node->multicast && offset < node->multicast->size)
		memcpy(data, node->multicast->bytes + offset, BLOCK_BYTES);
}

static void on_block_written(struct subnet *subnet, uint32_t port, uint32_t modifier,
			     const void *data)
{
	uint16_t *known = &subnet->node_work[subnet_node_of(subnet, port)].multicast_blocks;

	if (data || *known <= (uint16_t)modifier)
		return;
	*known = (uint16_t)modifier;
	subnet->incomplete = true;
	subnet_report(subnet, SM_EVENT_PROBLEM, port,
		      "%s did not take block %u of its multicast table",
		      subnet_name(subnet, port).text, *known);
}

static void submit_block(struct subnet *subnet, uint32_t index, uint32_t block)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_SET,
		.attribute = UMAD_SM_ATTR_MCAST_FT,
		.fill = fill_block,
		.done = on_block_written,
	};
	const struct sm_node *node = &subnet->nodes[index];
	struct node_work *work = &subnet->node_work[index];
	unsigned positions = block < work->multicast_blocks ? work->changed_positions : UINT16_MAX;

	work->changed_positions = 0;
	if (block * IB_MFT_BLOCK >= be16toh(node->switch_info.multicast_cap))
		return;
	work->multicast_blocks = (uint16_t)MAX(work->multicast_blocks, block + 1);
	for (unsigned position = 0; position < sm_node_multicast_positions(node); position++) {
		if (positions >> position & 1)
			smp_submit(subnet, &op, subnet_port0(subnet, index),
				   position << POSITION_SHIFT | block);
	}
}

void multicast_program(struct subnet *subnet, bool graph_changed)
{
	struct multicast *multicast = subnet->multicast;

	if (graph_changed) {
		route_multicast_destroy(multicast->router);
		multicast->router = NULL;
	}
	if (!multicast->group_count ||
	    (!multicast->router && !subnet_check(subnet, study_graph(subnet))))
		return;
	for (size_t first = 0; first < multicast->group_count; first += IB_MFT_BLOCK) {
		for (size_t i = first; i < MIN(first + IB_MFT_BLOCK, multicast->group_count); i++) {
			if (graph_changed || multicast->groups[i].changed)
				subnet_check(subnet, enter_group(subnet, i));
		}
		for (size_t i = 0; i < multicast->switch_count; i++)
			submit_block(subnet, multicast->switches[i],
				     (uint32_t)first / IB_MFT_BLOCK);
	}
	smp_drain(subnet);
}
