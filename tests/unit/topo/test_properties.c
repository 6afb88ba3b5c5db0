/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Seeded graphs, written and then read whole, cut short or damaged. */
#include "base/log.h"
#include "base/random.h"
#include "common.h"
#include "topo/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void add_random_node(struct topo *topo, enum ib_node_type type, uint64_t *seed)
{
	static const char *const pieces[] = { "node", " ", "\"",  "#",	      "lid 7 ", "4xSDR",
					      "[1]",  "'", "w=1", "\xc3\xa9", "SW ",	"\\" };
	bool is_switch = type == IB_NODE_SWITCH;
	uint32_t ports = is_switch ? 8 + random_below(seed, 247) : 1 + random_below(seed, 2);
	int index = topo_add_node(topo, type, random_next(seed), (uint8_t)ports);
	struct topo_node *node = &topo->nodes[index];
	char *end = node->description;

	for (uint32_t left = random_below(seed, 10); left; left--)
		end = stpcpy(end, pieces[random_below(seed, ARRAY_SIZE(pieces))]);
	node->system_guid = random_next(seed);
	node->vendor_id = random_below(seed, 1 << 24);
	node->device_id = (uint16_t)random_next(seed);
	node->enhanced_port0 = is_switch && random_below(seed, 2);
}

static void address_port(struct topo *topo, uint32_t index, uint64_t *seed)
{
	struct topo_port *port = &topo->ports[index];

	port->guid = random_next(seed);
	port->lid = (uint16_t)(128 * (1 + 2 * port->node + port->number / 2));
	port->lmc = (uint8_t)random_below(seed, 8);
}

static uint32_t free_port(const struct topo *topo, uint32_t node, uint32_t taken, uint64_t *seed)
{
	for (int tries = 0; tries < 200; tries++) {
		uint32_t port = topo_port_index(
			topo, node, 1 + random_below(seed, topo->nodes[node].port_count));

		if (port != taken && topo->ports[port].peer == TOPO_NONE)
			return port;
	}
	return TOPO_NONE;
}

static void add_random_cable(struct topo *topo, uint32_t from, uint32_t to, uint64_t *seed)
{
	uint32_t a = free_port(topo, from, TOPO_NONE, seed), b = free_port(topo, to, a, seed);

	if (a == TOPO_NONE || b == TOPO_NONE)
		return;
	topo_connect(topo, a, b, (uint8_t)ib_width_to_lanes((uint8_t)(1 << random_below(seed, 5))),
		     random_below(seed, IB_SPEED_COUNT));
	if (!topo_is_switch(topo, from))
		address_port(topo, a, seed);
}

/* In one piece, like whatever ibnetdiscover finds, with parallel and loopback cables. */
static struct topo *random_topo(uint64_t seed)
{
	uint32_t switches = 1 + random_below(&seed, 3),
		 count = switches + 1 + random_below(&seed, 4);
	struct topo *topo = topo_create();

	for (uint32_t node = 0; node < count; node++) {
		enum ib_node_type end = random_below(&seed, 4) ? IB_NODE_ADAPTER : IB_NODE_ROUTER;

		add_random_node(topo, node < switches ? IB_NODE_SWITCH : end, &seed);
		if (node < switches)
			address_port(topo, topo->nodes[node].first_port, &seed);
		if (node)
			add_random_cable(topo, node, random_below(&seed, MIN(node, switches)),
					 &seed);
	}
	for (int extra = 0; extra < 4; extra++) {
		uint32_t from = random_below(&seed, count);

		add_random_cable(topo, from, random_below(&seed, switches), &seed);
	}
	return topo;
}

static void write_row_port(const struct topo *topo, const struct topo_port *port, FILE *out)
{
	static const char *const types[] = { NULL, "CA", "SW", "RT" };
	const struct topo_port *owner =
		topo_is_switch(topo, port->node) ? port_of(topo, port->node, 0) : port;

	fprintf(out, "%s %5u %2u 0x%016" PRIx64, types[topo->nodes[port->node].type], owner->lid,
		port->number, owner->guid);
}

/* As `ibnetdiscover -p` lists the cables, ending with the adapter that it ran on. */
static int write_rows(const struct topo *topo, FILE *out)
{
	for (uint32_t index = 0; index < topo->port_count; index++) {
		const struct topo_port *port = &topo->ports[index];

		if (port->peer == TOPO_NONE)
			continue;
		write_row_port(topo, port, out);
		fprintf(out, " %ux %s - ", port->lanes, ib_speed_name(port->speed));
		write_row_port(topo, &topo->ports[port->peer], out);
		fprintf(out, " ( 'n%u' - 'n%u' )\n", port->node, topo->ports[port->peer].node);
	}
	return 0;
}

