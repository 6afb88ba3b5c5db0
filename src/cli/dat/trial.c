/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/dat/trial.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	TIMEOUT_S = 20
};

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static void describe_address(const struct sockaddr *address, const char *manager, char *out,
			     size_t size)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)address;

	if (address->sa_family == AF_INET)
		inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, out, size);
	else if (!strcasecmp(manager, "cma"))
		inet_ntop(AF_INET6, &in6->sin6_addr, out, size);
	else
		snprintf(out, size, "LID %#x", ntohs(in6->sin6_port));
}

static const char *attribute(const DAT_PROVIDER_ATTR *provider, const char *name)
{
	for (DAT_COUNT index = 0; index < provider->num_provider_specific_attr; index++)
		if (!strcmp(provider->provider_specific_attr[index].name, name))
			return provider->provider_specific_attr[index].value;
	return "";
}

static void describe(void *library, DAT_IA_HANDLE ia, struct dat_trial *trial)
{
	DAT_PROVIDER_ATTR provider;
	DAT_IA_ATTR attr;

	if (FIND(library, dat_ia_query)(ia, NULL, DAT_IA_FIELD_ALL, &attr, DAT_PROVIDER_FIELD_ALL,
					&provider))
		return;
	snprintf(trial->device, sizeof(trial->device), "%s", attr.adapter_name);
	snprintf(trial->port_state, sizeof(trial->port_state), "%s",
		 attribute(&provider, "DAT_IB_PORT_STATUS"));
	describe_address(attr.ia_address_ptr, attribute(&provider, "DAT_IB_PROVIDER_NAME"),
			 trial->address, sizeof(trial->address));
}

static void try_in_child(const char *registry, const DAT_PROVIDER_INFO *info, int log,
			 struct dat_trial *trial)
{
	void *library = dlopen(registry, RTLD_NOW | RTLD_GLOBAL);
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	const char *type, *subtype;
	DAT_RETURN status;
	DAT_IA_HANDLE ia;
	DAT_COUNT count;

	alarm(TIMEOUT_S);
	if (!library) {
		snprintf(trial->reason, sizeof(trial->reason), "%s", dlerror());
		return;
	}
	/* This reads the file, whose bad lines are not this entry's concern. */
	setenv("DAT_DBG_TYPE", "0", 1);
	FIND(library, dat_registry_list_providers)(0, &count, NULL);
	unsetenv("DAT_DBG_TYPE");
	unsetenv("DAT_DBG_DEST");
	unsetenv("DAPL_DBG_TYPE");
	unsetenv("DAPL_DBG_DEST");
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	status = FIND(library, dat_ia_openv)((DAT_NAME_PTR)info->ia_name, 1, &async_evd, &ia,
					     info->dapl_version_major, info->dapl_version_minor,
					     info->is_thread_safe);
	fflush(stdout);
	if (status) {
		FIND(library, dat_strerror)(status, &type, &subtype);
		snprintf(trial->reason, sizeof(trial->reason), "%s%s%s", type, *subtype ? ", " : "",
			 subtype);
		return;
	}
	describe(library, ia, trial);
	trial->opens = true;
	FIND(library, dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG);
}

/* The last line of the log, from after the entry's name if that is in it. */
static void take_last_words(int log, const char *name, struct dat_trial *trial)
{
	char text[4096], mark[DAT_NAME_MAX_LENGTH + 8], *line, *found;
	ssize_t size = pread(log, text, sizeof(text) - 1, 0);

	text[MAX(size, 0)] = '\0';
	line = text_trim(text);
	if ((found = strrchr(line, '\n')))
		line = text_trim(found);
	snprintf(mark, sizeof(mark), ": %s: ", name);
	if ((found = strstr(line, mark)))
		line = found + strlen(mark);
	if (*line)
		snprintf(trial->reason, sizeof(trial->reason), "%.1000s", line);
}

void dat_trial_run(const char *registry, const DAT_PROVIDER_INFO *info, struct dat_trial *trial)
{
	struct dat_trial *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int log = memfd_create("log", MFD_CLOEXEC), status = 0;
	pid_t child;

	*trial = (struct dat_trial){ 0 };
	fflush(NULL);
	child = shared == MAP_FAILED || log < 0 ? -1 : fork();
	if (!child) {
		try_in_child(registry, info, log, shared);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		snprintf(trial->reason, sizeof(trial->reason), "cannot start a process: %m");
	else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		snprintf(trial->reason, sizeof(trial->reason), "the provider hung for %d s",
			 TIMEOUT_S);
	else if (WIFSIGNALED(status))
		snprintf(trial->reason, sizeof(trial->reason), "the provider crashed: %s",
			 strsignal(WTERMSIG(status)));
	else if (!(*trial = *shared).opens)
		take_last_words(log, info->ia_name, trial);
	if (log >= 0)
		close(log);
	if (shared != MAP_FAILED)
		munmap(shared, sizeof(*shared));
}

static bool load_in_child(const char *registry, const char *library, struct error *error)
{
	char beside[2 * PATH_MAX];

	alarm(TIMEOUT_S);
	snprintf(beside, sizeof(beside), "%.*s/%s", (int)(strrchr(registry, '/') - registry),
		 registry, library);
	if (dlopen(registry, RTLD_NOW | RTLD_GLOBAL) &&
	    dlopen(*library == '/' || access(beside, F_OK) ? library : beside, RTLD_NOW))
		return true;
	error_set(error, 0, "%s", dlerror());
	return false;
}

bool dat_trial_loads(const char *registry, const char *library, struct error *error)
{
	struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared == MAP_FAILED ? -1 : fork();
	int status = -1;

	if (!child)
		_exit(!load_in_child(registry, library, shared));
	if (child < 0 || waitpid(child, &status, 0) < 0)
		error_set(error, 0, "cannot start a process: %m");
	else if (WIFSIGNALED(status))
		error_set(error, 0, "%s crashes or hangs when it is loaded", library);
	else if (status)
		*error = *shared;
	if (shared != MAP_FAILED)
		munmap(shared, sizeof(*shared));
	return !status;
}
