/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Answers lnet_selftest's RPCs on a node, from its completion threads. */
#pragma once

#include "base/error.h"

#include <weft/lnet.h>

struct selftest_server;

struct selftest_served {
	uint64_t rpcs, failed, corrupt;
	uint64_t bytes_sent, bytes_fetched;
};

/* If `*out` is set it must be freed, even after a failure. */
int selftest_server_start(struct selftest_server **out, struct lnet *lnet, struct error *error);
struct selftest_served selftest_server_totals(struct selftest_server *server);

/* Only after lnet_close(). Accepts NULL. */
void selftest_server_free(struct selftest_server *server);
