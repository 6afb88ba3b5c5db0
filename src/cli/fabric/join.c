/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft join */
#include "base/clock.h"
#include "base/daemon.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"
#include "cli/fabric/enter.h"
#include "cli/fabric/relay.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

enum {
	REJOIN_WAIT_S = 15,
	REJOIN_POLL_US = 50000,
};

static int parse(int argc, char **argv, struct relay_plan *plan, bool *json)
{
	static const struct option options[] = {
		{ "secret-file", required_argument, NULL, 's' },
		{ "provider", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option == 's')
			plan->secret_file = optarg;
		else if (option == 'p')
			plan->provider = optarg;
		else if (option == 'j')
			*json = true;
		else
			return cli_bad_option(option, argv);
	}
	if (argc - optind != 1)
		return cli_usage("give the one ADDRESS:PORT that 'weft up --listen' was given");
	plan->address = argv[optind];
	return relay_check_usage(plan);
}

/* What this folder's relay says of itself, or NULL if it is no member of that fabric. */
static json_t *ask_membership(const char *address)
{
	struct client client;
	json_t *answer = NULL;
	const char *joined;

	if (!client_open(&client, NULL))
		answer = client_call(&client, json_pack("{ss}", "command", "membership"), NULL,
				     NULL);
	client_close(&client);
	joined = json_string_value(json_object_get(answer, "address"));
	if (joined && address && strcmp(joined, address) == 0)
		return answer;
	json_decref(answer);
	return NULL;
}

/* A member that was cut off is already trying to come back. */
static int join(const struct relay_plan *plan)
{
	uint64_t start_ns = clock_now_ns();

	for (json_t *answer; (answer = ask_membership(plan->address)); usleep(REJOIN_POLL_US)) {
		int status = -1;

		if (json_is_true(json_object_get(answer, "joined")))
			status = CLI_OK;
		else if (clock_seconds_since(start_ns) > REJOIN_WAIT_S)
			status = cli_fail(
				"cannot join %s: %s; this machine keeps trying, until 'weft down'",
				plan->address,
				json_string_value(json_object_get(answer, "trouble")));
		json_decref(answer);
		if (status >= 0)
			return status;
	}
	return relay_start(plan, false);
}

static int run(int argc, char **argv)
{
	struct relay_plan plan = { 0 };
	int hosts = 0, rc;
	bool json = false;
	json_t *status;

	if (enter_leave_host())
		return enter_restart(argc, argv);
	daemon_fill_standard_files();
	rc = parse(argc, argv, &plan, &json) ?: join(&plan) ?: client_ask(json_pack("{ss}", "command", "status"), &status);
	if (rc)
		return rc;
	if (json)
		return cli_print_json(status);
	json_unpack(status, "{si}", "hosts", &hosts);
	printf("Joined the fabric at %s: %d host%s.\n",
	       json_string_value(json_object_get(status, "joined")), hosts, hosts == 1 ? "" : "s");
	json_decref(status);
	return CLI_OK;
}

const struct cli_command cli_join_command = {
	.name = "join",
	.arguments = "ADDRESS:PORT --secret-file FILE [--provider NAME] [--json]",
	.summary = "Add this machine to a fabric that runs on another",
	.details = "Returns once joined. 'weft run' then works here, and a host lives on the "
		   "machine that\n"
		   "first runs it. 'weft down' leaves. Payloads are not encrypted.\n"
		   "\n" RELAY_HELP "  --json              print what 'weft status --json' would\n",
	.run = run,
};
