/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "cli/cli.h"

extern const struct cli_command cli_topo_command;
extern const struct cli_command cli_check_command;
