/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft dat list */
#include "cli/cli.h"
#include "cli/dat/trial.h"
#include "cli/locate.h"
#include "dat/registry/conf.h"

#include <getopt.h>
#include <string.h>

struct listing {
	struct dat_conf conf;
	char registry[PATH_MAX];
	json_t *entries; /* NULL for text */
	int name_width;
};

/* The usable line before this one that the registry would try first, or NULL. */
static const struct dat_conf_line *earlier_twin(const struct dat_conf *conf,
						const struct dat_conf_line *line)
{
	for (const struct dat_conf_line *other = conf->lines; other < line; other++)
		if (dat_conf_is_usable(other) && !strcmp(other->info.ia_name, line->info.ia_name) &&
		    other->info.dapl_version_major == line->info.dapl_version_major &&
		    other->info.dapl_version_minor == line->info.dapl_version_minor)
			return other;
	return NULL;
}

static void judge(const struct listing *listing, const struct dat_conf_line *line,
		  struct dat_trial *trial)
{
	const struct dat_conf_line *twin = earlier_twin(&listing->conf, line);

	*trial = (struct dat_trial){ 0 };
	if (!dat_conf_is_usable(line))
		snprintf(trial->reason, sizeof(trial->reason), "%s:%u: %s", listing->conf.path,
			 line->number, line->problem ? line->problem : line->ignored);
	else if (twin)
		snprintf(trial->reason, sizeof(trial->reason),
			 "line %u is used only if the library of line %u does not load",
			 line->number, twin->number);
	else
		dat_trial_run(listing->registry, &line->info, trial);
}

static json_t *optional_text(const char *text)
{
	return *text ? cli_json_text(text) : json_null();
}

static json_t *entry_json(const struct dat_conf_line *line, const struct dat_trial *trial)
{
	return json_pack(
		"{so so so so so sb so so so so}", "name", cli_json_text(line->info.ia_name),
		"line", line->number ? json_integer(line->number) : json_null(), "api",
		line->problem ? json_null()
			      : json_sprintf("%u.%u", line->info.dapl_version_major,
					     line->info.dapl_version_minor),
		"library", optional_text(line->library), "parameters",
		optional_text(line->parameters), "opens", trial->opens, "reason",
		optional_text(trial->reason), "device", optional_text(trial->device), "address",
		optional_text(trial->address), "port_state", optional_text(trial->port_state));
}

static void print_entry(const struct listing *listing, const struct dat_conf_line *line,
			const struct dat_trial *trial)
{
	char row[2048], escaped[4096];
	int length = snprintf(row, sizeof(row), "%-*s  %-17.200s  ", listing->name_width,
			      *line->info.ia_name ? line->info.ia_name : "-",
			      *line->library ? line->library : "-");

	if (trial->opens)
		snprintf(row + length, sizeof(row) - length, "opens: %s, %s%s%s", trial->device,
			 trial->address, *trial->port_state ? ", port " : "", trial->port_state);
	else
		snprintf(row + length, sizeof(row) - length, "does not open: %s", trial->reason);
	puts(text_escape(escaped, sizeof(escaped), row));
}

/* Shows the entries of that name, or all for NULL. Returns how many open, or -1 for no entry. */
static int show(struct listing *listing, const char *name)
{
	int opening = -1;

	for (size_t index = 0; index < listing->conf.count; index++) {
		const struct dat_conf_line *line = &listing->conf.lines[index];
		struct dat_trial trial;

		if (name && strcmp(name, line->info.ia_name) != 0)
			continue;
		judge(listing, line, &trial);
		opening = MAX(opening, 0) + trial.opens;
		if (listing->entries)
			json_array_append_new(listing->entries, entry_json(line, &trial));
		else
			print_entry(listing, line, &trial);
	}
	return opening;
}

static int list(struct listing *listing, char **names)
{
	int status = CLI_OK;

	for (size_t index = 0; index < listing->conf.count; index++)
		listing->name_width = MAX(listing->name_width,
					  (int)strlen(listing->conf.lines[index].info.ia_name));
	if (!*names && show(listing, NULL) < 0 && !listing->entries)
		puts("No entries: no dat.conf names any, and this host has no RDMA adapter.");
	for (; *names; names++) {
		int opening = show(listing, *names);

		if (opening < 0)
			cli_fail("there is no entry named %s; 'weft dat list' shows them all",
				 *names);
		if (opening <= 0)
			status = CLI_FAILED;
	}
	if (listing->entries &&
	    cli_print_json(json_pack("{so so}", "file",
				     optional_text(listing->conf.path ? listing->conf.path : ""),
				     "entries", listing->entries)))
		return CLI_FAILED;
	return status;
}

static int run(int argc, char **argv)
{
	struct listing listing = { 0 };
	struct error error = { "out of memory" };
	bool json = false;
	int status;

	if (cli_parse_json_flag(argc, argv, &json))
		return CLI_USAGE;
	if (optind == argc || strcmp(argv[optind], "list") != 0)
		return cli_usage("the only action is 'list'");
	if (locate_part(LOCATE_DAT_REGISTRY, listing.registry, NULL))
		return cli_fail(
			"Weft's DAT libraries are not installed; their package is weft-dat");
	if (dat_conf_load(&listing.conf, &error) || dat_conf_add_present(&listing.conf)) {
		status = cli_fail("%s", error.message);
	} else {
		listing.entries = json ? json_array() : NULL;
		status = list(&listing, argv + optind + 1);
	}
	dat_conf_clear(&listing.conf);
	return status;
}

static const struct cli_command dat_command = {
	.name = "dat",
	.arguments = "list [--json] [NAME...]",
	.summary = "List the DAT adapters, and why each does or does not open",
	.details = "Shows the entries of $DAT_OVERRIDE or dat.conf, and the usual names of the "
		   "adapters\n"
		   "present, and tries to open each. With names, it fails unless they all open.\n",
	.run = run,
};

const struct cli_command *const cli_dat_commands[] = { &dat_command, NULL };
