/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* mxlnd: mxlnd_connect.c makes its connections, and mxlnd_transfer.c uses them. */
#pragma once

#include "lnet/driver/channel.h"
#include "mx/mx.h"

enum {
	/* The longest frame without a payload: a PUT_REQ. */
	MXLND_HEAD_MAX = FRAME_EAGER_OVERHEAD + sizeof(uint64_t)
};

/* An MX request that knows what to do when it completes. Its context is its owner. */
struct mxlnd_request {
	struct mx_request mx;
	void (*done)(struct mx_request *request);
};

/* A frame that no transfer sends. Each connection has its own, so that a connect never waits. */
struct mxlnd_notice {
	struct mxlnd_request request;
	bool busy;
	char bytes[sizeof(struct envelope) + sizeof(struct mxlnd_terms)];
};

/* A pre-posted receive for a frame from any peer. */
struct mxlnd_slot {
	struct mxlnd_request request;
	struct iovec buffer;
};

struct mxlnd_station {
	struct hub_station base;
	struct mx_endpoint *endpoint;
	struct mxlnd_slot *slots;
	struct iovec buffers;
};

struct mxlnd_conn {
	struct channel channel;
	struct mx_peer *peer;
	bool refusing; /* it ends once its answer has left */
	struct mxlnd_notice greeting, farewell, noops[CHANNEL_NOOPS_MAX];
};

struct mxlnd_transfer {
	struct exchange exchange;
	struct mxlnd_slot *slot; /* that holds its eager payload */
	uint8_t came_as;
	struct mxlnd_request frame, data;
	char head[MXLND_HEAD_MAX];
};

static inline struct mxlnd_conn *mxlnd_conn_of(const struct conn *conn)
{
	return container_of(conn, struct mxlnd_conn, channel.conn);
}

static inline struct mxlnd_station *mxlnd_station_of(const struct conn *conn)
{
	return container_of(conn->interface->station, struct mxlnd_station, base.station);
}

/* mxlnd_connect.c */
void mxlnd_repost(struct mxlnd_station *station, struct mxlnd_slot *slot);
void mxlnd_notify(struct mxlnd_conn *conn, struct mxlnd_notice *notice, struct frame *frame,
		  int status);

/* mxlnd_transfer.c */

/* Returns whether it keeps the slot. */
bool mxlnd_take_frame(struct mxlnd_conn *conn, struct mxlnd_slot *slot);
void mxlnd_send(struct transfer *transfer);
void mxlnd_receive(struct transfer *transfer);
void mxlnd_flush(struct conn *conn);
void mxlnd_release(struct transfer *transfer, int status);
