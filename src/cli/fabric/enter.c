/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fabric/enter.h"

#include "base/log.h"
#include "cli/cli.h"
#include "cli/fabric/child.h"
#include "cli/fabric/client.h"
#include "cli/locate.h"
#include "fabric/shared/protocol.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENV_CACHE "OSM_CACHE_DIR"

/* Adds to a list of items between colons, unless the item is there. */
static void add_to_list(const char *variable, const char *item, bool first)
{
	const char *old = getenv(variable);
	char *joined;

	if (!old || !*old) {
		setenv(variable, item, true);
		return;
	}
	for (const char *at = old; (at = strstr(at, item)); at++) {
		if ((at == old || at[-1] == ':') && strchr(":", at[strlen(item)]))
			return;
	}
	if (asprintf(&joined, "%s:%s", first ? item : old, first ? old : item) < 0)
		return;
	setenv(variable, joined, true);
	free(joined);
}

static void remove_preload(void)
{
	char *old = strdup(getenv("LD_PRELOAD") ?: ""), *rest = old;

	unsetenv("LD_PRELOAD");
	for (char *item; (item = strsep(&rest, ": "));) {
		if (*item && !strstr(item, LOCATE_LIBRARY_NAME))
			add_to_list("LD_PRELOAD", item, false);
	}
	free(old);
}

/* One that an outer `weft run` chose is another host's. */
static void forget_cache(void)
{
	const char *guid = getenv(FABRIC_ENV_HOST), *cache = getenv(ENV_CACHE);
	const char *ending = cache ? strstr(cache, "/" FOLDER_MANAGER_CACHE "/0x") : NULL;

	if (cache && (!*cache || (guid && ending && strcmp(strrchr(cache, '/') + 1, guid) == 0)))
		unsetenv(ENV_CACHE);
}

bool enter_leave_host(void)
{
	if (!getenv(FABRIC_ENV_HOST))
		return false;
	forget_cache();
	unsetenv(FABRIC_ENV_HOST);
	remove_preload();
	return true;
}

int enter_restart(int argc, char **argv)
{
	char own[PATH_MAX], **words = calloc((size_t)argc + 2, sizeof(*words));

	if (words && !locate_self(own, NULL)) {
		words[0] = own;
		memcpy(words + 1, argv, (size_t)argc * sizeof(*words));
		execv(own, words);
	}
	free(words);
	return cli_fail("cannot start weft again, outside 'weft run': %m");
}

static int add_preload(struct error *error)
{
	char library[PATH_MAX];
	int rc = locate_part(LOCATE_LIBRARY, library, error);

	if (rc)
		return rc;
	if (strpbrk(library, ":;"))
		return error_set(error, -EINVAL,
				 "the dynamic loader cannot preload %s, whose path has a colon or "
				 "a semicolon; install Weft elsewhere",
				 library);
	remove_preload();
	/* LD_PRELOAD is also split at spaces, and the search path is not. */
	if (strchr(library, ' ')) {
		add_to_list("LD_LIBRARY_PATH", dirname(library), false);
		add_to_list("LD_PRELOAD", LOCATE_LIBRARY_NAME, false);
	} else {
		add_to_list("LD_PRELOAD", library, false);
	}
	/* AddressSanitizer otherwise refuses to start behind a preloaded library. */
	add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", true);
	return 0;
}

static int set_host(const char *name, struct error *error)
{
	json_t *request = json_pack("{ss so*}", "command", "enter", "name",
				    name ? cli_json_text(name) : NULL);
	const char *guid, *host_name, *cache;
	char path[2 * PATH_MAX];
	struct client client;
	json_t *host = NULL;
	int rc = -EPROTO;

	if (!client_open(&client, error))
		host = client_call(&client, json_incref(request), NULL, error);
	if (host &&
	    !json_unpack(host, "{ss ss ss}", "name", &host_name, "guid", &guid, "cache", &cache)) {
		/* Managers on different hosts, or fabrics, must not share their state. */
		forget_cache();
		snprintf(path, sizeof(path), "%s/%s", client.folder.path, cache);
		setenv(ENV_CACHE, path, false);
		setenv(FABRIC_ENV_DIR, client.folder.path, true);
		setenv(FABRIC_ENV_HOST, guid, true);
		if (getenv("HOSTNAME"))
			setenv("HOSTNAME", host_name, true);
		rc = 0;
	}
	client_close(&client);
	json_decref(host);
	json_decref(request);
	return rc;
}

/* Why the loader will not preload our library into the file, or NULL if it will. */
static const char *why_unreachable(int fd)
{
	struct stat status;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || fstat(fd, &status))
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit program";
	if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	    ((status.st_mode & S_ISGID) && status.st_gid != getgid()))
		return "changes its user or group when it starts";
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header.e_phoff + i * header.e_phentsize)) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return NULL;
	}
	return "is statically linked";
}

static void warn_if_unreachable(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const char *reason;

	if (fd < 0)
		return;
	reason = why_unreachable(fd);
	if (reason)
		log_warning("%s %s, so it will not see the fabric's adapters; only dynamically "
			    "linked 64-bit programs do",
			    path, reason);
	close(fd);
}

int enter_host(const char *host, char **argv)
{
	char path[PATH_MAX];
	struct error error;

	if (set_host(host, &error) || add_preload(&error))
		return cli_fail("%s", error.message);
	if (!locate_program(argv[0], path)) {
		cli_fail("cannot run %s: there is no such program on the PATH", argv[0]);
		return CHILD_NOT_FOUND;
	}
	warn_if_unreachable(path);
	child_exec(path, argv);
}
