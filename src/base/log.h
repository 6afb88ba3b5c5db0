/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The process's log: stderr, until log_open() names a file. Any thread may log. Control
 * characters in a message are escaped, so text from a file or a peer cannot drive a terminal or
 * forge a line.
 */
#pragma once

#include "base/util.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

/* Appends to `path` from now on, with time stamps. Call it again to follow a rotated file. */
int log_open(const char *path);

/* The default is LOG_LEVEL_INFO. */
void log_set_level(enum log_level level);
bool log_enabled(enum log_level level);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...)	 log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...)	 log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...)	 log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Bounds a message that a peer can trigger. Starts as zeros; one thread owns it. */
struct log_limit {
	uint64_t window_start_ms;
	uint64_t total; /* every occurrence, logged or not */
	unsigned in_window;
};

/* Counts an occurrence and says whether to log it: the first ten of every ten seconds. */
bool log_limit_allows(struct log_limit *limit, uint64_t now_ms);
