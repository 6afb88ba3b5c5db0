/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The words that go with a negative errno, for failures that a person must act on. */
#pragma once

#include "base/util.h"

struct error {
	char message[512];
};

/* Both return `rc`, so that a caller can `return error_set(...)`. `error` may be NULL. */
int error_set(struct error *error, int rc, const char *format, ...) PRINTF_LIKE(3, 4);

/* Starts the message with "FILE:LINE: ", or with "FILE: " if `line` is 0. */
int error_at(struct error *error, int rc, const char *file, unsigned line, const char *format, ...)
	PRINTF_LIKE(5, 6);

/* The static analyzer sees one file at a time, and would follow paths on which these return 0. */
#if defined(__clang_analyzer__) && !defined(ERROR_DEFINITIONS)
#define error_set(...) (error_set(__VA_ARGS__) ?: -1)
#define error_at(...)  (error_at(__VA_ARGS__) ?: -1)
#endif
