/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the `weft` command's subcommands share. */
#pragma once

#include "base/util.h"

#include <jansson.h>

enum cli_status {
	CLI_OK = 0,
	CLI_FAILED = 1,
	CLI_USAGE = 2
};

struct cli_command {
	const char *name;
	const char *arguments; /* the synopsis after the name */
	const char *summary;   /* one line */
	const char *details;   /* the rest of `weft NAME --help`; may be NULL */
	/* argv[0] is the subcommand's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Each folder below lists its commands in one NULL-terminated table. */
extern const struct cli_command *const cli_fabric_commands[];
extern const struct cli_command *const cli_demo_commands[];
extern const struct cli_command *const cli_doctor_commands[];
extern const struct cli_command *const cli_sm_commands[];
extern const struct cli_command *const cli_console_commands[];
extern const struct cli_command *const cli_route_commands[];
extern const struct cli_command *const cli_topo_commands[];
extern const struct cli_command *const cli_check_commands[];
extern const struct cli_command *const cli_dat_commands[];
extern const struct cli_command *const cli_proxy_commands[];
extern const struct cli_command *const cli_lnet_commands[];

/* Prints the message and returns CLI_FAILED. */
int cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints the message and the running command's synopsis, and returns CLI_USAGE. */
int cli_usage(const char *format, ...) PRINTF_LIKE(1, 2);

/* For getopt_long()'s '?' and ':', with an option string that starts with ':'. */
int cli_bad_option(int option, char **argv);

/* For a command whose only option is --json. Its operands then start at argv[optind]. */
int cli_parse_json_flag(int argc, char **argv, bool *json);

/* A JSON string from anybody's text, which need not be valid UTF-8. */
json_t *cli_json_text(const char *text);

/* Prints and releases `value`. Returns the exit status. */
int cli_print_json(json_t *value);
