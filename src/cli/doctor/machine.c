/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the kernel, the limits and the installed packages allow. */
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "cli/locate.h"

#include <errno.h>
#include <glob.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

enum {
	OPEN_FILES_WANTED = 4096,
	MEMLOCK_WANTED = 1 << 30,
};

/* From a child to its parent, which Yama treats as it does two programs that are not related. */
static int try_cross_memory(void)
{
	static char byte;
	struct iovec place = { &byte, 1 };
	pid_t parent = getpid(), child;
	int status = 0;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	child = fork();
	if (!child)
		_exit(process_vm_readv(parent, &place, 1, &place, 1, 0) == 1 ? 0 : errno);
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static int yama_scope(void)
{
	FILE *file = fopen(YAMA_SCOPE, "re");
	int digit = file ? fgetc(file) : EOF;

	if (file)
		fclose(file);
	return digit == EOF ? 0 : digit - '0';
}

enum verdict doctor_cross_memory(struct finding *finding)
{
	int failure = try_cross_memory(), scope = yama_scope();

	if (!failure) {
		doctor_say(finding, "programs can copy to and from each other directly");
		return VERDICT_OK;
	}
	doctor_say(finding,
		   "cross-memory calls are refused (%s), so RDMA reads and writes go through "
		   "shared rings, with more latency",
		   strerror(failure));
	if (scope > 1)
		doctor_advise(finding, "kernel.yama.ptrace_scope is %d; %s", scope,
			      scope == 2 ? "run 'sudo sysctl kernel.yama.ptrace_scope=1'"
					 : "set it to 1 in /etc/sysctl.d, and reboot");
	else
		doctor_advise(finding, "allow process_vm_readv and process_vm_writev; for Docker, "
				       "add --cap-add SYS_PTRACE");
	return VERDICT_WARNING;
}

/* Counts the paths that match, and those of them that this user cannot read and write. */
static size_t count_paths(const char *pattern, size_t *closed)
{
	glob_t found = { 0 };
	size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

	for (size_t i = 0; closed && i < count; i++)
		*closed += access(found.gl_pathv[i], R_OK | W_OK) != 0;
	globfree(&found);
	return count;
}

static size_t count_adapters(void)
{
	return count_paths("/sys/class/infiniband/*", NULL);
}

enum verdict doctor_memlock(struct finding *finding)
{
	bool has_adapters = count_adapters();
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= MEMLOCK_WANTED) {
		doctor_say(finding, "programs may lock at least 1 GiB");
		return VERDICT_OK;
	}
	doctor_say(finding,
		   "programs may lock %ju KiB, which bounds what they can register on a real "
		   "adapter%s",
		   (uintmax_t)limit.rlim_cur >> 10,
		   has_adapters ? "" : "; the software fabric locks nothing");
	doctor_advise(finding, "add '* - memlock unlimited' to /etc/security/limits.conf and log "
			       "in again; for Docker, add --ulimit memlock=-1");
	return has_adapters ? VERDICT_WARNING : VERDICT_NOTE;
}

enum verdict doctor_open_files(struct finding *finding)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	doctor_say(finding, "the daemon may open %ju files, and needs about four for each program",
		   (uintmax_t)limit.rlim_max);
	if (limit.rlim_max >= OPEN_FILES_WANTED)
		return VERDICT_OK;
	doctor_advise(finding,
		      "add '* hard nofile 65536' to /etc/security/limits.conf and log in again");
	return VERDICT_WARNING;
}

enum verdict doctor_loopback(struct finding *finding)
{
	/* Connecting a datagram socket finds a route, and sends nothing. */
	struct sockaddr_in host = { .sin_family = AF_INET,
				    .sin_port = htons(1),
				    .sin_addr.s_addr = htonl(0x7f4d0001) };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool works = fd >= 0 && !connect(fd, (struct sockaddr *)&host, sizeof(host));

	if (works)
		doctor_say(finding, "hosts can have addresses in 127.0.0.0/8");
	else
		doctor_say(finding, "hosts' addresses in 127.0.0.0/8 cannot be reached: %m");
	if (fd >= 0)
		close(fd);
	if (!works)
		doctor_advise(finding, "run 'ip link set lo up'");
	return works ? VERDICT_OK : VERDICT_PROBLEM;
}

enum verdict doctor_hardware(struct finding *finding)
{
	size_t adapters = count_adapters(), closed = 0;
	size_t mad_files = count_paths("/dev/infiniband/umad*", &closed);

	if (!adapters) {
		doctor_say(finding, "there is no real adapter; the software fabric needs none");
		return VERDICT_OK;
	}
	doctor_say(finding, "there %s %zu real adapter%s%s", adapters == 1 ? "is" : "are", adapters,
		   adapters == 1 ? "" : "s",
		   mad_files && !closed ? "" : ", but 'weft sm' cannot open /dev/infiniband/umad*");
	if (!mad_files)
		doctor_advise(finding, "run 'sudo modprobe ib_umad'");
	else if (closed)
		doctor_advise(finding, "run the manager as root, or through its systemd unit");
	return mad_files && !closed ? VERDICT_OK : VERDICT_NOTE;
}

enum verdict doctor_tools(struct finding *finding)
{
	static const char *const tools[][2] = { { "ibv_devinfo", "ibverbs-utils" },
						{ "ibstat", "infiniband-diags" },
						{ "ib_write_bw", "perftest" },
						{ "rping", "rdmacm-utils" } };
	char packages[128] = "", path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		if (!locate_program(tools[i][0], path))
			text_append(packages, sizeof(packages), " %s", tools[i][1]);
	}
	doctor_say(finding, "the stock programs that the manual uses are %s",
		   *packages ? "not all installed" : "installed");
	if (*packages)
		doctor_advise(finding, "run 'sudo apt-get install%s'", packages);
	return *packages ? VERDICT_NOTE : VERDICT_OK;
}
