/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* OpenSM's flags. Most are another spelling of an option of opensm.conf. */
#include "cli/sm/sm.h"

#include "cli/cli.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
	FIRST_LONG_ONLY = 256
};

/* With neither `option` nor a case in take_own(), a flag is accepted and means nothing. */
static const struct flag {
	const char *name;
	int letter; /* or 0 */
	const char *option;
	const char *value; /* NULL if the flag takes one */
} flags_known[] = {
	{ "config", 'F', NULL, NULL },
	{ "create-config", 'c', NULL, NULL },
	{ "once", 'o', NULL, "" },
	{ "dry-run", 0, NULL, "" },
	{ "json", 0, NULL, "" },
	{ "set", 0, NULL, NULL },
	{ "pidfile", 'J', NULL, NULL },
	{ "version", 0, NULL, "" },
	{ "debug", 'd', NULL, NULL },
	{ "http", 0, NULL, NULL },
	{ "http-dir", 0, NULL, NULL },
	{ "http-host", 0, NULL, NULL },
	{ "expect", 0, NULL, NULL },
	{ "cable-command", 0, NULL, NULL },
	{ "counter-interval", 0, NULL, NULL },

	{ "guid", 'g', "guid", NULL },
	{ "lmc", 'l', "lmc", NULL },
	{ "priority", 'p', "sm_priority", NULL },
	{ "subnet_prefix", 0, "subnet_prefix", NULL },
	{ "smkey", 'k', "sm_key", NULL },
	{ "sm_sl", 0, "sm_sl", NULL },
	{ "reassign_lids", 'r', "reassign_lids", "TRUE" },
	{ "honor_guid2lid", 'x', "honor_guid2lid_file", "TRUE" },
	{ "inactive", 'I', "sm_inactive", "TRUE" },
	{ "daemon", 'B', "daemon", "TRUE" },
	{ "routing_engine", 'R', "routing_engine", NULL },
	{ "root_guid_file", 'a', "root_guid_file", NULL },
	{ "lfts_file", 'U', "lfts_file", NULL },
	{ "connect_roots", 'z', "connect_roots", "TRUE" },
	{ "ucast_cache", 'A', "use_ucast_cache", "TRUE" },
	{ "sweep", 's', "sweep_interval", NULL },
	{ "timeout", 't', "transaction_timeout", NULL },
	{ "retries", 0, "transaction_retries", NULL },
	{ "maxsmps", 'n', "max_wire_smps", NULL },
	{ "Pconfig", 'P', "partition_config_file", NULL },
	{ "no_part_enforce", 'N', "no_partition_enforcement", "TRUE" },
	{ "part_enforce", 'Z', "part_enforce", NULL },
	{ "allow_both_pkeys", 'W', "allow_both_pkeys", "TRUE" },
	{ "qos", 'Q', "qos", "TRUE" },
	{ "qos_policy_file", 'Y', "qos_policy_file", NULL },
	{ "consolidate_ipv6_snm_req", 0, "consolidate_ipv6_snm_req", "TRUE" },
	{ "perfmgr", 0, "perfmgr", "TRUE" },
	{ "perfmgr_sweep_time_s", 0, "perfmgr_sweep_time_s", NULL },
	{ "log_file", 'f', "log_file", NULL },
	{ "log_limit", 'L', "log_max_size", NULL },
	{ "erase_log_file", 'e', "accum_log_file", "FALSE" },
	{ "D", 'D', "log_flags", NULL },
	{ "verbose", 'v', "log_flags", "0x0f" },
	{ "V", 'V', "log_flags", "0xff" },
	{ "dump_files_dir", 0, "dump_files_dir", NULL },

	/* These give the warning of an option that is not honoured. */
	{ "cn_guid_file", 'u', "cn_guid_file", NULL },
	{ "io_guid_file", 'G', "io_guid_file", NULL },
	{ "ids_guid_file", 'm', "ids_guid_file", NULL },
	{ "guid_routing_order_file", 'X', "guid_routing_order_file", NULL },
	{ "guid_routing_order_no_scatter", 0, "guid_routing_order_no_scatter", "TRUE" },
	{ "lid_matrix_file", 'M', "lid_matrix_dump_file", NULL },
	{ "sadb_file", 'S', "sa_db_file", NULL },
	{ "max_reverse_hops", 'H', "max_reverse_hops", NULL },
	{ "ignore_guids", 'i', "port_prof_ignore_file", NULL },
	{ "hop_weights_file", 'w', "hop_weights_file", NULL },
	{ "port_search_ordering_file", 'O', "port_search_ordering_file", NULL },
	{ "dimn_ports_file", 0, "dimn_ports_file", NULL },
	{ "port-shifting", 0, "port_shifting", "TRUE" },
	{ "scatter-ports", 0, "scatter_ports", NULL },
	{ "do_mesh_analysis", 0, "do_mesh_analysis", "TRUE" },
	{ "lash_start_vl", 0, "lash_start_vl", NULL },
	{ "nue_max_num_vls", 0, "nue_max_num_vls", NULL },
	{ "torus_config", 0, "torus_config", NULL },
	{ "console", 'q', "console", NULL },
	{ "console-port", 'C', "console_port", NULL },
	{ "stay_on_fatal", 'y', "exit_on_fatal", "FALSE" },
	{ "congestion_control", 0, "congestion_control", "TRUE" },
	{ "cc_key", 0, "cc_key", NULL },
	{ "prefix_routes_file", 0, "prefix_routes_file", NULL },
	{ "log_prefix", 0, "log_prefix", NULL },
};

