/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* o2iblnd: o2ib_connect.c makes its connections, and o2ib_transfer.c uses them. */
#pragma once

#include "lnet/driver/channel.h"

struct o2ib_conn {
	struct channel channel;
	struct rdma_link *link;
	struct o2ib_terms terms; /* offered, and then agreed */
};

struct o2ib_transfer {
	struct exchange exchange;
	struct rdma_memory memory;
	void *buffer; /* the receive buffer that holds its eager payload or its peer's fragments */
	uint8_t came_as;
	bool swapped;
	const void *body; /* in the buffer */
	uint32_t key, fragment_count;
};

static inline struct o2ib_conn *o2ib_conn_of(const struct conn *conn)
{
	return container_of(conn, struct o2ib_conn, channel.conn);
}

void o2ib_received(void *owner, void *buffer, size_t size);
void o2ib_sent(void *owner, void *token);
void o2ib_send(struct transfer *transfer);
void o2ib_receive(struct transfer *transfer);
void o2ib_flush(struct conn *conn);
void o2ib_release(struct transfer *transfer, int status);
