/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pulls or restores a cable by running the operator's command, one at a time. */
#include "console/api/api.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	POLL_US = 5000,
	PATIENCE_S = 30,
};

struct cable_job {
	struct http_call *call; /* NULL once the client has left */
	struct event *timer;
	uint64_t started_ns;
	pid_t pid; /* 0 once it has ended */
	int output_fd;
};

void api_end_cable_job(struct console *console)
{
	struct cable_job *job = console->cable_job;

	if (!job)
		return;
	if (job->pid) {
		kill(-job->pid, SIGKILL);
		waitpid(job->pid, NULL, 0);
	}
	if (job->timer)
		event_free(job->timer);
	if (job->output_fd >= 0)
		close(job->output_fd);
	free(job);
	console->cable_job = NULL;
}

static void answer(const struct cable_job *job, int status)
{
	char output[400] = "";

	if (job->pid)
		http_fail(job->call, 504, "the cable command has not ended in %d s", PATIENCE_S);
	else if (!status)
		http_reply_json(job->call, 200, json_object());
	else if (pread(job->output_fd, output, sizeof(output) - 1, 0) > 0)
		http_fail(job->call, 502, "the cable command failed: %s", text_trim(output));
	else
		http_fail(job->call, 502, "the cable command failed, and printed nothing");
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct console *console = context;
	struct cable_job *job = console->cable_job;
	int status = -1;

	if (waitpid(job->pid, &status, WNOHANG))
		job->pid = 0;
	else if (clock_seconds_since(job->started_ns) < PATIENCE_S)
		return;
	if (job->call)
		answer(job, status);
	api_end_cable_job(console);
}

static void on_abandoned(struct http_call *call)
{
	((struct cable_job *)call->owner)->call = NULL;
}

/* Nothing from the request reaches the shell as text: the words are our own. */
static int spawn(struct cable_job *job, const char *command, const char *action, char *port)
{
	char *argv[] = { "sh", "-c", NULL, "sh", (char *)action, port, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int rc;

	if (asprintf(&argv[2], "%s \"$@\"", command) < 0)
		return -ENOMEM;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&files, job->output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, job->output_fd, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
	rc = posix_spawn(&job->pid, "/bin/sh", &files, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	free(argv[2]);
	return -rc;
}

static int start_job(struct console *console, struct http_call *call, uint32_t port, bool pull)
{
	struct cable_job *job = console->cable_job = malloc(sizeof(*job));
	const struct topo *topo = console->view->topo;
	char name[sizeof("0x:255") + 16];

	if (!job)
		return -ENOMEM;
	*job = (struct cable_job){
		.call = call,
		.timer = event_new(console->events, -1, EV_PERSIST, on_timer, console),
		.started_ns = clock_now_ns(),
		.output_fd = memfd_create("cable command", MFD_CLOEXEC),
	};
	if (job->output_fd < 0)
		return -errno;
	if (!job->timer || event_add(job->timer, &(struct timeval){ .tv_usec = POLL_US }))
		return -ENOMEM;
	snprintf(name, sizeof(name), "0x%016" PRIx64 ":%u",
		 topo->nodes[topo->ports[port].node].guid, topo->ports[port].number);
	return spawn(job, console->options->cable_command, pull ? "down" : "up", name);
}

void api_post_cable(struct http_call *call)
{
	static const char *const actions[] = { "pull", "restore", NULL };
	struct console *console = call->context;
	uint32_t port = api_named_port(call), local;
	int action = port == TOPO_NONE ? -1 : api_body_choice(call, "action", actions), rc;

	if (action < 0)
		return;
	local = console->view->snapshot->local_port;
	if (!console->options->cable_command) {
		http_fail(call, 501, "this manager was started without --cable-command");
	} else if (!action && (port == local || view_port(console->view, port)->peer == local)) {
		http_fail(call, 409, "that is the manager's own cable, which it could not restore");
	} else if (console->cable_job) {
		http_fail(call, 409, "another cable action is still running");
	} else if ((rc = start_job(console, call, port, !action))) {
		api_end_cable_job(console);
		http_fail(call, 500, "cannot run the cable command: %s", strerror(-rc));
	} else {
		call->owner = console->cable_job;
		call->abandoned = on_abandoned;
	}
}
