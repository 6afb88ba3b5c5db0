/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Shows packets to `weft capture`, in the form that they would have on a cable. */
#pragma once

#include "hca/verbs/route.h"
#include "ib/packet.h"

/* The global route header, which a datagram's receiver also finds in its buffer. */
void grh_fill(struct ib_grh *grh, uint32_t port, const struct address *address,
	      uint32_t transport_size);

/* The size of a wire packet with `length` bytes of payload, from its BTH through its ICRC. */
uint32_t packet_transport_size(const struct packet *header, uint32_t length);

/* `header` stands for one wire packet, and `payload` has no GRH. */
void capture_packet(const struct packet *header, const void *payload, uint32_t length,
		    uint32_t port, const struct address *address);

static inline bool capture_is_on(void)
{
	return atomic_load_explicit(&engine.fabric->capturing, memory_order_relaxed);
}
