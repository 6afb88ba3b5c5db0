/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "fabric/fabric.h"

#include <jansson.h>

/* An array of the rdma_cm ports on which a host listens, in any port space. */
json_t *cm_listening_ports(const struct fabric *fabric, uint32_t host);
