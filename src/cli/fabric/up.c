/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft up */
#include "base/clock.h"
#include "base/daemon.h"
#include "cli/console/client.h"
#include "cli/console/health.h"
#include "cli/fabric/child.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"
#include "cli/fabric/enter.h"
#include "cli/fabric/launch.h"
#include "cli/locate.h"
#include "fabric/shared/protocol.h"
#include "topo/load.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	EXIT_WAIT_S = 5,
	EXIT_POLL_US = 10000,
};

struct up {
	struct launch launch;
	char **command; /* NULL without one */
	bool json;
};

static int parse_options(int argc, char **argv, struct up *up)
{
	static const struct option options[] = {
		{ "no-sm", no_argument, NULL, 'n' },
		{ "sm-config", required_argument, NULL, 'c' },
		{ "sm-host", required_argument, NULL, 'H' },
		{ "no-console", no_argument, NULL, 'C' },
		{ "http", required_argument, NULL, 'w' },
		{ "expect", required_argument, NULL, 'e' },
		{ "listen", required_argument, NULL, 'l' },
		{ "secret-file", required_argument, NULL, 's' },
		{ "provider", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option == 'n')
			up->launch.no_sm = true;
		else if (option == 'c')
			up->launch.sm_config = optarg;
		else if (option == 'H')
			up->launch.sm_host = optarg;
		else if (option == 'C')
			up->launch.no_console = true;
		else if (option == 'w')
			up->launch.http = optarg;
		else if (option == 'e')
			up->launch.expected = optarg;
		else if (option == 'l')
			up->launch.listen.address = optarg;
		else if (option == 's')
			up->launch.listen.secret_file = optarg;
		else if (option == 'p')
			up->launch.listen.provider = optarg;
		else if (option == 'j')
			up->json = true;
		else
			return cli_bad_option(option, argv);
	}
	return CLI_OK;
}

static int parse(int argc, char **argv, struct up *up)
{
	int status =
		child_split_arguments(&argc, argv, &up->command) ?: parse_options(argc, argv, up);

	if (status)
		return status;
	up->launch.tied = up->command;
	if (argc - optind > 1)
		return cli_usage("one topology at a time; a command goes after '--'");
	if (up->launch.no_sm && (up->launch.sm_config || up->launch.sm_host))
		return cli_usage(
			"--no-sm starts no manager, so --sm-config and --sm-host do not apply");
	if ((up->launch.no_sm || up->launch.no_console) && (up->launch.http || up->launch.expected))
		return cli_usage("without a console, --http and --expect do not apply");
	if (up->json && up->command)
		return cli_usage(
			"with a command the output is the command's, so --json does not apply");
	up->launch.source = optind < argc ? argv[optind] : TOPO_DEFAULT;
	return relay_check_usage(&up->launch.listen);
}

/* Whether a daemon answers. One that does has logged all that it was told before. */
static bool sync_with_daemon(void)
{
	struct client client;
	bool answers = !client_open(&client, NULL) &&
		       client_tell(&client, json_pack("{ss}", "command", "sync"), NULL);

	client_close(&client);
	return answers;
}

/* A daemon that was killed, or is stopping, holds the folder for a moment longer. */
static int claim_when_free(struct folder *folder, struct error *error)
{
	uint64_t start_ns = clock_now_ns();
	int rc;

	while ((rc = folder_claim(folder, error)) == -EBUSY && !sync_with_daemon() &&
	       clock_seconds_since(start_ns) < EXIT_WAIT_S)
		usleep(EXIT_POLL_US);
	return rc;
}

/* Jobs that each bring their own fabric need not take turns at the default folder. */
static int claim_folder(struct up *up, struct error *error)
{
	struct folder *folder = &up->launch.folder;
	char path[PATH_MAX + 16];
	int rc = claim_when_free(folder, error);

	if (rc != -EBUSY || !up->command || *(getenv(FABRIC_ENV_DIR) ?: ""))
		return rc;
	snprintf(path, sizeof(path), "%s-XXXXXX", folder->path);
	if (!mkdtemp(path))
		return error_set(error, -errno, "cannot make the state folder %s: %m", path);
	setenv(FABRIC_ENV_DIR, path, true);
	rc = folder_claim(folder, error);
	folder->created = true;
	return rc;
}

