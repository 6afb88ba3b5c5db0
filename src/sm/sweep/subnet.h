/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The manager's working copy of the subnet, which every step of a sweep reads and changes. Only the
 * manager's thread touches it. Arrays are indexed like the graph's, and move when a node is added.
 */
#pragma once

#include "base/log.h"
#include "sm/manager.h"
#include "sm/sweep/lid_pool.h"

enum {
	SUBNET_NODES_MAX = 1 << 17, /* with those that have left */
};

/* What sweeps note about a node, and snapshots leave out. */
struct node_work {
	/* A switch's directed route: the port, one hop nearer, whose cable leads to it. */
	uint32_t via;
	uint8_t depth;
	bool reachable;

	bool trapped;	/* it has reported a change since the last sweep began */
	bool announced; /* services know that it is present */
	bool fresh;	/* nothing that we remember of its state counts */
	bool describe;	/* read its description again */

	/* Within one discovery */
	bool wanted;
	bool failed;
	uint8_t failures;
	uint32_t checked_round;

	/* A switch is known to hold this many leading blocks of each of its rows. */
	uint16_t unicast_blocks;
	uint16_t multicast_blocks;
	uint16_t unicast_kept;	    /* the blocks that this sweep has not written whole */
	uint16_t changed_positions; /* of the multicast block in hand */
};

enum port_work_flag {
	/* Within one discovery */
	PORT_VISIT = 1 << 0,	 /* read it and look through it, whatever its switch says */
	PORT_READ = 1 << 1,	 /* its PortInfo is from this discovery */
	PORT_PROBED = 1 << 2,	 /* NodeInfo has been asked for through it */
	PORT_CONFIRMED = 1 << 3, /* its cable has been seen from one end or the other */
	PORT_DEFERRED = 1 << 4,	 /* its answer contradicted the model: ask again at the end */
	PORT_INSISTED = 1 << 5,	 /* that has been done */
	PORT_RETRIED = 1 << 6,
	PORT_DISCOVERY_FLAGS = (1 << 7) - 1,

	PORT_TRAPPED = 1 << 7,	    /* an end port has reported a local change */
	PORT_DIRTY = 1 << 8,	    /* its settings must be compared with policy */
	PORT_PKEYS_KNOWN = 1 << 9,  /* `pkeys` is what it holds */
	PORT_HELD = 1 << 10,	    /* a table could not be written, so its link must not go up */
	PORT_UNSETTLED = 1 << 11,   /* a Set failed in this sweep */
	PORT_REREGISTER = 1 << 12,  /* its clients must register with this manager */
	PORT_BOUNCED = 1 << 13,	    /* its link went down and up between two looks */
	PORT_NEW_LINK = 1 << 14,    /* its speed is still to be confirmed */
	PORT_IN_SERVICE = 1 << 15,  /* trap 64 was the last that services heard of it */
	PORT_CONTRADICTS = 1 << 16, /* its last look disagreed with the other end's */
	PORT_NO_LID = 1 << 17,	    /* it could not be given one, and that has been reported */
	PORT_POWER_DUE = 1 << 18,   /* its mode has changed since it was last switched off or on */
};

struct port_work {
	uint32_t flags;
	uint32_t announced_peer; /* the cable that services last heard of */
};

/* What a dry run counts. */
enum subnet_change {
	CHANGE_LID,
	CHANGE_PORT,
	CHANGE_PKEYS,
	CHANGE_QOS,
	CHANGE_SWITCH,
	CHANGE_ROUTES,
	CHANGE_COUNT,
};

/* How the subnet reaches whoever runs it. */
struct subnet_hooks {
	void *context;
	/* A trap or a request has arrived. It may come in the middle of any step. */
	void (*request)(void *context, const struct mad_received *received);
	void (*event)(void *context, const struct sm_event *event);
	void (*publish)(void *context);
	/* Set for a dry run, in which no Set is sent and each that would be is described. */
	void (*change)(void *context, enum subnet_change change, uint32_t port, const char *text);
	/* Cancels the sweep in hand once it has SM_REQUEST_STOP. */
	const _Atomic unsigned *requests;
};

struct subnet {
	struct subnet_hooks hooks;
	struct sm_policy *policy;
	const struct sm_config *config; /* the policy's */
	struct smp_link *link;

	/* Once set it stays, and every step returns at once: -ECANCELED, -ENOMEM or -EIO. */
	int fault;
	bool incomplete; /* this sweep left something undone that is worth another try */
	bool changed;	 /* this sweep has work after discovery */
	bool taking_over;
	bool power_due; /* some port has PORT_POWER_DUE */

	struct topo *topo;
	struct sm_node *nodes;
	struct node_work *node_work;
	struct sm_port *ports;
	struct port_work *port_work;
	size_t node_capacity, node_work_capacity, port_capacity, port_work_capacity;
	uint32_t local_port;

	/* Discovery */
	struct discovery *discovery; /* while one runs */
	bool paths_stale;

