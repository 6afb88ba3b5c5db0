/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft storage */
#include "cli/console/client.h"
#include "cli/console/commands.h"

#include <getopt.h>
#include <string.h>

enum {
	PORTS_SHOWN = 4
};

struct flags {
	const char *label;
	bool json, dry_run, rules;
};

static void print_ports(const json_t *set)
{
	size_t count = (size_t)json_number_at(set, "port_count"), shown = MIN(count, PORTS_SHOWN);

	for (size_t i = 0; i < shown; i++)
		printf("%s%s", i ? ", " : "",
		       console_place(json_array_get(json_object_get(set, "ports"), i)).text);
	if (count > shown)
		printf(" and %zu more", count - shown);
}

static void print_answer(const json_t *answer, bool is_change)
{
	json_t *item;
	size_t index;

	json_array_foreach (json_object_get(answer, "controllers"), index, item)
		printf("target   %s slot %.0f, %s \"%s\"\n",
		       console_place(json_object_get(item, "target")).text,
		       json_number_at(item, "slot"), json_text_at(item, "guid"),
		       json_text_at(item, "name"));
	json_array_foreach (is_change ? NULL : json_object_get(answer, "associations"), index, item)
		printf("allowed  %s may use %s, in partition %s%s%s\n",
		       console_place(json_object_get(item, "host")).text,
		       console_place(json_object_get(item, "target")).text,
		       json_text_at(item, "pkey"), *json_text_at(item, "label") ? ": " : "",
		       json_text_at(item, "label"));
	json_array_foreach (json_object_get(answer, "changes"), index, item) {
		printf("change   %s (%s), %s to %s: ", json_text_at(item, "partition"),
		       json_text_at(item, "pkey"), json_text_at(item, "before"),
		       json_text_at(item, "after"));
		print_ports(item);
		putchar('\n');
	}
	json_array_foreach (json_object_get(answer, "exposures"), index, item) {
		printf("exposed  %s is also reached through %s (%s) by ",
		       console_place(json_object_get(item, "target")).text,
		       json_text_at(item, "partition"), json_text_at(item, "pkey"));
		print_ports(item);
		putchar('\n');
	}
	if (is_change && !json_array_size(json_object_get(answer, "changes")))
		puts("No membership changes.");
	if (!is_change && !json_array_size(json_object_get(answer, "controllers")))
		puts("No port offers storage through Device Management.");
}

static void print_rules(const char *rules)
{
	for (; *rules; rules++) {
		if ((*rules >= ' ' && *rules <= '~') || *rules == '\n' || *rules == '\t')
			putchar(*rules);
	}
}

static int act(const struct flags *flags, int count, char **words)
{
	json_t *entries = json_array(), *answer;
	int status;

	for (int i = 2; i < count; i++)
		json_array_append_new(entries,
				      json_pack("{so so so*}", "target", cli_json_text(words[1]),
						"host", cli_json_text(words[i]), "label",
						flags->label ? cli_json_text(flags->label) : NULL));
	status = console_client_ask(flags->dry_run ? "/api/v1/storage/preview" : "/api/v1/storage",
				    count ? json_pack("{sO}", words[0], entries) : NULL, &answer);
	json_decref(entries);
	if (!status && !flags->dry_run)
		status = cli_await_sweep(answer);
	if (!status && flags->json)
		return cli_print_json(answer);
	if (!status && flags->rules)
		print_rules(json_text_at(answer, "rules"));
	else if (!status)
		print_answer(answer, count);
	json_decref(answer);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "dry-run", no_argument, NULL, 'n' },
		{ "label", required_argument, NULL, 'l' },
		{ "rules", no_argument, NULL, 'r' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	struct flags flags = { 0 };
	int option, count;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option == '?' || option == ':')
			return cli_bad_option(option, argv);
		flags.dry_run |= option == 'n';
		flags.rules |= option == 'r';
		flags.json |= option == 'j';
		flags.label = option == 'l' ? optarg : flags.label;
	}
	count = argc - optind;
	if (count && (count < 3 ||
		      (strcmp(argv[optind], "allow") != 0 && strcmp(argv[optind], "deny") != 0)))
		return cli_usage("say allow or deny, and then a target and its hosts");
	if (!count && (flags.dry_run || flags.label))
		return cli_usage("--dry-run and --label go with allow or deny");
	return act(&flags, count, argv + optind);
}

const struct cli_command cli_storage_command = {
	.name = "storage",
	.arguments = "[allow|deny TARGET HOST...] [--dry-run] [--label TEXT] [--rules] [--json]",
	.summary = "List storage targets, and say which hosts may use them",
	.details = "Once a target has a host, partitions keep other hosts from it. When its last "
		   "host is\n"
		   "denied, it is an ordinary port again.\n"
		   "\n"
		   "  --dry-run     show which memberships would change, and change nothing\n"
		   "  --label TEXT  a note to keep with the association\n"
		   "  --rules       print the associations as rules for partitions.conf\n",
	.run = run,
};
