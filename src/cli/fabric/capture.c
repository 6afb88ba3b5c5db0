/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft capture */
#include "base/log.h"
#include "cli/fabric/child.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static int stream_fd = -1;

/* The daemon then sends what it still holds, and closes the stream. */
static void end_capture(int number UNUSED)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): errno is a handler's to save */
	int saved_errno = errno;

	shutdown(stream_fd, SHUT_WR);
	errno = saved_errno;
}

static int copy_stream(int file_fd, const char *path)
{
	static char buffer[1 << 18];
	ssize_t size;

	while ((size = TEMP_FAILURE_RETRY(read(stream_fd, buffer, sizeof(buffer)))) > 0) {
		for (ssize_t done = 0, part; done < size; done += part) {
			part = TEMP_FAILURE_RETRY(
				write(file_fd, buffer + done, (size_t)(size - done)));
			/* A viewer that has seen enough just closes its pipe. */
			if (part < 0)
				return errno == EPIPE ? CLI_OK
						      : cli_fail("cannot write %s: %m", path);
		}
	}
	return CLI_OK;
}

static int record(int file_fd, const char *path, char **command)
{
	pid_t child = command ? child_fork(end_capture) : 0;
	int status;

	if (child < 0)
		return cli_fail("cannot start %s: %m", command[0]);
	if (command && !child)
		child_exec(command[0], command);
	if (!command) {
		signal(SIGINT, end_capture);
		signal(SIGTERM, end_capture);
		signal(SIGHUP, end_capture);
		log_info("capturing to %s; Ctrl-C ends it", path);
	}
	signal(SIGPIPE, SIG_IGN);
	status = copy_stream(file_fd, path);
	shutdown(stream_fd, SHUT_RDWR);
	return (child ? child_wait(child) : CLI_OK) ?: status;
}

static int open_stream(void)
{
	struct client client;
	struct error error;
	json_t *answer = NULL;

	if (!client_open(&client, &error))
		answer = client_call(&client, json_pack("{ss}", "command", "capture"), &stream_fd,
				     &error);
	client_close(&client);
	if (!answer)
		return cli_fail("%s", error.message);
	json_decref(answer);
	return CLI_OK;
}

static int run(int argc, char **argv)
{
	char **command;
	int status = child_split_arguments(&argc, argv, &command), file_fd;
	bool to_stdout = argc == 2 && strcmp(argv[1], "-") == 0;

	if (status)
		return status;
	if (argc != 2 || (argv[1][0] == '-' && !to_stdout))
		return cli_usage("name one file to write, or - for standard output");
	if (to_stdout && (command || isatty(STDOUT_FILENO)))
		return cli_usage("standard output is %s; name a file",
				 command ? "the command's" : "a terminal");
	/* First, so that a capture which cannot start leaves an earlier file as it was. */
	status = open_stream();
	if (status)
		return status;
	if (to_stdout)
		return record(STDOUT_FILENO, "standard output", NULL);
	file_fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (file_fd < 0)
		return cli_fail("cannot write %s: %m", argv[1]);
	status = record(file_fd, argv[1], command);
	return close(file_fd) && !status ? cli_fail("cannot write %s: %m", argv[1]) : status;
}

const struct cli_command cli_capture_command = {
	.name = "capture",
	.arguments = "FILE [-- COMMAND]",
	.summary = "Write the fabric's packets to a pcap file",
	.details =
		"Records MADs and data packets for tshark or Wireshark, until Ctrl-C, the end of\n"
		"COMMAND or the end of the fabric. FILE may be - for standard output. Transfers "
		"are\n"
		"slower meanwhile.\n",
	.run = run,
};
