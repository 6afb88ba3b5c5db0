/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A user's command that runs while `weft` waits for it, as under `time` or `timeout`. */
#pragma once

#include <sys/types.h>

/* As fork(). The parent then passes on the signals that would end it. */
pid_t child_fork(void);

/* The exit status as a shell would give it: 128 and the number for a signal. */
int child_wait(pid_t child);
