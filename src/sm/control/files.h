/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files that the manager's own thread keeps: its log, and guid2lid. */
#pragma once

#include "sm/sweep/subnet.h"

#include <limits.h>

/* OSM_CACHE_DIR if that is set, else a folder for this port under /var/lib or the user's home. */
void files_default_state_dir(const struct mad_device *device, char path[PATH_MAX]);

/* Remembers the LIDs of the folder's guid2lid or, failing that, of OpenSM's. Only warns. */
void files_read_lids(struct subnet *subnet, const char *state_dir);

/* Writes guid2lid if a LID has changed. Only warns. */
void files_write_lids(struct subnet *subnet, const char *state_dir);

/* Sets the log's level, and opens its file anew. */
void files_open_log(const struct sm_config *config, bool starting);

/* Empties a log that has outgrown log_max_size. */
void files_trim_log(const struct sm_config *config);

/* Writes a file under another name and renames it, so that nobody reads half. Makes the folder. */
int files_replace(const char *folder, const char *name, int (*write)(FILE *, const void *),
		  const void *argument);
