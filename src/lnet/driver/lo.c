/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* 0@lo, and messages to a node's own NIDs: a connection to ourselves, and a copy. */
#include "lnet/core/node.h"

struct lo_conn {
	struct conn conn;
	struct list queue;
};

struct lo_transfer {
	struct transfer transfer;
	struct transfer *source;
};

static struct list *queue_of(struct conn *conn)
{
	return &container_of(conn, struct lo_conn, conn)->queue;
}

static void lo_dial(struct conn *conn)
{
	list_init(queue_of(conn));
	conn_ready(conn, conn->interface->node->incarnation);
}

static void lo_hang_up(struct conn *conn UNUSED)
{
}

static void lo_send(struct transfer *transfer)
{
	transfer->direct = false;
	list_append(queue_of(transfer->conn), &transfer->queue);
}

static void lo_flush(struct conn *conn)
{
	for (struct transfer *source;
	     (source = list_first(queue_of(conn), struct transfer, queue));) {
		struct transfer *sink = transfer_new(conn, &source->header);

		if (!sink)
			return;
		list_remove(&source->queue);
		source->started = true;
		container_of(sink, struct lo_transfer, transfer)->source = source;
		transfer_deliver(sink);
	}
}

static void lo_receive(struct transfer *sink)
{
	struct transfer *source = container_of(sink, struct lo_transfer, transfer)->source;

	span_copy(sink->data, source->data);
	transfer_end(source, 0);
	transfer_end(sink, 0);
}

const struct driver lo_driver = {
	.conn_size = sizeof(struct lo_conn),
	.transfer_size = sizeof(struct lo_transfer),
	.dial = lo_dial,
	.hang_up = lo_hang_up,
	.send = lo_send,
	.receive = lo_receive,
	.flush = lo_flush,
};
