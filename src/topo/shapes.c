/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/shapes.h"

#include "base/random.h"
#include "base/text.h"
#include "topo/load.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Locally administered, so no manufacturer's. */
#define VENDOR_ID    0x025746U
#define SWITCH_GUIDS ((uint64_t)VENDOR_ID << 40 | UINT64_C(1) << 32)
#define HOST_GUIDS   ((uint64_t)VENDOR_ID << 40 | UINT64_C(2) << 32)

#define refuse(shape, ...) error_at((shape)->error, -EINVAL, (shape)->source, 0, __VA_ARGS__)

/* Sizes are doubles here so that no product of a user's numbers can overflow. */
static int check_size(struct shape *shape, double switches, double hosts, double radix)
{
	if (radix > IB_PORTS_MAX)
		return refuse(shape, "a switch would need %.0f ports, and the limit is %d", radix,
			      IB_PORTS_MAX);
	if (hosts < 1)
		return refuse(shape, "that leaves no hosts");
	if (switches + hosts > TOPO_NODES_MAX)
		return refuse(shape,
			      "%.10g switches and %.10g hosts need more than a subnet's %d LIDs",
			      switches, hosts, TOPO_NODES_MAX);
	if ((switches * radix + hosts) / 2 > TOPO_CABLES_MAX)
		return refuse(shape, "more cables than the limit of %d", TOPO_CABLES_MAX);
	return 0;
}

static PRINTF_LIKE(3, 4) int add_switch(struct shape *shape, uint32_t radix, const char *format,
					...)
{
	struct topo *topo = shape->topo;
	int index = topo_add_node(topo, IB_NODE_SWITCH, SWITCH_GUIDS + topo->node_count,
				  (uint8_t)radix);
	struct topo_node *node;
	va_list args;

	if (index < 0)
		return index;
	node = &topo->nodes[index];
	node->vendor_id = VENDOR_ID;
	node->enhanced_port0 = true;
	topo->ports[node->first_port].guid = node->guid;
	va_start(args, format);
	vsnprintf(node->description, sizeof(node->description), format, args);
	va_end(args);
	return 0;
}

/* Ports count from 0 here. */
static void cable(struct shape *shape, uint32_t a, uint32_t a_port, uint32_t b, uint32_t b_port)
{
	topo_connect(shape->topo, topo_port_index(shape->topo, a, a_port + 1),
		     topo_port_index(shape->topo, b, b_port + 1), shape->lanes, shape->speed);
}

/* Puts `each` hosts on each of the first `switches` nodes. */
static int add_hosts(struct shape *shape, uint32_t switches, uint32_t each)
{
	struct topo *topo = shape->topo;

	for (uint32_t host = 0; host < switches * each; host++) {
		int index =
			topo_add_node(topo, IB_NODE_ADAPTER, HOST_GUIDS + 2 * (uint64_t)host, 1);
		struct topo_node *node;

		if (index < 0)
			return index;
		node = &topo->nodes[index];
		node->vendor_id = VENDOR_ID;
		topo->ports[node->first_port + 1].guid = node->guid + 1;
		snprintf(node->description, sizeof(node->description), "h%u HCA-1", host);
		cable(shape, host / each, host % each, (uint32_t)index, 0);
	}
	return 0;
}

int shape_pair(struct shape *shape)
{
	int rc = add_switch(shape, 8, "s0");

	return rc ? rc : add_hosts(shape, 1, 2);
}

static int add_tree_level(struct shape *shape, uint32_t level, uint32_t count)
{
	static const char *const names[] = { "leaf", "spine", "core" };
	int rc = 0;

	for (uint32_t i = 0; !rc && i < count; i++) {
		if (level < ARRAY_SIZE(names))
			rc = add_switch(shape, shape->numbers[0], "%s%u", names[level], i);
		else
			rc = add_switch(shape, shape->numbers[0], "level%u-%u", level, i);
	}
	return rc;
}

/*
 * A folded Clos network. A switch's index within its level is a number in base RADIX/2, and its
 * uplinks lead to the switches above that differ from it only in that level's digit. The top
 * level has no uplinks, so it takes half as many switches and its digit has twice the range.
 */
