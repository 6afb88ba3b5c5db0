/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The machines that a fabric spans, and which host lives on which. The daemon never meets the
 * others: its relay (see relay/head.h) connects here in the name of each program that runs there.
 */
#pragma once

#include "fabric/fabric.h"

#include <jansson.h>

/* Returns the relay's end of a socket that gets a byte when the epoch moves, or a negative errno.
 */
int machines_start(struct fabric *fabric, const char *address, struct error *error);

/* Waits for the relay to end, so that its port is free. */
void machines_stop(struct fabric *fabric);

/* For the loop, before it sleeps. */
void machines_announce(struct fabric *fabric);

/* Restores the cables of a machine that was here before. Returns its number or a negative errno. */
int machines_arrive(struct fabric *fabric, const char *identity, const char *name,
		    struct error *error);

/* Its hosts lose their cables. */
void machines_depart(struct fabric *fabric, uint32_t machine);

/* Puts the host on that machine. -EBUSY if it lives on another that is present. */
int machines_place(struct fabric *fabric, uint32_t host, uint32_t machine, struct error *error);

/* Adds "listen" and "machines" to a status, if the fabric listens. */
void machines_report(const struct fabric *fabric, json_t *status);
