/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Streams packets to `weft capture`. */
#pragma once

#include "fabric/fabric.h"

/* Records a packet, from its LRH through its VCRC. Does nothing unless a capture runs. */
void fabric_capture(struct fabric *fabric, const void *packet, size_t size);

/* Records a MAD as it leaves its sender. */
void capture_mad(struct fabric *fabric, const struct wire_packet *packet);

/* Starts a capture. Returns a socket with a pcap stream, which shutdown() brings to its end. */
int capture_open(struct fabric *fabric, struct error *error);
void capture_stop(struct fabric *fabric);
