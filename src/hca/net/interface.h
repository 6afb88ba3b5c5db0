/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The host's interfaces ib0, ib1 and so on, which never change. Any thread may call. */
#pragma once

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>

enum {
	IB_QUEUE_LENGTH = 256,
	IB_FLAGS = IFF_UP | IFF_BROADCAST | IFF_RUNNING | IFF_MULTICAST,
	LOOPBACK_INDEX = 1,
};

/* An IPoIB hardware address. */
struct link_address {
	uint8_t flags_and_qpn[4];
	uint8_t gid[16];
};

struct interface {
	char name[IFNAMSIZ];
	unsigned index;
	struct sockaddr_in address, mask, broadcast;
	struct link_address hardware;
	union {
		struct sockaddr_ll header;
		struct sockaddr_storage room; /* sll_addr is too short for ours */
	} link;
	struct ifaddrs entries[2];
};

/* NULL for one that is not ours. `name` need not end within `size` bytes. */
const struct interface *interface_by_name(const char *name, size_t size);
const struct interface *interface_by_index(unsigned index);
