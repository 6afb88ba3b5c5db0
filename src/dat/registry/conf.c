/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/registry/conf.h"

#include "base/array.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum field {
	NAME,
	API,
	THREAD_SAFETY,
	DEFAULT,
	LIBRARY,
	PROVIDER_VERSION,
	PARAMETERS,
	PLATFORM, /* unused, and optional since the original's manual counts seven fields */
	FIELDS
};

/* Removes the quotes and escapes of the field at *cursor, in place, and steps past it. */
static int take_field(char **cursor, struct error *error)
{
	char *in = *cursor, *out = in;
	bool quoted = false;

	for (; *in && (quoted || (*in != '#' && !isspace((unsigned char)*in))); in++) {
		if (*in == '"')
			quoted = !quoted;
		else
			*out++ = *(*in == '\\' && in[1] ? ++in : in);
	}
	if (quoted)
		return error_set(error, -EINVAL, "a quotation mark is not closed");
	*cursor = !*in || *in == '#' ? NULL : in + 1;
	*out = '\0';
	return 0;
}

/* Returns the number of fields. */
static int split(char *cursor, char *fields[FIELDS], struct error *error)
{
	int count = 0;

	while (cursor) {
		cursor += strspn(cursor, " \t\f\v");
		if (!*cursor || *cursor == '#')
			break;
		if (count == FIELDS)
			return error_set(
				error, -EINVAL,
				"there are more than 8 fields; put the device and its port "
				"in quotes, as in \"mlx5_0 1\"");
		fields[count++] = cursor;
		if (take_field(&cursor, error))
			return -EINVAL;
	}
	return count;
}

static int parse_api(struct dat_conf_line *line, const char *word, struct error *error)
{
	char major[5], minor[5], extra;

	if ((word[0] != 'u' && word[0] != 'k') ||
	    sscanf(word + 1, "%4[0-9].%4[0-9]%c", major, minor, &extra) != 2)
		return error_set(error, -EINVAL, "'%s' is not an API version such as u2.0", word);
	line->info.dapl_version_major = strtoul(major, NULL, 10);
	line->info.dapl_version_minor = strtoul(minor, NULL, 10);
	if (word[0] == 'k')
		line->ignored = "it is for the kernel";
	return 0;
}

/* Returns 1 for `yes`, and 0 for the same with "non" before it. */
static int parse_choice(const char *word, const char *yes, struct error *error)
{
	if (!strcmp(word, yes))
		return 1;
	if (!strncmp(word, "non", 3) && !strcmp(word + 3, yes))
		return 0;
	return error_set(error, -EINVAL, "'%s' is neither %s nor non%s", word, yes, yes);
}

static int parse_fields(struct dat_conf_line *line, char **fields, int count, struct error *error)
{
	int thread_safe, is_default;

	if (!*fields[NAME] || strlen(fields[NAME]) >= DAT_NAME_MAX_LENGTH)
		return error_set(error, -EINVAL, "a name takes 1 to %d bytes",
				 DAT_NAME_MAX_LENGTH - 1);
	snprintf(line->info.ia_name, sizeof(line->info.ia_name), "%s", fields[NAME]);
	if (count < PLATFORM)
		return error_set(error, -EINVAL,
				 "only %d of the 8 fields are there, which are: NAME u2.0 "
				 "nonthreadsafe default LIBRARY dapl.2.0 \"DEVICE PORT\" \"\"",
				 count);
	if (parse_api(line, fields[API], error) ||
	    (thread_safe = parse_choice(fields[THREAD_SAFETY], "threadsafe", error)) < 0 ||
	    (is_default = parse_choice(fields[DEFAULT], "default", error)) < 0)
		return -EINVAL;
	if (!*fields[LIBRARY])
		return error_set(error, -EINVAL, "the library's name is empty");
	if (!is_default)
		line->ignored = "it is marked nondefault";
	line->info.is_thread_safe = thread_safe;
	line->library = fields[LIBRARY];
	line->parameters = text_trim(fields[PARAMETERS]);
	return 0;
}

int dat_conf_parse(struct dat_conf *conf, struct text *text, struct error *error)
{
	for (char *words; (words = text_next_line(text));) {
		struct dat_conf_line line = { .number = text->line };
		struct error problem;
		char *fields[FIELDS];
		int count = split(words, fields, &problem);

		if (!count)
			continue;
		if (conf->count == DAT_CONF_LINES_MAX)
			return error_at(error, -E2BIG, text->name, text->line,
					"there are more than %d entries", DAT_CONF_LINES_MAX);
		if (count < 0 || parse_fields(&line, fields, count, &problem))
			line.problem = problem.message;
		if (dat_conf_add(conf, &line))
			return error_set(error, -ENOMEM, "out of memory");
	}
	return 0;
}

static const char *system_file(void)
{
	static const char *const paths[] = { DAT_SYSCONFDIR "/dat.conf", "/etc/dat.conf",
					     "/etc/rdma/dat.conf" };

	for (size_t index = 0; index < ARRAY_SIZE(paths); index++)
		if (!access(paths[index], F_OK))
			return paths[index];
	return NULL;
}

int dat_conf_load(struct dat_conf *conf, struct error *error)
{
	const char *override = secure_getenv("DAT_OVERRIDE");
	bool overridden = override && *override;
	const char *path = overridden ? override : system_file();
	struct text text;
	int rc;

	if (!path)
		return 0;
	conf->path = strdup(path);
	if (!conf->path)
		return error_set(error, -ENOMEM, "out of memory");
	rc = text_open(&text, conf->path, error);
	if (!rc) {
		rc = dat_conf_parse(conf, &text, error);
		text_close(&text);
	}
	conf->exclusive = overridden && (rc || conf->count);
	return rc;
}

static void free_strings(struct dat_conf_line *line)
{
	free(line->library);
	free(line->parameters);
	free(line->problem);
}

int dat_conf_add(struct dat_conf *conf, const struct dat_conf_line *line)
{
	struct dat_conf_line copy = *line;

	copy.library = strdup(line->library ? line->library : "");
	copy.parameters = strdup(line->parameters ? line->parameters : "");
	copy.problem = line->problem ? strdup(line->problem) : NULL;
	if (!copy.library || !copy.parameters || (line->problem && !copy.problem) ||
	    array_reserve(conf->lines, conf->capacity, conf->count + 1)) {
		free_strings(&copy);
		return -ENOMEM;
	}
	conf->lines[conf->count++] = copy;
	return 0;
}

void dat_conf_clear(struct dat_conf *conf)
{
	for (size_t index = 0; index < conf->count; index++)
		free_strings(&conf->lines[index]);
	free(conf->lines);
	free(conf->path);
	*conf = (struct dat_conf){ 0 };
}
