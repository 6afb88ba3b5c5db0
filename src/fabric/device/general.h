/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The agents that a device keeps behind QP1. Each takes a Get or Set that has reached an end port,
 * leaves the answer in its place, and returns a MAD status.
 */
#pragma once

#include "fabric/mad/wire.h"

/* Answers a request that is the device's own. Returns false if it is for the host's software. */
bool general_receive(struct fabric *fabric, uint32_t port, struct wire_packet *packet);

uint16_t general_performance(struct fabric *fabric, uint32_t port, struct wire_packet *packet);
uint16_t general_io_unit(struct fabric *fabric, uint32_t port, struct wire_packet *packet);

/* Fills in a ClassPortInfo. Returns 0. */
uint16_t general_class_port_info(void *data, uint16_t capabilities, uint32_t capabilities2);

/* Makes an adapter an I/O unit with that many SRP targets, or with 0 an ordinary one again. */
void io_unit_set(struct fabric *fabric, uint32_t adapter, uint8_t controllers);
