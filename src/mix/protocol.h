/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The messages between a client and its proxy, in host order. See docs/proxy-protocol.md. No I/O.
 */
#pragma once

#include "mix/agent.h"
#include "mix/ring.h"

#define MIX_DEFAULT_SOCKET "/run/weft-proxy/socket"

enum {
	MIX_MAGIC = 0x58494d57, /* WMIX */
	MIX_VERSION = 1,
	MIX_REASON_SIZE = 256,
};

enum mix_op {
	MIX_HELLO = 1,
	MIX_STATUS,
	MIX_LISTEN,
	MIX_UNLISTEN, /* has no answer */
	MIX_OPEN,
	MIX_SAY, /* likewise */
};

/* These two members come first in every version. */
struct mix_header {
	uint32_t magic;
	uint16_t version, op;
};

struct mix_request {
	struct mix_header header;
	uint32_t call; /* for MIX_OPEN, 0 makes one to `remote` */
	uint8_t kind, port, any, reserved;
	union {
		char device[IBV_SYSFS_NAME_MAX];
		uint64_t qualifier;
		union rdma_address remote;
		struct mix_greeting greeting;
	};
};
static_assert(sizeof(struct mix_request) == 320, "a request takes 320 bytes");

/* The shape of a connection's buffer: its send slots, then its receive slots. */
struct mix_window {
	uint32_t segment_bytes;
	uint16_t send_slots, receive_slots;
};

static inline size_t mix_slot_offset(const struct mix_window *window, uint32_t slot)
{
	return (size_t)slot * (MIX_FRAME_HEADER + window->segment_bytes);
}

static inline size_t mix_window_bytes(const struct mix_window *window)
{
	return mix_slot_offset(window, window->send_slots + window->receive_slots);
}

struct mix_welcome {
	uint32_t work_capacity, notice_capacity; /* of the rings */
	uint32_t connections_max, message_max;
	uint8_t kind, eager, port, port_state, mtu, link_layer;
	uint16_t lid;
	__be64 node_guid;
	uint8_t gid[16];
	uint32_t vendor;
	union rdma_address address;
	char device[IBV_SYSFS_NAME_MAX];
};

struct mix_answer {
	struct mix_header header;
	int32_t status; /* 0, or a negative errno with a reason */
	uint32_t call;
	union {
		char reason[MIX_REASON_SIZE];
		struct mix_welcome welcome; /* comes with the rings' file and the bell */
		uint64_t qualifier;
		struct mix_window window; /* comes with the buffer's file */
	};
};
static_assert(sizeof(struct mix_answer) == 272, "an answer takes 272 bytes");

enum mix_work {
	MIX_SEND = 1, /* a frame, from the start of a send slot */
	MIX_WRITE,    /* a send slot's payload, to the peer's memory */
	MIX_RECEIVE,  /* gives a receive slot back */
};

struct mix_command {
	uint32_t call;
	uint16_t work, slot;
	uint32_t length, key;
	uint64_t address;
	uint64_t reserved;
};
static_assert(sizeof(struct mix_command) == 32, "a command takes 32 bytes");

/* Each channel's come in the order of its commands. */
struct mix_completion {
	uint32_t call;
	uint16_t work, status; /* an enum ibv_wc_status */
	uint32_t length, reserved;
};
static_assert(sizeof(struct mix_completion) == 16, "a completion takes 16 bytes");
static_assert(sizeof(struct mix_notice) == 368, "a notice takes 368 bytes");

/* The rings' file starts with this. Their entries follow, in the same order. */
struct mix_board {
	struct mix_ring_marks commands, completions, notices;
	_Alignas(64) _Atomic uint32_t proxy_asleep;
	_Alignas(64) _Atomic uint32_t client_asleep;
};

struct mix_rings {
	struct mix_board *board;
	struct mix_ring commands, completions, notices;
};

size_t mix_rings_bytes(const struct mix_welcome *welcome);
void mix_rings_attach(struct mix_rings *rings, void *memory, const struct mix_welcome *welcome);

static inline struct mix_header mix_header_for(enum mix_op op)
{
	return (struct mix_header){ MIX_MAGIC, MIX_VERSION, op };
}

/* Both copy, then check. -EPROTONOSUPPORT for another version, or -EPROTO. */
int mix_request_parse(struct mix_request *out, const void *bytes, size_t size, struct error *error);
int mix_answer_parse(struct mix_answer *out, const void *bytes, size_t size, struct error *error);

/* Finds the bytes of the buffer that a command names. False if it is not a possible one. */
bool mix_command_locate(const struct mix_command *command, const struct mix_window *window,
			size_t *offset, uint32_t *length);
