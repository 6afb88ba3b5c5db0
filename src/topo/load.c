/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/load.h"

#include "topo/draft.h"
#include "topo/generate.h"

#include <errno.h>
#include <string.h>

int topo_read(struct text *text, struct topo **topo, struct error *error)
{
	struct draft draft;
	int rc = draft_init(&draft, error);

	*topo = NULL;
	draft_tidy(text);
	if (!rc)
		rc = read_ports_recognizes(text) ? read_ports(&draft, text)
						 : read_net(&draft, text);
	if (!rc)
		rc = draft_finish(&draft, text->name);
	if (!rc) {
		*topo = draft.topo;
		draft.topo = NULL;
	}
	draft_free(&draft);
	return rc;
}

int topo_load(const char *source, struct topo **topo, struct error *error)
{
	struct text text;
	int rc;

	*topo = NULL;
	if (topo_is_generator(source))
		return topo_generate(source, topo, error);
	rc = text_open(&text, source, error);
	if (rc == -ENOENT && !strchr(source, '/'))
		return error_set(error, rc, "%s: no such file or generator; the nearest is %s",
				 source, topo_nearest_generator(source));
	if (rc)
		return rc;
	rc = topo_read(&text, topo, error);
	text_close(&text);
	return rc;
}
