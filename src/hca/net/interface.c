/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The interface ib0. A host lists it and loopback, but not the machine's other interfaces: a
 * program that gave one of their addresses to its peers would not be found there.
 */
#include "fabric/shared/address.h"
#include "hca/libc.h"
#include "hca/net/net.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define IB0 "ib0"

enum {
	IB0_INDEX = 4093, /* above those of most machines */
	IB0_MTU = 2044,
	IB0_QUEUE_LENGTH = 256,
	IB0_FLAGS = IFF_UP | IFF_BROADCAST | IFF_RUNNING | IFF_MULTICAST,
	LOOPBACK_INDEX = 1,
};

/* IPoIB's hardware address. */
struct link_address {
	uint8_t flags_and_qpn[4];
	uint8_t gid[16];
};

static struct {
	struct sockaddr_in address, mask, broadcast;
	struct link_address hardware;
	union {
		struct sockaddr_ll header;
		struct sockaddr_storage room; /* sll_addr is too short for ours */
	} link;
	struct ifaddrs entries[2];
} ib0;

static struct sockaddr_in ipv4_address(uint32_t address)
{
	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = { htonl(address) } };
}

static void describe_ib0(void)
{
	const struct hca_host *self = hca_identity();
	const struct fabric_host *hosts = fabric_hosts(self->fabric);
	uint32_t port = fabric_ib0_port(self->fabric, self->view.adapters[0]);
	uint32_t address = hosts[self->view.host].address, mask = IN_CLASSB_NET;

	while ((hosts[0].address ^ hosts[self->fabric->host_count - 1].address) & mask)
		mask <<= 1;
	ib0.address = ipv4_address(address);
	ib0.mask = ipv4_address(mask);
	ib0.broadcast = ipv4_address(address | ~mask);
	fabric_first_gid(&fabric_ports(self->fabric)[port], ib0.hardware.gid);
	ib0.link.header = (struct sockaddr_ll){ .sll_family = AF_PACKET,
						.sll_ifindex = IB0_INDEX,
						.sll_hatype = ARPHRD_INFINIBAND,
						.sll_halen = sizeof(ib0.hardware) };
	memcpy((char *)&ib0.link + offsetof(struct sockaddr_ll, sll_addr), &ib0.hardware,
	       sizeof(ib0.hardware));
	ib0.entries[0] = (struct ifaddrs){ .ifa_next = &ib0.entries[1],
					   .ifa_name = IB0,
					   .ifa_flags = IB0_FLAGS,
					   .ifa_addr = (struct sockaddr *)&ib0.link };
	ib0.entries[1] = (struct ifaddrs){ .ifa_name = IB0,
					   .ifa_flags = IB0_FLAGS,
					   .ifa_addr = (struct sockaddr *)&ib0.address,
					   .ifa_netmask = (struct sockaddr *)&ib0.mask,
					   .ifa_broadaddr = (struct sockaddr *)&ib0.broadcast };
}

static bool have_ib0(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	return hca_identity() && !pthread_once(&once, describe_ib0);
}

static bool is_ib0(const char *name)
{
	return !strncmp(name, IB0, IFNAMSIZ) && have_ib0();
}

/* freeifaddrs() frees the head alone, so the list can end in static entries. */
INTERPOSE(int, getifaddrs, struct ifaddrs **list)
{
	struct ifaddrs *last;

	if (libc(getifaddrs)(list))
		return -1;
	last = *list;
	if (!last || !have_ib0())
		return 0;
	for (struct ifaddrs *entry = last->ifa_next; entry; entry = entry->ifa_next) {
		if (entry->ifa_flags & IFF_LOOPBACK) {
			last->ifa_next = entry;
			last = entry;
		}
	}
	last->ifa_next = ib0.entries;
	return 0;
}

INTERPOSE(unsigned, if_nametoindex, const char *name)
{
	return is_ib0(name) ? IB0_INDEX : libc(if_nametoindex)(name);
}

INTERPOSE(char *, if_indextoname, unsigned index, char *name)
{
	if (index == IB0_INDEX && have_ib0())
		return memcpy(name, IB0, sizeof(IB0));
	return libc(if_indextoname)(index, name);
}

