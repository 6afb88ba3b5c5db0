/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft run */
#include "cli/fabric/commands.h"
#include "cli/fabric/enter.h"

#include <string.h>

static int run(int argc, char **argv)
{
	int program = argc > 2 && strcmp(argv[2], "--") == 0 ? 3 : 2;

	if (argc < 2 || argv[1][0] == '-')
		return cli_usage("name a host first; 'weft hosts' lists them");
	if (program >= argc)
		return cli_usage("name a program to run on %s", argv[1]);
	return enter_host(argv[1], argv + program);
}

const struct cli_command cli_run_command = {
	.name = "run",
	.arguments = "HOST -- PROGRAM [ARGUMENTS]",
	.summary = "Become a program, on a host of the fabric",
	.details =
		"HOST is a name from 'weft hosts', or the node GUID of the adapter to show first.\n"
		"The program and its children see the host's name, its adapters (weft0, weft1, "
		"...)\n"
		"and its interface ib0.\n",
	.run = run,
};
