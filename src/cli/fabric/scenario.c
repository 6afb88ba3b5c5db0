/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft scenario: a file of timed faults. */
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/fabric/child.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"
#include "fabric/faults.h"
#include "fabric/quantity.h"

#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
	STEPS_MAX = 100000,
	LENGTH_MAX_S = 30 * 86400,
};

struct step {
	uint64_t time_us; /* from the start */
	json_t *words;
	unsigned line;
};

struct scenario {
	struct client client;
	const char *path;
	struct step *steps;
	size_t count, capacity, next;
	uint64_t start_ns;
};

static volatile sig_atomic_t command_ended;

static int next_word(char **rest, char **word, struct error *error)
{
	return text_next_word(rest, word)
		       ? 0
		       : error_set(error, -EINVAL, "a quotation mark is not closed");
}

static int read_time(const struct scenario *scenario, const char *word, uint64_t *time_us,
		     struct error *error)
{
	uint64_t previous_us = scenario->count ? scenario->steps[scenario->count - 1].time_us : 0;
	int rc = quantity_time(word + (*word == '+'), LENGTH_MAX_S, time_us, error);

	if (rc)
		return rc;
	if (*word == '+')
		*time_us += previous_us;
	if (*time_us < previous_us)
		return error_set(error, -EINVAL,
				 "%s is before the previous step; times count from the start, and "
				 "+%s would count from that step",
				 word, word);
	return 0;
}

static bool send_step(struct scenario *scenario, const struct step *step, bool check,
		      struct error *error)
{
	return client_tell(
		&scenario->client,
		json_pack("{ss sO sb}", "command", "fault", "words", step->words, "check", check),
		error);
}

static int read_step(struct scenario *scenario, char *line, unsigned number, struct error *error)
{
	struct step *step;
	uint64_t time_us;
	char *word;
	int rc = next_word(&line, &word, error);

	if (rc || !word)
		return rc;
	rc = read_time(scenario, word, &time_us, error);
	if (rc)
		return rc;
	if (scenario->count == STEPS_MAX)
		return error_set(error, -E2BIG, "a scenario has at most %d steps", STEPS_MAX);
	if (array_reserve(scenario->steps, scenario->capacity, scenario->count + 1))
		return error_set(error, -ENOMEM, "out of memory");
	step = &scenario->steps[scenario->count++];
	*step = (struct step){ time_us, json_array(), number };
	while (json_array_size(step->words) < FAULT_WORDS_MAX &&
	       !(rc = next_word(&line, &word, error)) && word)
		json_array_append_new(step->words, cli_json_text(word));
	if (!rc && !json_array_size(step->words))
		return error_set(error, -EINVAL,
				 "a fault must follow the time; 'weft fault --help' lists them");
	return rc;
}

/* The fabric checks every step before the first is taken. */
static int read_scenario(struct scenario *scenario)
{
	struct error error;
	struct text text;
	int status = CLI_OK;

	if (text_open(&text, scenario->path, &error))
		return cli_fail("%s", error.message);
	for (char *line; !status && (line = text_next_line(&text));) {
		if (read_step(scenario, line, text.line, &error))
			status = cli_fail("%s:%u: %s", scenario->path, text.line, error.message);
	}
	text_close(&text);
	for (size_t i = 0; !status && i < scenario->count; i++) {
		if (!send_step(scenario, &scenario->steps[i], true, &error))
			status = cli_fail("%s:%u: %s", scenario->path, scenario->steps[i].line,
					  error.message);
	}
	if (!status && !scenario->count)
		return cli_fail("%s has no steps; each is a line such as '2s link down h0:1'",
				scenario->path);
	return status;
}

static void note_end(int number UNUSED)
{
	command_ended = true;
}

/* Returns early if the command ends, or the fabric. */
static void await_time(const struct scenario *scenario, uint64_t time_us)
{
	uint64_t due_ns = scenario->start_ns + time_us * NS_PER_US, now_ns;
	sigset_t child_signal, old;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, &old);
	while (!command_ended && (now_ns = clock_now_ns()) < due_ns) {
		struct timespec left = clock_timespec(due_ns - now_ns);

		if (ppoll(&(struct pollfd){ .fd = scenario->client.fd }, 1, &left, &old) > 0)
			break;
	}
	sigprocmask(SIG_SETMASK, &old, NULL);
}

static int play(struct scenario *scenario, uint64_t until_us)
{
	struct error error;

	for (; scenario->next < scenario->count &&
	       scenario->steps[scenario->next].time_us <= until_us;
	     scenario->next++) {
		const struct step *step = &scenario->steps[scenario->next];

		await_time(scenario, step->time_us);
		if (command_ended) {
			log_warning("the command ended before the step at %s:%u", scenario->path,
				    step->line);
			break;
		}
		if (!send_step(scenario, step, false, &error))
			return cli_fail("%s:%u: %s", scenario->path, step->line, error.message);
	}
	return CLI_OK;
}

static int play_beside(struct scenario *scenario, char **command)
{
	int status;
	pid_t child;

	scenario->start_ns = clock_now_ns();
	status = play(scenario, command ? 0 : UINT64_MAX);
	if (status || !command)
		return status;
	child = child_fork(note_end);
	if (child < 0)
		return cli_fail("cannot start %s: %m", command[0]);
	if (!child)
		child_exec(command[0], command);
	status = play(scenario, UINT64_MAX);
	return child_wait(child) ?: status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "check", no_argument, NULL, 'c' }, { 0 } };
	struct scenario scenario = { 0 };
	struct error error;
	bool check = false;
	char **command;
	int option, status = child_split_arguments(&argc, argv, &command);

	if (status)
		return status;
	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option != 'c')
			return cli_bad_option(option, argv);
		check = true;
	}
	if (argc - optind != 1)
		return cli_usage("name one scenario file");
	if (check && command)
		return cli_usage("--check runs nothing, so it takes no command");
	scenario.path = argv[optind];
	status = client_open(&scenario.client, &error) ? cli_fail("%s", error.message)
						       : read_scenario(&scenario);
	if (!status && check)
		printf("%zu step%s in %g s\n", scenario.count, scenario.count == 1 ? "" : "s",
		       (double)scenario.steps[scenario.count - 1].time_us / QUANTITY_MILLION);
	else if (!status)
		status = play_beside(&scenario, command);
	client_close(&scenario.client);
	for (size_t i = 0; i < scenario.count; i++)
		json_decref(scenario.steps[i].words);
	free(scenario.steps);
	return status;
}

const struct cli_command cli_scenario_command = {
	.name = "scenario",
	.arguments = "[--check] FILE [-- COMMAND]",
	.summary = "Inject the faults of a file, each at its time",
	.details = "Each line is a time, from the start or with + from the previous step, and then "
		   "the\n"
		   "words of 'weft fault', 'weft link' or 'weft node'. # starts a comment.\n"
		   "\n"
		   "  0       loss all 0.1%\n"
		   "  2s      link down leaf0:5\n"
		   "  +500ms  link up leaf0:5\n"
		   "\n"
		   "  --check     check the file against the running fabric, and change nothing\n"
		   "  -- COMMAND  start it after the steps at time 0, stop with it, and exit as it "
		   "did\n",
	.run = run,
};
