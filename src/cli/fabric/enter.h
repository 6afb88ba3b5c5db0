/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts this process on a host, or takes it off one. */
#pragma once

#include <stdbool.h>

/* Becomes the program, on the named host or, for NULL, the first. Returns a shell's failure status.
 */
int enter_host(const char *host, char **argv);

/* Undoes the environment of `weft run`, for the next exec. Returns false if there was none. */
bool enter_leave_host(void);

/* That exec, of the same subcommand: a daemon on a host would ask a daemon about its own files. */
int enter_restart(int argc, char **argv);
