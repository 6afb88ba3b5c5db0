/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "common.h"
#include "topo/hosts.h"
#include "topo/names.h"

#include <stdio.h>

static void host_names_as_sites_write_them(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "node17 HCA-1", "node17" },
		{ " gpu-02 mlx5_1 ", "gpu-02" },
		{ "SAT1110 ibp11s0f0", "SAT1110" },
		{ "n1.cluster.example mlx4_0", "n1.cluster.example" },
		{ "n1:mlx5_0", "n1" },
		{ "n1_mlx5_0", "n1" },
		{ "n1-HCA-2", "n1" },
		{ "mlx5_3 n1", "n1" },
		{ "mt1001 HCA-1", "mt1001" },
		{ "MF0;gateway1:MGA100/U1", "gateway1" },
		{ "n\xc5\x93ud HCA-1", "n\xc5\x93ud" },
		{ "MT25408 ConnectX Mellanox Technologies", "" },
		{ "MT4129 ConnectX7   Mellanox Technologies", "" },
		{ "Mellanox Technologies Aggregation Node", "" },
		{ "QLogic Infiniband HCA", "" },
		{ "localhost HCA-1", "" },
		{ "localhost.localdomain mlx5_0", "" },
		{ "(none) HCA-1", "" },
		{ " HCA-1", "" },
		{ "@ HCA-1", "" },
		{ "H-0002c90300080e84", "" },
		{ "--help HCA-1", "" },
		{ "../up", "" },
		{ "", "" },
	};
	char name[IB_DESCRIPTION_SIZE + 1];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(names_host(cases[i][0], name), *cases[i][1] != '\0');
		assert_string_equal(name, cases[i][1]);
	}
}

static const char *const descriptions[] = {
	"MF0;leaf1:MQM8700/U1",
	"MF0;big:MCS8500/L01/U1",
	"MF0;big:MCS8500/L02/U1",
	"Voltaire 4036 # old",
	"MT4123 ConnectX6 Mellanox Technologies",
	"beta mlx5_10",
	"alpha.example HCA-1",
	"beta mlx5_2",
	"MT4123 ConnectX6 Mellanox Technologies",
};

struct site {
	struct topo *topo;
	struct topo_hosts hosts;
};

static int build_site(void **state)
{
	static struct site site;

	site.topo = topo_create();
	for (size_t i = 0; i < ARRAY_SIZE(descriptions); i++) {
		topo_add_node(site.topo, i < 4 ? IB_NODE_SWITCH : IB_NODE_ADAPTER, 0x100 + i, 2);
		snprintf(site.topo->nodes[i].description, IB_DESCRIPTION_SIZE, "%s",
			 descriptions[i]);
	}
	port_of(site.topo, 5, 1)->guid = 0x999;
	*state = &site;
	return topo_hosts_build(site.topo, &site.hosts);
}

static int free_site(void **state)
{
	struct site *site = *state;

	topo_hosts_free(&site->hosts);
	topo_destroy(site->topo);
	return 0;
}

static void adapters_group_into_hosts(void **state)
{
	const struct topo_hosts *hosts = &((struct site *)*state)->hosts;

	assert_int_equal(hosts->count, 4);
	assert_string_equal(hosts->hosts[0].name, "beta");
	assert_int_equal(hosts->hosts[0].adapter_count, 2);
	assert_int_equal(hosts->hosts[0].adapters[0], 7);
	assert_int_equal(hosts->hosts[0].adapters[1], 5);
	assert_true(hosts->hosts[1].named);
	assert_false(hosts->hosts[2].named);
	assert_string_equal(hosts->hosts[2].name, "0x0000000000000104");
	assert_int_equal(hosts->host_of_node[0], TOPO_NONE);
	assert_int_equal(hosts->host_of_node[8], 3);
}

/* A node of TOPO_NONE expects a failure with that text. */
struct lookup {
	const char *typed;
	uint32_t node;
	const char *message;
};

static void check_lookup(const struct lookup *lookup, int rc, uint32_t node,
			 const struct error *error)
{
	assert_int_equal(rc ? TOPO_NONE : node, lookup->node);
	if (rc)
		assert_contains(error->message, lookup->message);
}

static void hosts_resolve(void **state)
{
	static const struct lookup lookups[] = {
		{ "beta", 7, NULL },
		{ "BETA.example", 7, NULL },
		{ "alpha", 6, NULL },
		{ "0x105", 5, NULL },
		{ "0x999", 5, NULL },
		{ "beta mlx5_10", 5, NULL },
		{ "0x0000000000000108", 8, NULL },
		{ "bata", TOPO_NONE, "did you mean beta" },
		{ "", TOPO_NONE, "unknown host" },
		{ "0x100", TOPO_NONE, "is a switch" },
	};
	const struct site *site = *state;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(lookups); i++) {
		uint32_t node = 0;
		int rc = topo_resolve_host(site->topo, &site->hosts, lookups[i].typed, &node,
					   &error);

		check_lookup(&lookups[i], rc, node, &error);
	}
}

static void ports_resolve(void **state)
{
	static const struct lookup lookups[] = {
		{ "leaf1:2", 0, NULL },
		{ "old:1", 3, NULL },
		{ "MF0;big:MCS8500/L02/U1:1", 2, NULL },
		{ "beta:1", 7, NULL },
		{ "big:1", TOPO_NONE, "fits 2 nodes; give a GUID, such as 0x0000000000000101" },
		{ "leaf2:1", TOPO_NONE, "did you mean leaf1" },
		{ "leaf1:3", TOPO_NONE, "its ports are 1 to 2" },
		{ "leaf1:0", TOPO_NONE, "has no port 0" },
		{ "leaf1", TOPO_NONE, "expected NODE:PORT" },
	};
	const struct site *site = *state;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(lookups); i++) {
		uint32_t port = 0;
		int rc = topo_resolve_port(site->topo, &site->hosts, lookups[i].typed, &port,
					   &error);

		check_lookup(&lookups[i], rc, site->topo->ports[port].node, &error);
	}
}

static void only_a_host_name_means_the_whole_host(void **state)
{
	const struct site *site = *state;
	uint32_t node;
	bool whole;

	assert_int_equal(topo_resolve_node(site->topo, &site->hosts, "beta", &node, &whole, NULL),
			 0);
	assert_true(whole);
	assert_int_equal(topo_resolve_node(site->topo, &site->hosts, "0x107", &node, &whole, NULL),
			 0);
	assert_false(whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(host_names_as_sites_write_them),
		cmocka_unit_test(adapters_group_into_hosts),
		cmocka_unit_test(hosts_resolve),
		cmocka_unit_test(ports_resolve),
		cmocka_unit_test(only_a_host_name_means_the_whole_host),
	};

	return cmocka_run_group_tests(tests, build_site, free_site);
}
