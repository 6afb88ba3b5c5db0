/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The header of every LNet message, whatever carries it. Little-endian on the wire. */
#pragma once

#include "base/error.h"

#include <weft/lnet.h>

enum header_type {
	HEADER_ACK,
	HEADER_PUT,
	HEADER_GET,
	HEADER_REPLY,
};

/* Names an operation at its initiator. The target echoes it. */
struct wire_handle {
	uint64_t node, operation;
} PACKED;

#define WIRE_HANDLE_NONE ((struct wire_handle){ UINT64_MAX, UINT64_MAX })

struct header {
	uint64_t target_nid, source_nid;
	uint32_t target_pid, source_pid;
	uint32_t type;
	uint32_t length; /* of the payload */
	struct wire_handle handle;
	uint64_t match_bits; /* not in a REPLY */
	union {
		struct {
			uint64_t data;
			uint32_t portal, offset;
		} PACKED put;
		struct {
			uint32_t portal, offset, length;
		} PACKED get;
		struct {
			uint32_t length;
		} PACKED ack;
	};
} PACKED;
static_assert(sizeof(struct header) == 72, "lnet_hdr is 72 bytes on the wire");

static inline bool header_wants_ack(const struct header *header)
{
	return header->type == HEADER_PUT &&
	       (header->handle.node != UINT64_MAX || header->handle.operation != UINT64_MAX);
}

/* Both take sizeof(struct header) bytes. */
int header_decode(struct header *header, const void *bytes, struct error *error);
void header_encode(void *bytes, const struct header *header);
