/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft proxy status, and weft proxy stop */
#include "cli/proxy/commands.h"
#include "mix/socket.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

static long long number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const char *word(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "-";
}

static void print_plain(const json_t *status)
{
	const json_t *clients = json_object_get(status, "clients"), *item;
	const json_t *connections = json_object_get(status, "connections");
	size_t index;

	printf("clients: %zu\nconnections: %zu\nbytes_out: %lld\nbytes_in: %lld\n",
	       json_array_size(clients), json_array_size(connections), number(status, "bytes_out"),
	       number(status, "bytes_in"));
	if (json_array_size(clients))
		printf("\n%8s %6s %-4s %9s %11s %10s %14s %14s\n", "PID", "UID", "KIND",
		       "LISTENERS", "CONNECTIONS", "POOL", "OUT", "IN");
	json_array_foreach (clients, index, item)
		printf("%8lld %6lld %-4s %9lld %11lld %10lld %14lld %14lld\n", number(item, "pid"),
		       number(item, "uid"), word(item, "kind"), number(item, "listeners"),
		       number(item, "connections"), number(item, "pool_bytes"),
		       number(item, "bytes_out"), number(item, "bytes_in"));
	if (json_array_size(connections))
		printf("\n%8s %-15s %9s %-4s %-13s %-13s %14s %14s\n", "PID", "PEER", "QUALIFIER",
		       "KIND", "PATH OUT", "PATH IN", "OUT", "IN");
	json_array_foreach (connections, index, item)
		printf("%8lld %-15s %9llu %-4s %-13s %-13s %14lld %14lld\n", number(item, "pid"),
		       word(item, "peer"), (unsigned long long)number(item, "qualifier"),
		       word(item, "peer_kind"), word(item, "path_out"), word(item, "path_in"),
		       number(item, "bytes_out"), number(item, "bytes_in"));
}

int cli_proxy_status(const char *path, bool json)
{
	struct mix_request request = { mix_header_for(MIX_STATUS), .greeting = { 0 } };
	struct mix_answer answer;
	struct error error;
	int file, rc, socket = mix_dial(path, &error);
	json_t *status;

	if (socket < 0)
		return cli_fail("%s", error.message);
	rc = mix_ask(socket, &request, &answer, &file, 1, &error);
	close(socket);
	if (rc || answer.status)
		return cli_fail("%s: %s", path, rc ? error.message : answer.reason);
	status = json_loadfd(file, 0, NULL);
	close(file);
	if (!status)
		return cli_fail("%s: the proxy's status is not JSON", path);
	if (json)
		return cli_print_json(status);
	print_plain(status);
	json_decref(status);
	return CLI_OK;
}

int cli_proxy_stop(const char *path)
{
	struct pollfd process = { -1, POLLIN, 0 };
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	struct error error;
	int status = CLI_OK, socket = mix_dial(path, &error);

	if (socket < 0)
		return cli_fail("%s", error.message);
	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	close(socket);
	if (!peer.pid)
		return cli_fail("the proxy at %s is in another PID namespace", path);
	process.fd = pidfd_open(peer.pid, 0);
	if (process.fd < 0 || pidfd_send_signal(process.fd, SIGTERM, NULL, 0))
		status = cli_fail("cannot stop process %d: %s", peer.pid, strerror(errno));
	else if (poll(&process, 1, MIX_PATIENCE_S * 1000) != 1)
		status = cli_fail("process %d has not ended in %d seconds", peer.pid,
				  MIX_PATIENCE_S);
	if (process.fd >= 0)
		close(process.fd);
	return status;
}
