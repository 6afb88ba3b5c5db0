/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The core of a node. One lock covers all of it, and is dropped only to sleep and to run the
 * program's handlers. Unless a comment says otherwise, hold it.
 */
#pragma once

#include "base/log.h"
#include "lnet/core/driver.h"
#include "lnet/wire/ping.h"
#include "mx/match.h"

#include <pthread.h>

#define NEVER UINT64_MAX

enum {
	HEALTH_MAX = 1000,
	THREADS_MAX = 64,
};

struct failure {
	int status;
	enum lnet_step step;
	const char *cause;
};

/* An event on its way to a handler. */
struct delivery {
	struct list link;
	struct md *md;
	struct message *message; /* which holds it; NULL for an UNLINK */
	struct lnet_event event;
	char *cause; /* owned; may be NULL */
};

struct md {
	struct match_entry entry;
	struct match_table *table; /* NULL unless attached */
	struct list timed;
	struct list requests; /* ours that use it */
	lnet_handle_t handle;
	struct lnet_id sender;
	struct iovec single, *segments;
	struct span memory;
	size_t offset; /* where the next message goes, unless its sender chooses */
	int threshold;
	uint32_t max_size;
	unsigned options;
	uint64_t deadline_ms;
	lnet_handler_t *handler;
	void *context;
	unsigned users; /* messages, and events that have not been delivered */
	bool ended, in_handler;
	int end_status;
	struct delivery last;
};

enum message_place {
	MESSAGE_LOOSE,
	MESSAGE_QUEUED,	  /* at its peer, for a connection or a credit */
	MESSAGE_MOVING,	  /* with a driver */
	MESSAGE_PARKED,	  /* its transfer waits for a match entry or a router's buffer */
	MESSAGE_AWAITING, /* sent; its response is due */
};

enum response_state {
	RESPONSE_NONE,
	RESPONSE_DUE,
	RESPONSE_MOVING,
	RESPONSE_HERE,
};

/* One object follows a message through the node, and through the answer that it turns into. */
struct message {
	struct list link; /* in its place */
	struct list in_node, in_md;
	enum message_place place;
	/* Called when it has left, or has been received, or has failed. */
	void (*finish)(struct lnet *node, struct message *message, const struct failure *failure);
	struct header header;
	struct span data;
	struct md *md;
	struct peer *peer; /* the next hop; for one that has come, the last */
	struct transfer *transfer;
	uint64_t deadline_ms, timeout_ms;
	unsigned holds; /* one while it lives, and one for each event */
	/* For choosing a path */
	bool may_reroute, pinned, ours;
	lnet_nid_t self;
	int retries;
	/* A request of ours */
	uint64_t cookie;
	enum response_state response;
	bool sent;
	int cancelled; /* the status to end with, once it has left */
	void *context;
	struct message *request; /* of a REPLY that is being received */
	/* At a router */
	struct peer *payer;
	struct iovec buffer;
	struct delivery deliveries[2];
};

/* A process behind one NID, as one of our interfaces sees it. */
struct peer {
	struct list in_node, chore, starved;
	struct interface *interface;
	struct lnet_id id;
	uint64_t incarnation;
	struct list conns; /* newest last */
	struct list queue, awaiting;
	unsigned conn_count, queued, in_flight;
	unsigned buffers; /* of the router's, that its messages fill */
	unsigned attempts, races;
	uint64_t dial_at_ms, used_ms, probe_at_ms;
	uint64_t turn; /* when it was last chosen */
	int health;
	bool shunned; /* it was passed over for its health, so probe it */
	bool probing;
	bool not_routing; /* a gateway that says so */
	/* What an o2ib listener said that it would accept; 0 for our own terms. */
	unsigned depth, fragments;
};

/* The NIDs of one multi-rail node. */
struct rails {
	struct list link;
	bool configured;
	struct config_peer peer;
};

struct portal {
	struct match_table *table;
	bool lazy;
	struct list parked;
};

struct buffer_pool {
	size_t size;
	void *spare;
	int left;
};

struct lnet {
	pthread_mutex_t lock;
	pthread_cond_t work;
	pthread_t threads[THREADS_MAX];
	unsigned thread_count;
	int epoll_fd, polling;
	struct watch alarm;
	bool has_poller, asleep, closing;
	uint64_t now_ms, check_at_ms;

	struct tunables tunables;
	uint32_t pid;
	uint64_t incarnation;
	struct interface interfaces[CONFIG_INTERFACES_MAX], lo;
	unsigned interface_count;
	struct list stations;

	struct list peers, conns;
	struct list stirred_peers, stirred_conns, failed_conns, dead_conns;
	struct config_route *routes;
	size_t route_count;
	struct list all_rails;
	struct map rails; /* by NID */
	uint64_t turns, router_check_at_ms;

	struct portal portals[LNET_PORTALS];
	struct map mds, requests; /* by handle and by cookie */
	struct list timed_mds, messages, deliveries;
	struct pool md_pool, message_pool;
	uint64_t last_handle, last_cookie;

	struct buffer_pool buffers[3];
	struct list parked; /* for a buffer */
	bool buffer_freed;

	char ping_buffer[PING_SIZE(CONFIG_INTERFACES_MAX)], push_buffer[PING_SIZE_MAX];
	struct lnet_counters counters;
	struct log_limit log_limit;
};

/* node.c */

struct interface *node_interface(struct lnet *node, lnet_nid_t nid);
int node_add_region(struct lnet *node, void *start, size_t length, struct error *error);

