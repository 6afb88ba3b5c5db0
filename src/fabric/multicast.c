/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/multicast.h"

#include "fabric/counters.h"
#include "fabric/device/device.h"

#include <errno.h>
#include <stdlib.h>

/* Room for a breadth-first walk, one entry for each node. */
struct flood {
	uint64_t walk;	   /* counts them */
	uint64_t *seen_in; /* the last walk that entered the switch */
	uint32_t *entries; /* the ports by which this walk has entered switches */
	uint32_t entry_count;
};

static void send_copy(struct fabric *fabric, uint32_t source, uint32_t port,
		      const struct fabric_multicast *multicast)
{
	struct flood *flood = fabric->flood;
	uint32_t reached, node;
	enum fabric_verdict verdict =
		fabric_cross(fabric->state, port, multicast->pkey, false, &reached);

	if (reached != port)
		fabric_count_hop(fabric, port, multicast->packets, multicast->bytes, true);
	if (verdict == FABRIC_PKEY_FILTERED)
		fabric_count(fabric, reached,
			     reached == port ? FABRIC_XMIT_CONSTRAINT_ERRORS
					     : FABRIC_RCV_CONSTRAINT_ERRORS,
			     multicast->packets);
	if (verdict != FABRIC_ARRIVES)
		return;
	node = fabric->ports[reached].node;
	if (!fabric_on_switch(fabric, reached)) {
		if (reached != source && multicast->reached)
			multicast->reached(multicast->context, reached);
	} else if (flood->seen_in[node] != flood->walk) {
		flood->seen_in[node] = flood->walk;
		flood->entries[flood->entry_count++] = reached;
	}
}

void fabric_walk_multicast(struct fabric *fabric, uint32_t source,
			   const struct fabric_multicast *multicast)
{
	struct flood *flood = fabric->flood;

	flood->walk++;
	flood->entry_count = 0;
	send_copy(fabric, source, source, multicast);
	for (uint32_t i = 0; i < flood->entry_count; i++) {
		uint32_t entry = flood->entries[i], node = fabric->ports[entry].node;

		topo_for_each_port (port, fabric->topo, node) {
			if (port != entry &&
			    device_forwards_multicast(fabric, port, multicast->mlid))
				send_copy(fabric, source, port, multicast);
		}
	}
}

int flood_start(struct fabric *fabric)
{
	struct flood *flood = calloc(1, sizeof(*flood));

	if (!flood)
		return -ENOMEM;
	fabric->flood = flood;
	flood->seen_in = calloc(fabric->topo->node_count, sizeof(*flood->seen_in));
	flood->entries = calloc(fabric->topo->node_count, sizeof(*flood->entries));
	return flood->seen_in && flood->entries ? 0 : -ENOMEM;
}

void flood_stop(struct fabric *fabric)
{
	if (!fabric->flood)
		return;
	free(fabric->flood->seen_in);
	free(fabric->flood->entries);
	free(fabric->flood);
}
