/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/log.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	MESSAGE_MAX = 2048,
	LIMIT_WINDOW_MS = 10000,
	LIMIT_BURST = 10
};

static _Atomic int log_fd = STDERR_FILENO;
static _Atomic int log_level = LOG_LEVEL_INFO;

int log_open(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
	int rc = 0;

	if (fd < 0)
		return -errno;
	if (log_fd == STDERR_FILENO) {
		log_fd = fd;
		return 0;
	}
	/* Keep the number, since another thread may be about to write to it. */
	if (dup3(fd, log_fd, O_CLOEXEC) < 0)
		rc = -errno;
	close(fd);
	return rc;
}

void log_set_level(enum log_level level)
{
	log_level = (int)level;
}

bool log_enabled(enum log_level level)
{
	return (int)level <= log_level;
}

static void format_time(char *out, size_t size)
{
	struct timespec now;
	struct tm local;
	size_t length;

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &local);
	length = strftime(out, size, "%F %T", &local);
	snprintf(out + length, size - length, ".%06ld", now.tv_nsec / 1000);
}

void log_write(enum log_level level, const char *format, ...)
{
	static const char *const tags[] = { "error: ", "warning: ", "", "debug: " };
	char message[MESSAGE_MAX], escaped[MESSAGE_MAX], prefix[48] = "weft:";
	int saved_errno = errno;
	int fd = log_fd;
	va_list args;

	if (!log_enabled(level))
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (fd != STDERR_FILENO)
		format_time(prefix, sizeof(prefix));
	dprintf(fd, "%s %s%s\n", prefix, tags[level],
		text_escape(escaped, sizeof(escaped), message));
	errno = saved_errno;
}

bool log_limit_allows(struct log_limit *limit, uint64_t now_ms)
{
	limit->total++;
	if (now_ms - limit->window_start_ms >= LIMIT_WINDOW_MS) {
		limit->window_start_ms = now_ms;
		limit->in_window = 0;
	}
	if (limit->in_window == LIMIT_BURST)
		return false;
	limit->in_window++;
	return true;
}
