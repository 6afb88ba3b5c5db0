/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/cli.h"

const struct cli_command *const cli_demo_commands[] = { NULL };
