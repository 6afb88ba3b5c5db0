/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each of our long-running processes does to its surroundings. Before it has threads. */
#pragma once

/* Opens those that are closed, so that no file of ours lands where leaving would replace it. */
void daemon_fill_standard_files(void);

/* Raises a soft RLIMIT_* to the hard one. */
void daemon_raise_limit(int resource);

/*
 * Goes on in a child, in a new session, and gives it a descriptor for daemon_report_ready(). The
 * parent exits: with 0 on that report, and with 1 if the child ends first. So a failure to start
 * still reaches the terminal and the exit status. Returns 0 or a negative errno.
 */
int daemon_fork(int *ready_fd);

/* Points the standard descriptors at /dev/null. */
void daemon_leave_terminal(void);

/* Closes `ready_fd`. */
void daemon_report_ready(int ready_fd);
