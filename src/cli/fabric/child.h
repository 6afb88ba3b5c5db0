/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A user's command that runs while `weft` waits for it, as under `time` or `timeout`. */
#pragma once

#include <signal.h>

/* As a shell's. */
enum {
	CHILD_CANNOT_RUN = 126,
	CHILD_NOT_FOUND = 127
};

/* As fork(). The parent then passes on the signals that would end it. `on_end` handles SIGCHLD. */
pid_t child_fork(sighandler_t on_end);

/* In the child: becomes the command. */
__attribute__((noreturn)) void child_exec(const char *path, char **argv);

/* Cuts the arguments at "--". `*command` is what follows, or NULL. Returns the exit status so far.
 */
int child_split_arguments(int *argc, char **argv, char ***command);

/* The exit status as a shell would give it: 128 and the number for a signal. */
int child_wait(pid_t child);