static char *to_text(const struct topo *topo, int (*write)(const struct topo *, FILE *))
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(write(topo, out), 0);
	fclose(out);
	return text;
}

static void assert_same(const struct topo *a, const struct topo *b)
{
	assert_int_equal(a->node_count, b->node_count);
	for (uint32_t i = 0; i < a->node_count; i++) {
		const struct topo_node *x = &a->nodes[i], *y = &b->nodes[i];

		assert_string_equal(x->description, y->description);
		assert_true(x->guid == y->guid && x->system_guid == y->system_guid);
		assert_true(x->vendor_id == y->vendor_id && x->device_id == y->device_id);
		assert_true(x->type == y->type && x->enhanced_port0 == y->enhanced_port0);
		assert_int_equal(x->port_count, y->port_count);
	}
	for (uint32_t i = 0; i < a->port_count; i++) {
		const struct topo_port *x = &a->ports[i], *y = &b->ports[i];

		assert_true(x->peer == y->peer && x->lanes == y->lanes && x->speed == y->speed);
		assert_true(x->lid == y->lid && x->lmc == y->lmc);
		assert_true(x->guid == y->guid || !x->guid);
	}
}

static void writing_then_reading_gives_the_same_graph(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct topo *topo = random_topo(seed), *copy = topo_clone(topo);
		char *text = to_text(topo, topo_write);
		struct topo *back = must_read(text);

		assert_same(topo, back);
		assert_same(topo, copy);
		topo_destroy(back);
		topo_destroy(copy);
		topo_destroy(topo);
		free(text);
	}
}

static void check_every_cut(const char *text)
{
	struct topo *whole = must_read(text);
	size_t length = strlen(text);

	for (size_t size = 0; size < length; size++) {
		struct error error;
		struct topo *part = try_read(text, size, &error);

		if (part)
			assert_same(whole, part);
		else if (!strstr(error.message, "no topology here"))
			assert_in_range(strtoul(error.message + strlen("f:"), NULL, 10), 1, size);
		topo_destroy(part);
	}
	topo_destroy(whole);
}

static void a_file_cut_at_any_byte_never_loads_as_something_else(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct topo *topo = random_topo(seed);
		char *texts[] = { to_text(topo, topo_write), to_text(topo, write_rows) };

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			check_every_cut(texts[i]);
			free(texts[i]);
		}
		topo_destroy(topo);
	}
}

static void assert_sound(const struct topo *topo)
{
	for (uint32_t index = 0; index < topo->port_count; index++) {
		const struct topo_port *port = &topo->ports[index];

		assert_true(port->lid + (1 << port->lmc) - 1 <= IB_LID_UNICAST_MAX);
		if (port->peer == TOPO_NONE)
			continue;
		assert_int_equal(topo->ports[port->peer].peer, index);
		assert_true(port->number && port->peer != index);
		assert_true(ib_width_from_lanes(port->lanes) && port->speed < IB_SPEED_COUNT);
	}
}

static void damage_gives_an_error_or_a_sound_graph(UNUSED void **state)
{
	static const char bytes[] = "0123456789\"'[]()#=x- \n\033\xff";

	for (uint64_t round = 0; round < 10000; round++) {
		uint64_t seed = round;
		struct topo *topo = random_topo(seed), *damaged;
		char *text = to_text(topo, round % 2 ? topo_write : write_rows);
		uint32_t size = (uint32_t)strlen(text);
		struct error error = { "" };

		for (uint32_t hits = 1 + random_below(&seed, 3); hits; hits--) {
			uint32_t at = random_below(&seed, size);

			text[at] = bytes[random_below(&seed, sizeof(bytes) - 1)];
		}
		damaged = try_read(text, size, &error);
		if (damaged)
			assert_sound(damaged);
		else
			assert_contains(error.message, "f:");
		topo_destroy(damaged);
		topo_destroy(topo);
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writing_then_reading_gives_the_same_graph),
		cmocka_unit_test(a_file_cut_at_any_byte_never_loads_as_something_else),
		cmocka_unit_test(damage_gives_an_error_or_a_sound_graph),
	};

	log_set_level(LOG_LEVEL_ERROR);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
