/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * rdma_cm, as each host's kernel would run it. From the program down:
 *
 *   service.c     decodes commands
 *   file.c        event channels and their queues
 *   id.c          the life of an id, and its options
 *   address.c     binding, listening, and from IP addresses to GIDs
 *   listeners.c   who listens, for `weft wait`
 *   route.c       from GIDs to a path, by asking the SA
 *   multicast.c   joins, by asking the SA
 *   connect.c     between commands and events above, and CM messages below
 *   early.c       requests that arrive just before their listener
 *   connection.c  finds the machine for each message, and runs its timer
 *   machine.c     the CM protocol
 *   port.c        the MAD agents
 *
 * Loop thread only. Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "base/map.h"
#include "fabric/cm/machine.h"
#include "fabric/mad/agent.h"
#include "fabric/shared/cm.h"

#include <errno.h>

/* The kernel's numbers, which only librdmacm's header declares, and that clashes with the ABI's. */
enum cm_event_type {
	CM_EVENT_ADDR_RESOLVED,
	CM_EVENT_ADDR_ERROR,
	CM_EVENT_ROUTE_RESOLVED,
	CM_EVENT_ROUTE_ERROR,
	CM_EVENT_CONNECT_REQUEST,
	CM_EVENT_CONNECT_RESPONSE,
	CM_EVENT_CONNECT_ERROR,
	CM_EVENT_UNREACHABLE,
	CM_EVENT_REJECTED,
	CM_EVENT_ESTABLISHED,
	CM_EVENT_DISCONNECTED,
	CM_EVENT_DEVICE_REMOVAL,
	CM_EVENT_MULTICAST_JOIN,
	CM_EVENT_MULTICAST_ERROR,
	CM_EVENT_ADDR_CHANGE,
	CM_EVENT_TIMEWAIT_EXIT,
};

struct cm {
	struct fabric *fabric;
	struct map files, ids, members; /* by handle */
	struct map bindings;		/* by host and service ID */
	struct map ports;		/* by index */
	struct map connections;		/* by local communication ID */
	struct map by_peer_id, by_peer_qpn;
	struct list early;
	uint32_t last_handle, last_local_id;
	uint16_t last_ip_port;
	uint64_t version;
	uint64_t random;
};

/* One port's agents, made on first use and kept. */
struct cm_port {
	struct cm *cm;
	uint32_t index;
	const struct fabric_port *state;
	struct mad_agent *cm_agent, *sa_agent;
	uint32_t last_tid;
	struct list members;
};

/* One open of /dev/infiniband/rdma_cm. It outlives its opener if a fork holds the descriptor. */
struct cm_file {
	struct cm *cm;
	uint32_t handle;
	struct fabric_view opener;
	int fd;
	struct event *hangup;
	struct list ids, events;
	bool signalled; /* the program has not been told to take the byte that we sent */
};

/* Embedded in whatever waits for the SA. `record` is NULL unless `status` is 0. */
struct cm_sa_query {
	void (*done)(struct cm_sa_query *query, int status, const void *record);
};

enum cm_id_state {
	CM_ID_NEW,
	CM_ID_BOUND,
	CM_ID_LISTENING,
	CM_ID_ADDRESS_RESOLVED,
	CM_ID_ROUTE_QUERY,
	CM_ID_ROUTE_RESOLVED,
	CM_ID_CONNECTED, /* from the first CM message on; `connection` knows more */
};

struct cm_id {
	struct cm *cm;
	struct cm_file *file;
	struct list file_link;
	uint64_t uid; /* the program's; 0 on a request that it has not accepted */
	enum cm_id_state state;
	uint16_t port_space;
	struct cm_description shown; /* `shown.id` is the handle */
	struct cm_port *port;	     /* NULL until it has an adapter */

	uint8_t tos, ack_timeout;
	bool has_ack_timeout, reuse_address, has_family_only, family_only;

	uint64_t binding_key; /* 0 unless it holds a port number */
	struct list sharers;  /* a ring of the ids that hold the same one */
	unsigned backlog;     /* room for requests that the program has not seen */

	struct cm_sa_query route_query;
	uint32_t route_timeout_ms;
	unsigned next_pkey_index;

	struct cm_connection *connection;
	struct list members;
	struct list events;	  /* its own that are queued, and a listener's requests */
	struct cm_event *request; /* the queued event that will show this id to the program */
	uint32_t events_reported;
};

/* An id's membership of a multicast group. */
struct cm_member {
	struct cm_id *id;
	struct list id_link, port_link;
	uint32_t handle;
	uint64_t uid;
	uint8_t mgid[16];
	uint8_t join_state;
	bool joined;
	struct cm_sa_query query;
	uint32_t events_reported;
};

struct cm_event {
	struct list file_link, id_link;
	struct cm_id *id;
	struct cm_id *child;	  /* of a connection request */
	struct cm_member *member; /* of a multicast event */
	struct rdma_ucm_event_resp response;
};

/* Outlives its id, until the protocol has run its course. */
struct cm_connection {
	struct cm_machine machine;
	struct cm_port *port;
	struct mad_address peer;
	struct cm_id *id;
	struct event *timer;
	uint64_t timer_ms;
	uint64_t peer_id_key, peer_qpn_key; /* 0 if not in that map */
};

/* service.c */

/* A handle that is not 0 and not in `map`. */
uint32_t cm_new_handle(struct cm *cm, const struct map *map);

/* file.c */

int cm_file_open(struct cm *cm, struct fabric_request *request);
void cm_file_close(struct cm_file *file);

