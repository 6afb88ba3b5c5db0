/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft doctor */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/doctor/doctor.h"
#include "cli/fabric/enter.h"

#include <getopt.h>
#include <stdlib.h>

static const struct {
	const char *name;
	doctor_check_fn *run;
} checks[] = {
	{ "install", doctor_parts },
	{ "state", doctor_state },
	{ "loopback", doctor_loopback },
	{ "providers", doctor_trial },
	{ "ptrace", doctor_cross_memory },
	{ "memlock", doctor_memlock },
	{ "files", doctor_open_files },
	{ "hardware", doctor_hardware },
	{ "dat", doctor_dat },
	{ "tools", doctor_tools },
};

static const char *const verdicts[] = { "ok", "note", "warning", "problem" };

static void print_finding(const char *name, enum verdict verdict, const struct finding *finding)
{
	char escaped[4 * sizeof(finding->text.message)];

	printf("%-8s %-10s %s\n", verdicts[verdict], name,
	       text_escape(escaped, sizeof(escaped), finding->text.message));
	if (*finding->cure.message)
		printf("%-19s fix: %s\n", "", finding->cure.message);
}

static int examine(bool json)
{
	json_t *list = json ? json_array() : NULL;
	bool healthy = true;

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = { 0 };
		enum verdict verdict;

		fflush(stdout); /* checks fork */
		verdict = checks[i].run(&finding);
		healthy &= verdict != VERDICT_PROBLEM;
		if (json)
			json_array_append_new(
				list,
				json_pack("{ss ss so ss?}", "name", checks[i].name, "verdict",
					  verdicts[verdict], "found",
					  cli_json_text(finding.text.message), "fix",
					  *finding.cure.message ? finding.cure.message : NULL));
		else
			print_finding(checks[i].name, verdict, &finding);
	}
	if (json && cli_print_json(json_pack("{sb so}", "healthy", healthy, "checks", list)))
		return CLI_FAILED;
	return healthy ? CLI_OK : CLI_FAILED;
}

static int run(int argc, char **argv)
{
	bool json = false;

	if (getenv(DOCTOR_ENV_TRIAL))
		return doctor_try_adapter();
	if (enter_leave_host())
		return enter_restart(argc, argv);
	if (cli_parse_json_flag(argc, argv, &json))
		return CLI_USAGE;
	return optind < argc ? cli_usage("unexpected argument '%s'", argv[optind]) : examine(json);
}

static const struct cli_command doctor_command = {
	.name = "doctor",
	.arguments = "[--json]",
	.summary = "Check this machine for what Weft needs, and say how to fix it",
	.details =
		"Checks the installed files, the state folder, loopback, the verbs provider (on a\n"
		"trial fabric of its own), ptrace limits, memlock, open files, real adapters,\n"
		"dat.conf and the stock tools. It changes nothing. A problem gives exit status 1;\n"
		"a note or a warning does not.\n",
	.run = run,
};

const struct cli_command *const cli_doctor_commands[] = { &doctor_command, NULL };
