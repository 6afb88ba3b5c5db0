/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A snapshot as people see it: names, tiers, and cables, including those that are down. */
#pragma once

#include "sm/snapshot.h"
#include "topo/hosts.h"

/* These names are published, so they stay. */
enum link_state {
	LINK_ACTIVE,
	LINK_WAITING, /* up, and not yet active */
	LINK_DOWN,
	LINK_MISSING, /* expected, and never seen */
	LINK_DRAINED,
	LINK_DISABLED,
	LINK_FLAPPING,
	LINK_STATE_COUNT,
};

const char *link_state_name(enum link_state state);

struct view_link {
	uint32_t ends[2]; /* the one in the higher tier comes first */
	enum link_state state;
	uint8_t lanes, speed; /* 0 lanes unless it is up */
	/* What the expected topology says, or else the best that both ends allow */
	uint8_t due_lanes, due_speed;
	bool expected; /* the expected topology has this very cable */
};

struct view_node {
	char *name;	/* escaped, as by text_escape() */
	uint8_t tier;	/* 0 for an adapter, 1 for a leaf */
	bool inner;	/* an aggregation node, which is part of a switch */
	bool forgotten; /* it has left, and the operator has accepted that */
};

struct view {
	struct sm_snapshot *snapshot;
	const struct topo *topo;
	const struct topo *expected; /* borrowed; may be NULL */
	struct topo_hosts hosts;
	struct view_node *nodes;
	struct view_link *links;
	uint32_t link_count;
	uint32_t *link_of_port; /* or TOPO_NONE */
	uint32_t links_by_state[LINK_STATE_COUNT];
	uint32_t host_count, adapter_count, switch_count; /* of those that are present */
};

/*
 * `forgotten` maps a port to its count of link_downs when the operator accepted the loss of its
 * cable. Takes its own reference to the snapshot. NULL without memory.
 */
struct view *view_create(struct sm_snapshot *snapshot, const struct topo *expected,
			 const struct map *forgotten);
void view_destroy(struct view *view);

static inline const struct sm_port *view_port(const struct view *view, uint32_t port)
{
	return sm_snapshot_port(view->snapshot, port);
}

static inline uint32_t view_node_of(const struct view *view, uint32_t port)
{
	return view->topo->ports[port].node;
}

static inline bool view_is_present(const struct view *view, uint32_t node)
{
	return view->snapshot->nodes[node].present;
}

/* NULL if the port has no cable. */
static inline const struct view_link *view_link_at(const struct view *view, uint32_t port)
{
	return view->link_of_port[port] == TOPO_NONE ? NULL
						     : &view->links[view->link_of_port[port]];
}

static inline uint32_t link_other_end(const struct view_link *link, uint32_t port)
{
	return link->ends[link->ends[0] == port];
}

/* The node at the other end of the port's cable, or TOPO_NONE. */
static inline uint32_t view_neighbour(const struct view *view, uint32_t port)
{
	const struct view_link *link = view_link_at(view, port);

	return link ? view_node_of(view, link_other_end(link, port)) : TOPO_NONE;
}

static inline bool link_is_narrow(const struct view_link *link)
{
	return link->lanes && link->lanes < link->due_lanes;
}

static inline bool link_is_slow(const struct view_link *link)
{
	return link->lanes && link->speed < link->due_speed;
}

/* A switch's port 0, or an adapter's first port that has a LID, or else its port 1. */
uint32_t view_first_port(const struct view *view, uint32_t node);
enum ib_port_state view_port_state(const struct view *view, uint32_t port);
bool view_port_is_off(const struct view *view, uint32_t port); /* by whoever */
const char *view_port_state_name(const struct view *view, uint32_t port);
uint32_t view_port_mtu(const struct view *view, uint32_t port); /* in bytes; 0 while it is down */

/* Whether it is a physical port, of a node that is not forgotten. */
bool view_lists_port(const struct view *view, uint32_t port);

/* These two take end ports, and a partition of any policy. */
enum sm_membership view_membership(const struct view *view, const struct sm_partition *partition,
				   uint32_t port);
bool view_may_talk(const struct view *view, const struct sm_partition *partition, uint32_t a,
		   uint32_t b);
const char *membership_name(enum sm_membership membership);

const char *view_type_name(const struct view *view, uint32_t node);

/* The same port in the other graph, by GUID and number, or TOPO_NONE. */
uint32_t view_match_port(const struct topo *from, uint32_t port, const struct topo *to);

struct view_label {
	char text[400];
};

/* Such as "leaf3:21". */
struct view_label view_port_label(const struct view *view, uint32_t port);

/* The value of "0x" and hexadecimal digits, or 0 for any other text. */
uint64_t view_parse_guid(const char *text);

/* These two give an end port, or TOPO_NONE. */
uint32_t view_port_of_guid(const struct view *view, uint64_t guid);
uint32_t view_find_lid(const struct view *view, const char *decimal);

/* NODE is a name, a description, a GUID or a LID; a port is NODE:NUMBER. */
int view_find_node(const struct view *view, const char *name, uint32_t *node, struct error *error);
int view_find_port(const struct view *view, const char *name, uint32_t *port, struct error *error);

/* The end port that NODE, NODE:NUMBER, a port GUID or a LID stands for. */
int view_find_end_port(const struct view *view, const char *name, uint32_t *port,
		       struct error *error);

/* Fills in each node's tier. Returns 0 or -ENOMEM. */
int view_assign_tiers(struct view *view);
