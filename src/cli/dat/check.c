/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* dat.conf, for `weft check`. Nothing here depends on this host. */
#include "cli/check/check.h"

#include "dat/registry/conf.h"

#include <errno.h>
#include <string.h>

static bool recognizes(const struct text *text)
{
	const char *slash = strrchr(text->name, '/');

	return !strcmp(slash ? slash + 1 : text->name, "dat.conf") ||
	       (strstr(text->cursor, "threadsafe") && strstr(text->cursor, "libdapl"));
}

static int check(struct text *text, json_t *facts, struct error *error)
{
	struct dat_conf conf = { 0 };
	int rc = dat_conf_parse(&conf, text, error), usable = 0;

	for (const struct dat_conf_line *line = conf.lines; !rc && line < conf.lines + conf.count;
	     line++) {
		usable += dat_conf_is_usable(line);
		if (line->problem)
			rc = error_at(error, -EINVAL, text->name, line->number, "%s",
				      line->problem);
	}
	json_object_set_new(facts, "entries", json_integer(usable));
	json_object_set_new(facts, "ignored", json_integer((json_int_t)conf.count - usable));
	dat_conf_clear(&conf);
	return rc;
}

const struct check_kind check_dat_conf = { .name = "dat-conf",
					   .recognizes = recognizes,
					   .check = check };
