/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/log.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

enum {
	TO_STDOUT = 0x1,
	TO_SYSLOG = 0x2
};

_Atomic uint32_t dapl_log_types = DAPL_LOG_ERROR | DAPL_LOG_WARNING, dapl_log_destinations;

void dapl_log_write(const char *format, ...)
{
	char message[1024], escaped[2048], host[65] = "";
	uint32_t destinations = dapl_log_destinations;
	FILE *stream = destinations & TO_STDOUT ? stdout : stderr;
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	text_escape(escaped, sizeof(escaped), message);
	if (destinations & TO_SYSLOG)
		syslog(LOG_USER | LOG_WARNING, "dapl: %s", escaped);
	if (destinations != TO_SYSLOG) {
		/* The lines of a whole parallel job end up in one file. */
		gethostname(host, sizeof(host) - 1);
		fprintf(stream, "dapl %s:%d: %s\n", host, getpid(), escaped);
		fflush(stream);
	}
	errno = saved_errno;
}

static uint64_t kibibytes(const char *meminfo, const char *label)
{
	const char *found = strstr(meminfo, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

void dapl_log_low_memory(unsigned percent)
{
	FILE *file = dapl_log_types & DAPL_LOG_LOW_MEMORY ? fopen("/proc/meminfo", "re") : NULL;
	uint64_t total, available;
	char text[512];

	if (!file)
		return;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	total = kibibytes(text, "MemTotal:");
	available = kibibytes(text, "MemAvailable:");
	if (available * 100 < total * percent)
		dapl_log_write("memory is low: %llu of %llu MiB is available, which is under %u%%",
			       (unsigned long long)available / 1024,
			       (unsigned long long)total / 1024, percent);
}
