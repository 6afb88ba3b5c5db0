/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Small additions to Jansson, for the folders that link it. */
#pragma once

#include "base/text.h"

#include <inttypes.h>
#include <jansson.h>

/* Anybody's text, with control characters and invalid UTF-8 as \xNN. Cut at 4 KiB. */
static inline json_t *json_escaped(const char *text)
{
	char escaped[4096];

	return json_string(text_escape(escaped, sizeof(escaped), text));
}

static inline json_t *json_guid(uint64_t guid)
{
	return json_sprintf("0x%016" PRIx64, guid);
}

/* A member that is absent, or of another type, reads as "" and as 0. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline double json_number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}
