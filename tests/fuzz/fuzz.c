/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fuzz.h"

#include "base/log.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum {
	INPUT_CPU_MAX_S = 10
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile sig_atomic_t input_cpu_s, in_input;

/* libFuzzer's own limit is on the wall clock, which says little on a loaded machine. */
static void count_second(int number UNUSED)
{
	static const char message[] = "ERROR: one input took too much processor time\n";

	if (in_input && ++input_cpu_s > INPUT_CPU_MAX_S) {
		(void)!write(STDOUT_FILENO, message, sizeof(message) - 1);
		abort();
	}
}

int LLVMFuzzerInitialize(int *argc UNUSED, char ***argv UNUSED)
{
	sigaction(SIGPROF,
		  &(struct sigaction){ .sa_handler = count_second, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 1, 0 }, { 1, 0 } }, NULL);
	fuzz_start();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_cpu_s = 0;
	in_input = true;
	fuzz_one(data, size);
	in_input = false;
	return 0;
}

void fuzz_seed(const void *data, size_t size)
{
	const char *folder = getenv("WEFT_FUZZ_SEEDS");
	static unsigned count;
	char path[PATH_MAX];
	FILE *file;

	if (!folder)
		return;
	snprintf(path, sizeof(path), "%s/seed-%u", folder, count++);
	file = fopen(path, "we");
	check(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

/* Standard error is closed while fuzzing, since the product logs there. */
void fuzz_fail(const char *file, int line, const char *what)
{
	dprintf(STDOUT_FILENO, "ERROR: %s:%d: not true: %s\n", file, line, what);
	abort();
}

bool accepted(int rc, struct error *error)
{
	check(!rc || error->message[0]);
	error->message[0] = '\0';
	return !rc;
}

bool fuzz_text(struct text *text, const void *data, size_t size)
{
	struct error error = { "" };

	return accepted(text_from_bytes(text, "input", data, size, &error), &error);
}

const char *fuzz_file(const void *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	check(pwrite(fd, data, size, 0) == (ssize_t)size && !ftruncate(fd, (off_t)size));
	return path;
}

char *fuzz_string(const void *data, size_t size)
{
	char *string = calloc(1, size + 1);

	check(string);
	return memcpy(string, data, size);
}
