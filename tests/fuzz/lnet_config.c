/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* LNet's configuration, as modprobe options or as YAML, and NIDs. */
#include "fuzz.h"
#include "lnet/config/config.h"

#include <netdb.h>

/* No name from an input goes to a resolver. */
WRAPPER(getaddrinfo, int, void)
{
	return EAI_NONAME;
}

static void read_nid(const char *text)
{
	struct error error = { "" };
	lnet_nid_t nid, again;

	if (accepted(nid_parse(text, &nid, &error), &error))
		check(!nid_parse(NID_TEXT(nid), &again, &error) && again == nid);
}

void fuzz_start(void)
{
	fuzz_seed("10.0.0.1@o2ib3", strlen("10.0.0.1@o2ib3"));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct error error = { "" };
	struct lnet_config *config;
	struct text text;

	if (!fuzz_text(&text, data, size))
		return;
	read_nid(text.cursor);
	config_recognizes(text.cursor);
	config = lnet_config_new();
	check(config);
	accepted(config_read(config, &text, &error), &error);
	check(config->interface_count <= CONFIG_INTERFACES_MAX &&
	      config->route_count <= CONFIG_ROUTES_MAX);
	lnet_config_free(config);
	text_close(&text);
}
