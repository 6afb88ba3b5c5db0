/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft demo, which is `weft up TOPOLOGY -- weft demo`, and so cleans up as that does. */
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/demo/script.h"
#include "cli/demo/transfer.h"
#include "cli/locate.h"
#include "fabric/shared/protocol.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENV_STARTED "WEFT_DEMO_STARTED_NS"

static int start_fabric(bool json)
{
	char own[PATH_MAX], started[24];
	struct error error;

	if (locate_self(own, &error))
		return cli_fail("%s", error.message);
	if (!json)
		puts("1. weft up " DEMO_TOPOLOGY);
	fflush(stdout);
	/* The user's own fabric, and its manager's state, stay out of this. */
	unsetenv(FABRIC_ENV_DIR);
	unsetenv("OSM_CACHE_DIR");
	snprintf(started, sizeof(started), "%" PRIu64, clock_now_ns());
	setenv(ENV_STARTED, started, true);
	setenv(DEMO_ENV_PART, DEMO_PART_SCRIPT, true);
	execl(own, own, "up", DEMO_TOPOLOGY, "--", own, "demo", json ? "--json" : NULL, NULL);
	return cli_fail("cannot run %s: %m", own);
}

static int run_end(enum demo_role role)
{
	struct demo_board *board = demo_board_map(STDIN_FILENO);

	if (!board)
		return cli_fail(DEMO_ENV_PART " is for the demo's own use; unset it");
	demo_transfer(board, role);
}

static int run(int argc, char **argv)
{
	const char *part = getenv(DEMO_ENV_PART);
	bool json = false;

	if (cli_parse_json_flag(argc, argv, &json))
		return CLI_USAGE;
	if (optind < argc)
		return cli_usage("the demo takes no arguments");
	if (!part)
		return start_fabric(json);
	if (strcmp(part, DEMO_PART_SCRIPT) == 0)
		return demo_run_script(strtoull(getenv(ENV_STARTED) ?: "", NULL, 10), json);
	return run_end(strcmp(part, DEMO_PART_SENDER) == 0 ? DEMO_SENDER : DEMO_RECEIVER);
}

static const struct cli_command demo_command = {
	.name = "demo",
	.arguments = "[--json]",
	.summary = "Start a fat tree, move data across it, and pull a cable",
	.details =
		"Takes a few seconds, on a fabric of its own, and leaves nothing running. Every\n"
		"figure is measured in this run; --json prints only those.\n",
	.run = run,
};

const struct cli_command *const cli_demo_commands[] = { &demo_command, NULL };
