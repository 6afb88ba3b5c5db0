/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds a console by the address file that it keeps locked; declared in client.h. */
#include "cli/console/client.h"

#include "console/console.h"
#include "fabric/folder.h"
#include "fabric/shared/protocol.h"
#include "sm/control/files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum {
	TIMEOUT_S = 20
};

static bool try_folder(struct console_client *client, const char *folder, const char *below)
{
	char path[PATH_MAX];
	bool served;
	FILE *file;

	if ((size_t)snprintf(path, sizeof(path), "%s/%s%s" CONSOLE_ADDRESS_FILE, folder, below,
			     *below ? "/" : "") >= sizeof(path))
		return false;
	file = fopen(path, "re");
	if (!file)
		return false;
	served = flock(fileno(file), LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK &&
		 fscanf(file, "%255s", client->url) == 1 &&
		 !strncmp(client->url, "http://", strlen("http://"));
	fclose(file);
	*strrchr(path, '/') = '\0';
	if (served && (size_t)snprintf(client->token_file, PATH_MAX, "%s/" CONSOLE_TOKEN_FILE,
				       path) >= PATH_MAX)
		return false;
	return served;
}

/* Each manager has a folder of its own, named by a GUID. */
static bool try_managers(struct console_client *client, const char *parent)
{
	struct dirent **entries;
	int count = scandir(parent, &entries, NULL, alphasort);
	bool found = false;

	for (int i = 0; i < count; i++) {
		found = found || (!strncmp(entries[i]->d_name, "0x", 2) &&
				  try_folder(client, parent, entries[i]->d_name));
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return found;
}

static bool search(struct console_client *client)
{
	const char *cache = getenv("OSM_CACHE_DIR");
	char path[PATH_MAX + sizeof(FOLDER_MANAGER_CACHE)];
	struct folder folder;
	bool found = false;

	if (!folder_open(&folder, NULL)) {
		snprintf(path, sizeof(path), "%s/" FOLDER_MANAGER_CACHE, folder.path);
		found = try_folder(client, folder.path, FOLDER_CONSOLE) ||
			try_managers(client, path);
	}
	folder_close(&folder);
	if (found || (cache && *cache))
		return found || try_folder(client, cache, "");
	/* Whoever names a fabric does not mean the machine's own subnet. */
	if (*(getenv(FABRIC_ENV_DIR) ?: ""))
		return false;
	files_default_state_dir(&(struct mad_device){ 0 }, path);
	*strrchr(path, '/') = '\0';
	return try_managers(client, path) || try_managers(client, "/var/lib/weft");
}

int console_client_find(struct console_client *client, struct error *error)
{
	const char *named = getenv("WEFT_CONSOLE") ?: "",
		   *token_file = getenv("WEFT_TOKEN_FILE") ?: "";

	*client = (struct console_client){ .timeout_s = TIMEOUT_S };
	if (!strncmp(named, "http://", strlen("http://")))
		snprintf(client->url, sizeof(client->url), "%s", named);
	else if (strstr(named, "://"))
		return error_set(error, -EINVAL,
				 "WEFT_CONSOLE takes an http:// address or a folder, not '%.100s'",
				 named);
	else if (*named && !try_folder(client, named, ""))
		return error_set(error, -EINVAL,
				 "no console is served from %s, which WEFT_CONSOLE names", named);
	else if (!*named && !search(client))
		return error_set(
			error, -ENOENT,
			"no console is running; 'weft up' and 'weft sm --http PORT' start one, "
			"and WEFT_CONSOLE names one elsewhere");
	if (*token_file)
		snprintf(client->token_file, sizeof(client->token_file), "%s", token_file);
	return 0;
}
