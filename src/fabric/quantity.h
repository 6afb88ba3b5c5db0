/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Numbers as people type them in faults. Each returns 0, or -EINVAL with words that show the form.
 */
#pragma once

#include "base/error.h"

enum {
	QUANTITY_MILLION = 1000000
};

/* A whole number from 0 to `most`. */
int quantity_count(const char *word, uint64_t most, uint64_t *count, struct error *error);

/* "250us", "1.5ms", "2s" or "1min", up to `most_s` seconds. Only 0 may go without a unit. */
int quantity_time(const char *word, uint64_t most_s, uint64_t *time_us, struct error *error);

/* "0.5%" or "20ppm". Only 0 may go without a unit. */
int quantity_rate(const char *word, uint64_t *ppm, struct error *error);
