/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/log.h"

#include "dat/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Atomic uint32_t dapl_log_types = DAPL_LOG_ERROR | DAPL_LOG_WARNING, dapl_log_destinations;

void dapl_log_write(const char *format, ...)
{
	char host[65] = "", origin[sizeof(host) + 16];
	int saved_errno = errno;
	va_list arguments;

	/* The lines of a whole parallel job end up in one file. */
	gethostname(host, sizeof(host) - 1);
	snprintf(origin, sizeof(origin), " %s:%d", host, getpid());
	errno = saved_errno; /* for %m */
	va_start(arguments, format);
	dat_log_line(dapl_log_destinations, "dapl", origin, format, arguments);
	va_end(arguments);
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
