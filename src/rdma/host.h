/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* This host's IPv4 addresses, in host byte order, and the adapters that they stand on. */
#pragma once

#include "base/error.h"

#include <net/if.h>

enum {
	HOST_ADDRESSES_MAX = 256
};

struct host_address {
	char name[IFNAMSIZ];
	uint32_t address, mask;
	bool loopback;
};

/* Lists those on interfaces that are up, and returns how many. */
unsigned host_addresses(struct host_address addresses[HOST_ADDRESSES_MAX]);

/* Adapters count from 0, as ibv_devices lists them. -ENODEV if the address is on none. */
int host_adapter_at(uint32_t address);

/* The first address on an adapter, or with a negative number on any adapter. */
int host_adapter_address(int adapter, uint32_t *address, struct error *error);
