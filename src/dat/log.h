/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A line of the registry's log, or of a provider's. Any thread may call. */
#pragma once

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

/* The bits of DAT_DBG_DEST and DAPL_DBG_DEST. With neither, lines go to standard error. */
enum {
	DAT_LOG_TO_STDOUT = 0x1,
	DAT_LOG_TO_SYSLOG = 0x2
};

/* `origin` follows the library's name, except in syslog, which records that for itself. */
PRINTF_LIKE(4, 0)
static inline void dat_log_line(unsigned long destinations, const char *library, const char *origin,
				const char *format, va_list arguments)
{
	FILE *stream = destinations & DAT_LOG_TO_STDOUT ? stdout : stderr;
	char message[1024], escaped[2048];

	vsnprintf(message, sizeof(message), format, arguments);
	text_escape(escaped, sizeof(escaped), message);
	if (destinations & DAT_LOG_TO_SYSLOG)
		syslog(LOG_USER | LOG_WARNING, "%s: %s", library, escaped);
	if (destinations != DAT_LOG_TO_SYSLOG) {
		fprintf(stream, "%s%s: %s\n", library, origin, escaped);
		fflush(stream);
	}
}
