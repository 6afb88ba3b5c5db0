/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* OpenSM's files that say something of each GUID. */
#pragma once

#include "base/map.h"
#include "base/text.h"

/* Lines of `0xGUID "name"`. Fills `names` with strings from malloc(), which the second frees. */
int sm_node_names_parse(struct map *names, struct text *text, struct error *error);
void sm_node_names_free(struct map *names);

/* guid2lid: lines of "0xPORTGUID 0xFIRST 0xLAST". `each` returns 0 or -ENOMEM. */
int sm_guid2lid_parse(struct text *text,
		      int (*each)(void *context, uint64_t guid, uint16_t lid, uint8_t lmc),
		      void *context, struct error *error);
