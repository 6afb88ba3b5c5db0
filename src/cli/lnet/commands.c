/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft lnet: its flags, and which action they go to. */
#include "base/log.h"
#include "cli/lnet/lnet.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

enum {
	SECONDS_MAX = 30 * 24 * 60 * 60,
	TIMEOUT_DEFAULT_MS = 10000,
};

static const struct option options[] = {
	{ "config", required_argument, NULL, 'F' },
	{ "nid", required_argument, NULL, 'n' },
	{ "route", required_argument, NULL, 'r' },
	{ "port", required_argument, NULL, 'p' },
	{ "set", required_argument, NULL, 'o' },
	{ "forward", no_argument, NULL, 'f' },
	{ "listen", no_argument, NULL, 'l' },
	{ "timeout", required_argument, NULL, 't' },
	{ "count", required_argument, NULL, 'c' },
	{ "duration", required_argument, NULL, 'd' },
	{ "interval", required_argument, NULL, 'i' },
	{ "concurrency", required_argument, NULL, 'C' },
	{ "keep-going", no_argument, NULL, 'k' },
	{ "force", no_argument, NULL, 'x' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "json", no_argument, NULL, 'j' },
	{ 0 },
};

#define SHORT_OPTIONS ":F:o:c:q"
#define COMMON_FLAGS  "Fnrpoqj"

static const struct action {
	const char *name;
	const char *flags; /* besides the common ones */
	int (*run)(struct lnet_flags *flags);
} actions[] = {
	{ "serve", "fi", lnet_serve_run },
	{ "ping", "ltci", lnet_ping_run },
	{ "selftest", "ltcdiCkx", lnet_selftest_run },
};

int lnet_parse_count(const char *name, const char *text, uint64_t max, uint64_t *value)
{
	static const char units[] = "KMG";
	char *end;
	unsigned long long number = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	unsigned shift = unit ? 10 * (unit - units + 1) : 0;

	end += unit != NULL;
	if (!isdigit((unsigned char)*text) || !number || number > max >> shift ||
	    (*end && strcasecmp(end, "B") != 0 && (!unit || strcasecmp(end, "iB") != 0)))
		return cli_usage("%s must be from 1 to %llu, not '%s'", name,
				 (unsigned long long)max, text);
	*value = number << shift;
	return CLI_OK;
}

int lnet_parse_seconds(const char *name, const char *text, unsigned *milliseconds)
{
	char *end;
	double seconds = strtod(text, &end);

	if (strcmp(end, "ms") == 0)
		seconds /= 1000;
	else if (*end && strcmp(end, "s") != 0)
		seconds = 0;
	if (!(seconds >= 0.001 && seconds <= SECONDS_MAX))
		return cli_usage(
			"%s must be a time such as 5, 0.5s or 200ms, up to 30 days, not '%s'", name,
			text);
	*milliseconds = (unsigned)(seconds * 1000);
	return CLI_OK;
}

static int set(struct lnet_flags *flags, const char *module, const char *name, const char *value)
{
	int rc = lnet_config_set(flags->config, module, name, value);

	if (rc == -ENOTSUP)
		log_warning("%s", lnet_error());
	else if (rc)
		return cli_usage("%s", lnet_error());
	return CLI_OK;
}

/* MODULE.NAME=VALUE */
static int set_option(struct lnet_flags *flags, char *text)
{
	static const char *const nicknames[][2] = { { "tcp", "ksocklnd" },
						    { "o2ib", "ko2iblnd" },
						    { "mx", "kmxlnd" } };
	char *value = strchr(text, '='), *name = strchr(text, '.');
	const char *module = text;

	if (!value || !name || name > value)
		return cli_usage(
			"--set takes MODULE.OPTION=VALUE, such as kmxlnd.credits=16, not '%s'",
			text);
	*name++ = *value++ = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(nicknames); i++) {
		if (strcmp(text, nicknames[i][0]) == 0)
			module = nicknames[i][1];
	}
	return set(flags, module, name, value);
}

