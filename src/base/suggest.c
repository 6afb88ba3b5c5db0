/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/suggest.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
	COMPARED_MAX = 80
};

/* The edit distance, ignoring case, over the first COMPARED_MAX bytes. */
static unsigned distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, COMPARED_MAX), b_length = strnlen(b, COMPARED_MAX);
	unsigned row[COMPARED_MAX + 1];

	for (unsigned j = 0; j <= COMPARED_MAX; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		unsigned diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			bool same = tolower((unsigned char)a[i]) == tolower((unsigned char)b[j]);
			unsigned replace = diagonal + !same;
			unsigned insert = MIN(row[j], row[j + 1]) + 1;

			diagonal = row[j + 1];
			row[j + 1] = MIN(replace, insert);
		}
	}
	return row[b_length];
}

void suggest_offer(struct suggest *suggest, const char *name)
{
	unsigned away = 2 * distance(suggest->typed, name);
	unsigned at = suggest->count;

	/* A name that holds the typed text ranks between those one edit away and two. */
	if (away > 3 && *suggest->typed && strcasestr(name, suggest->typed))
		away = 3;
	if (at == SUGGEST_MAX) {
		if (away >= suggest->distances[--at])
			return;
	} else {
		suggest->count++;
	}
	for (; at && suggest->distances[at - 1] > away; at--) {
		suggest->names[at] = suggest->names[at - 1];
		suggest->distances[at] = suggest->distances[at - 1];
	}
	suggest->names[at] = name;
	suggest->distances[at] = away;
}

const char *suggest_format(const struct suggest *suggest, char *out, size_t size)
{
	out[0] = '\0';
	for (unsigned i = 0; i < suggest->count; i++) {
		const char *separator = i + 1 == suggest->count ? " or " : ", ";

		text_append(out, size, "%s%s", i ? separator : "", suggest->names[i]);
	}
	return out;
}
