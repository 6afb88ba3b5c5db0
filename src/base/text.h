/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Text files as people save them, and text that is safe to show. */
#pragma once

#include "base/error.h"

enum {
	TEXT_SIZE_MAX = 256 << 20,
	TEXT_PIECE_SIZE = 1 << 20,
};

/* A whole file in memory, as UTF-8 with no byte-order mark. */
struct text {
	const char *name; /* for messages; borrowed */
	unsigned line;	  /* the number of the line last returned, from 1 */
	char *data;
	char *cursor;
};

/* Reads a file or a pipe ("-" is standard input), in UTF-8 or UTF-16. */
int text_open(struct text *text, const char *path, struct error *error);

/* The same from memory, which it copies. */
int text_from_bytes(struct text *text, const char *name, const void *bytes, size_t size,
		    struct error *error);
void text_close(struct text *text);

/* Reads all the lines of `piece`, and returns 0 to go on. Their numbers are those of the file. */
typedef int text_piece_fn(void *context, struct text *piece);

/*
 * Like text_open() for a file of any size, which it hands to `take` some whole lines at a time.
 * Returns 0, a negative errno, or what `take` stopped it with.
 */
int text_scan(const char *path, text_piece_fn *take, void *context, struct error *error);

/*
 * Undoes what terminals and documents do to the rest of the text: control sequences, no-break
 * spaces and, if asked to, curled quotes and long dashes.
 */
void text_tidy(struct text *text, bool straighten);

/* The next line without its LF, CRLF or CR, or NULL. The caller may change it in place. */
char *text_next_line(struct text *text);

/* Cuts white space from both ends, in place. */
char *text_trim(char *string);

/*
 * Cuts the next word off a line, in place, and drops the quotes that hold it together. `*word` is
 * NULL at the end and at a # comment. Returns false if a quote is not closed.
 */
bool text_next_word(char **rest, char **word);

/* Whether all of `string` is a decimal number, with no sign, of at most `max`. */
bool text_to_number(const char *string, uint64_t max, uint64_t *number);

/* Adds to the string in `out`, as far as it fits. */
void text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Copies `string` to `out` with control characters and invalid UTF-8 as \xNN. Returns `out`. */
const char *text_escape(char *out, size_t size, const char *string);
