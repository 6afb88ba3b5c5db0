/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft wait: looks at listeners instead of connecting, as most servers take only one client. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"
#include "fabric/shared/dial.h"
#include "fabric/tcp_ports.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	DEFAULT_TIMEOUT_S = 30,
	PAUSE_US = 5000,
};

struct wait {
	const char *host;
	uint64_t port; /* 0 for any */
	bool tcp, cm;
	double timeout_s;
};

static int parse_operands(char **operands, int count, struct wait *wait)
{
	if (!count)
		return cli_usage("name a host; 'weft hosts' lists them");
	if (count > 2)
		return cli_usage("unexpected argument '%s'", operands[2]);
	wait->host = operands[0];
	if (count == 1)
		return CLI_OK;
	if (!text_to_number(operands[1], UINT16_MAX, &wait->port) || !wait->port)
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

/* Only the relay can look on another machine. */
static bool listens_elsewhere(uint32_t address, uint16_t port)
{
	struct fabric_dial request = { .address = address, .port = port, .only_look = true };
	struct folder folder;
	int fd = folder_open(&folder, NULL) ?: folder_connect(&folder, FABRIC_DIAL_SOCKET_NAME);
	int32_t status = -1;

	if (fd >= 0 && send(fd, &request, sizeof(request), MSG_NOSIGNAL) > 0)
		recv(fd, &status, sizeof(status), 0);
	if (fd >= 0)
		close(fd);
	folder_close(&folder);
	return !status;
}

static bool listens(const struct wait *wait, const json_t *listeners)
{
	uint32_t address = (uint32_t)json_integer_value(json_object_get(listeners, "address"));
	size_t index;
	json_t *port;

	json_array_foreach (json_object_get(listeners, "ports"), index, port)
		if (wait->cm && (!wait->port || json_integer_value(port) == (json_int_t)wait->port))
			return true;
	if (json_is_true(json_object_get(listeners, "elsewhere")))
		return wait->tcp && listens_elsewhere(address, (uint16_t)wait->port);
	return wait->tcp && tcp_port_listens(address, (uint16_t)wait->port);
}

static int give_up(const struct wait *wait)
{
	const char *kind = !wait->cm ? "TCP" : wait->tcp ? "TCP or rdma_cm" : "rdma_cm";

	if (wait->port)
		return cli_fail("after %g s, nothing on %s listens on %s port %u", wait->timeout_s,
				wait->host, kind, (unsigned)wait->port);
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
