/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/manager.h"

#include "base/clock.h"
#include "base/log.h"
#include "fabric/shared/address.h"
#include "fabric/timer.h"
#include "topo/reach.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PATIENCE_MS = 120000, /* for the next port to become active */
	EXIT_PATIENCE_MS = 3000,
};

struct manager {
	struct manager_plan plan;
	struct event *child_ended, *watchdog;
	uint32_t reachable_ports, ports_at_last_check;
	pid_t pid;
	bool settled;
};

static bool passes_smps(const struct fabric *fabric, const uint32_t *distances, uint32_t own,
			uint32_t port)
{
	return port == own || (fabric_on_switch(fabric, port) &&
			       distances[fabric->ports[port].node] < TOPO_DIRECTED_HOPS_MAX);
}

/* The cabled ports that a manager on `adapter` can make active. */
static int count_reachable_ports(const struct fabric *fabric, uint32_t adapter)
{
	uint32_t *distances = topo_distances(fabric->topo, adapter);
	uint32_t own = fabric_ib0_port(fabric->state, adapter);
	int count = 0;

	if (!distances)
		return -ENOMEM;
	for (uint32_t port = 0; port < fabric->topo->port_count; port++) {
		uint32_t peer = fabric->ports[port].peer;

		count += peer != FABRIC_NONE && (passes_smps(fabric, distances, own, port) ||
						 passes_smps(fabric, distances, own, peer));
	}
	free(distances);
	return count;
}

static void settle(struct manager *manager, int rc, const char *reason)
{
	if (manager->settled)
		return;
	manager->settled = true;
	evtimer_del(manager->watchdog);
	manager->plan.settled(manager->plan.context, rc, reason);
}

void manager_check_progress(struct fabric *fabric)
{
	struct manager *manager = fabric->manager;

	if (manager && !manager->settled && fabric->active_ports >= manager->reachable_ports)
		settle(manager, 0, NULL);
}

static void on_watchdog(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct fabric *fabric = context;
	struct manager *manager = fabric->manager;
	char reason[128];

	if (fabric->active_ports > manager->ports_at_last_check) {
		manager->ports_at_last_check = fabric->active_ports;
		timer_start_ms(manager->watchdog, PATIENCE_MS);
		return;
	}
	snprintf(reason, sizeof(reason),
		 "the subnet manager has made %u of %u ports active, and no more in %d s",
		 fabric->active_ports, manager->reachable_ports, PATIENCE_MS / 1000);
	settle(manager, -ETIMEDOUT, reason);
}

static void on_child_ended(evutil_socket_t number UNUSED, short what UNUSED, void *context)
{
	struct fabric *fabric = context;
	struct manager *manager = fabric->manager;
	char reason[128];
	int status;

	if (!manager->pid || waitpid(manager->pid, &status, WNOHANG) <= 0)
		return;
	manager->pid = 0;
	if (WIFSIGNALED(status))
		snprintf(reason, sizeof(reason), "the subnet manager was ended by signal %d",
			 WTERMSIG(status));
	else
		snprintf(reason, sizeof(reason), "the subnet manager exited with status %d",
			 WEXITSTATUS(status));
	log_warning("%s", reason);
	manager_check_progress(fabric);
	settle(manager, -ECHILD, reason);
}

__attribute__((noreturn)) static void become_manager(const struct manager_plan *plan, pid_t daemon)
{
	/* A killed daemon must leave no manager behind. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != daemon)
		_exit(EXIT_FAILURE);
	signal(SIGPIPE, SIG_DFL);
	dup2(plan->log_fd, STDOUT_FILENO);
	dup2(plan->log_fd, STDERR_FILENO);
	execv(plan->argv[0], plan->argv);
	dprintf(STDERR_FILENO, "cannot run %s: %m\n", plan->argv[0]);
	_exit(EXIT_FAILURE);
}

int manager_start(struct fabric *fabric, const struct manager_plan *plan, struct error *error)
{
	int reachable = count_reachable_ports(fabric, plan->adapter);
	struct manager *manager = reachable < 0 ? NULL : calloc(1, sizeof(*manager));
	pid_t daemon = getpid(), child;

	if (!manager)
		return error_set(error, -ENOMEM, "out of memory");
	fabric->manager = manager;
	manager->plan = *plan;
	manager->reachable_ports = (uint32_t)reachable;
	manager->child_ended = evsignal_new(fabric->events, SIGCHLD, on_child_ended, fabric);
	manager->watchdog = evtimer_new(fabric->events, on_watchdog, fabric);
	if (!manager->child_ended || !manager->watchdog || event_add(manager->child_ended, NULL))
		return error_set(error, -ENOMEM, "out of memory");
	timer_start_ms(manager->watchdog, PATIENCE_MS);
	child = fork();
	if (child < 0)
		return error_set(error, -errno, "cannot start the subnet manager: %m");
	if (!child)
		become_manager(plan, daemon);
	manager->pid = child;
	return 0;
}

pid_t manager_pid_on(const struct fabric *fabric, uint32_t adapter)
{
	const struct manager *manager = fabric->manager;

	return manager && manager->plan.adapter == adapter ? manager->pid : 0;
}

void manager_dismiss(struct fabric *fabric)
{
	if (fabric->manager && fabric->manager->pid)
		kill(fabric->manager->pid, SIGTERM);
}

static void reap(pid_t pid)
{
	uint64_t deadline_ms = clock_now_ms() + EXIT_PATIENCE_MS;

	while (!waitpid(pid, NULL, WNOHANG)) {
		if (clock_now_ms() > deadline_ms)
			kill(pid, SIGKILL);
		usleep(1000);
	}
}

void manager_stop(struct fabric *fabric)
{
	struct manager *manager = fabric->manager;

	if (!manager)
		return;
	if (manager->pid)
		reap(manager->pid);
	if (manager->child_ended)
		event_free(manager->child_ended);
	if (manager->watchdog)
		event_free(manager->watchdog);
	free(manager);
	fabric->manager = NULL;
}
