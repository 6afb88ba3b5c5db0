/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's replies that carry descriptors, which cannot travel and so are made anew. */
#pragma once

#include "fabric/shared/cm.h"
#include "fabric/shared/protocol.h"
#include "fabric/shared/umad.h"
#include "fabric/shared/verbs.h"

enum reply_kind {
	REPLY_PLAIN,
	REPLY_STATE,
	REPLY_COUNTERS, /* has none, but stands for files that the daemon has written */
	REPLY_ANSWER,	/* a command's, perhaps with a stream */
	REPLY_SEGMENT,
	REPLY_CHANNEL,
	REPLY_FILE,
};

static inline enum reply_kind reply_kind(const struct fabric_header *header)
{
	static const struct {
		uint8_t service, op, kind;
	} kinds[] = {
		{ FABRIC_CORE, FABRIC_HELLO, REPLY_STATE },
		{ FABRIC_CORE, FABRIC_SHOW_COUNTERS, REPLY_COUNTERS },
		{ FABRIC_CORE, FABRIC_COMMAND, REPLY_ANSWER },
		{ FABRIC_VERBS, VERBS_ATTACH, REPLY_SEGMENT },
		{ FABRIC_MAD, FABRIC_UMAD_OPEN, REPLY_CHANNEL },
		{ FABRIC_MAD, FABRIC_ISSM_OPEN, REPLY_FILE },
		{ FABRIC_CM, CM_OP_OPEN, REPLY_FILE },
	};

	for (size_t i = 0; header->status >= 0 && i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].service == header->service && kinds[i].op == header->op)
			return kinds[i].kind;
	}
	return REPLY_PLAIN;
}
