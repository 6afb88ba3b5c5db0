/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft topo */
#include "base/json.h"
#include "cli/cli.h"
#include "topo/hosts.h"
#include "topo/load.h"
#include "topo/write.h"

#include <getopt.h>

static json_t *port_json(const struct topo *topo, const struct topo_port *port)
{
	json_t *json = json_pack("{si}", "number", port->number);

	if (!port->number || !topo_is_switch(topo, port->node))
		json_object_update_new(json, json_pack("{so si si}", "guid", json_guid(port->guid),
						       "lid", port->lid, "lmc", port->lmc));
	if (port->peer != TOPO_NONE) {
		const struct topo_port *far = &topo->ports[port->peer];

		json_object_update_new(json,
				       json_pack("{so si si ss}", "peer",
						 json_guid(topo->nodes[far->node].guid),
						 "peer_port", far->number, "lanes", port->lanes,
						 "speed", ib_speed_name(port->speed)));
	}
	return json;
}

static json_t *node_json(const struct topo *topo, uint32_t index)
{
	static const char *const types[] = { NULL, "adapter", "switch", "router" };
	const struct topo_node *node = &topo->nodes[index];
	char name[IB_DESCRIPTION_SIZE + 1];
	json_t *ports = json_array();

	for (unsigned number = 0; number <= node->port_count; number++) {
		const struct topo_port *port = &topo->ports[node->first_port + number];

		if (number ? port->peer != TOPO_NONE : node->type == IB_NODE_SWITCH)
			json_array_append_new(ports, port_json(topo, port));
	}
	return json_pack(
		"{so ss so so so si si si so}", "guid", json_guid(node->guid), "type",
		types[node->type], "name", cli_json_text(topo_node_name(topo, index, name)),
		"description", cli_json_text(node->description), "system_guid",
		json_guid(node->system_guid), "vendor_id", (int)node->vendor_id, "device_id",
		node->device_id, "port_count", node->port_count, "ports", ports);
}

static int print_json(const struct topo *topo)
{
	json_t *nodes = json_array();

	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (json_array_append_new(nodes, node_json(topo, node))) {
			json_decref(nodes);
			return cli_fail("out of memory");
		}
	}
	return cli_print_json(json_pack("{so}", "nodes", nodes));
}

static int run(int argc, char **argv)
{
	int status = CLI_OK;
	struct error error;
	struct topo *topo;
	bool json = false;

	if (cli_parse_json_flag(argc, argv, &json))
		return CLI_USAGE;
	if (argc - optind > 1)
		return cli_usage("one topology at a time");
	if (topo_load(optind < argc ? argv[optind] : TOPO_DEFAULT, &topo, &error))
		return cli_fail("%s", error.message);
	if (json)
		status = print_json(topo);
	else
		topo_write(topo, stdout); /* main() reports a failed write */
	topo_destroy(topo);
	return status;
}

static const struct cli_command topo_command = {
	.name = "topo",
	.arguments = "[--json] [TOPOLOGY]",
	.summary = "Print a topology in ibnetdiscover's format",
	.details =
		"TOPOLOGY is the output of ibnetdiscover (plain, -g or -p), an ibsim net file,\n"
		"- for standard input, or a generator (default: " TOPO_DEFAULT "):\n"
		"\n"
		"  fat-tree:RADIX,LEVELS\n"
		"  torus:4x4x4,HOSTS_PER_SWITCH\n"
		"  dragonfly:A,P,H     A switches a group, each with P hosts and H global links\n"
		"  random:SWITCHES,DEGREE,HOSTS_PER_SWITCH,SEED\n"
		"  pair                two hosts on one switch\n"
		"\n"
		"Generated links are 4x EDR; append ,width=2x or ,speed=HDR for others.\n",
	.run = run,
};

const struct cli_command *const cli_topo_commands[] = { &topo_command, NULL };
