/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Streams packets to `weft capture`. */
#pragma once

#include "fabric/fabric.h"

/* Records a packet, from its LRH through its VCRC. Call it while state->capturing is set. */
void fabric_capture(struct fabric *fabric, const void *packet, size_t size);

/* Starts a capture. Returns the descriptor of a pcap stream, which ends it when closed. */
int capture_open(struct fabric *fabric);
void capture_stop(struct fabric *fabric);
