/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "common.h"

#include <stdio.h>
#include <stdlib.h>

#define SWITCH_S "Switch 4 \"s\"\n[1] \"a\"[1]\n"
#define HCA_A	 "Hca 2 \"a\"\n[1] \"s\"[1]\n"

static void faults_get_a_line_and_a_cause(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "", "f: no topology here" },
		{ "hello\nworld\n", "f: no topology here" },
		{ "Switch 4 \"s\"\n", "f:1: the file lists no cable" },
		{ "Switch 4 \"s\"\n[1] \"s\"[1]\nHca 1 \"a\"\n",
		  "f:2: no cable leads to another port" },
		{ SWITCH_S, "f:2: this cable leads to \"a\", which the file never describes" },
		{ SWITCH_S "Hca 2 \"a\"\n",
		  "f:2: this cable leads to port 1 of \"a\", which lists no" },
		{ SWITCH_S HCA_A "vendid=0x2c9\n", "f:5: the file ends inside the node" },
		{ "[1] \"a\"[1]\n" HCA_A, "f:1: a cable with no Switch or Ca line" },
		{ SWITCH_S HCA_A HCA_A, "f:5: \"a\" is described twice, first on line 3" },
		{ SWITCH_S "[1] \"a\"[2]\n" HCA_A, "f:3: port 1 of \"s\" is listed twice" },
		{ SWITCH_S "[2] \"a\"[1]\n" HCA_A,
		  "f:3: this cable leads to port 1 of \"a\", but line 5" },
		{ SWITCH_S "[5] \"a\"[2]\n" HCA_A, "f:3: \"s\" has no port 5" },
		{ SWITCH_S "[0] \"a\"[2]\n" HCA_A, "f:3: \"s\" has no port 0" },
		{ SWITCH_S "[2] \"a\"[3]\n" HCA_A, "f:3: \"a\" has no port 3" },
		{ SWITCH_S "[2] \"a\"[2] w=99\n", "f:3: after a cable, expected" },
		{ SWITCH_S "Hac 2 \"a\"\n", "f:3: unknown kind of node 'Hac'" },
		{ SWITCH_S "Hca 255 \"a\"\n", "f:3: a node has from 1 to 254 ports" },
		{ SWITCH_S "caguid=0x200000\n" HCA_A, "f:4: node GUID 0x0000000000200000 already" },
		{ SWITCH_S "caguid=0\n" HCA_A, "f:4: a node's GUID cannot be 0" },
		{ SWITCH_S "caguid=0x12345678901234567\n", "f:3: caguid needs a number" },
		{ SWITCH_S "Hca 2 \"a\"\n[1](200000) \"s\"[1]\n",
		  "f:4: port GUID 0x0000000000200000" },
		{ "Switch 4 \"s\"\n[1] \"a\"[1](7)\nHca 1 \"a\"\n[1](8) \"s\"[1]\n",
		  "f:2: port 1 of \"a\" has GUID 0x0000000000000007 here" },
		{ "include \"/nonexistent\"\n", "f:1: cannot include /nonexistent" },
		{ "module=\"rack\"\n", "f:1: ibsim's modules and aliases are not supported" },
		{ "SW 1 1 0x20 4x QDR - CA 2 1 0x11 ( 's' - 'a' )\n",
		  "f:1: this cable leads to 0x0" },
		{ "SW 1 1 0x20 4x QDR 's'\nSW 1 2 0x20 4x QDR - CA 2", "f:2: expected a row" },
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(try_read(cases[i][0], strlen(cases[i][0]), &error));
		assert_contains(error.message, cases[i][1]);
	}
}

static void only_valid_unique_lids_survive(UNUSED void **state)
{
	struct topo *topo = must_read("Switch 8 \"s\" # \"s\" base port 0 lid 9 lmc 0\n"
				      "[1] \"a\"[1]\n[2] \"a\"[2]\n[3] \"a\"[3]\n"
				      "[4] \"a\"[4]\n[5] \"a\"[5]\n"
				      "Ca 5 \"a\"\n"
				      "[1] \"s\"[1] # lid 65535 lmc 0 \"s\" lid 9 4xQDR\n"
				      "[2] \"s\"[2] # lid 9 lmc 0 \"s\" lid 9 4xQDR\n"
				      "[3] \"s\"[3] # lid 8 lmc 1 \"s\" lid 9 4xQDR\n"
				      "[4] \"s\"[4] # lid 21 lmc 2 \"s\" lid 9 4xQDR\n"
				      "[5] \"s\"[5] # lid 12 lmc 2 \"s\" lid 9 4xQDR\n");

	assert_int_equal(port_of(topo, 0, 0)->lid, 9);
	for (unsigned number = 1; number < 5; number++)
		assert_int_equal(port_of(topo, 1, number)->lid, 0);
	assert_int_equal(port_of(topo, 1, 5)->lid, 12);
	assert_int_equal(port_of(topo, 1, 5)->lmc, 2);
	topo_destroy(topo);
}

