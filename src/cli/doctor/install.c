/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether Weft's own parts, its state and a trial fabric are in order. */
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "cli/fabric/client.h"
#include "cli/locate.h"
#include "fabric/shared/protocol.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	NO_PROVIDER = 3, /* the trial's exit status */
	NO_VERBS = 4,
};

static bool is_intact(enum locate_part part, char path[PATH_MAX], struct finding *finding)
{
	char magic[SELFMAG] = "";
	bool intact;
	int fd;

	if (locate_part(part, path, &finding->text))
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	intact = fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG &&
		 !memcmp(magic, ELFMAG, SELFMAG) && (part != LOCATE_RELAY || !access(path, X_OK));
	if (fd >= 0)
		close(fd);
	if (!intact)
		doctor_say(finding, "%s is damaged, or closed to this user", path);
	return intact;
}

enum verdict doctor_parts(struct finding *finding)
{
	char path[PATH_MAX];

	if (!is_intact(LOCATE_RELAY, path, finding) || !is_intact(LOCATE_LIBRARY, path, finding)) {
		doctor_advise(finding, "run 'make install' again, or reinstall the package");
		return VERDICT_PROBLEM;
	}
	doctor_say(finding, "version " WEFT_VERSION ", with %s", path);
	return VERDICT_OK;
}

static enum verdict judge_running(struct client *client, struct finding *finding)
{
	json_t *status;

	setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 3 },
		   sizeof(struct timeval));
	status = client_call(client, json_pack("{ss}", "command", "status"), NULL, NULL);
	json_decref(status);
	doctor_say(finding, "a fabric is running in %s%s", client->folder.path,
		   status ? "" : ", but does not answer");
	if (!status)
		doctor_advise(finding, "'weft status' says more, and 'weft down' ends it");
	return status ? VERDICT_OK : VERDICT_PROBLEM;
}

/* Tries the nearest folder that exists, since its mode says nothing of root or of its file system.
 */
static bool can_make(const char *folder)
{
	char above[PATH_MAX], trial[PATH_MAX + 32], *nearest = above;

	snprintf(above, sizeof(above), "%s", folder);
	while (access(nearest, F_OK) && errno == ENOENT && strlen(nearest) > 1)
		nearest = dirname(nearest);
	snprintf(trial, sizeof(trial), "%s/weft-doctor-XXXXXX", nearest);
	return mkdtemp(trial) && !rmdir(trial);
}

enum verdict doctor_state(struct finding *finding)
{
	struct client client;
	int rc = client_open(&client, &finding->text);
	enum verdict verdict = VERDICT_OK;

	if (!rc) {
		verdict = judge_running(&client, finding);
	} else if (rc != -ENOENT) {
		doctor_advise(finding, "set WEFT_DIR to a new folder of your own");
		verdict = VERDICT_PROBLEM;
	} else if (client.folder.fd >= 0 && folder_is_stale(&client.folder)) {
		doctor_say(finding, "a fabric that was killed has left stale state in %s",
			   client.folder.path);
		doctor_advise(finding, "'weft log' still reads its log; 'weft down' or the next "
				       "'weft up' clears it");
		verdict = VERDICT_WARNING;
	} else if (!can_make(client.folder.path)) {
		doctor_say(finding, "a fabric could not keep its state in %s: %m",
			   client.folder.path);
		doctor_advise(finding, "set WEFT_DIR to a new folder of your own");
		verdict = VERDICT_PROBLEM;
	} else {
		doctor_say(finding, "no fabric is running in %s, and nothing is left there",
			   client.folder.path);
	}
	client_close(&client);
	return verdict;
}

int doctor_try_adapter(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
	struct ibv_cq *cq = context ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;
	int status = !devices || !devices[0] ? NO_PROVIDER : cq ? 0 : NO_VERBS;

	if (cq)
		ibv_destroy_cq(cq);
	if (context)
		ibv_close_device(context);
	if (devices)
		ibv_free_device_list(devices);
	return status;
}

/* Returns the exit status, with the first line that it printed in `said`. */
static int run_trial(char *own, const char *folder, char *said, size_t size)
{
	FILE *output = tmpfile();
	pid_t child = output ? fork() : -1;
	int status = -1;

	if (!child) {
		setenv(FABRIC_ENV_DIR, folder, true);
		setenv(DOCTOR_ENV_TRIAL, "1", true);
		unsetenv("OSM_CACHE_DIR");
		dup2(fileno(output), STDERR_FILENO);
		execv(own, (char *[]){ own, "up", "pair", "--", own, "doctor", NULL });
		_exit(1);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		snprintf(said, size, "%m");
	else if (fseek(output, 0, SEEK_SET) || !fgets(said, (int)size, output))
		snprintf(said, size, "it ended with status %d and no message; is memory short?",
			 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	if (output)
		fclose(output);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

enum verdict doctor_trial(struct finding *finding)
{
	const char *temporary = getenv("TMPDIR");
	char own[PATH_MAX], folder[PATH_MAX], said[384];
	int status;

	snprintf(folder, sizeof(folder), "%s/weft-doctor-XXXXXX",
		 temporary && *temporary ? temporary : "/tmp");
	if (locate_self(own, NULL) || !mkdtemp(folder)) {
		doctor_say(finding, "cannot make %s, to try a fabric in: %m", folder);
		doctor_advise(finding, "set TMPDIR to a folder that you can write to");
		return VERDICT_PROBLEM;
	}
	status = run_trial(own, folder, said, sizeof(said));
	rmdir(folder);
	if (!status) {
		doctor_say(finding, "a trial fabric came up, and libibverbs opened its adapter");
		return VERDICT_OK;
	}
	if (status == NO_PROVIDER) {
		doctor_say(finding, "libibverbs does not see the fabric's adapters, since its rxe "
				    "provider is missing");
		doctor_advise(finding, "run 'sudo apt-get install --reinstall ibverbs-providers'");
	} else {
		doctor_say(finding, "a trial fabric failed: %s", text_trim(said));
		doctor_advise(finding, "put the other problems right; 'weft up pair -- "
				       "ibv_devinfo' then says more");
	}
	return VERDICT_PROBLEM;
}
