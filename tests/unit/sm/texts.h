/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Files in memory, whole or damaged. */
#pragma once

#include "base/random.h"
#include "base/text.h"
#include "harness/unit.h"

static inline struct text text_of(const char *string)
{
	struct text text;

	assert_int_equal(text_from_bytes(&text, "file", string, strlen(string), NULL), 0);
	return text;
}

/* A copy of `sample`, perhaps cut short, with a few characters replaced by others of it. */
static inline const char *damaged(const char *sample, uint64_t *seed)
{
	static char copy[4096];
	size_t length = strlen(sample);

	assert_true(length < sizeof(copy));
	memcpy(copy, sample, length + 1);
	for (uint64_t count = 1 + random_below(seed, 4); count; count--)
		copy[random_below(seed, length)] = sample[random_below(seed, length + 1)];
	return copy;
}
