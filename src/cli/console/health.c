/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/console/health.h"

#include "cli/cli.h"
#include "cli/console/client.h"

#include <errno.h>

enum {
	PATIENCE_S = 2,
	PROBLEMS_SHOWN = 20,
};

static bool ask(struct console_client *client, json_t *status, struct error *error)
{
	json_t *answer, *problems = NULL;
	bool whole = true;

	client->timeout_s = PATIENCE_S;
	answer = console_client_call(client, "/api/v1/status", NULL, error);
	if (!answer)
		return false;
	if (json_is_object(json_object_get(answer, "subnet"))) {
		problems = console_client_call(client, "/api/v1/problems?limit=10000", NULL, error);
		whole = problems;
	}
	json_object_set(status, "health", json_object_get(answer, "health"));
	json_object_set(status, "manager", json_object_get(answer, "manager"));
	json_object_set(status, "subnet", json_object_get(answer, "subnet"));
	json_object_set(status, "problems", json_object_get(problems, "problems"));
	json_decref(problems);
	json_decref(answer);
	return whole;
}

bool health_add(json_t *status)
{
	struct console_client client;
	struct error error;
	int rc = console_client_find(&client, &error);

	json_object_set_new(status, "console", rc ? json_null() : cli_json_text(client.url));
	if (rc == -ENOENT)
		return false;
	if (!rc && *client.token_file)
		json_object_set_new(status, "console_token_file", cli_json_text(client.token_file));
	if (rc || !ask(&client, status, &error))
		json_object_set_new(status, "console_error", cli_json_text(error.message));
	return true;
}

static void print_sizes(const json_t *subnet)
{
	const char *state;
	json_t *count;

	printf("hosts     %.0f\nadapters  %.0f\nswitches  %.0f\n", json_number_at(subnet, "hosts"),
	       json_number_at(subnet, "adapters"), json_number_at(subnet, "switches"));
	printf("links    ");
	json_object_foreach (json_object_get(subnet, "links"), state, count) {
		if (json_integer_value(count))
			printf(" %.0f %s", json_number_value(count),
			       *state == 't' ? "in all:" : state);
	}
	putchar('\n');
}

void health_print(const json_t *status, bool sizes)
{
	json_t *problems = json_object_get(status, "problems");
	size_t count = json_array_size(problems);

	if (sizes && json_is_object(json_object_get(status, "subnet")))
		print_sizes(json_object_get(status, "subnet"));
	if (sizes && json_object_get(status, "manager"))
		printf("manager   %s\n", json_text_at(json_object_get(status, "manager"), "state"));
	if (*json_text_at(status, "console"))
		printf("console   %s\n", json_text_at(status, "console"));
	if (*json_text_at(status, "console_error"))
		printf("health    unknown: %s\n", json_text_at(status, "console_error"));
	else if (*json_text_at(status, "health"))
		printf("health    %s\n", json_text_at(status, "health"));
	for (size_t i = 0; i < MIN(count, PROBLEMS_SHOWN); i++)
		printf("%-9s %s\n", json_text_at(json_array_get(problems, i), "severity"),
		       json_text_at(json_array_get(problems, i), "text"));
	if (count > PROBLEMS_SHOWN)
		printf("          and %zu more, which --json lists\n", count - PROBLEMS_SHOWN);
}
