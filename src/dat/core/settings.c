/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/settings.h"

#include "dat/core/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t read_number(const char *name, uint32_t fallback, uint32_t least, uint32_t most)
{
	const char *text = getenv(name);
	long long value;
	char *end;

	if (!text || !*text)
		return fallback;
	value = strtoll(text, &end, 0);
	if (end != text && !end[strspn(end, " \t\r")] && value >= least && value <= most)
		return (uint32_t)value;
	dapl_log(DAPL_LOG_WARNING, "%s=%s is ignored: it takes a number from %u to %u", name, text,
		 least, most);
	return fallback;
}

static void read_text(const char *name, char *out, size_t size)
{
	const char *text = getenv(name);

	snprintf(out, size, "%s", text ? text : "");
}

#define READ_NUMBER(member, name, ...) settings->member = read_number("DAPL_" name, __VA_ARGS__);

void dapl_settings_read(struct dapl_settings *settings)
{
	dapl_log_destinations = read_number("DAPL_DBG_DEST", 0, 0, 3);
	dapl_log_types =
		read_number("DAPL_DBG_TYPE", DAPL_LOG_ERROR | DAPL_LOG_WARNING, 0, UINT32_MAX);
	DAPL_NUMBER_SETTINGS(READ_NUMBER)
	read_text("DAPL_SCM_NETDEV", settings->scm_netdev, sizeof(settings->scm_netdev));
	read_text("DAPL_UCM_NETDEV", settings->ucm_netdev, sizeof(settings->ucm_netdev));
	read_text("DAPL_MCM_MODE", settings->mcm_mode, sizeof(settings->mcm_mode));
	read_text("WEFT_PROXY", settings->proxy_socket, sizeof(settings->proxy_socket));
}
