/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds and runs a subcommand, and prints help. */
#include "base/log.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct cli_command *const *const tables[] = {
	cli_demo_commands,    cli_doctor_commands, cli_fabric_commands, cli_sm_commands,
	cli_console_commands, cli_route_commands,  cli_topo_commands,	cli_check_commands,
	cli_dat_commands,     cli_proxy_commands,  cli_lnet_commands,
};

static const struct cli_command *running;

static void report(const char *format, va_list args)
{
	char message[1024], escaped[2048];

	vsnprintf(message, sizeof(message), format, args);
	fprintf(stderr, "weft: %s\n", text_escape(escaped, sizeof(escaped), message));
}

int cli_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(format, args);
	va_end(args);
	return CLI_FAILED;
}

int cli_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(format, args);
	va_end(args);
	if (running)
		fprintf(stderr, "usage: weft %s %s\n", running->name, running->arguments);
	else
		fputs("'weft --help' lists the commands.\n", stderr);
	return CLI_USAGE;
}

int cli_bad_option(int option, char **argv)
{
	const char *word = argv[optind - 1];

	if (option == ':')
		return cli_usage("option '%s' needs a value", word);
	if (optopt && strncmp(word, "--", 2) != 0)
		return cli_usage("unknown option '-%c'", optopt);
	return cli_usage("unknown option '%s'", word);
}

int cli_parse_json_flag(int argc, char **argv, bool *json)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
	int option;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option != 'j')
			return cli_bad_option(option, argv);
		*json = true;
	}
	return CLI_OK;
}

json_t *cli_json_text(const char *text)
{
	json_t *value = json_string(text);
	size_t size = strlen(text) * 4 + 1;
	char *escaped;

	if (value)
		return value;
	escaped = malloc(size);
	if (escaped)
		value = json_string(text_escape(escaped, size, text));
	free(escaped);
	return value;
}

int cli_print_json(json_t *value)
{
	if (!value)
		return cli_fail("out of memory");
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(value);
	return CLI_OK;
}

static int print_help(FILE *out)
{
	fputs("Weft: an InfiniBand stack in user space.\n\n"
	      "usage: weft COMMAND [ARGUMENTS]\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct cli_command *const *command = tables[i]; *command; command++)
			fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
	}
	fputs("\n'weft COMMAND --help' explains one. 'weft --version' prints the version.\n", out);
	return out == stdout ? CLI_OK : CLI_USAGE;
}

static int print_command_help(const struct cli_command *command)
{
	printf("usage: weft %s %s\n\n%s\n", command->name, command->arguments, command->summary);
	if (command->details)
		printf("\n%s", command->details);
	return CLI_OK;
}

/* Reports an unknown name itself. */
static const struct cli_command *find_command(const char *name)
{
	struct suggest nearest = { .typed = name };
	char names[128];

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct cli_command *const *command = tables[i]; *command; command++) {
			if (strcmp((*command)->name, name) == 0)
				return *command;
			suggest_offer(&nearest, (*command)->name);
		}
	}
	cli_usage("unknown command '%s'; did you mean %s?", name,
		  suggest_format(&nearest, names, sizeof(names)));
	return NULL;
}

static bool is_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int dispatch(int argc, char **argv)
{
	bool help = argc > 1 && (is_help(argv[1]) || strcmp(argv[1], "help") == 0);

	if (argc > 1 && strcmp(argv[1], "--version") == 0) {
		puts("weft " WEFT_VERSION);
		return CLI_OK;
	}
	if (strcmp(program_invocation_short_name, "mpxyd") == 0) {
		running = find_command("proxy");
		return help ? print_command_help(running) : running->run(argc, argv);
	}
	if (argc < 2 || (help && argc == 2))
		return print_help(help ? stdout : stderr);
	running = find_command(argv[1 + help]);
	if (!running)
		return CLI_USAGE;
	/* Words after "--" belong to another program. */
	for (int i = 2; i < argc && strcmp(argv[i], "--") != 0; i++)
		help |= is_help(argv[i]);
	return help ? print_command_help(running) : running->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	if ((fflush(stdout) || ferror(stdout)) && status == CLI_OK)
		return cli_fail("cannot write the output: %s", strerror(errno));
	return status;
}
