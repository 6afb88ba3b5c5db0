/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The graph as routing sees it: switches, the channels between them, and where each LID lives.
 *
 * Switches are numbered in the order of their GUIDs, so that no result depends on the order of
 * discovery. A channel is a switch's output port; its number stays for as long as no switch is
 * added. A switch without a LID cannot be programmed, so it counts as having no cables.
 */
#pragma once

#include "route/tables.h"

#define ROUTE_NONE UINT32_MAX

/* A cable to another switch, seen from one end. */
struct route_link {
	uint32_t to;
	uint32_t back; /* the channel in the other direction */
	uint8_t port;
	uint8_t back_port;
};

struct route_switch {
	uint32_t node;
	uint32_t channel; /* that of port 0; the other ports follow */
	uint32_t island;  /* the lowest switch that cables join it to */
	uint32_t first_link;
	uint8_t link_count;
	uint8_t port_count;
	uint8_t adapter_count;
	bool present;
};

/* Where a LID leaves the switches. */
struct route_home {
	uint32_t at;  /* ROUTE_NONE if no switch leads to the LID */
	uint8_t port; /* 0 for the switch's own LID */
};

/* A port with LIDs. */
struct route_target {
	uint16_t lid;
	uint16_t lid_count;
	uint8_t port;
};

struct route_graph {
	struct route_switch *switches;
	struct route_link *links;
	uint32_t *to;	/* by channel: the switch at the far end, or ROUTE_NONE */
	uint32_t *back; /* by channel: the channel in the other direction */
	uint32_t *mbps; /* by channel; also for those that lead to adapters */
	struct route_home *homes;
	struct route_target *targets; /* by switch, then by port */
	uint32_t *first_target;	      /* by switch, and one more */
	uint32_t *switch_of_node;
	uint32_t switch_count;
	uint32_t link_count;
	uint32_t channel_count;
	uint32_t adapter_count;
	uint32_t lid_count; /* the size of `homes`: whole blocks */
	unsigned port_max;
};

/* Returns 0 or -ENOMEM. */
int route_graph_build(struct route_graph *graph, const struct topo *topo);
void route_graph_free(struct route_graph *graph);

/* Declares `link`. */
#define route_for_each_link(link, graph, at)                                                       \
	for (const struct route_link *link = (graph)->links + (graph)->switches[at].first_link,    \
				     *link##_end = link + (graph)->switches[at].link_count;        \
	     link < link##_end; link++)

static inline uint32_t route_channel(const struct route_graph *graph, uint32_t at, unsigned port)
{
	return graph->switches[at].channel + port;
}

/* The switch that a table entry leads to, or ROUTE_NONE. Takes any entry. */
static inline uint32_t route_next(const struct route_graph *graph, uint32_t at, uint8_t port)
{
	const struct route_switch *from = &graph->switches[at];

	return port <= from->port_count ? graph->to[from->channel + port] : ROUTE_NONE;
}

static inline struct route_home route_home_of(const struct route_graph *graph, uint32_t lid)
{
	return lid < graph->lid_count ? graph->homes[lid] : (struct route_home){ ROUTE_NONE, 0 };
}

static inline bool route_home_equal(struct route_home a, struct route_home b)
{
	return a.at == b.at && a.port == b.port;
}

/* Whether cables lead from a switch to a LID's home. */
static inline bool route_reaches(const struct route_graph *graph, uint32_t at,
				 struct route_home home)
{
	return home.at != ROUTE_NONE &&
	       graph->switches[at].island == graph->switches[home.at].island;
}

/* The index in the topology of a channel's port. */
uint32_t route_channel_port(const struct route_graph *graph, const struct topo *topo,
			    uint32_t channel);

/*
 * Searches breadth first from the `seeds` switches at the start of `queue`, which has room for all.
 * Fills `hops`, with ROUTE_NONE where it does not get. Returns the length of the queue.
 */
uint32_t route_graph_search(const struct route_graph *graph, uint32_t *queue, uint32_t seeds,
			    uint32_t *hops);

/* The row of each switch, in an array that the caller frees. The tables must fit the graph. */
uint8_t **route_graph_rows(const struct route_graph *graph, const struct route_tables *tables);
