/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The proxy: one thread that lends an adapter to the clients of a Unix socket. */
#pragma once

#include "proxy/config.h"

struct proxy;

/* Clients can connect once this returns. The configuration must outlive it. */
int proxy_open(struct proxy **out, const struct proxy_config *config, struct error *error);

/* Serves until SIGTERM or SIGINT. SIGHUP opens the log anew. */
void proxy_run(struct proxy *proxy);

/* Breaks every connection, and removes the socket. */
void proxy_close(struct proxy *proxy);
