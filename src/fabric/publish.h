/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lays the topology out in shared memory, and gives the hosts their addresses. */
#pragma once

#include "fabric/fabric.h"

/* Fills in `state` and what points into it. Ports are left down, for sma_start(). */
int publish_start(struct fabric *fabric, struct error *error);
void publish_stop(struct fabric *fabric);
