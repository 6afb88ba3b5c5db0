/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of `weft sm`. Each returns the exit status. */
#pragma once

#include "console/console.h"

struct sm_flags {
	struct sm_policy_source source;
	struct sm_override *overrides; /* from malloc() */
	struct console_options console;
	const char *create_config;
	const char *pid_file;
	bool once, dry_run, json, version;
};

/* Free `overrides` whatever this returns. */
int sm_flags_parse(struct sm_flags *flags, int argc, char **argv);

int sm_cli_run(const struct sm_flags *flags, struct sm_policy *policy);
int sm_cli_dry_run(const struct sm_flags *flags, struct sm_policy *policy);
