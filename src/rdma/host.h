/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The adapters that this host's IPv4 addresses, in host byte order, stand on. */
#pragma once

#include "rdma/netdev.h"

/* Adapters count from 0, as ibv_devices lists them. -ENODEV if the address is on none. */
int host_adapter_at(uint32_t address);

/* The first address on an adapter, or with a negative number on any adapter. */
int host_adapter_address(int adapter, uint32_t *address, struct error *error);
