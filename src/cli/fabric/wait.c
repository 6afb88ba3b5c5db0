/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft wait: looks at listeners instead of connecting, as most servers take only one client. */
#include "base/clock.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <arpa/inet.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	DEFAULT_TIMEOUT_S = 30,
	PAUSE_US = 5000,
	STATE_LISTEN = 0x0a,
	WORD_DIGITS = 8,
};

struct wait {
	const char *host;
	unsigned long port; /* 0 for any */
	bool tcp, cm;
	double timeout_s;
};

static int parse_operands(char **operands, int count, struct wait *wait)
{
	char *end;

	if (!count)
		return cli_usage("name a host; 'weft hosts' lists them");
	if (count > 2)
		return cli_usage("unexpected argument '%s'", operands[2]);
	wait->host = operands[0];
	if (count == 1)
		return CLI_OK;
	wait->port = strtoul(operands[1], &end, 10);
	if (*end || !wait->port || wait->port > UINT16_MAX)
		return cli_usage("'%s' is not a port, which is a number from 1 to 65535",
				 operands[1]);
	return CLI_OK;
}

static int parse(int argc, char **argv, struct wait *wait)
{
	static const struct option options[] = {
		{ "tcp", no_argument, NULL, 't' },
		{ "cm", no_argument, NULL, 'c' },
		{ "timeout", required_argument, NULL, 'T' },
		{ 0 },
	};
	int option;
	char *end;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option == 't') {
			wait->tcp = true;
		} else if (option == 'c') {
			wait->cm = true;
		} else if (option == 'T') {
			wait->timeout_s = strtod(optarg, &end);
			if (*end || end == optarg || !(wait->timeout_s >= 0))
				return cli_usage("--timeout takes seconds, not '%s'", optarg);
		} else {
			return cli_bad_option(option, argv);
		}
	}
	if (!wait->tcp && !wait->cm)
		wait->tcp = wait->cm = true;
	return parse_operands(argv + optind, argc - optind, wait);
}

/* A row is "N: ADDRESS:PORT PEER:PORT STATE ...", in hexadecimal. An IPv4 address comes last. */
static bool row_listens(const struct wait *wait, const char *row, uint32_t address)
{
	char local[33], port[5], state[3];
	size_t length;

	if (sscanf(row, "%*s %32[0-9A-F]:%4s %*s %2s", local, port, state) != 3 ||
	    strtoul(state, NULL, 16) != STATE_LISTEN ||
	    (wait->port && strtoul(port, NULL, 16) != wait->port))
		return false;
	length = strlen(local);
	/* A wildcard listener serves the host's address too, but may be anybody's. */
	if (strspn(local, "0") == length)
		return wait->port;
	return length >= WORD_DIGITS &&
	       strtoul(local + length - WORD_DIGITS, NULL, 16) == htonl(address);
}

static bool table_listens(const struct wait *wait, const char *path, uint32_t address)
{
	FILE *table = fopen(path, "re");
	bool found = false;
	char row[256];

	if (!table)
		return false;
	while (!found && fgets(row, sizeof(row), table))
		found = row_listens(wait, row, address);
	fclose(table);
	return found;
}

static bool listens(const struct wait *wait, const json_t *listeners)
{
	uint32_t address = (uint32_t)json_integer_value(json_object_get(listeners, "address"));
	size_t index;
	json_t *port;

	json_array_foreach (json_object_get(listeners, "ports"), index, port)
		if (wait->cm && (!wait->port || json_integer_value(port) == (json_int_t)wait->port))
			return true;
	return wait->tcp && (table_listens(wait, "/proc/net/tcp", address) ||
			     table_listens(wait, "/proc/net/tcp6", address));
}

static int give_up(const struct wait *wait)
{
	const char *kind = !wait->cm ? "TCP" : wait->tcp ? "TCP or rdma_cm" : "rdma_cm";

	if (wait->port)
		return cli_fail("after %g s, nothing on %s listens on %s port %lu", wait->timeout_s,
				wait->host, kind, wait->port);
	return cli_fail("after %g s, nothing on %s listens on any %s port", wait->timeout_s,
			wait->host, kind);
}

static int run(int argc, char **argv)
{
	struct wait wait = { .timeout_s = DEFAULT_TIMEOUT_S };
	uint64_t start_ns = clock_now_ns();
	int status = parse(argc, argv, &wait);

	if (status)
		return status;
	for (;; usleep(PAUSE_US)) {
		json_t *listeners;
		bool found;

		if (client_ask(json_pack("{ss so}", "command", "listeners", "name",
					 cli_json_text(wait.host)),
			       &listeners))
			return CLI_FAILED;
		found = listens(&wait, listeners);
		json_decref(listeners);
		if (found)
			return CLI_OK;
		if (clock_seconds_since(start_ns) >= wait.timeout_s)
			return give_up(&wait);
	}
}

const struct cli_command cli_wait_command = {
	.name = "wait",
	.arguments = "HOST [PORT] [--tcp] [--cm] [--timeout SECONDS]",
	.summary = "Wait until a server on a host is listening",
	.details = "Returns once a program on HOST listens on PORT, or on any port. It makes no\n"
		   "connection, so the server does not notice.\n"
		   "\n"
		   "  --tcp              count only TCP listeners\n"
		   "  --cm               count only rdma_cm listeners\n"
		   "  --timeout SECONDS  then exit with status 1 (default: 30)\n",
	.run = run,
};
