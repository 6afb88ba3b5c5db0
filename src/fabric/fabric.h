/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The software fabric's daemon, as its services see it. Everything runs on one thread, in
 * callbacks of `events`, and nothing may block.
 */
#pragma once

#include "base/list.h"
#include "base/log.h"
#include "fabric/shared/protocol.h"
#include "fabric/shared/state.h"
#include "topo/hosts.h"

#include <event2/event.h>
#include <sys/types.h>

struct wire_packet;

struct fabric {
	struct event_base *events;
	struct fabric_state *state; /* shared with every program; the next three point into it */
	struct fabric_node *nodes;
	struct fabric_port *ports;
	struct fabric_host *hosts;
	struct topo *topo; /* the cabling as loaded */
	struct topo_hosts topo_hosts;
	int folder_fd;			      /* the state folder */
	void *services[FABRIC_SERVICE_COUNT]; /* each service's own state */

	/* The rest belongs to the core's modules. */
	int state_fd, address_claim_fd;
	uint64_t started_ns;
	const char *source; /* the TOPOLOGY argument */
	bool settled;	    /* the services have folded their traffic in this turn of the loop */
	struct list busy_channels, dirty_channels;
	struct log_limit refused_smps;
	struct fabric_counters *counters;
	struct server *server;
	struct sysfs *sysfs;
	struct wire *wire;
	struct mad_layer *mads;
	struct device_node *device_nodes;
	struct device_port *device_ports;
	struct traps *traps;
	struct flood *flood;
	struct faults *faults;
	struct capture *capture;
	struct manager *manager;
	struct machines *machines; /* NULL unless it listens */
	uint32_t active_ports;	   /* cabled ones */
	unsigned services_started;
	bool stopping;
};

/* A process that has said HELLO. */
struct fabric_client {
	struct fabric *fabric;
	pid_t pid;
	uint32_t machine;
	struct fabric_view view;	      /* view.process is its id on the fabric */
	void *services[FABRIC_SERVICE_COUNT]; /* each service's own state; starts as NULL */
};

struct fabric_request {
	struct fabric_client *client;
	uint8_t op;
	const void *body; /* aligned to 8 bytes */
	size_t size;

	void *reply;	   /* room for FABRIC_BODY_MAX bytes, aligned to 8, not zeroed */
	size_t reply_size; /* starts as 0 */
	/* Closed once sent, so use message_add_copy() for one that you keep. */
	int reply_fds[FABRIC_FDS_MAX];
	unsigned reply_fd_count;
};

enum {
	FABRIC_BODY_MAX = FABRIC_MESSAGE_MAX - sizeof(struct fabric_header)
};

/* Every member but `request` may be NULL. */
struct fabric_service_ops {
	/* Services start in the order of enum fabric_service, and stop after every client is gone.
	 */
	int (*start)(struct fabric *fabric);
	void (*stop)(struct fabric *fabric);
	/* Returns the reply's status: 0 or a negative errno. */
	int (*request)(struct fabric_request *request);
	/* The process has exited, been killed or called exec. `client` is freed afterwards. */
	void (*client_gone)(struct fabric_client *client);
	/* An adapter's port; `events` has a bit for each fabric_port_event, already counted. */
	void (*port_changed)(struct fabric *fabric, uint32_t port, unsigned events);
	/*
	 * Forwarding is about to change, or counters are about to be read: add the traffic so far
	 * to the ports' counters. Called at most once in a turn of the loop.
	 */
	void (*settle_traffic)(struct fabric *fabric);
	/* A MAD agent's packet has reached an adapter's port, addressed to a QPN above 1. */
	void (*datagram)(struct fabric *fabric, uint32_t port, const struct wire_packet *packet);
};

extern const struct fabric_service_ops fabric_core_service, fabric_mad_service;
extern const struct fabric_service_ops fabric_verbs_service, fabric_cm_service;

/* Indexed by enum fabric_service. */
extern const struct fabric_service_ops *const fabric_services[FABRIC_SERVICE_COUNT];

/* Makes every program check its paths again. */
static inline void fabric_advance_epoch(struct fabric *fabric)
{
	atomic_fetch_add(&fabric->state->epoch, 1);
}

/* Calls each service's settle_traffic(). */
void fabric_settle_traffic(struct fabric *fabric);

/* Publishes a change to any port: counts `events`, advances the epoch, tells sysfs and services. */
void fabric_port_changed(struct fabric *fabric, uint32_t port, unsigned events);

/* The client with that view.process, or NULL once it has gone. */
struct fabric_client *fabric_find_client(struct fabric *fabric, uint32_t process);

/* Adds a line to `weft log`, with the client's host and process. */
void fabric_explain(struct fabric_client *client, const char *format, ...) PRINTF_LIKE(2, 3);

/* Declares `port`, and leaves out port 0. */
#define fabric_for_each_port(port, fabric, node)                                                   \
	for (uint32_t port = (fabric)->nodes[node].first_port + 1;                                 \
	     port <= (fabric)->nodes[node].first_port + (fabric)->nodes[node].port_count; port++)

static inline bool fabric_on_switch(const struct fabric *fabric, uint32_t port)
{
	return fabric->nodes[fabric->ports[port].node].type == IB_NODE_SWITCH;
}

/* The port that holds this one's LID and keys: itself on an adapter, port 0 on a switch. */
static inline uint32_t fabric_end_port(const struct fabric *fabric, uint32_t port)
{
	return fabric_on_switch(fabric, port) ? port - fabric->ports[port].number : port;
}
