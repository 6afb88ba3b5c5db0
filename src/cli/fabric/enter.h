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

/* That exec, of the same subcommand: a daemon on a host would ask a daemon about its own files. */
int enter_restart(int argc, char **argv);

/* A daemon's own files must not land on the standard descriptors, which it replaces. */
void enter_fill_standard_files(void);

enum enter_part {
	ENTER_LIBRARY,
	ENTER_RELAY,
	ENTER_DAT_REGISTRY,
};

/* Searches the PATH, and then the folders of the system's tools. */
bool enter_find_program(const char *name, char path[PATH_MAX]);

/* Finds a file of Weft's own, installed or in a build tree. */
int enter_find_part(enum enter_part part, char path[PATH_MAX], struct error *error);
