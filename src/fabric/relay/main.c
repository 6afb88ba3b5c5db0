/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * weft-relay head|member ADDRESS SECRET_FILE PROVIDER
 *
 * `weft up --listen` and `weft join` start it. It is a program of its own so that nothing else
 * loads libfabric. It returns once it is ready, and goes on in the background.
 */
#include "base/daemon.h"
#include "base/log.h"
#include "fabric/daemon.h"
#include "fabric/relay/relay.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

static int run(struct relay *relay, bool is_head, const struct relay_options *options,
	       struct error *error)
{
	int rc;

	signal(SIGPIPE, SIG_IGN);
	daemon_raise_limit(RLIMIT_NOFILE); /* each program costs several */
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

int main(int argc, char **argv)
{
	static struct relay relay;
	struct relay_options options;
	struct error error;
	int rc;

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
	rc = daemon_fork(&relay.ready_fd);
	if (rc) {
		log_error("cannot start the relay: %s", strerror(-rc));
		return EXIT_FAILURE;
	}
	if (!run(&relay, strcmp(argv[1], "head") == 0, &options, &error))
		return EXIT_SUCCESS;
	log_error("%s", error.message);
	return EXIT_FAILURE;
}
