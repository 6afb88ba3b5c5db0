/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Scenario files and the words of faults, with a fabric in this process for the daemon. */
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"
#include "fabric/daemon.h"
#include "fabric/faults.h"
#include "fuzz.h"
#include "topo/load.h"

#include <getopt.h>

static struct fabric *fabric;

int client_open(struct client *client UNUSED, struct error *error UNUSED)
{
	return 0;
}

void client_close(struct client *client UNUSED)
{
}

static int inject(json_t *array, bool check_only, struct error *error)
{
	const char *words[FAULT_WORDS_MAX + 1] = { 0 };

	check(json_array_size(array) <= FAULT_WORDS_MAX);
	for (size_t i = 0; i < json_array_size(array); i++)
		words[i] = json_string_value(json_array_get(array, i));
	return faults_inject(fabric, words, check_only, error);
}

/* What passes the check must also work. */
bool client_tell(struct client *client UNUSED, json_t *request, struct error *error)
{
	json_t *words = json_object_get(request, "words");
	int rc;

	error->message[0] = '\0';
	rc = inject(words, true, error);
	check(rc ? error->message[0] : !inject(words, false, error));
	json_decref(request);
	fuzz_clock_advance(300);
	event_base_loop(fabric->events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	fabric_turn(fabric);
	return !rc;
}

json_t *cli_json_text(const char *text)
{
	return json_string_nocheck(text);
}

int cli_fail(const char *format UNUSED, ...)
{
	return CLI_FAILED;
}

int cli_usage(const char *format UNUSED, ...)
{
	abort();
}

int cli_bad_option(int option UNUSED, char **argv UNUSED)
{
	abort();
}

void fuzz_start(void)
{
	stdout = fopen("/dev/null", "we");
	check(stdout);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	char *argv[] = { "scenario", "--check", (char *)fuzz_file(data, size), NULL };
	struct topo *topo;

	fuzz_clock_reset();
	check(!topo_load("pair", &topo, NULL) && !fabric_create(topo, &fabric, NULL));
	optind = 0;
	cli_scenario_command.run(ARRAY_SIZE(argv) - 1, argv);
	json_decref(faults_list(fabric));
	fabric_destroy(fabric);
}
