/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast forwarding tables, from the member lists that the SA gives. */
#pragma once

#include "sm/sweep/subnet.h"

struct multicast *multicast_create(void);
void multicast_destroy(struct multicast *multicast);

/* Replaces a group's members. Consumes `guids`, which is from malloc() or NULL. */
int multicast_set(struct multicast *multicast, uint16_t mlid, uint64_t *guids, size_t count);

/* A multicast LID that none with members is above; one below the first if none has had any. */
uint16_t multicast_top(const struct multicast *multicast);

/* Brings the switches up to date: for every group if the graph has changed, else for changed ones.
 */
void multicast_program(struct subnet *subnet, bool graph_changed);
