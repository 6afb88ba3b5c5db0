/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "cli/cli.h"

extern const struct cli_command cli_up_command, cli_run_command, cli_rsh_command, cli_hosts_command,
	cli_addr_command, cli_status_command, cli_down_command, cli_link_command, cli_node_command,
	cli_fault_command, cli_scenario_command, cli_capture_command, cli_log_command,
	cli_io_unit_command;
extern const struct cli_command cli_wait_command, cli_join_command;
