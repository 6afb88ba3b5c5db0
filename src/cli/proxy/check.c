/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `weft check` says of mpxyd.conf. */
#include "cli/check/check.h"

#include "cli/cli.h"
#include "proxy/config.h"

#include <string.h>

/* By its name, or by a first option that no other kind of file has. */
static bool is_config(const struct text *text)
{
	const char *slash = strrchr(text->name, '/'), *line = text->cursor;
	char name[32];

	if (strstr(slash ? slash : text->name, "mpxyd"))
		return true;
	for (; line; line = strpbrk(line, "\r\n")) {
		line += strspn(line, " \t\r\n");
		if (sscanf(line, "%31s", name) == 1 && *name != '#' &&
		    strcmp(name, "log_file") != 0)
			return proxy_config_has_option(name);
	}
	return false;
}

static void remark(void *context, const char *message)
{
	json_array_append_new(context, cli_json_text(message));
}

static int check_config(struct text *text, json_t *facts, struct error *error)
{
	json_t *remarks = json_array();
	struct proxy_config config;
	int rc;

	proxy_config_init(&config);
	rc = proxy_config_parse(&config, text, remark, remarks, error);
	json_object_update_new(facts,
			       json_pack("{so si si so}", "socket", cli_json_text(config.socket),
					 "buffer_pool_mb", config.pool_mb, "buffer_segment_size",
					 config.segment_bytes, "warnings", remarks));
	return rc;
}

const struct check_kind check_proxy_config = { "mpxyd.conf", is_config, check_config };
