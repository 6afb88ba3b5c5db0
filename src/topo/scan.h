/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Takes tokens from the front of a line. Each function skips blanks first, and leaves `*cursor`
 * alone if the token is not there.
 */
#pragma once

#include "ib/link.h"

void scan_blanks(char **cursor);
bool scan_at_end(char *cursor);
bool scan_literal(char **cursor, const char *literal);

/* A literal, in any case, that no letter follows. */
bool scan_word(char **cursor, const char *word);
bool scan_decimal(char **cursor, uint32_t *value);

/* Up to 16 digits, with or without "0x". */
bool scan_hex(char **cursor, uint64_t *value);

/* Hexadecimal after "0x", otherwise decimal. */
bool scan_number(char **cursor, uint64_t *value);

/* Text in double quotes, which it ends in place. */
bool scan_quoted(char **cursor, char **text);

/* "4x" */
bool scan_width(char **cursor, uint8_t *lanes);

/* "EDR" */
bool scan_speed(char **cursor, uint8_t *speed);

/* The next run of anything but blanks. */
bool scan_any(char **cursor);
