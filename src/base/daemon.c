/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/daemon.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void daemon_fill_standard_files(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

void daemon_raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

static int await_report(pid_t child, int fd)
{
	int status = 0;
	char byte;

	if (TEMP_FAILURE_RETRY(read(fd, &byte, 1)) == 1)
		return EXIT_SUCCESS;
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (WIFSIGNALED(status))
		log_error("the background process ended while it was starting: %s",
			  strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

int daemon_fork(int *ready_fd)
{
	int ends[2], rc;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	child = fork();
	rc = child < 0 ? -errno : 0;
	if (child)
		close(ends[1]);
	if (child > 0)
		_exit(await_report(child, ends[0]));
	close(ends[0]);
	if (rc)
		return rc;
	setsid();
	*ready_fd = ends[1];
	return 0;
}

void daemon_leave_terminal(void)
{
	int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
}

void daemon_report_ready(int ready_fd)
{
	send(ready_fd, "", 1, MSG_NOSIGNAL);
	close(ready_fd);
}
