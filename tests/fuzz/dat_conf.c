/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* dat.conf. */
#include "dat/registry/conf.h"
#include "fuzz.h"

void fuzz_start(void)
{
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct error error = { "" };
	struct dat_conf conf = { 0 };
	struct text text;

	if (!fuzz_text(&text, data, size))
		return;
	accepted(dat_conf_parse(&conf, &text, &error), &error);
	check(conf.count <= DAT_CONF_LINES_MAX);
	for (size_t i = 0; i < conf.count; i++) {
		const struct dat_conf_line *line = &conf.lines[i];

		check(memchr(line->info.ia_name, 0, sizeof(line->info.ia_name)));
		check(!dat_conf_is_usable(line) || (line->library && line->parameters));
	}
	dat_conf_clear(&conf);
	text_close(&text);
}
