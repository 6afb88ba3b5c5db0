/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What travels on a channel, ahead of its payload. See docs/proxy-protocol.md. No I/O. */
#pragma once

#include "mix/greeting.h"

enum mcm_op {
	MCM_NEWS = 1, /* only the three counts */
	MCM_SEND,
	MCM_WRITE,
	MCM_READ,
	MCM_FETCH_ADD,
	MCM_COMPARE_SWAP,
	MCM_RESPONSE, /* to a read or an atomic */
};

enum {
	MCM_IMMEDIATE = 1 << 0,
	MCM_SOLICITED = 1 << 1,
};

struct mcm_frame {
	uint8_t op, flags, reserved[2];
	__be32 request; /* its number, among all those of the end that asks */

	/* Every frame has these, counted from the start of the connection. */
	__be32 freed;	 /* frames taken */
	__be32 receives; /* posted by the consumer */
	__be32 done;	 /* the number after that of the last request that took effect */

	__be32 key;
	__be64 address;	      /* of the request's first byte */
	__be32 offset, total; /* of this payload in the request; the request's length */
	uint32_t immediate;   /* as the consumer gave it */
	uint32_t unused;
	__be64 operand, swap;
};
static_assert(sizeof(struct mcm_frame) == MIX_FRAME_HEADER, "a frame fills a slot's header");

/* Copies, then checks what needs no state. `size` includes the payload. -EPROTO. */
int mcm_frame_parse(struct mcm_frame *out, const void *bytes, size_t size);
