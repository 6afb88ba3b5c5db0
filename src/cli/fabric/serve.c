/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fabric/serve.h"

#include "base/daemon.h"
#include "cli/cli.h"
#include "cli/locate.h"
#include "fabric/daemon.h"
#include "fabric/manager.h"
#include "fabric/shared/address.h"
#include "topo/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	MANAGER_WORDS_MAX = 32
};

struct daemon {
	struct launch *launch;
	struct fabric *fabric;
	uint32_t sm_adapter;
	struct event *stoppers[3], *tie, *removal;
};

static void send_verdict(void *context, int rc, const char *reason)
{
	struct daemon *daemon = context;
	struct verdict verdict = { .rc = rc };

	if (rc)
		error_set(&verdict.error, rc, "%s", reason);
	send(daemon->launch->tie_fd, &verdict, sizeof(verdict), MSG_NOSIGNAL);
}

static void on_stop_signal(evutil_socket_t number UNUSED, short what UNUSED, void *context)
{
	((struct fabric *)context)->stopping = true;
}

static void on_tie(evutil_socket_t fd, short what UNUSED, void *context)
{
	char byte;

	if (recv(fd, &byte, 1, 0) != 1)
		((struct fabric *)context)->stopping = true;
}

static void on_lock_changed(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct daemon *daemon = context;
	char events[256];

	if (read(fd, events, sizeof(events)) > 0 && !folder_is_held(&daemon->launch->folder))
		daemon->fabric->stopping = true;
}

/* Nothing could stop a fabric whose folder is gone. Users have few watches, so this may fail. */
static void watch_folder(struct daemon *daemon)
{
	char path[PATH_MAX + sizeof(FOLDER_LOCK)];
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	snprintf(path, sizeof(path), "%s/" FOLDER_LOCK, daemon->launch->folder.path);
	if (fd >= 0 && inotify_add_watch(fd, path, IN_ATTRIB) >= 0)
		daemon->removal = event_new(daemon->fabric->events, fd, EV_READ | EV_PERSIST,
					    on_lock_changed, daemon);
	if (daemon->removal)
		event_add(daemon->removal, NULL);
}

static int watch_for_the_end(struct daemon *daemon, struct error *error)
{
	static const int signals[ARRAY_SIZE(daemon->stoppers)] = { SIGTERM, SIGINT, SIGHUP };
	struct fabric *fabric = daemon->fabric;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		daemon->stoppers[i] =
			evsignal_new(fabric->events, signals[i], on_stop_signal, fabric);
		if (!daemon->stoppers[i] || event_add(daemon->stoppers[i], NULL))
			return error_set(error, -ENOMEM, "out of memory");
	}
	watch_folder(daemon);
	daemon->tie = event_new(fabric->events, daemon->launch->tie_fd, EV_READ, on_tie, fabric);
	if (!daemon->tie || event_add(daemon->tie, NULL))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

static bool is_cabled(const struct fabric *fabric, uint32_t adapter)
{
	return fabric->ports[fabric_ib0_port(fabric->state, adapter)].peer != FABRIC_NONE;
}

/* The named host's adapter, or the first host's, passing over those that have no cable. */
static int place_manager(struct daemon *daemon, struct error *error)
{
	const struct fabric *fabric = daemon->fabric;
	const char *name = daemon->launch->sm_host;
	uint32_t first = 0, end = fabric->topo_hosts.count;

	if (name) {
		int rc = topo_resolve_host(fabric->topo, &fabric->topo_hosts, name,
					   &daemon->sm_adapter, error);

		if (rc || is_cabled(fabric, daemon->sm_adapter))
			return rc;
		first = fabric->nodes[daemon->sm_adapter].host;
		end = first + 1;
	}
	for (uint32_t host = first; host < end; host++) {
		for (uint32_t i = 0; i < fabric->topo_hosts.hosts[host].adapter_count; i++) {
			daemon->sm_adapter = fabric->topo_hosts.hosts[host].adapters[i];
			if (is_cabled(fabric, daemon->sm_adapter))
				return 0;
		}
	}
	if (name)
		return error_set(error, -ENETDOWN,
				 "%s has no cable, so a manager there would reach nothing", name);
	return error_set(error, -ENETDOWN,
			 "no host has a cable, so a manager would reach nothing; use --no-sm");
}

