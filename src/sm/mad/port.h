/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The MAD transport: the manager's only way to the wire, on libibumad. Each thread that talks to
 * the subnet opens a port of its own for its own classes, so none waits for another. The kernel
 * segments and reassembles RMPP: a table is sent and received as one long MAD.
 */
#pragma once

#include "base/error.h"

#include <infiniband/umad.h>

/* A local port, as libibumad names it. */
struct mad_device {
	char name[UMAD_CA_NAME_LEN];
	int number; /* 0 on a switch */
	uint64_t guid;
};

/* The port with that GUID or, for 0, the first InfiniBand port whose link is up. */
int mad_device_find(uint64_t guid, struct mad_device *device, struct error *error);

/* Sets the port's IsSM capability. Returns a descriptor, whose closing clears it again. */
int mad_device_claim(const struct mad_device *device, struct error *error);

struct mad_class {
	uint8_t number;
	uint8_t version;
	bool rmpp;
	uint8_t methods[12]; /* the requests to receive, up to a 0; responses always arrive */
};

struct mad_received {
	const void *mad; /* valid until the next receive; 256 bytes are readable whatever `size` */
	size_t size;
	ib_mad_addr_t from; /* also the address for a reply, once its qkey is set */
	bool undelivered;   /* this is the header of a request of ours that got no response */
};

enum {
	MAD_RECEIVE_MAX = 1 << 20 /* a longer RMPP transfer is read and discarded */
};

struct mad_port;

int mad_port_open(const struct mad_device *device, const struct mad_class *classes, size_t count,
		  struct mad_port **port, struct error *error);
void mad_port_close(struct mad_port *port);

/*
 * Sends a MAD of one of the port's classes. A request that expects a response needs a `timeout_ms`,
 * and so does an RMPP transfer; the kernel repeats either `retries` times. Only the low 32 bits of
 * a request's transaction ID come back as they were sent.
 */
int mad_port_send(struct mad_port *port, const ib_mad_addr_t *to, const void *mad, size_t size,
		  unsigned timeout_ms, unsigned retries);

/*
 * Waits for a MAD, without limit if `timeout_ms` is negative. Returns 0; -EAGAIN after the timeout
 * or a wake-up; -EBADMSG for a MAD that is too short or too long; or -EIO if the device is gone.
 */
int mad_port_receive(struct mad_port *port, struct mad_received *received, int timeout_ms);

/* Ends the current or next wait. Any thread or signal handler may call this, and nothing else. */
void mad_port_wake(struct mad_port *port);
