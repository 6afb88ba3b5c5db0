/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/mkdirs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int make_one(int at, const char *path, mode_t mode)
{
	int rc = mkdirat(at, path, mode) ? -errno : 0;

	/* Some file systems refuse the permission before they look for the name. */
	return rc == -EEXIST || (rc && !faccessat(at, path, F_OK, 0)) ? 0 : rc;
}

int mkdirs_above(int at, const char *path, mode_t mode)
{
	char above[PATH_MAX];
	int rc = 0;

	if ((size_t)snprintf(above, sizeof(above), "%s", path) >= sizeof(above))
		return -ENAMETOOLONG;
	for (char *slash = above; !rc && *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		rc = make_one(at, above, mode);
		*slash = '/';
	}
	return rc;
}

int mkdirs(int at, const char *path, mode_t mode)
{
	int rc = make_one(at, path, mode);

	return rc == -ENOENT ? mkdirs_above(at, path, mode) ?: make_one(at, path, mode) : rc;
}