static void loopback_cables_load(UNUSED void **state)
{
	struct topo *topo = must_read(SWITCH_S "[2] \"s\"[3]\n[3] \"s\"[2]\n[4] \"s\"[4]\n" HCA_A);

	assert_int_equal(port_of(topo, 0, 2)->peer, topo_port_index(topo, 0, 3));
	assert_int_equal(port_of(topo, 0, 4)->peer, TOPO_NONE);
	topo_destroy(topo);
	topo_destroy(must_read("Ca 2 \"a\"\n[1] \"a\"[2]\n[2] \"a\"[1]\n"));
}

static void the_lesser_end_decides_a_link(UNUSED void **state)
{
	struct topo *topo =
		must_read("Switch 4 \"s\"\n[1][ext 9] \"a\"[1] # \"a\" lid 1 4xFDR10\n"
			  "Ca 1 \"a\"\n[1] \"s\"[1][ext 9] # \"s\" lid 2 1xHDR (scp)\n");

	assert_int_equal(port_of(topo, 0, 1)->lanes, 1);
	assert_int_equal(port_of(topo, 0, 1)->speed, IB_FDR10);
	topo_destroy(topo);
}

static void an_invented_port_guid_avoids_given_ones(UNUSED void **state)
{
	struct topo *topo = must_read("caguid=0x10\nCa 2 \"a\"\n[1](10) \"b\"[1]\n"
				      "caguid=0x12\nCa 1 \"b\"\n[1](12) \"a\"[1]\n");

	assert_int_equal(port_of(topo, 0, 1)->guid, 0x10);
	assert_true(port_of(topo, 0, 2)->guid > 0x12);
	topo_destroy(topo);
}

static void a_long_description_is_cut_between_characters(UNUSED void **state)
{
	char text[256];
	struct topo *topo;

	snprintf(text, sizeof(text), SWITCH_S "Ca 1 \"a\" # \"%063d\xc3\xa9\"\n[1] \"s\"[1]\n", 0);
	topo = must_read(text);
	assert_int_equal(strlen(topo->nodes[1].description), 63);
	topo_destroy(topo);
}

static void rows_join_the_ports_of_one_adapter(UNUSED void **state)
{
	struct topo *topo = must_read("SW 1 8 0x20 4x ???  'it's'\n"
				      "SW 1 3 0x20 4x QDR - CA 4 1 0x41 ( 'it's' - 'b' )\n"
				      "SW 1 2 0x20 4x QDR - CA 3 2 0x12 ( 'it's' - 'a' )\n"
				      "SW 1 1 0x20 4x QDR - CA 2 1 0x11 ( 'it's' - 'a' )\n"
				      "CA 3 2 0x12 4x QDR - SW 1 2 0x20 ( 'a' - 'it's' )\n"
				      "CA 2 1 0x11 4x QDR - SW 1 1 0x20 ( 'a' - 'it's' )\n"
				      "CA 4 1 0x41 4x QDR - SW 1 3 0x20 ( 'b' - 'it's' )\n");

	assert_int_equal(topo->node_count, 3);
	assert_string_equal(topo->nodes[0].description, "it's");
	assert_int_equal(topo->nodes[0].port_count, 8);
	assert_int_equal(topo->nodes[1].guid, 0x10);
	assert_int_equal(port_of(topo, 1, 2)->lid, 3);
	assert_int_equal(topo->nodes[2].guid, 0x41);
	topo_destroy(topo);
}

static void more_than_a_subnet_is_refused(UNUSED void **state)
{
	char *text = NULL;
	struct error error;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (unsigned node = 0; node < 25000; node++)
		fprintf(out, "Ca 2 \"%u\"\n[1] \"%u\"[2]\n[2] \"%u\"[1]\n", node, node, node);
	fflush(out);
	assert_null(try_read(text, size, &error));
	assert_contains(error.message, "than a subnet's 49151 LIDs");
	for (unsigned node = 25000; node < 50000; node++)
		fprintf(out, "Ca 1 \"%u\"\n", node);
	fclose(out);
	assert_null(try_read(text, size, &error));
	assert_contains(error.message, "more nodes than a subnet's limit of 49151");
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(faults_get_a_line_and_a_cause),
		cmocka_unit_test(only_valid_unique_lids_survive),
		cmocka_unit_test(loopback_cables_load),
		cmocka_unit_test(the_lesser_end_decides_a_link),
		cmocka_unit_test(an_invented_port_guid_avoids_given_ones),
		cmocka_unit_test(a_long_description_is_cut_between_characters),
		cmocka_unit_test(rows_join_the_ports_of_one_adapter),
		cmocka_unit_test(more_than_a_subnet_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