/* Logs what a peer can cause, if the `warnings` option is on, and not too often. */
#define node_warn(node, ...)                                                                       \
	do {                                                                                       \
		if ((node)->tunables.warnings &&                                                   \
		    log_limit_allows(&(node)->log_limit, (node)->now_ms))                          \
			log_warning(__VA_ARGS__);                                                  \
	} while (0)

/* loop.c */

int loop_open(struct lnet *node, struct error *error);
int loop_start(struct lnet *node, unsigned threads, struct error *error);

/* Without the lock, once `closing` is set: waits until every event has been delivered. */
void loop_join(struct lnet *node);
void loop_close(struct lnet *node);

/* Around each call of the program's. Leaving settles. */
void node_enter(struct lnet *node);
void node_leave(struct lnet *node);

/* Closes failed connections, hands queued messages to drivers and flushes, until all is done. */
void node_settle(struct lnet *node);

/* Frees closed connections. Only the poller may, between two rounds. */
void node_reap(struct lnet *node);
void node_wake(struct lnet *node);

/* Has the timeouts checked no later than this. */
void node_check_by(struct lnet *node, uint64_t deadline_ms);

/* md.c */

/* Like the public calls. `match` is NULL for a bound one. */
int md_create(struct lnet *node, const struct lnet_match *match, const struct lnet_md *md,
	      lnet_handle_t *handle, struct error *error);
void md_end(struct lnet *node, struct md *md, int status);

/* Takes one of its uses, and holds it for a message. */
void md_use(struct md *md);
void md_release(struct lnet *node, struct md *md);
bool md_is_used_up(const struct md *md);

void delivery_set_failure(struct delivery *delivery, const struct failure *failure);
void delivery_queue(struct lnet *node, struct message *message, struct delivery *delivery);

/* The oldest whose descriptor has no handler running, or NULL. */
struct delivery *delivery_next(const struct lnet *node);

/* Runs its handler, without the lock meanwhile. False if there is none. */
bool delivery_run_next(struct lnet *node);
void mds_check(struct lnet *node);

/* message.c */

struct message *message_new(struct lnet *node, const struct header *header, uint64_t timeout_ms);
void message_move(struct message *message, enum message_place place, struct list *list);

/* Ends its life. Its memory lasts until its events have been delivered. */
void message_end(struct lnet *node, struct message *message);
void message_release(struct lnet *node, struct message *message);

/* Fills in an event from the header. */
struct delivery *message_event(struct message *message, enum lnet_event_type type);

/* Ends it wherever it is. One that is moving takes its connection with it. */
void message_abort(struct lnet *node, struct message *message, int status);
void messages_check(struct lnet *node);

/* request.c */

int request_start(struct lnet *node, enum header_type type, lnet_handle_t md,
		  const struct lnet_request *request, struct error *error);
void request_cancel(struct lnet *node, struct message *request, int status);

/* Its response has come, with `length` bytes, or never will. */
void request_answered(struct lnet *node, struct message *request, size_t length,
		      const struct failure *failure);

/* receive.c */

/* Tells the driver to read past the message. */
void receive_discard(struct transfer *transfer);
void receive_into(struct transfer *transfer, struct message *message);
void receive_park(struct transfer *transfer, struct list *list);
struct transfer *receive_unpark(struct lnet *node, struct message *parked);

/* Offers a portal's parked messages to its entries again. */
void receive_retry_parked(struct lnet *node, struct portal *portal);

/* router.c */

void router_open(struct lnet *node);
void router_close(struct lnet *node);
void router_forward(struct lnet *node, struct transfer *transfer);
void router_retry_parked(struct lnet *node);

/* path.c */

/* Chooses an interface and a next hop other than `avoided`, and queues the message there. */
int path_send(struct lnet *node, struct message *message, const struct peer *avoided,
	      struct error *error);
int rails_add(struct lnet *node, const struct config_peer *peer, bool configured);
bool rails_same_node(const struct lnet *node, lnet_nid_t one, lnet_nid_t other);
void rails_clear(struct lnet *node);

/* peer.c */

struct peer *peer_find(const struct interface *interface, struct lnet_id id);

/* Finds or adds. NULL when out of memory. */
struct peer *peer_get(struct interface *interface, struct lnet_id id);
void peer_free(struct peer *peer);
void peer_send(struct peer *peer, struct message *message);
void peer_stir(struct peer *peer);
void peer_pump(struct peer *peer);
void interface_feed_starved(struct interface *interface);

/* Its first connection in that state, or NULL. One that is spare does not count as opening. */
struct conn *peer_conn(const struct peer *peer, enum conn_state state);

/* What became of a connection that has left it. */
void peer_conn_ended(struct peer *peer, const struct conn *conn);

/* Says what a queued message is waiting for. */
struct failure peer_explain_wait(const struct peer *peer, int status, struct error *cause);
void peers_check(struct lnet *node);

/* conn.c */

void conn_close(struct conn *conn);

/* The words for a timeout in that step. */
const char *step_silence(enum lnet_step step);

/* Takes a descriptor, and hands the message to the driver. */
void conn_send(struct conn *conn, struct message *message);
void conns_check(struct lnet *node);

/* discovery.c */

int discovery_open(struct lnet *node, struct error *error);

/* Pings a peer in the background, and notes its health and whether it routes. */
void discovery_probe(struct peer *peer);
void routers_check(struct lnet *node);