int shape_fat_tree(struct shape *shape)
{
	uint32_t radix = shape->numbers[0], levels = shape->numbers[1], half = radix / 2;
	uint32_t width, weight = 1;
	double top = 1;
	int rc;

	if (radix < 2 || radix % 2)
		return refuse(shape, "the radix must be even, and at least 2");
	if (levels < 1 || levels > 16)
		return refuse(shape, "a fat tree has from 1 to 16 levels");
	for (uint32_t level = 1; level < levels; level++)
		top *= half;
	rc = check_size(shape, top * (2 * levels - 1), top * radix, radix);
	if (rc)
		return rc;
	width = 2 * (uint32_t)top;
	for (uint32_t level = 0; !rc && level < levels; level++)
		rc = add_tree_level(shape, level, level + 1 < levels ? width : width / 2);
	for (uint32_t level = 0; !rc && level + 1 < levels; level++, weight *= half) {
		for (uint32_t i = 0; i < width; i++) {
			uint32_t digit = i / weight % (level + 2 < levels ? half : radix);
			uint32_t first_parent = (level + 1) * width + i - digit * weight;

			for (uint32_t up = 0; up < half; up++)
				cable(shape, level * width + i, half + up,
				      first_parent + up * weight, digit);
		}
	}
	if (rc)
		return rc;
	return levels == 1 ? add_hosts(shape, 1, radix) : add_hosts(shape, width, half);
}

static int add_torus_switch(struct shape *shape, uint32_t radix, uint32_t index)
{
	char position[IB_DESCRIPTION_SIZE] = "";

	for (uint32_t d = 0; d < shape->dimensions; index /= shape->sizes[d++])
		text_append(position, sizeof(position), "%s%u", d ? "-" : "",
			    index % shape->sizes[d]);
	return add_switch(shape, radix, "s%s", position);
}

/* After its hosts, a switch has a port up and a port down for each dimension. */
int shape_torus(struct shape *shape)
{
	uint32_t hosts = shape->numbers[0], count, stride = 1;
	double switches = 1;
	int rc;

	for (uint32_t d = 0; d < shape->dimensions; d++)
		switches *= shape->sizes[d];
	rc = check_size(shape, switches, switches * hosts, hosts + 2.0 * shape->dimensions);
	if (rc)
		return rc;
	count = (uint32_t)switches;
	for (uint32_t i = 0; !rc && i < count; i++)
		rc = add_torus_switch(shape, hosts + 2 * shape->dimensions, i);
	for (uint32_t d = 0; !rc && d < shape->dimensions; stride *= shape->sizes[d++]) {
		uint32_t size = shape->sizes[d], up = hosts + 2 * d;

		for (uint32_t i = 0; i < count; i++) {
			uint32_t at = i / stride % size;

			if (at + 1 < size)
				cable(shape, i, up, i + stride, up + 1);
			else if (size > 2)
				cable(shape, i, up, i - at * stride, up + 1);
		}
	}
	return rc ? rc : add_hosts(shape, count, hosts);
}

/* A * H + 1 fully meshed groups of A switches, with one cable between each pair of groups. */
int shape_dragonfly(struct shape *shape)
{
	uint32_t size = shape->numbers[0], hosts = shape->numbers[1], globals = shape->numbers[2];
	uint32_t groups = size * globals + 1, first_global = hosts + size - 1;
	double switches = ((double)size * globals + 1) * size;
	int rc = check_size(shape, switches, switches * hosts, (double)hosts + size - 1 + globals);

	for (uint32_t i = 0; !rc && i < groups * size; i++)
		rc = add_switch(shape, first_global + globals, "g%us%u", i / size, i % size);
	if (rc)
		return rc;
	for (uint32_t group = 0; group < groups; group++) {
		uint32_t first = group * size;

		for (uint32_t a = 0; a < size; a++) {
			for (uint32_t b = a + 1; b < size; b++)
				cable(shape, first + a, hosts + b - 1, first + b, hosts + a);
		}
		/* A group's Nth global cable leads to the group N + 1 after it. */
		for (uint32_t other = group + 1; globals && other < groups; other++) {
			uint32_t out = other - group - 1, back = groups - 2 - out;

			cable(shape, first + out / globals, first_global + out % globals,
			      other * size + back / globals, first_global + back % globals);
		}
	}
	return add_hosts(shape, groups * size, hosts);
}

/*
 * A simple regular graph. Node N has the `degree` slots from N * degree on, and an edge joins two
 * slots. Each node's first two form a ring.
 */
