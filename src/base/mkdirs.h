/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making a folder together with those above it. A relative path starts at `at`, or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

/* Both return 0 or a negative errno. What exists already is left as it is. */
int mkdirs(int at, const char *path, mode_t mode);

/* All but the path's last part. */
int mkdirs_above(int at, const char *path, mode_t mode);
