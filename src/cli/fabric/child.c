/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fabric/child.h"

#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_on[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
static volatile pid_t running_child;

/* What a terminal sends has reached the child already. */
static void pass_on(int number, siginfo_t *info, void *context UNUSED)
{
	int saved_errno = errno;

	if (running_child > 0 && info->si_code != SI_KERNEL)
		kill(running_child, number);
	errno = saved_errno;
}

pid_t child_fork(sighandler_t on_end)
{
	struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART };
	sigset_t held, old;
	pid_t child;

	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		sigaddset(&held, passed_on[i]);
	sigaction(
		SIGCHLD,
		&(struct sigaction){ .sa_handler = on_end, .sa_flags = SA_NOCLDSTOP | SA_RESTART },
		NULL);
	fflush(NULL);
	sigprocmask(SIG_BLOCK, &held, &old);
	running_child = child = fork();
	for (size_t i = 0; child > 0 && i < ARRAY_SIZE(passed_on); i++)
		sigaction(passed_on[i], &action, NULL);
	sigprocmask(SIG_SETMASK, &old, NULL);
	return child;
}

void child_exec(const char *path, char **argv)
{
	int status;

	execvp(path, argv);
	status = errno == ENOENT ? CHILD_NOT_FOUND : CHILD_CANNOT_RUN;
	cli_fail("cannot run %s: %m", argv[0]);
	_exit(status);
}

int child_split_arguments(int *argc, char **argv, char ***command)
{
	int end = 1;

	while (end < *argc && strcmp(argv[end], "--") != 0)
		end++;
	if (end == *argc - 1)
		return cli_usage("name a command after '--'");
	*command = end < *argc ? argv + end + 1 : NULL;
	*argc = end;
	return CLI_OK;
}

int child_wait(pid_t child)
{
	int status;
	pid_t ended = TEMP_FAILURE_RETRY(waitpid(child, &status, 0));

	running_child = 0;
	if (ended < 0)
		return cli_fail("cannot wait for the command: %m");
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
