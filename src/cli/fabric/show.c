/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft status, weft hosts and weft addr */
#include "base/json.h"
#include "cli/console/health.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

/* Returns CLI_OK if there are exactly `operands` after the options. */
static int parse(int argc, char **argv, int operands, bool *json)
{

	if (cli_parse_json_flag(argc, argv, json))
		return CLI_USAGE;
	if (argc - optind > operands)
		return cli_usage("unexpected argument '%s'", argv[optind + operands]);
	return argc - optind < operands ? cli_usage("name a host; 'weft hosts' lists them")
					: CLI_OK;
}

static int show(int argc, char **argv, const char *command, int operands,
		void (*print)(json_t *answer))
{
	bool json = false;
	int status = parse(argc, argv, operands, &json);
	json_t *answer;

	if (status)
		return status;
	status = client_ask(json_pack("{ss so*}", "command", command, "name",
				      operands ? cli_json_text(argv[optind]) : NULL),
			    &answer);
	if (status)
		return status;
	if (json)
		return cli_print_json(answer);
	print(answer);
	json_decref(answer);
	return CLI_OK;
}

static int number(const json_t *object, const char *key)
{
	return (int)json_number_at(object, key);
}

/* The daemon has escaped every string. */
static void print_status(json_t *status)
{
	json_t *links = json_object_get(status, "links"),
	       *managers = json_object_get(status, "managers"), *item;
	size_t index;

	printf("topology  %s\n", json_text_at(status, "topology"));
	printf("daemon    process %d, up %d s\n", number(status, "pid"),
	       number(status, "uptime_s"));
	printf("hosts     %d\nadapters  %d\nswitches  %d\n", number(status, "hosts"),
	       number(status, "adapters"), number(status, "switches"));
	printf("links     %d active, %d waiting for a manager, %d down\n", number(links, "active"),
	       number(links, "waiting"), number(links, "down"));
	json_array_foreach (managers, index, item)
		printf("manager   on %s, LID %d%s\n", json_text_at(item, "host"),
		       number(item, "lid"),
		       json_is_true(json_object_get(item, "master")) ? ", master" : "");
	if (!json_array_size(managers))
		puts("manager   none");
	if (json_object_get(status, "listen"))
		printf("listening %s\n", json_text_at(status, "listen"));
	json_array_foreach (json_object_get(status, "machines"), index, item)
		printf("machine   %s, %zu hosts%s\n", json_text_at(item, "name"),
		       json_array_size(json_object_get(item, "hosts")),
		       json_is_true(json_object_get(item, "present")) ? "" : ", gone");
	printf("programs  %d\n", number(status, "programs"));
	if (json_is_true(json_object_get(status, "capturing")))
		puts("capture   running");
	json_array_foreach (json_object_get(status, "faults"), index, item)
		printf("fault     %s\n", json_string_value(item));
}

static void print_hosts(json_t *answer)
{
	json_t *host;
	size_t index;

	json_array_foreach (json_object_get(answer, "hosts"), index, host)
		puts(json_text_at(host, "name"));
}

static void print_address(json_t *host)
{
	puts(json_text_at(host, "address"));
}

static int run_status(int argc, char **argv)
{
	struct client client;
	struct error error;
	bool json = false, has_console;
	int status = parse(argc, argv, 0, &json), rc;
	json_t *answer = NULL;

	if (status)
		return status;
	rc = client_open(&client, &error);
	if (rc == -ENOENT)
		answer = json_object();
	else if (!rc)
		answer = client_call(&client, json_pack("{ss}", "command", "status"), NULL, &error);
	client_close(&client);
	has_console = answer && health_add(answer);
	if (!answer || (rc && !has_console)) {
		status = cli_fail("%s", error.message);
	} else if (rc && json_object_get(answer, "console_error")) {
		status = cli_fail("%s", json_text_at(answer, "console_error"));
	} else if (json) {
		return cli_print_json(answer);
	} else {
		if (!rc)
			print_status(answer);
		health_print(answer, rc);
	}
	json_decref(answer);
	return status;
}

static int run_hosts(int argc, char **argv)
{
	return show(argc, argv, "hosts", 0, print_hosts);
}

static int run_addr(int argc, char **argv)
{
	return show(argc, argv, "host", 1, print_address);
}

const struct cli_command cli_status_command = {
	.name = "status",
	.arguments = "[--json]",
	.summary = "Show the fabric: its size, links, managers, faults and health",
	.details = "Without a software fabric, it shows what a manager's console knows; see\n"
		   "'weft console --help'. Exits with status 1 if there is neither.\n",
	.run = run_status,
};

const struct cli_command cli_hosts_command = {
	.name = "hosts",
	.arguments = "[--json]",
	.summary = "List the fabric's hosts, one on each line",
	.details = "--json adds each host's address, adapters, ports and LIDs.\n",
	.run = run_hosts,
};

const struct cli_command cli_addr_command = {
	.name = "addr",
	.arguments = "[--json] HOST",
	.summary = "Print the IP address of a host's ib0",
	.details = "--json adds the host's other interfaces, and its adapters, ports and LIDs.\n",
	.run = run_addr,
};