	/* The ports that this sweep configures */
	uint32_t *dirty;
	size_t dirty_count, dirty_capacity;

	struct lid_pool lids;
	struct map interned;   /* P_Key and QoS tables, by a hash of their bytes */
	struct map flaps;      /* a port whose link has failed to its struct flap */
	struct router *router; /* NULL before the first routes */
	struct route_plan plan;
	struct route_result routed;
	bool reroute; /* compute the next routes from nothing */
	struct multicast *multicast;

	struct sm_peer *managers; /* the first is this one */
	size_t manager_count, manager_capacity;

	struct log_limit problem_limit;
	unsigned problems_unlogged;
};

/* Takes its own reference to `policy`. After a failure the subnet can only be freed. */
int subnet_init(struct subnet *subnet, const struct subnet_hooks *hooks, struct sm_policy *policy,
		struct mad_port *port);
void subnet_free(struct subnet *subnet);

/* Switches to a new policy, against which the next sweep compares every port. */
void subnet_set_policy(struct subnet *subnet, struct sm_policy *policy);

/* Returns the new node's index, or TOPO_NONE. */
uint32_t subnet_add_node(struct subnet *subnet, const struct ib_node_info *info);

void subnet_connect(struct subnet *subnet, uint32_t a, uint32_t b);
void subnet_disconnect(struct subnet *subnet, uint32_t port);

/* Forgets what a node's tables hold, since it has restarted or been in other hands. */
void subnet_forget_tables(struct subnet *subnet, uint32_t node);

/* The one copy of these bytes, which lasts as long as the subnet. NULL without memory. */
const void *subnet_intern(struct subnet *subnet, const void *bytes, size_t size);

/* Records `rc` as the fault if it is one. Returns whether all is still well. */
bool subnet_check(struct subnet *subnet, int rc);

static inline struct sm_name subnet_name(const struct subnet *subnet, uint32_t port)
{
	return sm_port_name(subnet->topo, subnet->policy, port);
}

/* Logs an event and tells the services. `port` may be TOPO_NONE. */
void subnet_report(struct subnet *subnet, enum sm_event_kind kind, uint32_t port,
		   const char *format, ...) PRINTF_LIKE(4, 5);

/* Says how many problems with ports the log's rate limit has held back since the last call. */
void subnet_report_unlogged(struct subnet *subnet);

/* In a dry run, describes a change. */
void subnet_would(struct subnet *subnet, enum subnet_change change, uint32_t port,
		  const char *format, ...) PRINTF_LIKE(4, 5);

static inline bool subnet_is_dry(const struct subnet *subnet)
{
	return subnet->hooks.change;
}

static inline uint32_t subnet_node_of(const struct subnet *subnet, uint32_t port)
{
	return subnet->topo->ports[port].node;
}

static inline uint32_t subnet_port0(const struct subnet *subnet, uint32_t node)
{
	return subnet->topo->nodes[node].first_port;
}

static inline bool subnet_on_switch(const struct subnet *subnet, uint32_t port)
{
	return topo_is_switch(subnet->topo, subnet_node_of(subnet, port));
}

static inline uint32_t subnet_end_port(const struct subnet *subnet, uint32_t port)
{
	return topo_end_port(subnet->topo, port);
}

static inline bool subnet_is_end_port(const struct subnet *subnet, uint32_t port)
{
	return subnet_end_port(subnet, port) == port;
}

static inline bool subnet_knows(const struct subnet *subnet, uint32_t port)
{
	return subnet->ports[port].flags & SM_PORT_KNOWN;
}

static inline bool subnet_has_switch(const struct subnet *subnet, uint32_t node)
{
	return subnet->nodes[node].present && subnet->nodes[node].info.node_type == IB_NODE_SWITCH;
}

static inline enum ib_port_state subnet_port_state(const struct subnet *subnet, uint32_t port)
{
	return ib_get(&subnet->ports[port].info, IB_PI_STATE);
}

static inline bool subnet_port_can(const struct subnet *subnet, uint32_t port, uint32_t capability)
{
	return be32toh(subnet->ports[subnet_end_port(subnet, port)].info.capabilities) & capability;
}

/* PortInfo's modifier, and the port field of others: 0 means the port that the packet came by. */
static inline uint32_t subnet_port_number(const struct subnet *subnet, uint32_t port)
{
	return subnet->topo->ports[port].number;
}

/* A switch's port 0 that is not enhanced has no link, no state and no lanes. */
static inline bool subnet_is_base_port0(const struct subnet *subnet, uint32_t port)
{
	return !subnet_port_number(subnet, port) &&
	       !subnet->topo->nodes[subnet_node_of(subnet, port)].enhanced_port0;
}

/* Counts the switches and the adapter ports that have LIDs. */
void subnet_count(const struct subnet *subnet, unsigned *switches, unsigned *adapter_ports);

/* Keeps a PortInfo that a port has sent. */
void subnet_store_port_info(struct subnet *subnet, uint32_t port, const struct ib_port_info *info);
