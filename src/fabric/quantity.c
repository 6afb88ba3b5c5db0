/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/quantity.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *name;
	double size;
};

int quantity_count(const char *word, uint64_t most, uint64_t *count, struct error *error)
{
	errno = 0;
	*count = strtoull(word, NULL, 10);
	if (!*word || word[strspn(word, "0123456789")] || errno || *count > most)
		return error_set(error, -EINVAL, "'%s' is not a whole number from 0 to %" PRIu64,
				 word, most);
	return 0;
}

/* Negative if the word is not a decimal number and then one of the units. */
static double read_scaled(const char *word, const struct unit *units)
{
	size_t length = strspn(word, "0123456789.");
	char *end;
	double number = strtod(word, &end);

	if (!length || end != word + length)
		return -1;
	for (; units->name; units++) {
		if (strcasecmp(end, units->name) == 0)
			return number * units->size;
	}
	return !*end && number == 0 ? 0 : -1;
}

int quantity_time(const char *word, uint64_t most_s, uint64_t *time_us, struct error *error)
{
	static const struct unit units[] = { { "us", 1 },  { "\u00b5s", 1 }, { "ms", 1e3 },
					     { "s", 1e6 }, { "min", 60e6 },  { 0 } };
	double value = read_scaled(word, units);

	if (value < 0)
		return error_set(error, -EINVAL,
				 "'%s' is not a time; write it like 250us, 1.5ms, 2s or 1min",
				 word);
	if ((value > 0 && value < 1) || value > (double)most_s * 1e6)
		return error_set(error, -EINVAL, "'%s' is not between 1us and %" PRIu64 "s", word,
				 most_s);
	*time_us = (uint64_t)(value + 0.5); /* NOLINT(bugprone-incorrect-roundings): not negative */
	return 0;
}

int quantity_rate(const char *word, uint64_t *ppm, struct error *error)
{
	static const struct unit units[] = { { "%", 1e4 }, { "ppm", 1 }, { 0 } };
	double value = read_scaled(word, units);

	if (value < 0)
		return error_set(error, -EINVAL, "'%s' is not a rate; write it like 0.5%% or 20ppm",
				 word);
	if ((value > 0 && value < 1) || value > QUANTITY_MILLION)
		return error_set(error, -EINVAL, "'%s' is not between 1ppm and 100%%", word);
	*ppm = (uint64_t)(value + 0.5); /* NOLINT(bugprone-incorrect-roundings): not negative */
	return 0;
}
