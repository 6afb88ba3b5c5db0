/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The switches' multicast forwarding tables. A change to one advances the epoch. */
#pragma once

#include "fabric/fabric.h"

struct fabric_multicast {
	uint16_t mlid, pkey;
	uint64_t packets, bytes; /* added to the counters of every hop; may be 0 */
	/* Called for each adapter port that the packet reaches, never for the source. May be NULL.
	 */
	void (*reached)(void *context, uint32_t port);
	void *context;
};

/* Floods from an adapter's port. A switch forwards once, even if the tables hold a loop. */
void fabric_walk_multicast(struct fabric *fabric, uint32_t source,
			   const struct fabric_multicast *multicast);

int flood_start(struct fabric *fabric);
void flood_stop(struct fabric *fabric);
