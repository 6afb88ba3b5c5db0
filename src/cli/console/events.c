/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft events */
#include "cli/console/client.h"
#include "cli/console/commands.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool print_event(void *as_json, json_t *event)
{
	long long time_ms = json_integer_value(json_object_get(event, "time_ms"));
	time_t seconds = (time_t)(time_ms / 1000);
	char when[32] = "";
	struct tm parts;

	if (*(bool *)as_json) {
		json_dumpf(event, stdout, JSON_COMPACT);
		putchar('\n');
	} else {
		if (localtime_r(&seconds, &parts))
			strftime(when, sizeof(when), "%F %T", &parts);
		printf("%s.%03lld  %-10s %s\n", when, time_ms % 1000, json_text_at(event, "kind"),
		       json_text_at(event, "text"));
	}
	return !fflush(stdout);
}

static int show(const char *count, bool follow, bool json)
{
	struct console_client client;
	json_t *answer = NULL, *event;
	struct error error;
	char path[128];
	size_t index;

	snprintf(path, sizeof(path), "/api/v1/events?limit=%s", count);
	if (console_client_find(&client, &error) ||
	    !(answer = console_client_call(&client, path, NULL, &error)))
		return cli_fail("%s", error.message);
	if (json && !follow)
		return cli_print_json(answer);
	snprintf(path, sizeof(path), "/api/v1/events/stream");
	json_array_foreach (json_object_get(answer, "events"), index, event) {
		print_event(&json, event);
		snprintf(path, sizeof(path), "/api/v1/events/stream?after=%.0f",
			 json_number_at(event, "id"));
	}
	json_decref(answer);
	if (follow && console_client_follow(&client, path, print_event, &json, &error))
		return cli_fail("%s", error.message);
	return CLI_OK;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "follow", no_argument, NULL, 'f' },
		{ "count", required_argument, NULL, 'n' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	bool follow = false, json = false;
	const char *count = "20";
	int option;

	while ((option = getopt_long(argc, argv, ":fn:", options, NULL)) != -1) {
		if (option == '?' || option == ':')
			return cli_bad_option(option, argv);
		follow |= option == 'f';
		json |= option == 'j';
		count = option == 'n' ? optarg : count;
	}
	if (optind < argc)
		return cli_usage("unexpected argument '%s'", argv[optind]);
	if (!*count || count[strspn(count, "0123456789")] || strlen(count) > 9)
		return cli_usage("--count takes a number of events, not '%s'", count);
	return show(count, follow, json);
}

const struct cli_command cli_events_command = {
	.name = "events",
	.arguments = "[--follow] [--count N] [--json]",
	.summary = "List what the manager has seen: links, nodes, routes and policy",
	.details = "  -n, --count N  the newest N events (default: 20)\n"
		   "  -f, --follow   then print each new one; with --json, one object to a line\n",
	.run = run,
};
