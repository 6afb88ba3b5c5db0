/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft io-unit */
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"
#include "fabric/quantity.h"

static int run(int argc, char **argv)
{
	uint64_t targets = 1;
	struct error error;

	if (argc < 2 || argv[1][0] == '-')
		return cli_usage("name a host; 'weft hosts' lists them");
	if (argc > 3)
		return cli_usage("unexpected argument '%s'", argv[3]);
	if (argc == 3 && quantity_count(argv[2], UINT8_MAX, &targets, &error))
		return cli_usage("%s", error.message);
	return client_ask(json_pack("{ss so si}", "command", "io-unit", "name",
				    cli_json_text(argv[1]), "controllers", (int)targets),
			  NULL);
}

const struct cli_command cli_io_unit_command = {
	.name = "io-unit",
	.arguments = "HOST [TARGETS]",
	.summary = "Make a host's adapter pose as SRP storage",
	.details =
		"The adapter answers Device Management MADs, so that ibsrpdm lists its TARGETS\n"
		"(default: 1). 0 makes it an ordinary adapter again. Nothing can log in to them.\n",
	.run = run,
};
