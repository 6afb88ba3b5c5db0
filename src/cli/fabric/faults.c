/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft link, weft node and weft fault */
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <string.h>

static int inject(int count, char **words)
{
	json_t *list = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(list, cli_json_text(words[i]));
	return client_ask(json_pack("{ss so}", "command", "fault", "words", list), NULL);
}

static int run(int argc, char **argv)
{
	if (argc != 3 || (strcmp(argv[1], "up") != 0 && strcmp(argv[1], "down") != 0))
		return cli_usage("say 'down' or 'up', and then which %s", argv[0]);
	return inject(argc, argv);
}

static int run_fault(int argc, char **argv)
{
	if (argc < 2)
		return cli_usage("name a fault; 'weft fault --help' lists them");
	return inject(argc - 1, argv + 1);
}

const struct cli_command cli_link_command = {
	.name = "link",
	.arguments = "down|up NODE:PORT",
	.summary = "Pull or restore a cable",
	.details = "NODE is a switch's or a host's name, a node description or a node GUID.\n",
	.run = run,
};

const struct cli_command cli_node_command = {
	.name = "node",
	.arguments = "down|up NODE",
	.summary = "Switch a node off or on",
	.details = "NODE is a switch's or a host's name, a node description or a node GUID.\n"
		   "A switch comes back with no LID and empty tables.\n",
	.run = run,
};

const struct cli_command cli_fault_command = {
	.name = "fault",
	.arguments = "KIND [TARGET] [VALUES]",
	.summary = "Inject a fault: a flap, loss, delay, errors, a narrow link",
	.details =
		"  flap NODE:PORT DOWN UP [COUNT]    pull the cable for DOWN, restore it for UP, "
		"and again\n"
		"  loss NODE:PORT|all RATE           lose packets on the link, both ways\n"
		"  delay NODE:PORT|all TIME          hold packets back on the link, both ways\n"
		"  width NODE:PORT WIDTH|full        train the link again, no wider than 1x, 2x, "
		"...\n"
		"  symbol-errors NODE:PORT N[/s]     add to the port's counter, once or each "
		"second\n"
		"  smp-loss NODE|all RATE            lose SMPs to the node's agent, or their "
		"answers\n"
		"  smp-queue NODE|all DEPTH|default  how many SMPs the agent can hold\n"
		"  mute NODE, unmute NODE            the node answers no MAD, but still forwards\n"
		"  seed NUMBER                       restart the sequence that losses are drawn "
		"from\n"
		"  clear                             end every fault; restore cables and nodes\n"
		"\n"
		"Times are like 250us, 10ms or 2s, and rates like 0.5% or 20ppm. A value of 0 ends "
		"a\n"
		"fault. 'weft status' lists those in force.\n",
	.run = run_fault,
};
