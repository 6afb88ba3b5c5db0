/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Host names: our own, and every host's in the resolver, ahead of /etc/hosts and DNS. */
#include "fabric/shared/address.h"
#include "hca/libc.h"
#include "hca/net/net.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

/* What a struct hostent points to. */
struct entry_storage {
	char *addresses[2];
	struct in_addr address;
	char name[IB_DESCRIPTION_SIZE + 1];
};

const struct fabric_host *net_own_host(void)
{
	const struct hca_host *self = hca_identity();

	return self ? &fabric_hosts(self->fabric)[self->view.host] : NULL;
}

const struct fabric_host *net_host_at(struct in_addr address)
{
	uint32_t number = ntohl(address.s_addr), host, interface;
	const struct hca_host *self;

	if (number >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET || number == INADDR_LOOPBACK)
		return NULL;
	self = hca_identity();
	host = self ? fabric_host_at(self->fabric, number, &interface) : FABRIC_NONE;
	return host == FABRIC_NONE ? NULL : &fabric_hosts(self->fabric)[host];
}

bool net_ipv4_of(const struct sockaddr *address, socklen_t size, struct in_addr *ipv4)
{
	const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address;

	if (!address || size < sizeof(struct sockaddr_in))
		return false;
	if (address->sa_family == AF_INET) {
		*ipv4 = ((const struct sockaddr_in *)address)->sin_addr;
		return true;
	}
	if (address->sa_family != AF_INET6 || size < sizeof(*ipv6) ||
	    !IN6_IS_ADDR_V4MAPPED(&ipv6->sin6_addr))
		return false;
	ipv4->s_addr = ipv6->sin6_addr.s6_addr32[3];
	return true;
}

static const struct fabric_host *find_by_name(const char *name)
{
	const struct fabric_host *hosts, *other_case = NULL;
	const struct hca_host *self;

	/* Real fabrics have adapters that call their host "localhost". */
	if (!name || !strcasecmp(name, "localhost"))
		return NULL;
	self = hca_identity();
	if (!self)
		return NULL;
	hosts = fabric_hosts(self->fabric);
	for (uint32_t i = 0; i < self->fabric->host_count; i++) {
		if (strcasecmp(hosts[i].name, name))
			continue;
		if (!strcmp(hosts[i].name, name))
			return &hosts[i];
		other_case = &hosts[i];
	}
	return other_case;
}

INTERPOSE(int, uname, struct utsname *system)
{
	const struct fabric_host *host;

	if (libc(uname)(system))
		return -1;
	host = net_own_host();
	if (host)
		snprintf(system->nodename, sizeof(system->nodename), "%s", host->name);
	return 0;
}

INTERPOSE(int, gethostname, char *name, size_t size)
{
	const struct fabric_host *host = net_own_host();
	size_t needed;

	if (!host)
		return libc(gethostname)(name, size);
	needed = strlen(host->name) + 1;
	memcpy(name, host->name, MIN(size, needed));
	return (int)libc_result(size < needed ? -ENAMETOOLONG : 0);
}

INTERPOSE(int, __gethostname_chk, char *name, size_t size, size_t room)
{
	if (size > room)
		fortify_fail();
	return interposed_gethostname(name, size);
}

INTERPOSE(int, getaddrinfo, const char *name, const char *service, const struct addrinfo *hints,
	  struct addrinfo **found)
{
	struct addrinfo numeric = hints ? *hints : (struct addrinfo){ 0 };
	const struct fabric_host *host =
		numeric.ai_flags & AI_NUMERICHOST ? NULL : find_by_name(name);
	char address[INET_ADDRSTRLEN], *canonical;
	int rc;

	if (!host)
		return libc(getaddrinfo)(name, service, hints, found);
	/* The host has an IPv4 address, whether or not the machine does. */
	numeric.ai_flags = (numeric.ai_flags | AI_NUMERICHOST) & ~AI_ADDRCONFIG;
	inet_ntop(AF_INET, &(uint32_t){ htonl(host->address) }, address, sizeof(address));
	rc = libc(getaddrinfo)(address, service, &numeric, found);
	if (rc || !(*found)->ai_canonname)
		return rc;
	canonical = strdup(host->name);
	if (!canonical) {
		freeaddrinfo(*found);
		return EAI_MEMORY;
	}
	free((*found)->ai_canonname);
	(*found)->ai_canonname = canonical;
	return 0;
}

