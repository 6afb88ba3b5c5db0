/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/scan.h"

#include <ctype.h>
#include <string.h>

void scan_blanks(char **cursor)
{
	while (isspace((unsigned char)**cursor))
		*cursor += 1;
}

bool scan_at_end(char *cursor)
{
	scan_blanks(&cursor);
	return !*cursor;
}

bool scan_literal(char **cursor, const char *literal)
{
	size_t length = strlen(literal);
	char *at = *cursor;

	scan_blanks(&at);
	if (strncmp(at, literal, length) != 0)
		return false;
	*cursor = at + length;
	return true;
}

bool scan_word(char **cursor, const char *word)
{
	size_t length = strlen(word);
	char *at = *cursor;

	scan_blanks(&at);
	if (strncasecmp(at, word, length) != 0 || isalpha((unsigned char)at[length]))
		return false;
	*cursor = at + length;
	return true;
}

static bool scan_digits(char **cursor, char *at, unsigned base, uint64_t *value)
{
	const char *start = at;
	uint64_t sum = 0;

	for (; base == 16 ? isxdigit((unsigned char)*at) : isdigit((unsigned char)*at); at++) {
		unsigned digit = (unsigned)(*at <= '9' ? *at - '0' : (*at | 0x20) - 'a' + 10);

		if (__builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	if (at == start)
		return false;
	*value = sum;
	*cursor = at;
	return true;
}

bool scan_decimal(char **cursor, uint32_t *value)
{
	char *at = *cursor;
	uint64_t wide;

	scan_blanks(&at);
	if (!scan_digits(&at, at, 10, &wide) || wide > UINT32_MAX)
		return false;
	*value = (uint32_t)wide;
	*cursor = at;
	return true;
}

static bool scan_in_base(char **cursor, unsigned unprefixed_base, uint64_t *value)
{
	char *at = *cursor;

	scan_blanks(&at);
	if (strncasecmp(at, "0x", 2) == 0)
		return scan_digits(cursor, at + 2, 16, value);
	return scan_digits(cursor, at, unprefixed_base, value);
}

bool scan_hex(char **cursor, uint64_t *value)
{
	return scan_in_base(cursor, 16, value);
}

bool scan_number(char **cursor, uint64_t *value)
{
	return scan_in_base(cursor, 10, value);
}

bool scan_quoted(char **cursor, char **text)
{
	char *at = *cursor, *end;

	if (!scan_literal(&at, "\""))
		return false;
	end = strchr(at, '"');
	if (!end)
		return false;
	*end = '\0';
	*text = at;
	*cursor = end + 1;
	return true;
}

bool scan_width(char **cursor, uint8_t *lanes)
{
	char *at = *cursor;
	uint32_t count;

	if (!scan_decimal(&at, &count) || (*at | 0x20) != 'x' || !ib_width_from_lanes(count))
		return false;
	*lanes = (uint8_t)count;
	*cursor = at + 1;
	return true;
}

bool scan_speed(char **cursor, uint8_t *speed)
{
	for (unsigned known = 0; known < IB_SPEED_COUNT; known++) {
		char *at = *cursor;

		if (scan_word(&at, ib_speed_name(known)) && !isdigit((unsigned char)*at)) {
			*speed = (uint8_t)known;
			*cursor = at;
			return true;
		}
	}
	return false;
}

bool scan_any(char **cursor)
{
	if (scan_at_end(*cursor))
		return false;
	scan_blanks(cursor);
	*cursor += strcspn(*cursor, " \t\v\f");
	return true;
}
