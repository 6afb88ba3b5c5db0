/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the o2ib and mx drivers share: envelopes, credits, queues, and waiting on a hub. */
#pragma once

#include "lnet/core/driver.h"
#include "lnet/driver/window.h"
#include "lnet/wire/frame.h"
#include "rdma/hub.h"

enum {
	CHANNEL_NOOPS_MAX = 2, /* in flight */
	CHANNEL_MESSAGE_SIZE_MIN = 256,
};

struct hub_station {
	struct station station;
	struct hub_watch {
		struct watch watch;
		struct hub_station *station;
	} watches[RDMA_HUB_FDS];
};

struct channel {
	struct conn conn;
	const struct dialect *dialect;
	struct window window;
	size_t eager_max;	       /* of a payload */
	struct list requests, answers; /* exchanges with a frame to post */
	unsigned noops;
	bool keep_alive;
	uint64_t last_cookie;
};

/* A transfer, as a series of frames. */
struct exchange {
	struct transfer transfer;
	uint8_t posts, awaits; /* types of frame; 0 for none */
	bool has_credit;       /* the peer's */
	unsigned holds;	       /* things to happen before it ends */
	int status;
	uint64_t cookie, peer_cookie;
};

/* Both return false if there is no room. A NOOP's driver lowers `noops` once it has left. */
struct channel_poster {
	bool (*exchange)(struct exchange *exchange);
	bool (*noop)(struct channel *channel);
};

static inline struct channel *channel_of(const struct conn *conn)
{
	return container_of(conn, struct channel, conn);
}

/* Requests, answers and NOOPs that can be on their way to one side. */
static inline unsigned channel_receives(unsigned depth)
{
	return 3 * depth + CHANNEL_NOOPS_MAX;
}

/* Fills in the station, and has the node's poller read the hub's descriptors. */
int hub_station_start(struct hub_station *station, struct interface *interface,
		      struct rdma_hub *hub, struct error *error);
bool hub_station_poll(struct station *station, bool arm);

void channel_init(struct channel *channel, const struct dialect *dialect);
void channel_open(struct channel *channel, unsigned depth, size_t message_size,
		  uint64_t incarnation);
void channel_link_failed(struct channel *channel, const struct rdma_failure *failure);

/* Whether a greeting is meant for an earlier incarnation of this node, which it then counts. */
bool channel_call_is_stale(struct channel *channel, const struct envelope *greeting);

/* conn_admit(), for the sender of a greeting. */
enum admission channel_admit(struct channel *channel, const struct envelope *greeting);

/* Addresses a frame, gives it the credits that we owe, and writes all but its payload. */
size_t channel_encode(struct channel *channel, void *bytes, struct frame *frame,
		      struct span payload);

/* Decodes a frame, checks its addresses and takes its credits; or fails the connection. */
bool channel_decode(struct channel *channel, struct frame *frame, const void *bytes, size_t size);

/* The same for the answer to our greeting, which tells us the peer's incarnation. */
bool channel_decode_answer(struct channel *channel, struct frame *frame, const void *bytes,
			   size_t size);

/* Posts answers, then requests while there are credits, then a NOOP if one is due. */
void channel_flush(struct channel *channel, const struct channel_poster *poster);
void channel_keep_alive(struct conn *conn);

/* Both clear the driver's part, which ends at `size`, and give the exchange one hold. */
struct exchange *exchange_outgoing(struct transfer *transfer, size_t size);
struct exchange *exchange_incoming(struct channel *channel, const struct frame *frame, size_t size);

/* Whether an outgoing one is small enough to go in one frame, which makes a GET indirect. */
bool exchange_goes_eager(struct exchange *exchange);

/* Each takes a hold, until the frame has left or has come. */
void exchange_request(struct exchange *exchange, uint8_t type);
void exchange_answer(struct exchange *exchange, uint8_t type);
void exchange_await(struct exchange *exchange, uint8_t type);

/* The one that awaited this. NULL, and the connection fails, if none did. */
struct exchange *exchange_claim(struct channel *channel, uint8_t type, uint64_t cookie);

/* Owes the peer the credit that it holds, if any. */
void exchange_return_credit(struct exchange *exchange);

/* Drops a hold. The last one ends the transfer, with the first error that any gave. */
void exchange_drop(struct exchange *exchange, int status);
