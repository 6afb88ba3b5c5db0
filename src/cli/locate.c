/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/locate.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int locate_self(char path[PATH_MAX], struct error *error)
{
	return realpath("/proc/self/exe", path)
		       ? 0
		       : error_set(error, -errno, "cannot find the weft command's own file: %m");
}

/* Beside the command, so that an installed tree can be moved. */
int locate_part(enum locate_part part, char found[PATH_MAX], struct error *error)
{
	/* Under the installed lib/, and under the build's src/. */
	static const char *const paths[][2] = {
		[LOCATE_LIBRARY] = { "weft/" LOCATE_LIBRARY_NAME, "hca/" LOCATE_LIBRARY_NAME },
		[LOCATE_RELAY] = { "weft/weft-relay", "fabric/relay/weft-relay" },
		[LOCATE_DAT_REGISTRY] = { "libdat2.so.2", "dat/libdat2.so.2" },
	};
	const char *installed = paths[part][0], *built = paths[part][1];
	const char *const places[][2] = { { "../" WEFT_LIBDIR, installed },
					  { "..", built },
					  { WEFT_LIBDIR, installed } };
	char own[PATH_MAX], path[2 * PATH_MAX];
	int rc = locate_self(own, error);

	if (rc)
		return rc;
	dirname(own);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/%s", *places[i][0] == '/' ? "" : own,
			 places[i][0], places[i][1]);
		if (realpath(path, found))
			return 0;
	}
	return error_set(error, -ENOENT, "%s/%s/%s is missing; install Weft again", own,
			 places[0][0], installed);
}

/* Debian keeps the diagnostics off an ordinary user's path, so /usr/sbin is tried last. */
bool locate_program(const char *name, char path[PATH_MAX])
{
	char *folders, *rest;
	struct stat status;
	bool found = false;

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
	if (asprintf(&folders, "%s:/usr/sbin:/sbin", getenv("PATH") ?: "/usr/bin:/bin") < 0)
		return false;
	rest = folders;
	for (char *folder; !found && (folder = strsep(&rest, ":"));)
		found = snprintf(path, PATH_MAX, "%s/%s", *folder ? folder : ".", name) <
				PATH_MAX &&
			!access(path, X_OK) && !stat(path, &status) && S_ISREG(status.st_mode);
	free(folders);
	return found;
}
