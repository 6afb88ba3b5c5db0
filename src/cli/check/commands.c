/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft check */
#include "cli/check/check.h"

#include "base/suggest.h"
#include "cli/cli.h"
#include "topo/generate.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* A file is of the first kind that recognizes it, or else taken for a topology. */
static const struct check_kind *const kinds[] = {
	&check_dat_conf,    &check_proxy_config,  &check_lnet_config,
	&check_topology,    &check_sm_qos,	  &check_sm_partitions,
	&check_sm_guid2lid, &check_sm_node_names, &check_sm_config,
};

static const struct check_kind *kind_of_text(const struct text *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i]->recognizes(text))
			return kinds[i];
	}
	return &check_topology;
}

/* Reports an unknown name itself. */
static const struct check_kind *kind_named(const char *name)
{
	struct suggest nearest = { .typed = name };
	char names[128];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(kinds[i]->name, name) == 0)
			return kinds[i];
		suggest_offer(&nearest, kinds[i]->name);
	}
	cli_usage("unknown kind '%s'; did you mean %s?", name,
		  suggest_format(&nearest, names, sizeof(names)));
	return NULL;
}

/* Sets `*kind` if it was NULL and the file could be read. */
static int examine(const char *path, const struct check_kind **kind, json_t *facts,
		   struct error *error)
{
	struct text text;
	int rc;

	if ((!*kind || *kind == &check_topology) && topo_is_generator(path)) {
		*kind = &check_topology;
		return check_generator(path, facts, error);
	}
	rc = text_open(&text, path, error);
	if (rc)
		return rc;
	text_tidy(&text, false);
	if (!*kind)
		*kind = kind_of_text(&text);
	rc = (*kind)->check(&text, facts, error);
	text_close(&text);
	return rc;
}

static void print_plain(json_t *value)
{
	const char *key, *separator = "";
	char escaped[512];
	json_t *member;
	size_t index;

	if (json_is_string(value))
		fputs(text_escape(escaped, sizeof(escaped), json_string_value(value)), stdout);
	else if (!json_is_object(value) && !json_is_array(value))
		json_dumpf(value, stdout, JSON_ENCODE_ANY);
	json_object_foreach (value, key, member) {
		printf("%s%s ", separator, text_escape(escaped, sizeof(escaped), key));
		print_plain(member);
		separator = ", ";
	}
	json_array_foreach (value, index, member) {
		fputs(index ? ", " : "", stdout);
		print_plain(member);
	}
}

static void print_facts(const char *path, const struct check_kind *kind, json_t *facts)
{
	char escaped[1024];
	const char *key;
	json_t *value;

	printf("%s: a valid %s\n", text_escape(escaped, sizeof(escaped), path), kind->name);
	json_object_foreach (facts, key, value) {
		fputs("  ", stdout);
		for (const char *c = key; *c; c++)
			putchar(*c == '_' ? ' ' : *c);
		fputs(": ", stdout);
		print_plain(value);
		putchar('\n');
	}
}

static int check(const char *path, const struct check_kind *kind, bool json)
{
	json_t *facts = json_object(), *report;
	struct error error;
	int status = CLI_OK;

	if (examine(path, &kind, facts, &error)) {
		status = cli_fail("%s", error.message);
		json_object_set_new(facts, "error", cli_json_text(error.message));
	}
	if (json) {
		report = json_pack("{so ss? sb}", "file", cli_json_text(path), "kind",
				   kind ? kind->name : NULL, "valid", status == CLI_OK);
		json_object_update(report, facts);
		status |= cli_print_json(report);
	} else if (status == CLI_OK && kind) {
		print_facts(path, kind, facts);
	}
	json_decref(facts);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "kind", required_argument, NULL, 'k' },
		{ 0 },
	};
	const struct check_kind *kind = NULL;
	bool json = false;
	int option;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option == 'j') {
			json = true;
		} else if (option == 'k') {
			kind = kind_named(optarg);
			if (!kind)
				return CLI_USAGE;
		} else {
			return cli_bad_option(option, argv);
		}
	}
	if (argc - optind != 1)
		return cli_usage("expected one file");
	return check(argv[optind], kind, json);
}

static const struct cli_command check_command = {
	.name = "check",
	.arguments = "[--json] [--kind KIND] FILE",
	.summary = "Check a topology or configuration file",
	.details =
		"Reports what the file holds, or the line and cause of its first fault. The kind\n"
		"of file is told from its name and contents, unless --kind gives it. A scenario\n"
		"names a running fabric's nodes, so 'weft scenario --check' checks that.\n",
	.run = run,
};

const struct cli_command *const cli_check_commands[] = { &check_command, NULL };
