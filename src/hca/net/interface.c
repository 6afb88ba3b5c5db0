/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The interfaces ib0, ib1 and so on. A host lists them and loopback, but not the machine's others:
 * a program that gave one of their addresses to its peers would not be found there.
 */
#include "hca/net/interface.h"

#include "fabric/shared/address.h"
#include "hca/libc.h"
#include "hca/net/net.h"

#include <net/if_arp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

static struct interface interfaces[FABRIC_INTERFACES_MAX];
static unsigned interface_count;

static struct sockaddr_in ipv4_address(uint32_t address)
{
	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = { htonl(address) } };
}

/* One subnet holds the whole fabric. */
static uint32_t subnet_mask(const struct fabric_state *fabric)
{
	const struct fabric_host *hosts = fabric_hosts(fabric);
	uint32_t mask = IN_CLASSB_NET;

	while ((hosts[0].address ^ hosts[fabric->host_count - 1].address) & mask)
		mask <<= 1;
	return mask;
}

static void describe(const struct hca_host *self, unsigned number, uint32_t port)
{
	uint32_t address = fabric_address_after(net_own_host()->address, number);
	uint32_t mask = subnet_mask(self->fabric);
	struct interface *ib = &interfaces[number];

	snprintf(ib->name, sizeof(ib->name), "ib%u", number);
	ib->index = FABRIC_IB0_INDEX + number;
	ib->address = ipv4_address(address);
	ib->mask = ipv4_address(mask);
	ib->broadcast = ipv4_address(address | ~mask);
	fabric_first_gid(&fabric_ports(self->fabric)[port], ib->hardware.gid);
	ib->link.header = (struct sockaddr_ll){ .sll_family = AF_PACKET,
						.sll_ifindex = (int)ib->index,
						.sll_hatype = ARPHRD_INFINIBAND,
						.sll_halen = sizeof(ib->hardware) };
	memcpy((char *)&ib->link + offsetof(struct sockaddr_ll, sll_addr), &ib->hardware,
	       sizeof(ib->hardware));
	ib->entries[0] = (struct ifaddrs){ .ifa_next = &ib->entries[1],
					   .ifa_name = ib->name,
					   .ifa_flags = IB_FLAGS,
					   .ifa_addr = (struct sockaddr *)&ib->link };
	ib->entries[1] = (struct ifaddrs){ .ifa_name = ib->name,
					   .ifa_flags = IB_FLAGS,
					   .ifa_addr = (struct sockaddr *)&ib->address,
					   .ifa_netmask = (struct sockaddr *)&ib->mask,
					   .ifa_broadaddr = (struct sockaddr *)&ib->broadcast };
	if (number)
		ib[-1].entries[1].ifa_next = ib->entries;
}

static void describe_all(void)
{
	const struct hca_host *self = hca_identity();
	const struct fabric_interfaces list = fabric_view_interfaces(self->fabric, &self->view);

	for (; interface_count < list.count; interface_count++)
		describe(self, interface_count, list.ports[interface_count]);
}

static bool have_interfaces(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	return hca_identity() && !pthread_once(&once, describe_all);
}

const struct interface *interface_by_name(const char *name, size_t size)
{
	size_t length = strnlen(name, size);

	if (length < strlen("ib0") || memcmp(name, "ib", 2) != 0 || !have_interfaces())
		return NULL;
	for (unsigned i = 0; i < interface_count; i++)
		if (strlen(interfaces[i].name) == length &&
		    !memcmp(interfaces[i].name, name, length))
			return &interfaces[i];
	return NULL;
}

const struct interface *interface_by_index(unsigned index)
{
	if (index < FABRIC_IB0_INDEX || !have_interfaces())
		return NULL;
	index -= FABRIC_IB0_INDEX;
	return index < interface_count ? &interfaces[index] : NULL;
}

/* freeifaddrs() frees the head alone, so the list can end in static entries. */
INTERPOSE(int, getifaddrs, struct ifaddrs **list)
{
	struct ifaddrs *last;

	if (libc(getifaddrs)(list))
		return -1;
	last = *list;
	if (!last || !have_interfaces())
		return 0;
	for (struct ifaddrs *entry = last->ifa_next; entry; entry = entry->ifa_next) {
		if (entry->ifa_flags & IFF_LOOPBACK) {
			last->ifa_next = entry;
			last = entry;
		}
	}
	last->ifa_next = interfaces[0].entries;
	return 0;
}