INTERPOSE(int, getnameinfo, const struct sockaddr *address, socklen_t size, char *name,
	  socklen_t name_size, char *service, socklen_t service_size, int flags)
{
	const struct fabric_host *host = NULL;
	struct in_addr ipv4;

	if (name && name_size && !(flags & NI_NUMERICHOST) && net_ipv4_of(address, size, &ipv4))
		host = net_host_at(ipv4);
	if (!host)
		return libc(getnameinfo)(address, size, name, name_size, service, service_size,
					 flags);
	if ((size_t)snprintf(name, name_size, "%s", host->name) >= name_size)
		return EAI_OVERFLOW;
	return libc(getnameinfo)(address, size, NULL, 0, service, service_size,
				 flags & ~NI_NAMEREQD);
}

static struct hostent *fill_entry(const struct fabric_host *host, struct hostent *entry,
				  struct entry_storage *storage)
{
	*storage = (struct entry_storage){ .addresses = { (char *)&storage->address },
					   .address = { htonl(host->address) } };
	memcpy(storage->name, host->name, sizeof(storage->name));
	*entry = (struct hostent){ .h_name = storage->name,
				   .h_aliases = &storage->addresses[1],
				   .h_addrtype = AF_INET,
				   .h_length = sizeof(storage->address),
				   .h_addr_list = storage->addresses };
	return entry;
}

/* As with libc's, the next call overwrites it. */
static struct hostent *static_entry(const struct fabric_host *host)
{
	static struct entry_storage storage;
	static struct hostent entry;

	return fill_entry(host, &entry, &storage);
}

static int reentrant_entry(const struct fabric_host *host, struct hostent *entry, char *buffer,
			   size_t size, struct hostent **found, int *error)
{
	size_t padding = -(uintptr_t)buffer % alignof(struct entry_storage);

	if (size < padding + sizeof(struct entry_storage)) {
		*found = NULL;
		*error = NETDB_INTERNAL;
		errno = ERANGE;
		return ERANGE;
	}
	*found = fill_entry(host, entry, (struct entry_storage *)(buffer + padding));
	*error = NETDB_SUCCESS;
	return 0;
}

static const struct fabric_host *find_by_address(const void *address, socklen_t size, int family)
{
	struct in_addr ipv4;

	if (family != AF_INET || size != sizeof(ipv4))
		return NULL;
	memcpy(&ipv4, address, sizeof(ipv4));
	return net_host_at(ipv4);
}

INTERPOSE(struct hostent *, gethostbyname, const char *name)
{
	const struct fabric_host *host = find_by_name(name);

	return host ? static_entry(host) : libc(gethostbyname)(name);
}

INTERPOSE(struct hostent *, gethostbyname2, const char *name, int family)
{
	const struct fabric_host *host = family == AF_INET ? find_by_name(name) : NULL;

	return host ? static_entry(host) : libc(gethostbyname2)(name, family);
}

INTERPOSE(struct hostent *, gethostbyaddr, const void *address, socklen_t size, int family)
{
	const struct fabric_host *host = find_by_address(address, size, family);

	return host ? static_entry(host) : libc(gethostbyaddr)(address, size, family);
}

INTERPOSE(int, gethostbyname_r, const char *name, struct hostent *entry, char *buffer, size_t size,
	  struct hostent **found, int *error)
{
	const struct fabric_host *host = find_by_name(name);

	return host ? reentrant_entry(host, entry, buffer, size, found, error)
		    : libc(gethostbyname_r)(name, entry, buffer, size, found, error);
}

INTERPOSE(int, gethostbyname2_r, const char *name, int family, struct hostent *entry, char *buffer,
	  size_t size, struct hostent **found, int *error)
{
	const struct fabric_host *host = family == AF_INET ? find_by_name(name) : NULL;

	return host ? reentrant_entry(host, entry, buffer, size, found, error)
		    : libc(gethostbyname2_r)(name, family, entry, buffer, size, found, error);
}

INTERPOSE(int, gethostbyaddr_r, const void *address, socklen_t address_size, int family,
	  struct hostent *entry, char *buffer, size_t size, struct hostent **found, int *error)
{
	const struct fabric_host *host = find_by_address(address, address_size, family);

	return host ? reentrant_entry(host, entry, buffer, size, found, error)
		    : libc(gethostbyaddr_r)(address, address_size, family, entry, buffer, size,
					    found, error);
}
