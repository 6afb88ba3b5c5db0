/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The IP addresses of this host's interfaces. */
#pragma once

#include "base/error.h"

#include <net/if.h>
#include <netinet/in.h>

/* An IPv4 or IPv6 socket address. */
union rdma_address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

enum {
	RDMA_ADDRESS_TEXT_MAX = INET6_ADDRSTRLEN
};

static inline socklen_t rdma_address_size(const struct sockaddr *address)
{
	return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
					      : sizeof(struct sockaddr_in);
}

/* Both families keep the port in the same place. */
static inline union rdma_address rdma_address_with_port(union rdma_address address, uint16_t port)
{
	address.in.sin_port = htons(port);
	return address;
}

/* Without the port. Returns `out`. */
const char *rdma_address_format(const union rdma_address *address, char out[RDMA_ADDRESS_TEXT_MAX]);

enum {
	RDMA_NETDEVS_MAX = 256
};

struct rdma_netdev {
	char name[IFNAMSIZ];
	uint32_t address, mask; /* IPv4, in host byte order */
	bool loopback;
};

/* Lists those on interfaces that are up, and returns how many. */
unsigned rdma_netdev_list(struct rdma_netdev addresses[RDMA_NETDEVS_MAX]);

/* The IPv4 address of an interface. -ENODEV if there is none so named, or -EADDRNOTAVAIL. */
int rdma_netdev_address(const char *name, union rdma_address *address, struct error *error);

/* The first IPv4 address that is not the loopback's, from an IPoIB interface by choice or last. */
int rdma_netdev_default(bool prefer_ipoib, union rdma_address *address, struct error *error);