static int code_of(const struct flag *flag)
{
	return flag->letter ? flag->letter : FIRST_LONG_ONLY + (int)(flag - flags_known);
}

static void add_override(struct sm_flags *flags, const char *name, const char *value)
{
	flags->overrides[flags->source.override_count++] = (struct sm_override){ name, value };
}

static int take_console_flag(struct console_options *console, const char *name, const char *value)
{
	size_t hosts = 0;

	if (!strcmp(name, "http"))
		console->listen = value;
	if (!strcmp(name, "http-dir"))
		console->folder = value;
	if (!strcmp(name, "expect"))
		console->expected_topology = value;
	if (!strcmp(name, "cable-command"))
		console->cable_command = value;
	if (!strcmp(name, "http-host")) {
		while (hosts < CONSOLE_HOSTS_MAX && console->hosts[hosts])
			hosts++;
		if (hosts == CONSOLE_HOSTS_MAX || strpbrk(value, ":/"))
			return cli_usage("--http-host takes a name without a port, up to %d times",
					 CONSOLE_HOSTS_MAX);
		console->hosts[hosts] = value;
	}
	if (!strcmp(name, "counter-interval")) {
		char *end;
		double seconds = strtod(value, &end);

		if (*end || !(seconds >= 0.1 && seconds <= 3600))
			return cli_usage("--counter-interval takes 0.1 to 3600 seconds, not '%s'",
					 value);
		console->counter_interval_ms = (unsigned)(seconds * 1000);
	}
	return CLI_OK;
}

static bool lacks_address(const struct console_options *console)
{
	return !console->listen &&
	       (console->folder || console->hosts[0] || console->expected_topology ||
		console->cable_command || console->counter_interval_ms);
}

static int take_own(struct sm_flags *flags, const char *name)
{
	char *value = optarg;

	if (!strcmp(name, "set")) {
		name = strsep(&value, "=");
		if (!value)
			return cli_usage("--set takes OPTION=VALUE");
		add_override(flags, name, value);
		return CLI_OK;
	}
	if (!strcmp(name, "config"))
		flags->source.config_file = value;
	if (!strcmp(name, "create-config"))
		flags->create_config = value;
	if (!strcmp(name, "pidfile"))
		flags->pid_file = value;
	flags->once |= !strcmp(name, "once");
	flags->dry_run |= !strcmp(name, "dry-run");
	flags->json |= !strcmp(name, "json");
	flags->version |= !strcmp(name, "version");
	return take_console_flag(&flags->console, name, value);
}

/* OpenSM reads these in hexadecimal, with or without the prefix. */
static const char *as_hexadecimal(const char *value, char *room, size_t size)
{
	if (!strncasecmp(value, "0x", 2) || (size_t)snprintf(room, size, "0x%s", value) >= size)
		return value;
	return room;
}

static int take(struct sm_flags *flags, const struct flag *flag)
{
	static char guid[sizeof("0x") + 16];

	if (!flag->option)
		return take_own(flags, flag->name);
	if (flag->letter == 'g')
		add_override(flags, flag->option, as_hexadecimal(optarg, guid, sizeof(guid)));
	else
		add_override(flags, flag->option, flag->value ? flag->value : optarg);
	return CLI_OK;
}

int sm_flags_parse(struct sm_flags *flags, int argc, char **argv)
{
	struct option options[ARRAY_SIZE(flags_known) + 1] = { 0 };
	char letters[2 * ARRAY_SIZE(flags_known) + 2] = ":", *end = letters + 1;
	size_t most = 1;
	int code, status = CLI_OK;

	for (int i = 1; i < argc; i++)
		most += strlen(argv[i]);
	*flags = (struct sm_flags){ .overrides = calloc(most, sizeof(struct sm_override)) };
	if (!flags->overrides)
		return cli_fail("out of memory");
	flags->source.overrides = flags->overrides;
	for (size_t i = 0; i < ARRAY_SIZE(flags_known); i++) {
		const struct flag *flag = &flags_known[i];

		options[i] = (struct option){ flag->name, !flag->value, NULL, code_of(flag) };
		if (flag->letter)
			end += sprintf(end, flag->value ? "%c" : "%c:", flag->letter);
	}
	while (!status && (code = getopt_long(argc, argv, letters, options, NULL)) != -1) {
		const struct flag *flag = flags_known;

		if (code == '?' || code == ':')
			return cli_bad_option(code, argv);
		while (code_of(flag) != code)
			flag++;
		status = take(flags, flag);
	}
	if (!status && optind < argc)
		return cli_usage("unexpected '%s'; a configuration file goes after -F",
				 argv[optind]);
	if (!status && lacks_address(&flags->console))
		return cli_usage("the console's flags go with --http ADDRESS:PORT");
	if (!status && flags->json && !flags->dry_run)
		return cli_usage("--json goes with --dry-run");
	return status;
}
