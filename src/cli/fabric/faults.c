/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft link and weft node */
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <string.h>

static int run(int argc, char **argv)
{
	json_t *answer;

	if (argc != 3 || (strcmp(argv[1], "up") != 0 && strcmp(argv[1], "down") != 0))
		return cli_usage("say 'down' or 'up', and then what");
	answer = client_ask(json_pack("{ss sb so}", "command", argv[0], "up",
				      strcmp(argv[1], "up") == 0, "name", cli_json_text(argv[2])));
	if (!answer)
		return CLI_FAILED;
	json_decref(answer);
	return CLI_OK;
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