INTERPOSE(unsigned, if_nametoindex, const char *name)
{
	const struct interface *ib = interface_by_name(name, IFNAMSIZ);

	return ib ? ib->index : libc(if_nametoindex)(name);
}

INTERPOSE(char *, if_indextoname, unsigned index, char *name)
{
	const struct interface *ib = interface_by_index(index);

	return ib ? memcpy(name, ib->name, IFNAMSIZ) : libc(if_indextoname)(index, name);
}

INTERPOSE(struct if_nameindex *, if_nameindex, void)
{
	struct if_nameindex *list;

	if (!have_interfaces())
		return libc(if_nameindex)();
	list = calloc(interface_count + 2, sizeof(*list));
	for (unsigned i = 0; list && i <= interface_count; i++) {
		list[i].if_index = i ? interfaces[i - 1].index : LOOPBACK_INDEX;
		list[i].if_name = strdup(i ? interfaces[i - 1].name : "lo");
		if (!list[i].if_name) {
			while (i--)
				free(list[i].if_name);
			free(list);
			return NULL;
		}
	}
	return list;
}

INTERPOSE(int, setsockopt, int fd, int level, int option, const void *value, socklen_t size)
{
	if (level == SOL_SOCKET && option == SO_BINDTODEVICE && value &&
	    interface_by_name(value, size))
		return libc(setsockopt)(fd, level, option, "lo", sizeof("lo"));
	return libc(setsockopt)(fd, level, option, value, size);
}

static void list_interfaces(struct ifconf *list)
{
	const struct sockaddr_in loopback = ipv4_address(INADDR_LOOPBACK);
	size_t count = interface_count + 1;

	if (list->ifc_req)
		count = MIN(count, (size_t)MAX(list->ifc_len, 0) / sizeof(struct ifreq));
	for (size_t i = 0; list->ifc_req && i < count; i++) {
		struct ifreq entry = { .ifr_name = "lo" };

		if (i)
			memcpy(entry.ifr_name, interfaces[i - 1].name, IFNAMSIZ);
		memcpy(&entry.ifr_addr, i ? &interfaces[i - 1].address : &loopback,
		       sizeof(loopback));
		memcpy(&list->ifc_req[i], &entry, sizeof(entry));
	}
	list->ifc_len = (int)(count * sizeof(struct ifreq));
}

static int query_interface(const struct interface *ib, unsigned long request, struct ifreq *query)
{
	switch (request) {
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		memcpy(&query->ifr_addr, &ib->address, sizeof(ib->address));
		return 0;
	case SIOCGIFNETMASK:
		memcpy(&query->ifr_netmask, &ib->mask, sizeof(ib->mask));
		return 0;
	case SIOCGIFBRDADDR:
		memcpy(&query->ifr_broadaddr, &ib->broadcast, sizeof(ib->broadcast));
		return 0;
	case SIOCGIFHWADDR:
		query->ifr_hwaddr.sa_family = ARPHRD_INFINIBAND;
		memcpy(query->ifr_hwaddr.sa_data, &ib->hardware, sizeof(query->ifr_hwaddr.sa_data));
		return 0;
	case SIOCGIFFLAGS:
		query->ifr_flags = IB_FLAGS;
		return 0;
	case SIOCGIFINDEX:
		query->ifr_ifindex = (int)ib->index;
		return 0;
	case SIOCGIFMTU:
		query->ifr_mtu = FABRIC_IB0_MTU;
		return 0;
	case SIOCGIFTXQLEN:
		query->ifr_qlen = IB_QUEUE_LENGTH;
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
	const struct interface *ib;

	if (request < SIOCGIFNAME || request > SIOCGIFMAP || !argument || !is_socket(fd))
		return false;
	*rc = 0;
	if (request == SIOCGIFCONF && have_interfaces()) {
		list_interfaces(argument);
		return true;
	}
	if (request == SIOCGIFNAME) {
		ib = interface_by_index((unsigned)query->ifr_ifindex);
		if (ib)
			memcpy(query->ifr_name, ib->name, IFNAMSIZ);
		return ib;
	}
	ib = names_an_interface(request) ? interface_by_name(query->ifr_name, IFNAMSIZ) : NULL;
	if (ib)
		*rc = query_interface(ib, request, query);
	return ib;
}
