/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Subnet management packets by directed route. A step of a sweep submits all that it has to ask,
 * and then drains. While it waits, traps and other managers' requests go to the subnet's hooks.
 */
#pragma once

#include "sm/sweep/subnet.h"

/* One kind of request. Payloads are made as they are sent, so a queued request is a few bytes. */
struct smp_op {
	uint8_t method;
	uint16_t attribute;
	bool beyond; /* it goes to whatever is at the other end of the port's cable */
	/* For a Set: writes the attribute into 64 zeros. Runs again for each repeat. */
	void (*fill)(struct subnet *subnet, uint32_t port, uint32_t modifier, void *data);
	/* `data` is NULL after a timeout or a bad status. May submit more. */
	void (*done)(struct subnet *subnet, uint32_t port, uint32_t modifier, const void *data);
};

struct smp_counts {
	uint64_t sent, sets, repeated, failed, malformed;
};

/* Borrows `port`. NULL without memory. */
struct smp_link *smp_link_create(struct mad_port *port, const struct sm_config *config);
void smp_link_destroy(struct smp_link *link);
void smp_link_configure(struct smp_link *link, const struct sm_config *config);
struct smp_counts *smp_link_counts(struct smp_link *link);

/*
 * Queues `count` requests with rising modifiers for a port, or for the local port if that is
 * TOPO_NONE. In a dry run a Set is dropped here, and `done` does not run.
 */
void smp_submit_run(struct subnet *subnet, const struct smp_op *op, uint32_t port,
		    uint32_t modifier, uint32_t count);

static inline void smp_submit(struct subnet *subnet, const struct smp_op *op, uint32_t port,
			      uint32_t modifier)
{
	smp_submit_run(subnet, op, port, modifier, 1);
}

/* Queues a Get that only brings the stored PortInfo up to date. */
void smp_read_port(struct subnet *subnet, uint32_t port);

/* Returns once every request is done. False if the subnet has a fault. */
bool smp_drain(struct subnet *subnet);

/* Waits for one MAD or a wake-up, without limit if `timeout_ms` is negative. */
void smp_wait(struct subnet *subnet, int timeout_ms);

/* Runs a long computation on another thread, and keeps answering until it returns. */
void smp_offload(struct subnet *subnet, void (*work)(void *argument), void *argument);

/* Sends an SMP that expects nothing back. */
void smp_send(struct subnet *subnet, const ib_mad_addr_t *to, const struct umad_smp *smp);

/* Turns `smp`, a copy of a request with its data replaced, into the response and sends it. */
void smp_respond(struct subnet *subnet, const struct mad_received *request, struct umad_smp *smp,
		 uint16_t status);

/* Drops a MAD that makes no sense, and counts it. */
void smp_count_malformed(struct subnet *subnet);

/* The M_Key that a port is believed to have. */
__be64 smp_key(const struct subnet *subnet, uint32_t port);
