/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "cli/cli.h"

extern const struct cli_command cli_console_command, cli_events_command, cli_path_command,
	cli_port_command, cli_storage_command;

/* Returns once the sweep that follows an accepted change has ended. Returns the exit status. */
int cli_await_sweep(const json_t *accepted);
