/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lays the topology out in shared memory, and gives the hosts their addresses. */
#pragma once

#include "fabric/fabric.h"

/* Fills in `state` and what points into it. Ports are left down, for devices_start(). */
int publish_start(struct fabric *fabric, struct error *error);
void publish_stop(struct fabric *fabric);

/* The first step of that: makes `state` and `state_fd`, as zeros. */
int publish_map(struct fabric *fabric, size_t size);

/* Reserves 127.OCTET.0.0/16 on this machine while the returned descriptor is open. Or -errno. */
int publish_claim_addresses(int octet);
