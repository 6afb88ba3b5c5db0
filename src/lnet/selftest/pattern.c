/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/selftest/pattern.h"

#include <byteswap.h>
#include <string.h>

#define PATTERN UINT64_C(0xeeb0eeb1eeb2eeb3)

enum {
	WORD = sizeof(uint64_t),
	PAGE = 4096,
	POISON = 0x5a, /* in no byte of the pattern */
};

void pattern_fill(void *buffer, size_t size)
{
	const uint64_t word = PATTERN;

	for (size_t at = 0; at < size; at += WORD)
		memcpy((char *)buffer + at, &word, MIN(WORD, size - at));
}

/* Where the last word of a page starts. At the buffer's end it may be cut short. */
static size_t last_word(size_t page, size_t size)
{
	return (MIN(page + PAGE, size) - 1) / WORD * WORD;
}

void pattern_poison(void *buffer, size_t size, enum srpc_check check)
{
	char *bytes = buffer;

	if (check == SRPC_CHECK_FULL)
		memset(bytes, POISON, size);
	for (size_t page = 0; check == SRPC_CHECK_SIMPLE && page < size; page += PAGE)
		bytes[page] = bytes[last_word(page, size)] = POISON;
}

static bool word_holds(const char *bytes, size_t at, size_t size, uint64_t word)
{
	return memcmp(bytes + at, &word, MIN(WORD, size - at)) == 0;
}

bool pattern_holds(const void *buffer, size_t size, enum srpc_check check, bool swapped)
{
	const uint64_t word = swapped ? bswap_64(PATTERN) : PATTERN;
	const char *bytes = buffer;

	/* If the first word is right and each byte equals the one a word earlier, all are right. */
	if (check == SRPC_CHECK_FULL)
		return word_holds(bytes, 0, size, word) &&
		       (size <= WORD || memcmp(bytes, bytes + WORD, size - WORD) == 0);
	for (size_t page = 0; check == SRPC_CHECK_SIMPLE && page < size; page += PAGE) {
		if (!word_holds(bytes, page, size, word) ||
		    !word_holds(bytes, last_word(page, size), size, word))
			return false;
	}
	return true;
}
