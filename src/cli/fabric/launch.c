/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fabric/launch.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/fabric/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	LOG_TAIL_BYTES = 4096,
	LOG_TAIL_LINES = 20,
};

void launch_show_log(const struct folder *folder, const char *name, const char *title)
{
	char tail[LOG_TAIL_BYTES + 1], escaped[4 * LOG_TAIL_BYTES], *rest = tail;
	int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC);
	off_t start = fd < 0 ? 0 : MAX(lseek(fd, 0, SEEK_END) - LOG_TAIL_BYTES, 0);
	ssize_t size = fd < 0 ? 0 : pread(fd, tail, LOG_TAIL_BYTES, start);
	int lines = 0;

	if (fd >= 0)
		close(fd);
	if (size <= 0)
		return;
	tail[size] = '\0';
	if (start)
		strsep(&rest, "\n");
	for (const char *at = rest; at && (at = strchr(at, '\n')); at++)
		lines++;
	fprintf(stderr, "weft: %s\n", title);
	for (char *line; (line = strsep(&rest, "\n")); lines--) {
		if (*line && lines <= LOG_TAIL_LINES)
			fprintf(stderr, "  %s\n", text_escape(escaped, sizeof(escaped), line));
	}
}

void launch_stop(struct launch *launch)
{
	close(launch->tie_fd);
	TEMP_FAILURE_RETRY(waitpid(launch->daemon, NULL, 0));
	folder_clear_stale(&launch->folder);
}

static int await_verdict(struct launch *launch)
{
	struct verdict verdict = { -ECHILD, { "the fabric's daemon ended while it was starting" } };

	TEMP_FAILURE_RETRY(recv(launch->tie_fd, &verdict, sizeof(verdict), 0));
	if (verdict.rc) {
		cli_fail("%s", verdict.error.message);
		launch_show_log(&launch->folder, FOLDER_MANAGER_LOG, "the manager's last words:");
	} else if (!launch->listen.address || !relay_start(&launch->listen, true)) {
		if (!launch->tied)
			send(launch->tie_fd, "", 1, MSG_NOSIGNAL);
		return CLI_OK;
	}
	launch_stop(launch);
	return CLI_FAILED;
}

int launch_start(struct launch *launch)
{
	int pair[2], status;

	fflush(NULL);
	launch->daemon = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) ? -1 : fork();
	if (launch->daemon < 0) {
		status = cli_fail("cannot start the fabric's daemon: %m");
		folder_release(&launch->folder);
		return status;
	}
	launch->tie_fd = pair[!launch->daemon];
	close(pair[!!launch->daemon]);
	if (!launch->daemon)
		serve_fabric(launch);
	close(launch->folder.lock_fd);
	launch->folder.lock_fd = -1;
	return await_verdict(launch);
}