/* NET:GATEWAY, or a rule of the `routes` option. */
static int add_route(struct lnet_flags *flags, char *text)
{
	char *separator = text + strcspn(text, ":= ");

	if (*separator)
		*separator = ' ';
	return set(flags, "lnet", "routes", text);
}

static int add_nids(struct lnet_flags *flags, char *list)
{
	for (char *text; (text = strsep(&list, ","));) {
		lnet_nid_t nid;

		if (lnet_nid_parse(text, &nid) || lnet_config_add_nid(flags->config, nid))
			return cli_usage("%s", lnet_error());
	}
	return CLI_OK;
}

static int set_ports(struct lnet_flags *flags, const char *text)
{
	int port;

	if (config_parse_number(text, 1, UINT16_MAX, &port))
		return cli_usage("--port must be from 1 to %d, not '%s'", UINT16_MAX, text);
	return set(flags, "lnet", "accept_port", text) ?: set(flags, "ko2iblnd", "service", text);
}

static int take_flag(struct lnet_flags *flags, int flag)
{
	uint64_t number = 0;
	int status;

	switch (flag) {
	case 'n':
		return add_nids(flags, optarg);
	case 'r':
		return add_route(flags, optarg);
	case 'p':
		return set_ports(flags, optarg);
	case 'o':
		return set_option(flags, optarg);
	case 'f':
		return set(flags, "lnet", "forwarding", "1");
	case 't':
		return lnet_parse_seconds("--timeout", optarg, &flags->timeout_ms);
	case 'd':
		return lnet_parse_seconds("--duration", optarg, &flags->duration_ms);
	case 'i':
		return lnet_parse_seconds("--interval", optarg, &flags->interval_ms);
	case 'c':
		return lnet_parse_count("--count", optarg, INT64_MAX, &flags->count);
	case 'C':
		status = lnet_parse_count("--concurrency", optarg, SRPC_CONCURRENCY_MAX, &number);
		flags->concurrency = number;
		return status;
	default:
		flags->listen |= flag == 'l';
		flags->keep_going |= flag == 'k';
		flags->force |= flag == 'x';
		flags->quiet |= flag == 'q';
		flags->json |= flag == 'j';
		return CLI_OK;
	}
}

static const char *name_of(int flag)
{
	const struct option *option = options;

	while (option->val != flag)
		option++;
	return option->name;
}

/* Files come first, so that other flags override them wherever they stand. */
static int read_files(struct lnet_flags *flags, int argc, char **argv, const struct action **action)
{
	char given[ARRAY_SIZE(options)] = "";

	for (int flag; (flag = getopt_long(argc, argv, SHORT_OPTIONS, options, NULL)) != -1;) {
		if (flag == '?' || flag == ':')
			return cli_bad_option(flag, argv);
		if (flag == 'F' && lnet_config_read(flags->config, optarg))
			return cli_fail("%s", lnet_error());
		if (!strchr(given, flag))
			given[strlen(given)] = (char)flag;
	}
	for (size_t i = 0; optind < argc && i < ARRAY_SIZE(actions); i++) {
		if (strcmp(argv[optind], actions[i].name) == 0)
			*action = &actions[i];
	}
	if (!*action)
		return cli_usage("expected serve, ping or selftest");
	for (const char *flag = given; *flag; flag++) {
		if (!strchr(COMMON_FLAGS, *flag) && !strchr((*action)->flags, *flag))
			return cli_usage("--%s means nothing to %s", name_of(*flag),
					 (*action)->name);
	}
	return CLI_OK;
}