struct regular {
	uint32_t *mates; /* by slot: the one at the other end */
	uint8_t *joined; /* a bit for each pair of nodes */
	uint32_t count, degree;
};

static size_t pair_bit(const struct regular *graph, uint32_t slot, uint32_t other)
{
	size_t high = MAX(slot, other) / graph->degree, low = MIN(slot, other) / graph->degree;

	return high * (high + 1) / 2 + low;
}

static bool may_join(const struct regular *graph, uint32_t slot, uint32_t other)
{
	size_t bit = pair_bit(graph, slot, other);

	return slot / graph->degree != other / graph->degree &&
	       !(graph->joined[bit / 8] & 1U << bit % 8);
}

static void flip_pair(struct regular *graph, uint32_t slot, uint32_t other)
{
	size_t bit = pair_bit(graph, slot, other);

	graph->joined[bit / 8] ^= 1U << bit % 8;
}

static void join(struct regular *graph, uint32_t slot, uint32_t other)
{
	graph->mates[slot] = other;
	graph->mates[other] = slot;
	flip_pair(graph, slot, other);
}

/* Joins each node to its nearest on a ring, and to the one opposite if the degree is odd. */
static void regular_start(struct regular *graph)
{
	uint32_t count = graph->count, degree = graph->degree;

	for (uint32_t node = 0; node < count; node++) {
		for (uint32_t step = 1; step <= degree / 2; step++)
			join(graph, node * degree + 2 * step - 2,
			     (node + step) % count * degree + 2 * step - 1);
		if (degree % 2 && node < count / 2)
			join(graph, (node + 1) * degree - 1, (node + count / 2 + 1) * degree - 1);
	}
}

/* Trades the ends of random pairs of edges. The ring stays, and keeps the graph in one piece. */
static void regular_shuffle(struct regular *graph, uint64_t seed)
{
	uint32_t degree = graph->degree, trades = degree > 2 ? 4 * graph->count * degree : 0;

	for (uint32_t trade = 0; trade < trades; trade++) {
		uint32_t first = random_below(&seed, graph->count);
		uint32_t second = random_below(&seed, graph->count);
		uint32_t a = first * degree + 2 + random_below(&seed, degree - 2);
		uint32_t c = second * degree + 2 + random_below(&seed, degree - 2);
		uint32_t b = graph->mates[a], d = graph->mates[c];

		if (!may_join(graph, a, d) || !may_join(graph, c, b))
			continue;
		flip_pair(graph, a, b);
		flip_pair(graph, c, d);
		join(graph, a, d);
		join(graph, c, b);
	}
}

static int wire_regular(struct shape *shape, uint32_t count, uint32_t degree, uint32_t first_port)
{
	struct regular graph = { calloc((size_t)count * degree + 1, sizeof(uint32_t)),
				 calloc((size_t)count * (count + 1) / 16 + 1, 1), count, degree };
	int rc = graph.mates && graph.joined ? 0 : -ENOMEM;

	if (!rc) {
		regular_start(&graph);
		regular_shuffle(&graph, shape->numbers[3]);
	}
	for (uint32_t slot = 0; !rc && slot < count * degree; slot++) {
		uint32_t mate = graph.mates[slot];

		if (slot < mate)
			cable(shape, slot / degree, first_port + slot % degree, mate / degree,
			      first_port + mate % degree);
	}
	free(graph.joined);
	free(graph.mates);
	return rc;
}

int shape_random(struct shape *shape)
{
	uint32_t count = shape->numbers[0], degree = shape->numbers[1], hosts = shape->numbers[2];
	int rc = check_size(shape, count, (double)count * hosts, (double)hosts + degree);

	if (rc)
		return rc;
	if (degree >= count)
		return refuse(shape, "the degree must be less than the number of switches");
	if (degree < 2 && degree + 1 < count)
		return refuse(shape, "a degree of %u cannot join %u switches", degree, count);
	if (count % 2 && degree % 2)
		return refuse(shape, "the number of switches and the degree cannot both be odd");
	for (uint32_t i = 0; !rc && i < count; i++)
		rc = add_switch(shape, hosts + degree, "s%u", i);
	if (!rc)
		rc = wire_regular(shape, count, degree, hosts);
	return rc ? rc : add_hosts(shape, count, hosts);
}
