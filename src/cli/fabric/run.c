/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft run and weft rsh */
#include "cli/fabric/commands.h"
#include "cli/fabric/enter.h"

#include <stdio.h>
#include <stdlib.h>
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

static int run_rsh(int argc, char **argv)
{
	char *words[] = { "/bin/sh", "-c", NULL, NULL };
	size_t size;
	FILE *line;
	int status;

	if (argc < 3 || argv[1][0] == '-')
		return cli_usage("name a host, and then a command; rsh's options are not taken");
	line = open_memstream(&words[2], &size);
	for (int i = 2; line && i < argc; i++)
		fprintf(line, "%s%s", i > 2 ? " " : "", argv[i]);
	status = !line || fclose(line) ? cli_fail("out of memory") : enter_host(argv[1], words);
	free(words[2]);
	return status;
}

const struct cli_command cli_run_command = {
	.name = "run",
	.arguments = "HOST -- PROGRAM [ARGUMENTS]",
	.summary = "Become a program, on a host of the fabric",
	.details =
		"HOST is a name from 'weft hosts', or the node GUID of the adapter to show first.\n"
		"The program and its children see the host's name, its adapters (weft0, weft1, "
		"...)\n"
		"and its interfaces (ib0, ib1, ...).\n",
	.run = run,
};

const struct cli_command cli_rsh_command = {
	.name = "rsh",
	.arguments = "HOST COMMAND...",
	.summary = "Run a shell command on a host, for launchers that expect rsh",
	.details = "As with rsh and ssh, the words are joined and given to a shell. For Open MPI:\n"
		   "\n"
		   "  mpirun --mca plm_rsh_agent 'weft rsh' --host h0,h1 ...\n",
	.run = run_rsh,
};