/* Whether its last descriptor has closed, though the loop has not noticed yet. */
bool cm_file_hung_up(const struct cm_file *file);

/* True once after the queue has become empty: the program must then take its byte. */
bool cm_file_emptied(struct cm_file *file);

/* Queues an event, for the caller to add to. NULL if the program has no use for it, or no memory.
 */
struct cm_event *cm_event_post(struct cm_id *id, enum cm_event_type type, int status);
void cm_event_drop(struct cm_event *event);

/* Returns the id that the event is about, or NULL if none is queued. */
struct cm_id *cm_event_take(struct cm_file *file, struct rdma_ucm_event_resp *response);

/* Moves an id, and its queued events, to another file. */
void cm_file_adopt(struct cm_file *file, struct cm_id *id);

/* id.c */

int cm_id_create(struct cm_file *file, uint16_t port_space, uint8_t qp_type, struct cm_id **id);
void cm_id_destroy(struct cm_id *id);
int cm_id_attach(struct cm_id *id, uint32_t port);
int cm_id_set_option(struct cm_id *id, const struct rdma_ucm_set_option *option, const void *value);

/* Adds a line to `weft log`, in the name of the id's program. */
void cm_explain(const struct cm_id *id, const char *format, ...) PRINTF_LIKE(2, 3);

/* address.c */

int cm_bind(struct cm_id *id, const union cm_address *address);
void cm_unbind(struct cm_id *id);
int cm_listen(struct cm_id *id, uint32_t backlog);

/* `source` may have no family. */
int cm_resolve_address(struct cm_id *id, const union cm_address *source,
		       const union cm_address *destination);

/*
 * The listener for a request to a host. `called` has no family if the request has no IP header,
 * and `port`, where it arrives, may be FABRIC_NONE.
 */
struct cm_id *cm_find_listener(struct cm *cm, uint32_t host, uint64_t service_id,
			       const union cm_address *called, uint32_t port);

/* The service ID that an address stands for in the id's port space. */
uint64_t cm_service_id(const struct cm_id *id, const union cm_address *address);

/* route.c */

int cm_resolve_route(struct cm_id *id, uint32_t timeout_ms);

/* Takes `path` as the id's. Fails if its port is not in the path's partition. */
int cm_use_path(struct cm_id *id, const struct ibv_path_record *path);

/* multicast.c */

int cm_join(struct cm_id *id, const union cm_address *group, bool send_only, uint64_t uid,
	    uint32_t *handle);
void cm_leave(struct cm_member *member);

/* The SA has forgotten the port's memberships. */
void cm_memberships_lost(struct cm_port *port);

/* connect.c */

int cm_connect(struct cm_id *id, const struct rdma_ucm_connect *command);
int cm_accept(struct cm_id *id, const struct rdma_ucm_accept *command);
int cm_reject(struct cm_id *id, const struct rdma_ucm_reject *command);
int cm_disconnect(struct cm_id *id);
int cm_notify(struct cm_id *id, uint32_t event);

/* Who would hear the REQ or SIDR_REQ that a new connection has received, or NULL. */
struct cm_id *cm_listener_for(const struct cm_connection *connection, const struct ib_cm_mad *mad);

/* A new connection has received a REQ or a SIDR_REQ. Gives it an id, or refuses it. */
void cm_take_request(struct cm_connection *connection, const struct ib_cm_mad *mad);

/* `mad` is the message that brought the news, if one did. */
void cm_take_news(struct cm_id *id, enum cm_news news, const struct ib_cm_mad *mad);

/* early.c */

/* True if the request is kept, for a listener that may be about to come. */
bool cm_hold_if_early(struct cm_connection *connection, const struct ib_cm_mad *mad);
void cm_deliver_early(struct cm_id *listener);
void cm_drop_early(struct cm *cm);

/* connection.c */

/* NULL if out of memory. */
struct cm_connection *cm_connection_create(struct cm_port *port, const struct mad_address *peer);
void cm_connection_free(struct cm_connection *connection);

/* Carries out what the machine has decided. Frees a connection that is over and has no id. */
void cm_connection_settle(struct cm_connection *connection);
void cm_connection_receive(struct cm_port *port, const struct ib_cm_mad *mad,
			   const struct mad_address *from);

/* port.c */

/* NULL if the agents cannot be registered. */
struct cm_port *cm_port_get(struct cm *cm, uint32_t index);
void cm_port_free(struct cm_port *port);
void cm_port_send(struct cm_port *port, const struct ib_cm_mad *mad, const struct mad_address *to);

static inline uint32_t cm_port_host(const struct cm_port *port)
{
	return port->cm->fabric->nodes[port->state->node].host;
}

/* The index of the port's key for a partition, a full member's if it has one, or -1. */
int cm_port_pkey_index(const struct cm_port *port, uint16_t pkey);

struct cm_sa_request {
	uint8_t method;
	uint16_t attribute;
	uint64_t components;
	const void *record;
	size_t size;
	uint32_t timeout_ms; /* for all tries together */
};

/* A query's status as programs see it: Linux gives one errno for every kind of refusal. */
static inline int cm_sa_event_status(int status)
{
	return status == -ECONNREFUSED ? -EINVAL : status;
}

/* `query` may be NULL, if the answer does not matter. */
int cm_sa_ask(struct cm_port *port, const struct cm_sa_request *request, struct cm_sa_query *query);
void cm_sa_cancel(struct cm_port *port, struct cm_sa_query *query);
