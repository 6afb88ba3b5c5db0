/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft down */
#include "base/clock.h"
#include "base/log.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <unistd.h>

enum {
	PATIENCE_MS = 10000,
	DYING_MS = 2000, /* a killed daemon's socket closes before its lock does */
};

static bool clear_when_free(struct folder *folder, uint64_t patience_ms)
{
	uint64_t deadline_ms = clock_now_ms() + patience_ms;

	while (!folder_clear_stale(folder)) {
		if (clock_now_ms() > deadline_ms)
			return false;
		usleep(1000);
	}
	return true;
}

/* Where the process cannot be watched, its hold on the folder shows whether it lives. */
static bool await_exit(struct client *client, int process_fd)
{
	if (process_fd < 0)
		return clear_when_free(&client->folder, PATIENCE_MS);
	return poll(&(struct pollfd){ .fd = process_fd, .events = POLLIN }, 1, PATIENCE_MS) > 0;
}

static int stop_daemon(struct client *client, struct error *error)
{
	pid_t pid = client_daemon_pid(client);
	int process_fd = pid ? pidfd_open(pid, 0) : -1;
	bool ended;

	client_send(client, json_pack("{ss}", "command", "down"), NULL);
	ended = await_exit(client, process_fd);
	if (!ended && pid) {
		log_warning(
			"the fabric's daemon (process %d) did not stop in %d s, so it is killed",
			pid, PATIENCE_MS / 1000);
		kill(pid, SIGKILL);
		ended = await_exit(client, process_fd);
	}
	if (process_fd >= 0)
		close(process_fd);
	return ended ? 0
		     : error_set(error, -ETIMEDOUT, "the fabric in %s does not stop",
				 client->folder.path);
}

static int run(int argc, char **argv)
{
	struct client client;
	struct error error;
	int rc;

	if (argc > 1)
		return cli_usage("unexpected argument '%s'", argv[1]);
	rc = client_open(&client, &error);
	if (rc == -ENOENT)
		log_info("no fabric is running in %s", client.folder.path);
	else if (!rc)
		rc = stop_daemon(&client, &error);
	if (client.folder.fd >= 0)
		clear_when_free(&client.folder, rc == -ENOENT ? DYING_MS : 0);
	client_close(&client);
	return rc && rc != -ENOENT ? cli_fail("%s", error.message) : CLI_OK;
}

const struct cli_command cli_down_command = {
	.name = "down",
	.arguments = "",
	.summary = "Stop the fabric and remove its state",
	.details = "Programs that are still running lose their adapters. It is no error if no "
		   "fabric runs.\n",
	.run = run,
};
