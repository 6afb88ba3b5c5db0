/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each view's /sys/class and /dev/infiniband, as real files under the state folder. It needs only
 * the published state and the counters. */
#pragma once

#include "fabric/fabric.h"

int sysfs_start(struct fabric *fabric);
void sysfs_stop(struct fabric *fabric);

/* Writes the view's tree, unless it exists, and fills in `root`. */
int sysfs_show_view(struct fabric *fabric, struct fabric_view *view);

/* Rewrites what has changed of an adapter's port, in every view that shows it. */
void sysfs_update_port(struct fabric *fabric, uint32_t port);
void sysfs_update_ports(struct fabric *fabric);

/* Counters change too often for that, so a program asks before it opens one. */
int sysfs_show_counters(struct fabric *fabric, const struct fabric_view *view);
