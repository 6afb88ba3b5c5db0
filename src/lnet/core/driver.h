/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Between the core and a driver. The core owns peers, send credits, descriptors, timeouts and
 * reconnection; a driver makes connections and moves bytes over them.
 *
 * The node's lock is held throughout. conn_fail() and conn_stir() only take note: the core closes
 * and flushes connections afterwards, from node_settle(), so nothing vanishes under a driver.
 */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "base/span.h"
#include "lnet/config/config.h"
#include "lnet/core/pool.h"
#include "lnet/wire/header.h"

struct message;
struct peer;

/* A descriptor in the node's epoll set. Its memory must last until the next node_reap(). */
struct watch {
	int fd;
	uint32_t events;
	void (*ready)(struct watch *watch, uint32_t events);
};

/* A driver's listener and adapter. Interfaces with one address and port share one. */
struct station {
	struct list link;
	struct lnet *node;
	const struct driver *driver;
	struct interface *interface; /* the first */
	struct rdma_hub *hub;	     /* NULL for a driver that registers no memory */
	unsigned strangers;	     /* connections that have not yet said who they are */
};

struct interface {
	struct lnet *node;
	lnet_nid_t nid;
	struct tunables tunables;
	const struct driver *driver;
	struct station *station;
	struct map peers;
	unsigned connected_peers;
	struct pool transfers;
	unsigned free_descriptors, reserve;
	struct list starved; /* peers that wait for a descriptor */
};

enum conn_state {
	CONN_OPENING,
	CONN_READY,
	CONN_FAILED,
};

/* A driver's own structure starts with this. */
struct conn {
	struct list in_node, in_peer, chore;
	struct interface *interface;
	struct peer *peer; /* NULL until a caller is admitted */
	enum conn_state state;
	enum lnet_step step;
	bool dialed;
	bool spare; /* an addition to a working connection, whose failure to open is harmless */
	bool was_ready;
	unsigned window;      /* the most messages that the core may hand it; 0 for peer_credits */
	uint64_t incarnation; /* the peer's */
	uint64_t open_by_ms, last_send_ms;
	struct list transfers; /* oldest first */
	int status;
	struct error cause;
	bool redial; /* it failed in a way that another try may cure */
};

/* One message's passage over a connection. A driver's own structure starts with this. */
struct transfer {
	struct list in_conn;
	struct list queue; /* the driver's to use */
	struct conn *conn;
	/* Outgoing: what to send. Incoming: what takes it; NULL to discard, or while undecided. */
	struct message *message;
	struct header header;
	/* The payload; for an incoming one as much as is wanted; for a direct GET the far end's. */
	struct span data;
	uint64_t deadline_ms;
	bool outgoing;
	bool direct;	/* a GET whose data may move without a REPLY; a driver may clear it */
	bool started;	/* some of it has left, so it cannot be sent again */
	bool explained; /* it fails alone, and conn->cause says why */
	size_t moved;	/* by a direct GET, at its initiator */
};

/* What follows the header of an outgoing one. */
static inline struct span transfer_payload(const struct transfer *transfer)
{
	return span_slice(transfer->data, 0, transfer->header.length);
}

struct driver {
	size_t conn_size, transfer_size;
	int (*open)(struct interface *interface, struct station **station, struct error *error);
	void (*close)(struct station *station);
	/* Looks for work, and says whether it found any. With `arm`, the node means to sleep. */
	bool (*poll)(struct station *station, bool arm);

	/* Starts to open the connection; conn_ready() or conn_fail() follows. */
	void (*dial)(struct conn *conn);
	/* When both sides dial at once, the one with the higher rank wins. NULL ranks by NID. */
	uint64_t (*rank)(lnet_nid_t nid);
	/* How well it suits so large a payload, from 0 for not at all. May be NULL. */
	int (*suits)(const struct conn *conn, size_t length);
	/* Lets go of the wire and of all memory. The core then ends its transfers. */
	void (*hang_up)(struct conn *conn);

	/* These two queue work, for flush(). transfer_end() follows each. */
	void (*send)(struct transfer *transfer);
	void (*receive)(struct transfer *transfer);
	void (*flush)(struct conn *conn);
	void (*keep_alive)(struct conn *conn);
	/* Frees what the driver holds for a transfer that ends. May be NULL. */
	void (*release)(struct transfer *transfer, int status);
};

extern const struct driver lo_driver, tcp_driver, o2ib_driver, mxlnd_driver;

/* For open(): the core's part of a new station. */
struct station station_of(struct interface *interface);

/* For open(): says what to do about a port that is taken or privileged. Returns `rc`. */
int explain_port(int rc, const char *kind, int port, const char *option, struct error *error);

/* A caller's connection, which is zeros but for the core's part. NULL if there are too many. */
struct conn *conn_accept(struct station *station);

enum admission {
	ADMITTED,
	ADMISSION_WRONG_NID,
	ADMISSION_RACE, /* our own call takes precedence */
	ADMISSION_FULL,
};

/* Judges a caller that has said who it is, and whom it wants. */
enum admission conn_admit(struct conn *conn, lnet_nid_t target, struct lnet_id caller,
			  uint64_t incarnation);

void conn_ready(struct conn *conn, uint64_t incarnation);

/* Only the first failure counts. -EPROTO says that the peer broke the protocol. */
void conn_fail(struct conn *conn, int status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Our call was refused in favour of the peer's own. It is tried again, unless that one comes. */
void conn_lose_race(struct conn *conn);

/* Asks for a flush(). */
void conn_stir(struct conn *conn);

/* NULL when out of memory. The driver itself starts a spare one. */
struct conn *conn_dial(struct peer *peer, bool spare);

/* The driver's part is left as it was. NULL, and the connection fails, when out of memory. */
struct transfer *transfer_new(struct conn *conn, const struct header *header);

/* Finds the message its place. receive() is called once that is decided, perhaps at once. */
void transfer_deliver(struct transfer *transfer);

/* Frees it. -ENODATA says that a direct GET matched nothing. */
void transfer_end(struct transfer *transfer, int status);

/* The events are epoll's. */
int watch_start(struct lnet *node, struct watch *watch, uint32_t events);
void watch_change(struct lnet *node, struct watch *watch, uint32_t events);
void watch_stop(struct lnet *node, struct watch *watch);
