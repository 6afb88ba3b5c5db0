/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft proxy, and mpxyd */
#include "base/log.h"
#include "cli/proxy/commands.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct flags {
	const char *socket, *config, *action;
	bool json, debug, foreground;
};

static int read_flags(int argc, char **argv, struct flags *flags)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "config", required_argument, NULL, 'O' },
		{ "json", no_argument, NULL, 'j' },
		{ "debug", no_argument, NULL, 'd' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":O:PDdk", options, NULL)) != -1) {
		if (option == 's')
			flags->socket = optarg;
		else if (option == 'O')
			flags->config = optarg;
		else if (option == 'j')
			flags->json = true;
		else if (option == 'd')
			flags->debug = true;
		else if (option == 'P' || option == 'D')
			flags->foreground = option == 'P';
		else if (option == 'k')
			flags->action = "stop";
		else
			return cli_bad_option(option, argv);
	}
	if (optind < argc && !flags->action &&
	    (!strcmp(argv[optind], "status") || !strcmp(argv[optind], "stop")))
		flags->action = argv[optind++];
	return optind < argc ? cli_usage("unexpected argument '%s'", argv[optind]) : CLI_OK;
}

static void remark(void *context, const char *message)
{
	if (!((const struct flags *)context)->action)
		log_warning("%s", message);
}

static int configure(struct proxy_config *config, struct flags *flags, struct error *error)
{
	const char *path = flags->config ? flags->config : PROXY_DEFAULT_CONFIG;
	const char *socket = flags->socket ? flags->socket : getenv("WEFT_PROXY");
	struct text text;
	int rc = 0;

	proxy_config_init(config);
	if (flags->config || (!access(path, F_OK) && !(flags->action && socket))) {
		rc = text_open(&text, path, error);
		if (rc)
			return rc;
		text_tidy(&text, false);
		rc = proxy_config_parse(config, &text, remark, flags, error);
		text_close(&text);
	}
	if (socket && (*socket || flags->socket))
		snprintf(config->socket, sizeof(config->socket), "%s", socket);
	config->log_level |= flags->debug;
	return rc;
}

static int run(int argc, char **argv)
{
	struct flags flags = { .foreground = strcmp(program_invocation_short_name, "mpxyd") != 0 };
	int status = read_flags(argc, argv, &flags);
	struct proxy_config config;
	struct error error;

	if (status)
		return status;
	if (configure(&config, &flags, &error))
		return cli_fail("%s", error.message);
	if (!flags.action)
		return cli_proxy_serve(&config, !flags.foreground);
	return strcmp(flags.action, "stop") ? cli_proxy_status(config.socket, flags.json)
					    : cli_proxy_stop(config.socket);
}

static const struct cli_command proxy_command = {
	.name = "proxy",
	.arguments = "[status [--json] | stop] [--socket PATH] [--config FILE] [-P | -D] [-d]",
	.summary = "Lend this host's adapters to DAT programs that cannot reach one",
	.details = "Serves the clients of the mcm provider. 'status' shows a running proxy's "
		   "clients,\n"
		   "connections and totals, and 'stop' (or -k) ends it.\n\n"
		   "  --socket PATH      default: WEFT_PROXY, then the file's, then "
		   "/run/weft-proxy/socket\n"
		   "  -O, --config FILE  default: " PROXY_DEFAULT_CONFIG ", if it exists\n"
		   "  -P, -D             stay in the foreground (the default), or detach (as mpxyd "
		   "does)\n"
		   "  -d, --debug        log each client\n",
	.run = run,
};

const struct cli_command *const cli_proxy_commands[] = { &proxy_command, NULL };
