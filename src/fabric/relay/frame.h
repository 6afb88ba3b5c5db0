/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What relays say to each other. Every member talks to the head alone. Numbers are in the
 * machines' own byte order, and structures in the release's own layout: the handshake refuses a
 * machine on which either differs.
 */
#pragma once

#include "fabric/shared/segment.h"

/* Each comment gives `id`, `argument` and the payload, with - for what is unused. */
enum frame_type {
	/* link.c's own. */
	FRAME_HEARTBEAT,
	FRAME_PART, /* -, -, the front of a long frame's payload */

	/* See handshake.h. These four keep their numbers in every release. */
	FRAME_CHALLENGE,
	FRAME_PROOF,
	FRAME_WELCOME, /* the member's number, -, handshake_welcome */
	FRAME_REFUSAL, /* -, -, text */

	/* From the head. */
	FRAME_LAYOUT, /* -, -, a fabric_state up to its table */
	FRAME_STATE,  /* an offset's high and low halves, the state's bytes there */
	FRAME_EPOCH,  /* -, -, as FRAME_LAYOUT; it ends a batch of changes */
	FRAME_REPLY,  /* a program, a new stream or channel or 0, the message and any JSON answer */
	FRAME_GONE,   /* a process that has ended, -, - */
	FRAME_LOG,    /* an index into relay_logs, -, text */
	FRAME_STOP,

	/* From a member. */
	FRAME_OPEN,    /* a new program, -, fabric_stand_in */
	FRAME_REQUEST, /* a program, -, the message */
	FRAME_FLOWS,   /* a program, -, frame_flow[] */

	/* Either way. */
	FRAME_CLOSE,	     /* a program, -, - */
	FRAME_PACKET,	     /* the sending process, the receiving one, a packet and its payload */
	FRAME_PACKETS_READ,  /* the same two, a uint32_t count */
	FRAME_CHANNEL,	     /* a channel, -, a message */
	FRAME_CHANNEL_CLOSE, /* a channel, -, - */
	FRAME_STREAM,	     /* a stream, -, bytes */
	FRAME_STREAM_READ,   /* a stream, a count of bytes, - */
	FRAME_STREAM_END,    /* a stream, whether it is reset too, - */
	FRAME_DIAL,	     /* a new stream, -, fabric_dial */
	FRAME_DIALED,	     /* that stream, 0 or a positive errno, - */
	FRAME_TYPE_COUNT
};

/* The payload follows, padded to a multiple of 8 bytes. */
struct frame {
	uint32_t type;
	uint32_t id, argument;
	uint32_t size;
};
static_assert(sizeof(struct frame) == 16, "a frame's header is 16 bytes");

struct frame_flow {
	uint64_t index;
	struct segment_flow flow;
};
