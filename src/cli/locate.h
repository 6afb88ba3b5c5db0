/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the files that the command runs or loads. */
#pragma once

#include "base/error.h"

#include <limits.h>

#define LOCATE_LIBRARY_NAME "libweft-hca.so"

enum locate_part {
	LOCATE_LIBRARY,
	LOCATE_RELAY,
	LOCATE_DAT_REGISTRY,
};

/* The running `weft`. */
int locate_self(char path[PATH_MAX], struct error *error);

/* A file of Weft's own, installed or in a build tree. */
int locate_part(enum locate_part part, char path[PATH_MAX], struct error *error);

/* Searches the PATH, and then the folders of the system's tools. */
bool locate_program(const char *name, char path[PATH_MAX]);
