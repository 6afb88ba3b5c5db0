/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft sm */
#include "cli/cli.h"
#include "cli/sm/sm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int write_config(const struct sm_config *config, const char *path)
{
	FILE *out = strcmp(path, "-") ? fopen(path, "we") : stdout;

	if (out)
		sm_config_write(config, out);
	if (!out || (out != stdout && fclose(out)))
		return cli_fail("cannot write %s: %s", path, strerror(errno));
	return CLI_OK;
}

static int create_config(const struct sm_flags *flags)
{
	struct sm_config config;
	struct error error;
	int status = sm_policy_read_config(&flags->source, &config, &error)
			     ? cli_fail("%s", error.message)
			     : write_config(&config, flags->create_config);

	sm_config_free(&config);
	return status;
}

static int act(const struct sm_flags *flags)
{
	struct sm_policy *policy;
	struct error error;
	int status;

	if (flags->version) {
		puts("weft " WEFT_VERSION);
		return CLI_OK;
	}
	if (flags->create_config)
		return create_config(flags);
	if (sm_policy_load(&flags->source, &policy, &error))
		return cli_fail("%s", error.message);
	status = flags->dry_run ? sm_cli_dry_run(flags, policy) : sm_cli_run(flags, policy);
	sm_policy_release(policy);
	return status;
}

static int run(int argc, char **argv)
{
	struct sm_flags flags;
	int status = sm_flags_parse(&flags, argc, argv);

	if (!status)
		status = act(&flags);
	free(flags.overrides);
	return status;
}

static const struct cli_command sm_command = {
	.name = "sm",
	.arguments = "[OPTIONS]",
	.summary = "Manage the subnet that a local port is on",
	.details = "Runs in the foreground, and takes OpenSM's flags and files. The main ones:\n"
		   "\n"
		   "  -F FILE           read options from FILE, not /etc/opensm/opensm.conf\n"
		   "  -c FILE           write the options, with their help, to FILE (- prints)\n"
		   "  --set NAME=VALUE  set any option\n"
		   "  -g GUID           the local port; the default is the first with a link\n"
		   "  -p PRIORITY       0 to 15; the highest becomes master\n"
		   "  -o                bring the subnet up, and exit\n"
		   "  --dry-run         report what would change, and change nothing (--json)\n"
		   "  -R ENGINES        minhop, updn, ftree or file, to try before auto\n"
		   "  -l LMC            give each adapter port 2^LMC LIDs\n"
		   "  -P FILE           the partitions\n"
		   "  -Q, -Y FILE       switch QoS on; its policy\n"
		   "  -s SECONDS        the time between light sweeps\n"
		   "  -f FILE           log to FILE, not to standard error\n"
		   "  -B                run in the background\n"
		   "  --perfmgr         poll port counters\n"
		   "  --http ADDR:PORT  serve the console, its API, /metrics and /cimom\n"
		   "  --expect FILE     have the console report differences from this topology\n"
		   "\n"
		   "SIGHUP reads the files again and sweeps; SIGUSR1 reopens the log.\n"
		   "weft-sm(8) has the rest.\n",
	.run = run,
};

const struct cli_command *const cli_sm_commands[] = { &sm_command, NULL };
