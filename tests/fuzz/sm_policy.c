/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The manager's other files: partitions, QoS policy, node names, guid2lid and roots. */
#include "fuzz.h"
#include "route/roots.h"
#include "sm/policy/guid_files.h"
#include "sm/policy/policy.h"
#include "topo/load.h"

static struct sm_partitions known;
static struct topo *topo;
static struct route_graph graph;

static int read_partitions(struct text *text, struct error *error)
{
	struct sm_partitions partitions = { 0 };
	int rc = sm_partitions_parse(&partitions, text, error);

	check(rc || partitions.items[0].pkey == SM_PKEY_DEFAULT);
	for (size_t i = 0; !rc && i < partitions.count; i++) {
		const struct sm_partition *partition = &partitions.items[i];

		check(partition->pkey && partition->sl < SM_SL_COUNT);
		check(sm_partitions_find(&partitions, partition->pkey) == partition);
		check(sm_partition_membership(partition, 0x10, IB_NODE_ADAPTER, true) <=
		      SM_MEMBER_BOTH);
	}
	sm_partitions_free(&partitions);
	return rc;
}

static int read_qos(struct text *text, struct error *error)
{
	static const uint16_t pkeys[] = { 0xffff, 0x8011 };
	const struct sm_qos_port port = { 0x10, "nas 1", pkeys, 2, 2, IB_NODE_ADAPTER, true };
	const struct sm_qos_query query = { port, port, 0x10000, 8, 0x11, true, true, true };
	struct sm_qos_policy policy = { 0 };
	int rc = sm_qos_policy_parse(&policy, text, &known, error);
	const struct sm_qos_level *level = rc ? NULL : sm_qos_policy_match(&policy, &query);

	check(!level || level->sl < SM_SL_COUNT);
	sm_qos_policy_free(&policy);
	return rc;
}

static int read_names(struct text *text, struct error *error)
{
	struct map names = { 0 };
	int rc = sm_node_names_parse(&names, text, error);

	sm_node_names_free(&names);
	return rc;
}

static int take_lid(void *context UNUSED, uint64_t guid UNUSED, uint16_t lid, uint8_t lmc)
{
	check(lid + (1 << lmc) - 1 <= IB_LID_UNICAST_MAX);
	return 0;
}

static int read_lids(struct text *text, struct error *error)
{
	return sm_guid2lid_parse(text, take_lid, NULL, error);
}

static int read_roots(struct text *text, struct error *error)
{
	uint32_t roots[1], count;

	return route_roots_read(fuzz_file(text->cursor, strlen(text->cursor)), topo, &graph, roots,
				&count, error);
}

void fuzz_start(void)
{
	static const char rules[] = "storage=0x11 : 0x10=full, ALL_CAS;";
	struct text text;

	check(fuzz_text(&text, rules, strlen(rules)) && !sm_partitions_parse(&known, &text, NULL));
	text_close(&text);
	check(!topo_load("pair", &topo, NULL) && !route_graph_build(&graph, topo));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static int (*const readers[])(struct text *, struct error *) = { read_partitions, read_qos,
									 read_names, read_lids,
									 read_roots };
	struct error error = { "" };
	struct text text;

	for (size_t i = 0; i < ARRAY_SIZE(readers) && fuzz_text(&text, data, size); i++) {
		accepted(readers[i](&text, &error), &error);
		text_close(&text);
	}
}
