/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/control/files.h"

#include "base/mkdirs.h"
#include "sm/policy/guid_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPENSM_LID_FILE "/var/cache/opensm/guid2lid"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

void files_default_state_dir(const struct mad_device *device, char path[PATH_MAX])
{
	const char *base = variable("XDG_STATE_HOME"), *below = "";

	if (variable("OSM_CACHE_DIR")) {
		snprintf(path, PATH_MAX, "%s", variable("OSM_CACHE_DIR"));
		return;
	}
	if (!geteuid() || (!base && !variable("HOME"))) {
		base = "/var/lib";
	} else if (!base) {
		base = variable("HOME");
		below = "/.local/state";
	}
	snprintf(path, PATH_MAX, "%s%s/weft/0x%016" PRIx64, base, below, device->guid);
}

int files_replace(const char *folder, const char *name, int (*write)(FILE *, const void *),
		  const void *argument)
{
	char path[PATH_MAX], draft[PATH_MAX + sizeof(".new")];
	FILE *out;
	int rc;

	mkdirs(AT_FDCWD, folder, 0755);
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	snprintf(draft, sizeof(draft), "%s.new", path);
	unlink(draft);
	out = fopen(draft, "wxe");
	if (!out)
		return -errno;
	rc = write(out, argument);
	if (!rc && (fflush(out) || ferror(out)))
		rc = errno ? -errno : -EIO;
	if (fclose(out) && !rc)
		rc = -errno;
	if (!rc && rename(draft, path))
		rc = -errno;
	if (rc)
		unlink(draft);
	return rc;
}

static int remember(void *pool, uint64_t guid, uint16_t lid, uint8_t lmc)
{
	return lid_pool_remember(pool, guid, lid, lmc);
}

void files_read_lids(struct subnet *subnet, const char *state_dir)
{
	char own[PATH_MAX];
	const char *path = own;
	struct error error;
	struct text text;
	int rc;

	snprintf(own, sizeof(own), "%s/guid2lid", state_dir);
	if (access(own, F_OK) && !variable("OSM_CACHE_DIR"))
		path = OPENSM_LID_FILE;
	if (access(path, F_OK))
		return;
	rc = text_open(&text, path, &error);
	if (!rc) {
		rc = sm_guid2lid_parse(&text, remember, &subnet->lids, &error);
		text_close(&text);
	}
	subnet->lids.unsaved = path != own;
	/* The subnet matters more than its old LIDs, but the operator's file must not be lost. */
	subnet->lids.file_is_damaged = rc && path == own;
	if (rc)
		log_warning("%s; the rest of that file is not used, and it is left as it is",
			    error.message);
}

static int write_lids(FILE *out, const void *argument)
{
	const struct lid_pool *pool = argument;

	for (unsigned lid = 1; lid <= IB_LID_UNICAST_MAX; lid++) {
		unsigned first = lid;

		if (!pool->owner[lid])
			continue;
		while (lid < IB_LID_UNICAST_MAX && pool->owner[lid + 1] == pool->owner[first])
			lid++;
		fprintf(out, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n", pool->owner[first], first, lid);
	}
	return 0;
}

void files_write_lids(struct subnet *subnet, const char *state_dir)
{
	int rc;

	if (!subnet->lids.unsaved || subnet->lids.file_is_damaged)
		return;
	subnet->lids.unsaved = false;
	rc = files_replace(state_dir, "guid2lid", write_lids, &subnet->lids);
	if (rc)
		log_warning("cannot write %s/guid2lid: %s", state_dir, strerror(-rc));
}

static bool logs_to_file(const struct sm_config *config)
{
	return config->log_file && strcmp(config->log_file, "-") != 0 &&
	       strcmp(config->log_file, "stdout") != 0 && strcmp(config->log_file, "stderr") != 0;
}

static void empty_log(const struct sm_config *config)
{
	if (truncate(config->log_file, 0) && errno != ENOENT && errno != EINVAL)
		log_warning("cannot empty the log %s: %s", config->log_file, strerror(errno));
}

void files_open_log(const struct sm_config *config, bool starting)
{
	int rc;

	log_set_level(config->log_flags & SM_LOG_DEBUG	? LOG_LEVEL_DEBUG
		      : config->log_flags & SM_LOG_INFO ? LOG_LEVEL_INFO
							: LOG_LEVEL_WARNING);
	if (!logs_to_file(config))
		return;
	if (starting && !config->accum_log_file)
		empty_log(config);
	rc = log_open(config->log_file);
	if (rc)
		log_warning("cannot write to %s (%s), so the log stays where it is",
			    config->log_file, strerror(-rc));
}

void files_trim_log(const struct sm_config *config)
{
	struct stat status;

	if (config->log_max_size && logs_to_file(config) && !stat(config->log_file, &status) &&
	    status.st_size >> 20 >= config->log_max_size)
		empty_log(config);
}
