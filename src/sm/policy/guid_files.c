/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/guid_files.h"

#include "ib/link.h"
#include "sm/policy/value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool next_number(char **line, uint64_t max, uint64_t *number)
{
	if (*line)
		*line = text_trim(*line);
	return value_number(value_next_item(line, " \t"), max, number) && *number;
}

int sm_node_names_parse(struct map *names, struct text *text, struct error *error)
{
	for (char *line; (line = value_next_line(text));) {
		char *name, *earlier;
		uint64_t guid;

		if (!next_number(&line, UINT64_MAX, &guid) || !line)
			return error_at(error, -EINVAL, text->name, text->line,
					"expected a GUID and a name, as in 0x0002c90200001234 "
					"\"leaf3\"");
		line = text_trim(line);
		line += *line == '"';
		name = strndup(line, strcspn(line, "\""));
		earlier = map_get_pointer(names, guid);
		if (!name || map_put_pointer(names, guid, name)) {
			free(name);
			return error_set(error, -ENOMEM, "out of memory");
		}
		free(earlier);
	}
	return 0;
}

void sm_node_names_free(struct map *names)
{
	map_for_each (entry, names)
		free((void *)entry->value);
	map_clear(names);
}

int sm_guid2lid_parse(struct text *text,
		      int (*each)(void *context, uint64_t guid, uint16_t lid, uint8_t lmc),
		      void *context, struct error *error)
{
	for (char *line; (line = value_next_line(text));) {
		uint64_t guid, first, last;

		if (!next_number(&line, UINT64_MAX, &guid) ||
		    !next_number(&line, IB_LID_UNICAST_MAX, &first) ||
		    !next_number(&line, IB_LID_UNICAST_MAX, &last) || line || last < first)
			return error_at(error, -EINVAL, text->name, text->line,
					"expected a port GUID and its first and last LID, as in "
					"0x0002c90300001235 0x0004 0x0004");
		if (each(context, guid, (uint16_t)first,
			 (uint8_t)__builtin_ctzll(last - first + 1)))
			return error_set(error, -ENOMEM, "out of memory");
	}
	return 0;
}
