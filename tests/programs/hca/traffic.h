/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Checked traffic over a queue pair that rdma_cm has connected. */
#pragma once

#include "cases.h"

#include <stdint.h>

enum {
	LARGE = 1 << 20 /* enough for any transport's bulk path */
};

struct region {
	uint64_t address;
	uint32_t rkey;
};

struct link {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	uint8_t *memory; /* three areas of LARGE bytes: to send from, to receive in, and the peer's
			  */
	struct region peer;
};

struct link *link_dial(uint16_t port);
struct link *link_accept(struct rdma_cm_id *listener);

/* Posts one request and returns its status. */
enum ibv_wc_status link_try(struct link *link, enum ibv_wr_opcode opcode, uint32_t size);

/* Waits for the receive that is always posted, and posts the next. */
struct ibv_wc link_receive(struct link *link);

/* Writes, reads back and sends, small and large, against a peer in link_serve(). */
void link_exercise(struct link *link, int rounds);

/* Checks and echoes messages until link_finish(). */
void link_serve(struct link *link);
void link_finish(struct link *link);
