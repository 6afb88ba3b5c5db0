/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Files in the style of /etc/modprobe.d. Lines for other modules are left alone. */
#include "lnet/config/config.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct reader {
	struct lnet_config *config;
	struct text *text;
	struct error *error;
	char *line; /* with its continuations */
	size_t capacity;
	unsigned first_line;
	bool found; /* a line for one of our modules */
};

/* Returns 1, or 0 at the end. */
static int read_line(struct reader *reader)
{
	size_t length = 0;

	reader->first_line = reader->text->line + 1;
	for (char *part; (part = text_next_line(reader->text));) {
		size_t size = strlen(part);
		bool continues;

		while (size && isblank((unsigned char)part[size - 1]))
			size--;
		continues = size && part[size - 1] == '\\';
		if (array_reserve(reader->line, reader->capacity, length + size + 1))
			return error_set(reader->error, -ENOMEM, "out of memory");
		memcpy(reader->line + length, part, size);
		length += size - continues;
		reader->line[length] = '\0';
		if (!continues)
			return 1;
	}
	return length > 0;
}

static int fail(const struct reader *reader, const char *format, const char *word)
{
	return error_at(reader->error, -EINVAL, reader->text->name, reader->first_line, format,
			word);
}

static int set_option(struct reader *reader, enum module module, char *word)
{
	char *value = strchr(word, '=');
	struct error cause;

	if (!value || value == word)
		return fail(reader, "expected NAME=VALUE, not '%s'; quote a value that has spaces",
			    word);
	*value++ = '\0';
	/* To the kernel these are the same. */
	for (char *dash = word; (dash = strchr(dash, '-'));)
		*dash = '_';
	/* Pages copied from a manual bring these along. */
	if (strstr(value, "\u201c") || strstr(value, "\u201d"))
		return fail(reader, "the value of %s has typographic quotes; use plain ones", word);
	return config_judge(reader->config, config_set(reader->config, module, word, value, &cause),
			    &cause, reader->text->name, reader->first_line, reader->error);
}

static int parse_line(struct reader *reader)
{
	static const char *const others[] = { "alias",	 "blacklist", "install", "remove",
					      "softdep", "weakdep",   "include" };
	char *cursor = reader->line, *word;
	enum module module;
	int rc = 0;

	text_next_word(&cursor, &word);
	for (size_t i = 0; word && i < ARRAY_SIZE(others); i++) {
		if (strcmp(word, others[i]) == 0)
			return 0;
	}
	if (!word)
		return 0;
	if (strcmp(word, "options") != 0)
		return fail(reader,
			    "expected a line such as 'options lnet networks=tcp', not '%.60s'",
			    word);
	text_next_word(&cursor, &word);
	if (!word)
		return fail(reader, "%s needs a module's name", "options");
	module = module_named(word);
	reader->found |= module != MODULE_COUNT;
	while (!rc && module != MODULE_COUNT) {
		if (!text_next_word(&cursor, &word))
			return fail(reader, "a quote is not closed in '%.60s'", word);
		if (!word)
			break;
		rc = set_option(reader, module, word);
	}
	return rc;
}

int config_read_modprobe(struct lnet_config *config, struct text *text, struct error *error)
{
	struct reader reader = { .config = config, .text = text, .error = error };
	int rc;

	while ((rc = read_line(&reader)) > 0 && (rc = parse_line(&reader)) == 0)
		;
	free(reader.line);
	if (!rc && !reader.found)
		return error_at(error, -EINVAL, text->name, 0,
				"no options for lnet, ksocklnd, ko2iblnd or kmxlnd, and not "
				"lnetctl's YAML either");
	return rc;
}
