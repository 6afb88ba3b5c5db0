/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The page that `weft demo` shares with the two ends of its transfer, which get it as standard
 * input. It takes the place of the TCP side channel of most verbs programs; no payload crosses it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	DEMO_MESSAGE_SIZE = 128 << 10,
	DEMO_WINDOW = 8,       /* how many messages may be on their way */
	DEMO_ACK_TIMEOUT = 16, /* 4.096 us << 16; eight tries outlast a repair on a busy machine */
};

enum demo_role {
	DEMO_SENDER,
	DEMO_RECEIVER
};

struct demo_end {
	uint64_t address;
	uint32_t rkey, qpn;
	uint16_t lid;
	_Atomic bool described; /* the fields above are set */
	_Atomic bool connected;
};

struct demo_board {
	struct demo_end ends[2];
	_Atomic bool stop;		   /* asks the sender to finish */
	_Atomic uint64_t sent;		   /* how many messages, once the sender has finished */
	_Atomic uint64_t checked;	   /* how many have arrived with every byte right */
	_Atomic uint64_t longest_pause_ns; /* between two of those, since it was last cleared */
};

/* NULL if the file is no board. */
struct demo_board *demo_board_map(int fd);

/* Is one end, on the first adapter, and then exits: with a message and status 1 on any fault. */
__attribute__((noreturn)) void demo_transfer(struct demo_board *board, enum demo_role role);
