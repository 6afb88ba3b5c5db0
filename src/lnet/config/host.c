/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fitting a configuration to this host's interfaces and adapters. */
#include "lnet/config/config.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int address_of_name(const char *name, uint32_t *address, struct error *error)
{
	struct rdma_netdev addresses[RDMA_NETDEVS_MAX];
	unsigned count = rdma_netdev_list(addresses);

	for (unsigned i = 0; i < count; i++) {
		*address = addresses[i].address;
		if (name[0] ? strcmp(addresses[i].name, name) == 0 : !addresses[i].loopback)
			return 0;
	}
	if (!name[0])
		return error_set(error, -ENODEV,
				 "this host has no IPv4 address but the loopback's");
	return error_set(error, -ENODEV, "the interface %s is missing, down or has no IPv4 address",
			 name);
}

int config_resolve(const struct lnet_config *config, unsigned index,
		   struct config_interface *resolved, struct error *error)
{
	enum module module = module_of_net(config->interfaces[index].net);
	struct error cause;
	int rc;

	*resolved = config->interfaces[index];
	tunables_complete(&resolved->tunables, module, &config->modules[module]);
	if (resolved->address)
		return 0;
	if (resolved->name[0] || module == MODULE_TCP)
		rc = address_of_name(resolved->name, &resolved->address, &cause);
	else
		rc = host_adapter_address(resolved->tunables.board, &resolved->address, &cause);
	return rc ? error_set(error, rc, "cannot start %s: %s", NET_TEXT(resolved->net),
			      cause.message)
		  : 0;
}

/* Connecting a datagram socket asks the routing table, and sends nothing. */
static uint32_t source_by_route(lnet_nid_t nid)
{
	struct sockaddr_in address = nid_socket_address(nid, 1);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);

	if (fd < 0)
		return 0;
	if (connect(fd, (struct sockaddr *)&address, size) ||
	    getsockname(fd, (struct sockaddr *)&address, &size))
		address.sin_addr.s_addr = 0;
	close(fd);
	return ntohl(address.sin_addr.s_addr);
}

/* 0 leaves the choice to config_resolve(). */
static uint32_t source_towards(const struct lnet_config *config, lnet_nid_t nid)
{
	struct rdma_netdev addresses[RDMA_NETDEVS_MAX];
	unsigned count = rdma_netdev_list(addresses);
	bool on_tcp = net_type(nid_net(nid)) == NET_TCP;
	uint32_t source = 0;

	if (net_type(nid_net(nid)) == NET_MX && config->modules[MODULE_MX].board != CONFIG_UNSET)
		return 0;
	for (unsigned i = 0; i < count && !source; i++) {
		if (!addresses[i].loopback &&
		    !((addresses[i].address ^ nid_address(nid)) & addresses[i].mask))
			source = addresses[i].address;
	}
	if (!source)
		source = source_by_route(nid);
	return on_tcp || (source && host_adapter_at(source) >= 0) ? source : 0;
}

static bool has_net(const struct lnet_config *config, uint32_t net)
{
	return config_has_net(config, config->interface_count, net);
}

int config_add_interface_towards(struct lnet_config *config, lnet_nid_t nid, struct error *error)
{
	lnet_nid_t hop = nid;
	int rc;

	if (has_net(config, nid_net(nid)))
		return 0;
	for (size_t i = config->route_count; i--;) {
		if (config->routes[i].net != nid_net(nid))
			continue;
		hop = config->routes[i].gateway;
		if (has_net(config, nid_net(hop)))
			return 0;
	}
	rc = config_add_interface(config, nid_net(hop), NULL, source_towards(config, hop), error);
	return MIN(rc, 0);
}
