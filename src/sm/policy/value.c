/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/value.h"

#include "ib/link.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool value_number(const char *word, uint64_t max, uint64_t *number)
{
	char *end;

	if (!word || !isdigit((unsigned char)*word))
		return false;
	errno = 0;
	*number = strtoull(word, &end, 0);
	return !errno && !*end && *number <= max;
}

bool value_mtu(const char *word, uint8_t *code)
{
	uint64_t number;

	if (word && isdigit((unsigned char)word[0]) && !strcasecmp(word + 1, "k"))
		number = (word[0] - '0') * UINT64_C(1024);
	else if (!value_number(word, UINT16_MAX, &number))
		return false;
	for (*code = 1; *code <= 5; ++*code) {
		if (number == *code || number == ib_mtu_bytes(*code))
			return true;
	}
	return false;
}

static bool is_rate_unit(const char *word)
{
	static const char *const units[] = { "", "G", "Gb", "Gbps", "Gb/s", "Gbit/s" };

	word += strspn(word, " ");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcasecmp(word, units[i]))
			return true;
	}
	return false;
}

/* A bare number is a code if it can be one, so that OpenSM's files keep their meaning. */
bool value_rate(const char *word, uint8_t *code)
{
	uint64_t number;
	double mbps;
	char *unit;

	if (value_number(word, UINT8_MAX, &number) && ib_rate_to_mbps((uint8_t)number)) {
		*code = (uint8_t)number;
		return true;
	}
	if (!word || !isdigit((unsigned char)*word))
		return false;
	mbps = strtod(word, &unit) * 1000;
	if (!is_rate_unit(unit) || mbps > UINT32_MAX)
		return false;
	*code = ib_rate_from_mbps((uint32_t)mbps);
	return ib_rate_to_mbps(*code) == mbps;
}

char *value_next_line(struct text *text)
{
	if (!text->line)
		text_tidy(text, false);
	for (char *line; (line = text_next_line(text));) {
		bool quoted = false;
		char *end = line;

		for (; *end && (quoted || *end != '#'); end++)
			quoted ^= *end == '"';
		*end = '\0';
		line = text_trim(line);
		if (*line)
			return line;
	}
	return NULL;
}

char *value_next_item(char **list, const char *separators)
{
	char *item = strsep(list, separators);

	return item ? text_trim(item) : NULL;
}
