/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which paths belong to the emulated kernel, and where their files really are: in a tree that the
 * daemon keeps for each host. Nothing here allocates or changes errno.
 */
#pragma once

#include "hca/file.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
	HCA_PATH_MAX = 1024
};

struct hca_path {
	size_t root_length; /* of the tree's own path at the start of `real`; 0 if not ours */
	char real[HCA_PATH_MAX];
};

/* What to give the kernel in place of `path`, which is relative to `directory` as in openat(). */
const char *hca_path_redirect(struct hca_path *redirected, int directory, const char *path);

/* The reverse, in place, for a path that libc made from `redirected`. Others stay as they are. */
void hca_path_restore(const struct hca_path *redirected, char *real);

struct hca_device {
	hca_opener *open;
	unsigned number;
	dev_t id;
};

/* Whether a redirected path names a device file. The tree says whether that device exists. */
bool hca_path_device(const struct hca_path *redirected, struct hca_device *device);
