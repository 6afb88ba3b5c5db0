/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/topo/commands.h"

const struct cli_command *const cli_topo_commands[] = {
	&cli_topo_command,
	&cli_check_command,
	NULL,
};
