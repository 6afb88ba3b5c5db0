/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An SA client's way to the wire: the first local port, and its manager's address. */
#pragma once

#include "ib/sa.h"

#include <err.h>

struct client {
	int fd, agent;
	uint16_t sm_lid;
};

/* With `reports` it also receives Reports, which only one program on a port can. */
static inline struct client client_open(bool reports)
{
	long methods[16 / sizeof(long)] = { 1L << UMAD_METHOD_REPORT };
	struct client client = { .fd = umad_open_port(NULL, 0) };
	umad_port_t port;

	if (client.fd < 0 || umad_get_port(NULL, 0, &port))
		errx(1, "cannot open a port");
	client.sm_lid = (uint16_t)port.sm_lid;
	umad_release_port(&port);
	client.agent = umad_register(client.fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
				     UMAD_RMPP_VERSION, reports ? methods : NULL);
	if (client.agent < 0)
		errx(1, "cannot register for the SA's class");
	return client;
}

static inline void client_send(const struct client *client, void *umad, size_t size, int timeout_ms)
{
	umad_set_addr(umad, client->sm_lid, 1, 0, (int)UMAD_QKEY);
	if (umad_send(client->fd, client->agent, umad, (int)size, timeout_ms, 0) < 0)
		err(1, "umad_send");
}
