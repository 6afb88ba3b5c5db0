/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts this process on a host, or takes it off one. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* The path of the running `weft`. */
int enter_own_path(char path[PATH_MAX], struct error *error);

/* Becomes the program, on the named host or, for NULL, the first. Returns a shell's failure status.
 */
int enter_host(const char *host, char **argv);

/* Undoes the environment of `weft run`, for the next exec. Returns false if there was none. */
bool enter_leave_host(void);
