/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#define ERROR_DEFINITIONS
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

int error_set(struct error *error, int rc, const char *format, ...)
{
	va_list args;

	if (!error)
		return rc;
	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	return rc;
}

int error_at(struct error *error, int rc, const char *file, unsigned line, const char *format, ...)
{
	char cause[sizeof(error->message)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (line)
		return error_set(error, rc, "%s:%u: %s", file, line, cause);
	return error_set(error, rc, "%s: %s", file, cause);
}
