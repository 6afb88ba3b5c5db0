/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rdma/netdev.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

const char *rdma_address_format(const union rdma_address *address, char out[RDMA_ADDRESS_TEXT_MAX])
{
	if (address->any.sa_family == AF_INET6)
		return inet_ntop(AF_INET6, &address->in6.sin6_addr, out, RDMA_ADDRESS_TEXT_MAX);
	return inet_ntop(AF_INET, &address->in.sin_addr, out, RDMA_ADDRESS_TEXT_MAX);
}

static bool take_ipv4(const struct ifaddrs *interface, union rdma_address *address)
{
	if (!interface->ifa_addr || interface->ifa_addr->sa_family != AF_INET)
		return false;
	memset(address, 0, sizeof(*address));
	memcpy(&address->in, interface->ifa_addr, sizeof(address->in));
	return true;
}

int rdma_netdev_address(const char *name, union rdma_address *address, struct error *error)
{
	struct ifaddrs *interfaces;
	int rc = -ENODEV;

	if (getifaddrs(&interfaces))
		return error_set(error, -errno, "cannot list the network interfaces: %m");
	for (struct ifaddrs *each = interfaces; each && rc; each = each->ifa_next)
		if (!strcmp(each->ifa_name, name))
			rc = take_ipv4(each, address) ? 0 : -EADDRNOTAVAIL;
	freeifaddrs(interfaces);
	if (rc == -ENODEV)
		return error_set(error, rc, "there is no network interface named %s", name);
	if (rc)
		return error_set(error, rc,
				 "%s has no IPv4 address; give it one with 'ip address add'", name);
	return 0;
}

static uint32_t ipv4_of(const struct sockaddr *address)
{
	return address ? ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) : UINT32_MAX;
}

unsigned rdma_netdev_list(struct rdma_netdev addresses[RDMA_NETDEVS_MAX])
{
	struct ifaddrs *all;
	unsigned count = 0;

	if (getifaddrs(&all))
		return 0;
	for (struct ifaddrs *one = all; one && count < RDMA_NETDEVS_MAX; one = one->ifa_next) {
		struct rdma_netdev *entry = &addresses[count];

		if (!one->ifa_addr || one->ifa_addr->sa_family != AF_INET ||
		    !(one->ifa_flags & IFF_UP))
			continue;
		snprintf(entry->name, sizeof(entry->name), "%s", one->ifa_name);
		entry->address = ipv4_of(one->ifa_addr);
		entry->mask = ipv4_of(one->ifa_netmask);
		entry->loopback = one->ifa_flags & IFF_LOOPBACK;
		count++;
	}
	freeifaddrs(all);
	return count;
}

int rdma_netdev_default(bool prefer_ipoib, union rdma_address *address, struct error *error)
{
	struct rdma_netdev all[RDMA_NETDEVS_MAX];
	unsigned count = rdma_netdev_list(all);
	int best = 0;

	for (const struct rdma_netdev *each = all; each < all + count; each++) {
		int rank = (strncmp(each->name, "ib", 2) == 0) == prefer_ipoib ? 2 : 1;

		if (each->loopback || rank <= best)
			continue;
		best = rank;
		memset(address, 0, sizeof(*address));
		address->in.sin_family = AF_INET;
		address->in.sin_addr.s_addr = htonl(each->address);
	}
	return best ? 0
		    : error_set(error, -EADDRNOTAVAIL, "no network interface has an IPv4 address");
}