/* So that the command finds this `weft`, even if it was started by its path. */
static void extend_search_path(void)
{
	char own[PATH_MAX], *path;

	if (locate_self(own, NULL) ||
	    asprintf(&path, "%s:%s", getenv("PATH") ?: "/usr/bin:/bin", dirname(own)) < 0)
		return;
	setenv("PATH", path, true);
	free(path);
}

/* The log goes with the fabric, and in CI nobody could have asked for it. */
static void show_explanations(const struct up *up)
{
	sync_with_daemon();
	launch_show_log(&up->launch.folder, FOLDER_LOG,
			"the command failed; the end of 'weft log':");
}

static int run_command(struct up *up)
{
	pid_t child;
	int status;

	setenv(FABRIC_ENV_DIR, up->launch.folder.path, true);
	child = child_fork(SIG_DFL);

	if (!child) {
		extend_search_path();
		_exit(enter_host(NULL, up->command));
	}
	status = child < 0 ? cli_fail("cannot start %s: %m", up->command[0]) : child_wait(child);
	if (status)
		show_explanations(up);
	launch_stop(&up->launch);
	return status;
}

static int announce(const struct up *up, uint64_t start_ns)
{
	int hosts = 0, switches = 0, links = 0, active = 0;
	struct console_client console;
	json_t *status;

	unsetenv("WEFT_CONSOLE"); /* the new fabric's is the one to announce */
	if (client_ask(json_pack("{ss}", "command", "status"), &status))
		return CLI_FAILED;
	if (up->json) {
		health_add(status);
		return cli_print_json(status);
	}
	json_unpack(status, "{si si s{si si}}", "hosts", &hosts, "switches", &switches, "links",
		    "total", &links, "active", &active);
	printf("Fabric up in %.2f s: %d host%s, %d switch%s, %d of %d links active.\n",
	       clock_seconds_since(start_ns), hosts, hosts == 1 ? "" : "s", switches,
	       switches == 1 ? "" : "es", active, links);
	if (!up->launch.no_sm && !up->launch.no_console && !console_client_find(&console, NULL))
		printf("Console at %s ('weft console' prints a link that allows changes).\n",
		       console.url);
	if (up->launch.listen.address)
		printf("Other machines can join at %s.\n",
		       json_string_value(json_object_get(status, "listen")));
	json_decref(status);
	return CLI_OK;
}

static int run(int argc, char **argv)
{
	uint64_t start_ns = clock_now_ns();
	struct up up = { 0 };
	struct error error;
	int status;

	if (enter_leave_host())
		return enter_restart(argc, argv);
	status = parse(argc, argv, &up);
	if (status)
		return status;
	if (up.launch.sm_config && access(up.launch.sm_config, R_OK))
		return cli_fail("cannot read %s: %m", up.launch.sm_config);
	daemon_fill_standard_files();
	if (topo_load(up.launch.source, &up.launch.topo, &error))
		return cli_fail("%s", error.message);
	status = claim_folder(&up, &error) ? cli_fail("%s", error.message)
					   : launch_start(&up.launch);
	topo_destroy(up.launch.topo);
	if (status)
		return status;
	return up.command ? run_command(&up) : announce(&up, start_ns);
}

const struct cli_command cli_up_command = {
	.name = "up",
	.arguments = "[TOPOLOGY] [--no-sm] [--sm-config FILE] [--sm-host HOST] [--listen "
		     "ADDRESS:PORT --secret-file FILE] [--json] [-- COMMAND]",
	.summary = "Start a software fabric and its subnet manager",
	.details =
		"Returns once the subnet is active. TOPOLOGY is a file or a generator, as for\n"
		"'weft topo' (default: " TOPO_DEFAULT ").\n"
		"\n"
		"  --no-sm             start no manager, so that ports stay in Init\n"
		"  --sm-config FILE    the manager's configuration\n"
		"  --sm-host HOST      where the manager runs (default: the first host)\n"
		"  --listen ADDR:PORT  let other machines 'weft join'; a port alone is on "
		"loopback\n" RELAY_HELP
		"  --http ADDR:PORT    where the console listens (default: a free loopback port)\n"
		"  --expect FILE       have the console report differences from this topology\n"
		"  --no-console        no console, and so nothing reads the port counters\n"
		"  --json              print what 'weft status --json' would\n"
		"  -- COMMAND          run it on the first host, stop the fabric, and exit as it "
		"did\n"
		"\n"
		"WEFT_DIR names the fabric's state folder, so that several can run side by side.\n",
	.run = run,
};
