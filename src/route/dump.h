/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Forwarding tables as text: the output of dump_fts, and OpenSM's opensm-lfts.dump. */
#pragma once

#include "base/error.h"
#include "route/tables.h"

#include <stdio.h>

enum route_dump_format {
	ROUTE_DUMP_FTS,	   /* as `dump_fts -n` prints */
	ROUTE_DUMP_OPENSM, /* as opensm-lfts.dump */
};

/* Returns 0 or a negative errno. */
int route_dump_write(FILE *out, const struct topo *topo, const struct route_tables *tables,
		     enum route_dump_format format);

/*
 * Replaces `tables` by those of a file in either format. Where the file names the port GUID of a
 * LID, its entries move to the LID that this port has in `topo`.
 */
int route_dump_read(const char *path, const struct topo *topo, struct route_tables *tables,
		    struct error *error);
