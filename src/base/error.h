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
