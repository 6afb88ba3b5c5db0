/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft console and weft port, and this folder's table. */
#include "cli/console/commands.h"

#include "base/clock.h"
#include "cli/console/client.h"
#include "console/console.h"

#include <string.h>
#include <unistd.h>

enum {
	SWEEP_PATIENCE_S = 120,
	SWEEP_POLL_US = 10000,
};

int cli_await_sweep(const json_t *accepted)
{
	uint64_t start_ns = clock_now_ns();
	bool done = !json_object_get(accepted, "sweeps");

	while (!done && clock_seconds_since(start_ns) < SWEEP_PATIENCE_S) {
		json_t *status, *manager;

		usleep(SWEEP_POLL_US);
		if (console_client_ask("/api/v1/status", NULL, &status))
			return CLI_FAILED;
		manager = json_object_get(status, "manager");
		done = json_number_at(manager, "sweeps") > json_number_at(accepted, "sweeps") &&
		       !json_is_true(json_object_get(manager, "sweeping"));
		json_decref(status);
	}
	return done ? CLI_OK
		    : cli_fail("the change is accepted, but no sweep has ended in %d s",
			       SWEEP_PATIENCE_S);
}

static int run_console(int argc, char **argv)
{
	char token[CONSOLE_TOKEN_MAX + 1] = "";
	struct console_client client;
	struct error error;

	if (argc > 1)
		return cli_usage("unexpected argument '%s'", argv[1]);
	if (console_client_find(&client, &error) ||
	    (*client.token_file && console_read_token(client.token_file, token, &error)))
		return cli_fail("%s", error.message);
	printf("%s%s%s\n", client.url, *token ? "/#token=" : "", console_encode(token).text);
	return CLI_OK;
}

static int run_port(int argc, char **argv)
{
	static const struct {
		const char *verb, *ending, *mode;
	} actions[] = {
		{ "drain", "mode", "drained" },
		{ "disable", "mode", "disabled" },
		{ "enable", "mode", "normal" },
		{ "forget", "forget", NULL },
	};
	char path[sizeof(struct console_word) + 64];
	json_t *answer;
	size_t i = 0;
	int status;

	while (argc == 3 && i < ARRAY_SIZE(actions) && strcmp(argv[1], actions[i].verb) != 0)
		i++;
	if (argc != 3 || i == ARRAY_SIZE(actions) || !*argv[2])
		return cli_usage("say drain, disable, enable or forget, and then which port");
	snprintf(path, sizeof(path), "/api/v1/ports/%s/%s", console_encode(argv[2]).text,
		 actions[i].ending);
	status = console_client_ask(path, json_pack("{ss*}", "mode", actions[i].mode), &answer)
			 ?: cli_await_sweep(answer);
	json_decref(answer);
	return status;
}

const struct cli_command cli_console_command = {
	.name = "console",
	.arguments = "",
	.summary = "Print a link to the web console that allows changes",
	.details = "The link holds the token, so keep it private. 'weft status' gives the plain "
		   "address.\n"
		   "\n"
		   "This and the other commands that ask a manager look for the running fabric's\n"
		   "console, and then for one on this machine. WEFT_CONSOLE names another, by its\n"
		   "address or its folder, and WEFT_TOKEN_FILE names its token.\n",
	.run = run_console,
};

const struct cli_command cli_port_command = {
	.name = "port",
	.arguments = "drain|disable|enable|forget NODE:PORT",
	.summary = "Have the manager take a port out of service, or back in",
	.details =
		"  drain    keep the link up, and move routes off it where there is another way\n"
		"  disable  switch a switch's port off\n"
		"  enable   undo either\n"
		"  forget   accept that a link is gone, so that it is no longer a problem\n",
	.run = run_port,
};

const struct cli_command *const cli_console_commands[] = {
	&cli_console_command, &cli_events_command,  &cli_path_command,
	&cli_port_command,    &cli_storage_command, NULL,
};
