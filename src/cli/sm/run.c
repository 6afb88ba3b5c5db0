/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The manager as a process: its services, signals, readiness and going to the background. */
#include "cli/sm/sm.h"

#include "base/daemon.h"
#include "base/log.h"
#include "cli/cli.h"
#include "console/cfm/cfm.h"
#include "sm/db/smdb.h"
#include "sm/monitor/counters.h"
#include "sm/monitor/dumps.h"
#include "sm/sa/service.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static struct sm *_Atomic running;
static _Atomic unsigned early_requests;

static void on_signal(int number)
{
	enum sm_request request = number == SIGHUP    ? SM_REQUEST_RELOAD | SM_REQUEST_SWEEP
				  : number == SIGUSR1 ? SM_REQUEST_REOPEN_LOG
						      : SM_REQUEST_STOP;
	struct sm *sm = running;
	int saved_errno = errno;

	if (sm)
		sm_request(sm, request);
	else
		early_requests |= request;
	errno = saved_errno;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1 };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &action, NULL);
	/* Neither a closed log nor a file size limit may stop the subnet. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static int herald_start(struct sm *sm, void **state, UNUSED struct error *error)
{
	const struct sm_config *config = &sm_get_policy(sm)->config;

	/* Scripts look for SUBNET UP in the output too, as OpenSM prints it there. */
	*state = config->log_file ? stdout : NULL;
	return 0;
}

static void herald_event(void *out, const struct sm_event *event)
{
	bool up = event->kind == SM_EVENT_SUBNET_UP;
	bool settled = event->state == IB_SM_STANDBY || event->state == IB_SM_NOT_ACTIVE;
	char text[256];

	if (!up && event->kind != SM_EVENT_STATE)
		return;
	sd_notifyf(0, "%sSTATUS=%s", up || settled ? "READY=1\n" : "",
		   text_escape(text, sizeof(text), event->text));
	if (up && out)
		dprintf(fileno(out), "%s\n", text);
}

static void herald_stop(UNUSED void *state)
{
	sd_notify(0, "STOPPING=1");
}

static const struct sm_service herald = { herald_start, herald_event, herald_stop };

static const struct sm_service *const services[] = {
	&smdb_service,	  &sa_service,	&sm_counter_service,
	&sm_dump_service, &cfm_service, &console_service,
	&herald,	  NULL,
};

static int write_pid(const char *path, struct error *error)
{
	FILE *out = fopen(path, "we");

	if (out)
		fprintf(out, "%d\n", getpid());
	if (!out || fclose(out))
		return error_set(error, -errno, "cannot write %s: %s", path, strerror(errno));
	return 0;
}

int sm_cli_run(const struct sm_flags *flags, struct sm_policy *policy)
{
	struct sm_options options = { flags->source, services, .once = flags->once,
				      .settings = &flags->console };
	struct error error;
	struct sm *sm = NULL;
	int started_fd = -1, rc;

	daemon_fill_standard_files();
	if (policy->config.daemon && !policy->config.log_file && log_open("/var/log/opensm.log"))
		return cli_fail("a manager in the background needs a log; name one with -f");
	if (policy->config.daemon && (rc = daemon_fork(&started_fd)))
		return cli_fail("cannot go to the background: %s", strerror(-rc));
	catch_signals();
	rc = sm_create(&options, policy, &sm, &error);
	if (!rc && flags->pid_file)
		rc = write_pid(flags->pid_file, &error);
	if (!rc) {
		if (started_fd >= 0) {
			daemon_leave_terminal();
			daemon_report_ready(started_fd);
		}
		running = sm;
		sm_request(sm, early_requests);
		rc = sm_run(sm, &error);
		running = NULL;
		if (rc && (policy->config.log_file || policy->config.daemon))
			log_error("%s", error.message);
		if (flags->pid_file)
			unlink(flags->pid_file);
	}
	sm_destroy(sm);
	return rc ? cli_fail("%s", error.message) : CLI_OK;
}
