/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Groups adapters into hosts by the host name in their descriptions. An adapter with a default
 * description names no host; it is a host of its own, known by its node GUID ("0x...").
 */
#pragma once

#include "base/error.h"
#include "topo/graph.h"

struct topo_host {
	char name[IB_DESCRIPTION_SIZE + 1];
	bool named;	    /* false if `name` is only a GUID */
	uint32_t *adapters; /* nodes, in the natural order of their descriptions */
	uint32_t adapter_count;
};

/* Named hosts come first, and each kind is in the order of the graph. */
struct topo_hosts {
	struct topo_host *hosts;
	uint32_t count;
	uint32_t *host_of_node; /* TOPO_NONE for a switch */
	uint32_t *adapter_storage;
};

int topo_hosts_build(const struct topo *topo, struct topo_hosts *hosts);
void topo_hosts_free(struct topo_hosts *hosts);

/*
 * A short name to show for a node: a switch's name or an adapter's host name, else its GUID. The
 * chips of one chassis, like the adapters of one host, share a name. Returns `out`.
 */
const char *topo_node_name(const struct topo *topo, uint32_t node,
			   char out[IB_DESCRIPTION_SIZE + 1]);

/* These resolve what a user typed. A failure's message offers the nearest names. */

/* HOST: a host name, or an adapter's node GUID. Gives the adapter to present first. */
int topo_resolve_host(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
		      uint32_t *adapter, struct error *error);

/*
 * NODE: a node GUID, a description, a switch's name or a host name. A host name gives the host's
 * first adapter and sets `*whole_host`.
 */
int topo_resolve_node(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
		      uint32_t *node, bool *whole_host, struct error *error);

/* NODE:PORT. Gives the port's index. */
int topo_resolve_port(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
		      uint32_t *port, struct error *error);
