/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process around the proxy: its log, lock, CPUs and limits. */
#include "base/daemon.h"
#include "base/log.h"
#include "cli/proxy/commands.h"
#include "proxy/proxy.h"
#include "rdma/port.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* The file stays open, and so locked, until the process ends. */
static int take_lock(const char *path, struct error *error)
{
	int rc, file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);

	if (file >= 0 && !flock(file, LOCK_EX | LOCK_NB) && !ftruncate(file, 0) &&
	    dprintf(file, "%d\n", getpid()) > 0)
		return 0;
	rc = -errno;
	if (file >= 0)
		close(file);
	return error_set(error, rc, "cannot take the lock_file %s: %s", path,
			 rc == -EWOULDBLOCK ? "another proxy holds it" : strerror(-rc));
}

static int pin(const struct proxy_config *config, struct error *error)
{
	unsigned first = config->first_cpu;
	cpu_set_t cpus;

	if (!config->affinity || (config->affinity == 1 && !first))
		return 0;
	if (!first)
		first = MAX(sched_getcpu(), 0);
	CPU_ZERO(&cpus);
	for (unsigned cpu = first; cpu < (config->affinity == 1 ? CPU_SETSIZE : first + 1); cpu++)
		CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return error_set(error, -errno, "cannot run on CPU %u; see mcm_affinity_base_mic",
				 first);
	return 0;
}

static int start(struct proxy **proxy, const struct proxy_config *config, struct error *error)
{
	struct rdma_port port = { 0 };
	int rc;

	signal(SIGPIPE, SIG_IGN);
	daemon_raise_limit(RLIMIT_NOFILE);
	daemon_raise_limit(RLIMIT_MEMLOCK);
	log_set_level(config->log_level ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO);
	if ((*config->lock_file && (rc = take_lock(config->lock_file, error))) ||
	    (rc = pin(config, error)) ||
	    (rc = rdma_port_open(&port, &(struct rdma_port_choice){ 0 }, error)))
		return rc;
	rdma_port_close(&port);
	if (*config->log_file && (rc = log_open(config->log_file)))
		return error_set(error, rc, "cannot open the log_file %s: %s", config->log_file,
				 strerror(-rc));
	return proxy_open(proxy, config, error);
}

int cli_proxy_serve(const struct proxy_config *config, bool detach)
{
	struct proxy *proxy = NULL;
	struct error error;
	int ready_fd = -1, rc;

	daemon_fill_standard_files();
	if (detach && (rc = daemon_fork(&ready_fd)))
		return cli_fail("cannot detach: %s", strerror(-rc));
	if (start(&proxy, config, &error))
		return cli_fail("%s", error.message);
	log_info("the proxy is ready on %s", config->socket);
	sd_notify(0, "READY=1");
	if (detach) {
		daemon_leave_terminal();
		daemon_report_ready(ready_fd);
	}
	proxy_run(proxy);
	sd_notify(0, "STOPPING=1");
	if (*config->lock_file)
		unlink(config->lock_file);
	proxy_close(proxy);
	return CLI_OK;
}
