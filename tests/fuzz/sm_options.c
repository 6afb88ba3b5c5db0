/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* opensm.conf. What the manager writes of an accepted file, it must accept too. */
#include "fuzz.h"
#include "sm/policy/config.h"

/* The options as they are written back, from malloc(), or NULL after a refusal. */
static char *rewritten(const void *data, size_t size)
{
	struct error error = { "" };
	struct sm_config config;
	struct text text;
	char *bytes = NULL;

	if (!fuzz_text(&text, data, size))
		return NULL;
	check(!sm_config_init(&config));
	if (accepted(sm_config_parse(&config, &text, &error), &error)) {
		FILE *out = open_memstream(&bytes, &size);

		check(out);
		sm_config_write(&config, out);
		fclose(out);
		sm_config_finish(&config);
	}
	sm_config_free(&config);
	text_close(&text);
	return bytes;
}

void fuzz_start(void)
{
	char *defaults = rewritten("#", 1), *rest = defaults;

	for (char *line; (line = strsep(&rest, "\n"));) {
		if (*line && *line != '#')
			fuzz_seed(line, strlen(line));
	}
	free(defaults);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	char *first = rewritten(data, size), *second;

	if (!first)
		return;
	second = rewritten(first, strlen(first));
	check(second);
	free(second);
	free(first);
}
