/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * weft-relay head|member ADDRESS SECRET_FILE PROVIDER
 *
 * `weft up --listen` and `weft join` start it. It is a program of its own so that nothing else
 * loads libfabric. It returns once it is ready, and goes on in the background.
 */
#include "base/log.h"
#include "fabric/daemon.h"
#include "fabric/relay/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>

static int run(struct relay *relay, bool is_head, const struct relay_options *options,
	       struct error *error)
{
	struct rlimit files;
	int rc;

	setsid();
	signal(SIGPIPE, SIG_IGN);
	/* Each program costs several. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	list_init(&relay->stand_ins);
	list_init(&relay->awake_stand_ins);
	relay->doorbell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	relay->events = fabric_create_event_base();
	if (relay->doorbell_fd < 0 || !relay->events ||
	    event_base_priority_init(relay->events, RELAY_PRIORITY_COUNT))
		return error_set(error, -errno, "cannot start the relay: %m");
	rc = (is_head ? head_run : member_run)(relay, options, error);
	event_base_free(relay->events);
	return rc;
}

static int await_start(pid_t child, int ready_fd)
{
	int status = 0;
	char byte;

	if (TEMP_FAILURE_RETRY(read(ready_fd, &byte, 1)) == 1)
		return EXIT_SUCCESS;
	waitpid(child, &status, 0);
	if (WIFSIGNALED(status))
		log_error("the relay was ended by the signal %s", sigabbrev_np(WTERMSIG(status)));
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	static struct relay relay;
	struct relay_options options;
	struct error error;
	pid_t child;
	int ready[2];

	if (argc != 5) {
		log_error("this program is started by 'weft up --listen' and 'weft join'");
		return 2;
	}
	options = (struct relay_options){ .address = argv[2], .provider = argv[4] };
	if (secret_load(&relay.secret, argv[3], &error)) {
		log_error("%s", error.message);
		return EXIT_FAILURE;
	}
	/* A pipe that it kept open would hang whoever waits for its end. */
	closefrom(STDERR_FILENO + 1);
	child = pipe2(ready, O_CLOEXEC) ? -1 : fork();
	if (child < 0) {
		log_error("cannot start the relay: %m");
		return EXIT_FAILURE;
	}
	close(ready[!!child]);
	if (child)
		return await_start(child, ready[0]);
	relay.ready_fd = ready[1];
	if (!run(&relay, strcmp(argv[1], "head") == 0, &options, &error))
		return EXIT_SUCCESS;
	log_error("%s", error.message);
	return EXIT_FAILURE;
}
