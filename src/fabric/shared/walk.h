/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows a unicast packet through the published tables, as the switches would. */
#pragma once

#include "fabric/shared/state.h"

enum {
	FABRIC_HOPS_MAX = 255
};

enum fabric_verdict {
	FABRIC_ARRIVES,
	FABRIC_PORT_NOT_ACTIVE,
	FABRIC_NO_ROUTE,
	FABRIC_WRONG_PORT, /* the tables lead to an adapter with another LID */
	FABRIC_LOOP,
	FABRIC_PKEY_FILTERED, /* by a switch port that enforces partitions */
};

struct fabric_walk {
	enum fabric_verdict verdict;
	uint32_t port; /* where the packet arrived, or where it was dropped */
	uint32_t delay_us;
	bool lossy;  /* some hop has loss_ppm set */
	uint8_t mtu; /* the least on the way */
	unsigned hop_count;
	uint32_t hops[FABRIC_HOPS_MAX]; /* each port by which it left a node */
};

/*
 * Walks from `source`, an adapter's port or a switch's port 0. A `management` packet (VL15) needs
 * only a link, and ignores `pkey`. The receiving port's own P_Key check is the caller's.
 */
void fabric_walk(const struct fabric_state *state, uint32_t source, uint16_t dlid, uint16_t pkey,
		 bool management, struct fabric_walk *walk);

/* The index of the port's P_Key that admits a packet with `pkey`, or -1. */
int fabric_port_find_pkey(const struct fabric_port *port, uint16_t pkey);

/* One cable of a walk. `*reached` is the peer, or `port` itself if the packet could not leave. */
enum fabric_verdict fabric_cross(const struct fabric_state *state, uint32_t port, uint16_t pkey,
				 bool management, uint32_t *reached);
