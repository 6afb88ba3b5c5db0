/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/demo/script.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/demo/path.h"
#include "cli/demo/transfer.h"
#include "cli/fabric/client.h"
#include "cli/fabric/enter.h"
#include "cli/locate.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MEASURE_MS = 700,
	PATIENCE_S = 30, /* for any one step */
	POLL_US = 100,
};

struct demo {
	uint64_t started_ns;
	bool quiet;
	json_t *report;
	struct demo_path path;
	struct demo_board *board;
	pid_t ends[2]; /* 0 once reaped */
	uint64_t goal; /* a count of checked messages to wait for */
	struct error error;
};

PRINTF_LIKE(2, 3) static void say(const struct demo *demo, const char *format, ...)
{
	va_list arguments;

	if (demo->quiet)
		return;
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	fflush(stdout);
}

static double record(struct demo *demo, const char *key, double value)
{
	json_object_set_new(demo->report, key, json_real(value));
	return value;
}

static const char *record_text(struct demo *demo, const char *key, json_t *text)
{
	json_object_set_new(demo->report, key, text);
	return json_string_value(text) ?: "";
}

static void show_path(struct demo *demo, const char *key)
{
	json_t *nodes = demo_path_nodes(&demo->path);

	for (size_t i = 0; i < json_array_size(nodes); i++)
		say(demo, "%s%s", i ? " > " : "   ", json_string_value(json_array_get(nodes, i)));
	say(demo, "\n");
	json_object_set_new(demo->report, key, nodes);
}

/* False if an end has failed. It has said why. */
static bool reap_ends(struct demo *demo)
{
	for (size_t i = 0; i < ARRAY_SIZE(demo->ends); i++) {
		int status;

		if (!demo->ends[i] || waitpid(demo->ends[i], &status, WNOHANG) <= 0)
			continue;
		demo->ends[i] = 0;
		if (status)
			return false;
	}
	return true;
}

static int await(struct demo *demo, bool (*is_done)(struct demo *demo), const char *what)
{
	uint64_t start_ns = clock_now_ns();

	while (!is_done(demo)) {
		if (!reap_ends(demo))
			return error_set(&demo->error, -EIO,
					 "the transfer failed while the demo waited for %s", what);
		if (clock_seconds_since(start_ns) > PATIENCE_S)
			return error_set(&demo->error, -ETIMEDOUT, "waited %d s for %s", PATIENCE_S,
					 what);
		usleep(POLL_US);
	}
	return 0;
}

static bool has_path(struct demo *demo)
{
	return demo_path_follow(&demo->path);
}

static bool reached_goal(struct demo *demo)
{
	return demo->board->checked >= demo->goal;
}

static bool ends_are_gone(struct demo *demo)
{
	return !demo->ends[DEMO_SENDER] && !demo->ends[DEMO_RECEIVER];
}

/* Waits for a message that cannot have been on its way already. */
static int await_data(struct demo *demo)
{
	demo->goal = demo->board->checked + DEMO_WINDOW + 1;
	return await(demo, reached_goal, "data");
}

static int measure_rate(struct demo *demo, const char *key)
{
	uint64_t start_ns = clock_now_ns(), before = demo->board->checked;
	double bytes;
	int rc;

	usleep(MEASURE_MS * 1000);
	rc = await_data(demo);
	if (rc)
		return rc;
	bytes = (double)(demo->board->checked - before) * DEMO_MESSAGE_SIZE;
	say(demo, "   %.1f GB/s\n", record(demo, key, bytes / 1e9 / clock_seconds_since(start_ns)));
	return 0;
}

static int show_fabric(struct demo *demo)
{
	double seconds = record(demo, "up_s", clock_seconds_since(demo->started_ns));
	int hosts = 0, switches = 0, links = 0;
	json_t *status;

	if (client_ask(json_pack("{ss}", "command", "status"), &status))
		return error_set(&demo->error, -EIO, "the fabric does not answer");
	json_unpack(status, "{si si s{si}}", "hosts", &hosts, "switches", &switches, "links",
		    "active", &links);
	json_decref(status);
	json_object_update_new(demo->report,
			       json_pack("{ss si si si}", "topology", DEMO_TOPOLOGY, "hosts", hosts,
					 "switches", switches, "links", links));
	say(demo, "   %d hosts, %d switches and %d links, routed and active in %.2f s\n\n", hosts,
	    switches, links, seconds);
	return demo_path_open(&demo->path, DEMO_TOPOLOGY, &demo->error);
}

static const char *host_name(const struct demo *demo, enum demo_role role)
{
	const struct fabric_state *state = demo->path.state;

	return fabric_hosts(state)[role == DEMO_SENDER ? 0 : state->host_count - 1].name;
}

