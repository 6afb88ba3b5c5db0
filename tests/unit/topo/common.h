/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Loading, for this folder's suites. */
#pragma once

#include "harness/unit.h"
#include "topo/load.h"

/* NULL if the text is refused. Messages call it "f". */
static inline struct topo *try_read(const char *bytes, size_t size, struct error *error)
{
	struct topo *topo = NULL;
	struct text text;

	if (!text_from_bytes(&text, "f", bytes, size, error))
		topo_read(&text, &topo, error);
	text_close(&text);
	return topo;
}

static inline struct topo *must_read(const char *string)
{
	struct error error;
	struct topo *topo = try_read(string, strlen(string), &error);

	if (!topo)
		fail_msg("%s", error.message);
	return topo;
}

static inline struct topo *must_load(const char *source)
{
	struct error error;
	struct topo *topo;

	if (topo_load(source, &topo, &error))
		fail_msg("%s", error.message);
	return topo;
}

static inline struct topo_port *port_of(const struct topo *topo, uint32_t node, unsigned number)
{
	return &topo->ports[topo_port_index(topo, node, number)];
}
