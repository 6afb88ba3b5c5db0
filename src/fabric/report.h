/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fabric as `weft status` and `weft hosts` show it. Each returns NULL when out of memory. */
#pragma once

#include "fabric/fabric.h"

#include <jansson.h>

json_t *report_status(const struct fabric *fabric);
json_t *report_hosts(const struct fabric *fabric);

/* The adapter's host, with that adapter first. */
json_t *report_host(const struct fabric *fabric, uint32_t adapter);

enum {
	REPORT_NAME_SIZE = IB_DESCRIPTION_SIZE + 1
};

/* A name that commands accept for the node. Returns `out`. */
const char *report_node_name(const struct fabric *fabric, uint32_t node,
			     char out[REPORT_NAME_SIZE]);