static int start_end(struct demo *demo, enum demo_role role, int board_fd)
{
	char own[PATH_MAX], *argv[] = { own, "demo", NULL };
	int rc = locate_self(own, &demo->error);
	pid_t parent = getpid(), child;

	if (rc)
		return rc;
	child = fork();
	if (child < 0)
		return error_set(&demo->error, -errno, "cannot start the transfer: %m");
	if (child) {
		demo->ends[role] = child;
		return 0;
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ||
	    dup2(board_fd, STDIN_FILENO) < 0)
		_exit(CLI_FAILED);
	setenv(DEMO_ENV_PART, role == DEMO_SENDER ? DEMO_PART_SENDER : DEMO_PART_RECEIVER, true);
	_exit(enter_host(host_name(demo, role), argv));
}

static int start_ends(struct demo *demo)
{
	int fd = memfd_create("weft-demo", MFD_CLOEXEC), rc;

	if (fd >= 0 && !ftruncate(fd, sizeof(*demo->board)))
		demo->board = demo_board_map(fd);
	if (demo->board)
		rc = start_end(demo, DEMO_RECEIVER, fd) ?: start_end(demo, DEMO_SENDER, fd);
	else
		rc = error_set(&demo->error, -ENOMEM, "cannot make a shared page: %m");
	if (fd >= 0)
		close(fd);
	return rc;
}

static int start_transfer(struct demo *demo)
{
	int rc;

	say(demo, "2. %s streams RDMA writes of %d KiB to %s, which checks every byte\n",
	    host_name(demo, DEMO_SENDER), DEMO_MESSAGE_SIZE >> 10, host_name(demo, DEMO_RECEIVER));
	rc = await(demo, has_path, "a route") ?: start_ends(demo);
	if (rc)
		return rc;
	show_path(demo, "path_before");
	return await_data(demo) ?: measure_rate(demo, "gbytes_per_s_before");
}

static int pull_cable(struct demo *demo)
{
	const struct demo_path *path = &demo->path;
	uint32_t port = path->walk.hops[path->walk.hop_count / 2];
	const char *cable = record_text(demo, "cable", demo_path_port_name(path, port));
	uint64_t pulled_ns;
	int rc;

	say(demo, "\n3. weft link down %s\n", cable);
	demo->board->longest_pause_ns = 0;
	pulled_ns = clock_now_ns();
	if (client_ask(json_pack("{ss s[sss]}", "command", "fault", "words", "link", "down", cable),
		       NULL))
		return error_set(&demo->error, -EIO, "cannot pull the cable");
	rc = await(demo, has_path, "the manager to repair the route");
	if (rc)
		return rc;
	say(demo, "   the manager routed around the cable in %.1f ms\n",
	    record(demo, "repair_ms", clock_seconds_since(pulled_ns) * 1e3));
	show_path(demo, "path_after");
	rc = await_data(demo);
	if (rc)
		return rc;
	say(demo, "   the transfer paused for %.0f ms (its queue pair retries after %.0f ms)\n",
	    record(demo, "pause_ms", (double)demo->board->longest_pause_ns / NS_PER_MS),
	    4.096e-3 * (1 << DEMO_ACK_TIMEOUT));
	return measure_rate(demo, "gbytes_per_s_after");
}

static int finish_transfer(struct demo *demo)
{
	uint64_t sent;
	int rc;

	demo->board->stop = true;
	rc = await(demo, ends_are_gone, "the last messages");
	if (rc)
		return rc;
	sent = demo->board->sent;
	if (demo->board->checked != sent)
		return error_set(&demo->error, -EIO, "%ju messages were sent, but %ju arrived",
				 (uintmax_t)sent, (uintmax_t)demo->board->checked);
	json_object_set_new(demo->report, "bytes_checked",
			    json_integer((json_int_t)(sent * DEMO_MESSAGE_SIZE)));
	say(demo, "\n4. %.1f GB in %ju messages: every byte arrived, once and in order\n",
	    (double)sent * DEMO_MESSAGE_SIZE / 1e9, (uintmax_t)sent);
	say(demo, "\nTo run your own programs: weft up, then weft run HOST -- PROGRAM.\n");
	return 0;
}

int demo_run_script(uint64_t started_ns, bool json)
{
	static int (*const steps[])(struct demo * demo) = { show_fabric, start_transfer, pull_cable,
							    finish_transfer };
	struct demo demo = { .started_ns = started_ns, .quiet = json, .report = json_object() };
	int rc = 0;

	for (size_t i = 0; !rc && i < ARRAY_SIZE(steps); i++)
		rc = steps[i](&demo);
	demo_path_close(&demo.path);
	if (!rc && json)
		return cli_print_json(demo.report);
	json_decref(demo.report);
	return rc ? cli_fail("%s", demo.error.message) : CLI_OK;
}