static void add_flag(char **argv, char *flag, const char *value)
{
	while (*argv)
		argv++;
	if (value) {
		argv[0] = flag;
		argv[1] = (char *)value;
	}
}

static int start_manager(struct daemon *daemon, struct error *error)
{
	const struct launch *launch = daemon->launch;
	char own[PATH_MAX], guid[20];
	char folder[PATH_MAX + sizeof(FOLDER_CONSOLE)];
	char *argv[MANAGER_WORDS_MAX] = { own, "run", guid, "--", own, "sm" };
	struct manager_plan plan = { .adapter = daemon->sm_adapter,
				     .argv = argv,
				     .settled = send_verdict,
				     .context = daemon };
	int rc = locate_self(own, error);

	if (rc)
		return rc;
	snprintf(guid, sizeof(guid), "0x%016" PRIx64, daemon->fabric->nodes[plan.adapter].guid);
	snprintf(folder, sizeof(folder), "%s/" FOLDER_CONSOLE, launch->folder.path);
	add_flag(argv, "-F", launch->sm_config);
	if (!launch->no_console) {
		setenv("WEFT_COMMAND", own, true);
		add_flag(argv, "--http", launch->http ?: "127.0.0.1:0");
		add_flag(argv, "--http-dir", folder);
		add_flag(argv, "--cable-command", "\"$WEFT_COMMAND\" link");
		add_flag(argv, "--expect", launch->expected);
	}
	plan.log_fd = openat(launch->folder.fd, FOLDER_MANAGER_LOG,
			     O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (plan.log_fd < 0)
		return error_set(error, -errno, "cannot write to %s: %m", launch->folder.path);
	rc = manager_start(daemon->fabric, &plan, error);
	close(plan.log_fd);
	return rc;
}

/* A pipe that the daemon kept open would hang whoever waits for its end. */
static void close_inherited_files(const struct launch *launch)
{
	int last = MAX(MAX(launch->folder.fd, launch->folder.lock_fd), launch->tie_fd);

	for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
		if (fd != launch->folder.fd && fd != launch->folder.lock_fd && fd != launch->tie_fd)
			close(fd);
	}
	closefrom(last + 1);
}

static void detach(const struct launch *launch)
{
	sigset_t none;

	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_IGN);
	close_inherited_files(launch);
	setenv(FABRIC_ENV_DIR, launch->folder.path, true);
	daemon_raise_limit(RLIMIT_NOFILE); /* each client holds several */
}

static int start_daemon(struct daemon *daemon, struct error *error)
{
	struct launch *launch = daemon->launch;
	int rc = fabric_create(launch->topo, &daemon->fabric, error);

	if (rc)
		return rc;
	daemon->fabric->source = launch->source;
	rc = place_manager(daemon, error);
	if (!rc)
		topo_warn_unreachable(daemon->fabric->topo, daemon->sm_adapter);
	else if (!launch->no_sm)
		return rc;
	rc = folder_log_to_file(&launch->folder, error) ?: watch_for_the_end(daemon, error) ?: fabric_listen(daemon->fabric, &launch->folder, error);
	if (!rc && !launch->no_sm)
		rc = start_manager(daemon, error);
	/* The user's folder must stay free to unmount. */
	if (!rc && chdir("/"))
		rc = error_set(error, -errno, "cannot leave the current folder: %m");
	return rc;
}

void serve_fabric(struct launch *launch)
{
	struct daemon daemon = { .launch = launch };
	struct error error;
	int rc;

	detach(launch);
	rc = start_daemon(&daemon, &error);
	if (rc || launch->no_sm)
		send_verdict(&daemon, rc, error.message);
	if (!rc)
		fabric_run(daemon.fabric);
	for (size_t i = 0; i < ARRAY_SIZE(daemon.stoppers); i++) {
		if (daemon.stoppers[i])
			event_free(daemon.stoppers[i]);
	}
	if (daemon.tie)
		event_free(daemon.tie);
	if (daemon.removal)
		event_free(daemon.removal);
	fabric_destroy(daemon.fabric);
	folder_release(&launch->folder);
	exit(rc ? CLI_FAILED : CLI_OK);
}
