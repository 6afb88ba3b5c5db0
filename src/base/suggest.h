/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the names nearest to a mistyped one. */
#pragma once

#include "base/util.h"

enum {
	SUGGEST_MAX = 3
};

/* Set `typed` and zero the rest. The names offered must outlive it. */
struct suggest {
	const char *typed;
	const char *names[SUGGEST_MAX]; /* nearest first */
	unsigned distances[SUGGEST_MAX];
	unsigned count;
};

void suggest_offer(struct suggest *suggest, const char *name);

/* Writes "a", "a or b" or "a, b or c" to `out`, and returns `out`. */
const char *suggest_format(const struct suggest *suggest, char *out, size_t size);