INTERPOSE(struct if_nameindex *, if_nameindex, void)
{
	struct if_nameindex *list;

	if (!have_ib0())
		return libc(if_nameindex)();
	list = calloc(3, sizeof(*list));
	if (!list)
		return NULL;
	list[0] = (struct if_nameindex){ LOOPBACK_INDEX, strdup("lo") };
	list[1] = (struct if_nameindex){ IB0_INDEX, strdup(IB0) };
	if (list[0].if_name && list[1].if_name)
		return list;
	if_freenameindex(list);
	return NULL;
}

INTERPOSE(int, setsockopt, int fd, int level, int option, const void *value, socklen_t size)
{
	if (level == SOL_SOCKET && option == SO_BINDTODEVICE && value && size >= strlen(IB0) &&
	    !strncmp(value, IB0, MIN(size, sizeof(IB0))) && have_ib0())
		return libc(setsockopt)(fd, level, option, "lo", sizeof("lo"));
	return libc(setsockopt)(fd, level, option, value, size);
}

static void list_interfaces(struct ifconf *list)
{
	const struct sockaddr_in loopback = ipv4_address(INADDR_LOOPBACK);
	struct ifreq entries[] = { { .ifr_name = "lo" }, { .ifr_name = IB0 } };
	size_t size = sizeof(entries);

	memcpy(&entries[0].ifr_addr, &loopback, sizeof(loopback));
	memcpy(&entries[1].ifr_addr, &ib0.address, sizeof(ib0.address));
	if (list->ifc_req) {
		size = MIN(size,
			   (size_t)MAX(list->ifc_len, 0) / sizeof(*entries) * sizeof(*entries));
		memcpy(list->ifc_req, entries, size);
	}
	list->ifc_len = (int)size;
}

static int query_ib0(unsigned long request, struct ifreq *query)
{
	switch (request) {
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		memcpy(&query->ifr_addr, &ib0.address, sizeof(ib0.address));
		return 0;
	case SIOCGIFNETMASK:
		memcpy(&query->ifr_netmask, &ib0.mask, sizeof(ib0.mask));
		return 0;
	case SIOCGIFBRDADDR:
		memcpy(&query->ifr_broadaddr, &ib0.broadcast, sizeof(ib0.broadcast));
		return 0;
	case SIOCGIFHWADDR:
		query->ifr_hwaddr.sa_family = ARPHRD_INFINIBAND;
		memcpy(query->ifr_hwaddr.sa_data, &ib0.hardware, sizeof(query->ifr_hwaddr.sa_data));
		return 0;
	case SIOCGIFFLAGS:
		query->ifr_flags = IB0_FLAGS;
		return 0;
	case SIOCGIFINDEX:
		query->ifr_ifindex = IB0_INDEX;
		return 0;
	case SIOCGIFMTU:
		query->ifr_mtu = IB0_MTU;
		return 0;
	case SIOCGIFTXQLEN:
		query->ifr_qlen = IB0_QUEUE_LENGTH;
		return 0;
	case SIOCGIFMETRIC:
	case SIOCGIFMAP:
		memset(&query->ifr_ifru, 0, sizeof(query->ifr_ifru));
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static bool names_an_interface(unsigned long request)
{
	return (request >= SIOCGIFFLAGS && request <= SIOCSIFTXQLEN) || request == SIOCGIFMAP;
}

static bool is_socket(int fd)
{
	int type;

	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
}

bool net_interface_ioctl(int fd, unsigned long request, void *argument, int *rc)
{
	struct ifreq *query = argument;

	if (request < SIOCGIFNAME || request > SIOCGIFMAP || !argument || !is_socket(fd))
		return false;
	*rc = 0;
	if (request == SIOCGIFCONF && have_ib0())
		list_interfaces(argument);
	else if (request == SIOCGIFNAME && query->ifr_ifindex == IB0_INDEX && have_ib0())
		memcpy(query->ifr_name, IB0, sizeof(IB0));
	else if (names_an_interface(request) && is_ib0(query->ifr_name))
		*rc = query_ib0(request, query);
	else
		return false;
	return true;
}