static int run(int argc, char **argv)
{
	struct lnet_flags flags = { .config = lnet_config_new() };
	const struct action *action = NULL;
	int status;

	if (!flags.config)
		return cli_fail("out of memory");
	status = read_files(&flags, argc, argv, &action);
	optind = 0;
	for (int flag;
	     !status && (flag = getopt_long(argc, argv, SHORT_OPTIONS, options, NULL)) != -1;)
		status = take_flag(&flags, flag);
	if (!status && action) {
		flags.words = argv + optind + 1;
		flags.word_count = argc - optind - 1;
		setvbuf(stdout, NULL, _IOLBF, 0);
		status = action->run(&flags);
	}
	lnet_config_free(flags.config);
	return status;
}

int lnet_open_towards(struct lnet_flags *flags, lnet_nid_t target, struct lnet **lnet,
		      struct error *error)
{
	int rc = 0;

	if (!flags->timeout_ms)
		flags->timeout_ms = TIMEOUT_DEFAULT_MS;
	/* Lest a driver give up sooner than we were told to, or hold on to a transfer for longer.
	 */
	for (enum module module = MODULE_TCP; module < MODULE_COUNT; module++) {
		struct tunables *tunables = &flags->config->modules[module];
		int seconds = (int)DIV_ROUND_UP(flags->timeout_ms, 1000);

		if (tunables->timeout_s == CONFIG_UNSET)
			tunables->timeout_s = seconds;
		if (tunables->connect_timeout_s == CONFIG_UNSET)
			tunables->connect_timeout_s = seconds;
	}
	if (!flags->config->interface_count)
		rc = config_add_interface_towards(flags->config, target, error);
	if (rc)
		return rc;
	rc = lnet_open(flags->config, flags->listen ? 0 : LNET_OPEN_CLIENT, lnet);
	return rc ? error_set(error, rc, "%s", lnet_error()) : 0;
}

int lnet_report_failure(const struct lnet_flags *flags, lnet_nid_t target, const char *step,
			const char *cause)
{
	if (flags->json)
		cli_print_json(json_pack("{ss sb ss so}", "nid", NID_TEXT(target), "ok", false,
					 "step", step, "error", cli_json_text(cause)));
	return cli_fail("ping %s failed at the %s step: %s", NID_TEXT(target), step, cause);
}

int lnet_catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static const struct cli_command lnet_command = {
	.name = "lnet",
	.arguments = "serve | ping NID | selftest NID TEST [FLAGS]",
	.summary = "Serve, ping or load-test a Lustre network (tcp, o2ib or mx)",
	.details =
		"  serve --nid NID         answer pings and selftest's RPCs, until a signal\n"
		"  ping NID                list a node's NIDs, or say why it cannot be reached\n"
		"  selftest NID ping       measure RPCs without data\n"
		"  selftest NID brw read|write [size=1M] [check=none|simple|full]\n"
		"\n"
		"A NID is like 10.0.0.1@tcp, 10.1.0.2@o2ib1 or 10.1.0.2@mx.\n"
		"\n"
		"  --nid NID               one of this node's; a client finds its own by default\n"
		"  -F, --config FILE       modprobe's options lines, or lnetctl's YAML\n"
		"  -o, --set MODULE.OPTION=VALUE    such as kmxlnd.credits=16\n"
		"  --port N                for tcp (988) and o2ib (987)\n"
		"  --route NET:GATEWAY     such as o2ib:10.0.0.9@tcp\n"
		"  --forward               serve: also route between this node's networks\n"
		"  --listen                ping, selftest: be a full node that can be called back\n"
		"  --timeout TIME          for each ping or RPC (10s)\n"
		"  -c, --count N           so many pings (1) or RPCs\n"
		"  --duration TIME         of a selftest without a count (5s)\n"
		"  --concurrency N         RPCs at once (8)\n"
		"  --interval TIME         between pings, or lines of live rates (1s)\n"
		"  --keep-going            selftest: go on after an RPC fails\n"
		"  --force                 selftest: end the session that a Lustre server is in\n"
		"  -q, --quiet, --json\n",
	.run = run,
};

const struct cli_command *const cli_lnet_commands[] = { &lnet_command, NULL };
