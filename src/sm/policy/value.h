/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kinds of value that several policy files share. Each parser takes a whole, trimmed word. */
#pragma once

#include "base/text.h"

/* Decimal, or as in C with a leading 0 or 0x. */
bool value_number(const char *word, uint64_t max, uint64_t *number);

/* Each gives the SA's code, from that code or from real units: "4096", "4k", "100G", "56Gb/s". */
bool value_mtu(const char *word, uint8_t *code);
bool value_rate(const char *word, uint8_t *code);

#define VALUE_MTU_HELP	"256, 512, 1024, 2048 or 4096 bytes, or a code from 1 to 5"
#define VALUE_RATE_HELP "a link rate such as 10G or 100G, or a rate code"

/* The next line that holds more than a comment, trimmed and without the comment; or NULL. */
char *value_next_line(struct text *text);

/* Cuts the next item from a list at any of `separators`, and trims it. NULL at the end. */
char *value_next_item(char **list, const char *separators);
