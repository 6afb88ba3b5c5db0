/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rdma/host.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <string.h>

/* Returns how many adapters there are. `*found` is the number of the one so named, if any. */
static int count_adapters(const char *name, int *found)
{
	int count = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);

	if (!devices)
		return 0;
	for (int i = 0; name && i < count; i++) {
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			*found = i;
	}
	ibv_free_device_list(devices);
	return count;
}

int host_adapter_at(uint32_t address)
{
	struct sockaddr_in local = { .sin_family = AF_INET, .sin_addr = { htonl(address) } };
	struct rdma_cm_id *id;
	int found = -ENODEV;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		return -ENODEV;
	if (!rdma_bind_addr(id, (struct sockaddr *)&local) && id->verbs)
		count_adapters(ibv_get_device_name(id->verbs->device), &found);
	rdma_destroy_id(id);
	return found;
}

int host_adapter_address(int adapter, uint32_t *address, struct error *error)
{
	struct rdma_netdev addresses[RDMA_NETDEVS_MAX];
	int adapters = count_adapters(NULL, NULL);
	unsigned count = rdma_netdev_list(addresses);

	if (!adapters)
		return error_set(error, -ENODEV, "this host has no RDMA adapter");
	if (adapter >= adapters)
		return error_set(error, -ENODEV, "there is no adapter %d; this host's are 0 to %d",
				 adapter, adapters - 1);
	for (unsigned i = 0; i < count; i++) {
		int found = addresses[i].loopback ? -ENODEV : host_adapter_at(addresses[i].address);

		*address = addresses[i].address;
		if (found >= 0 && (adapter < 0 || found == adapter))
			return 0;
	}
	return error_set(
		error, -ENODEV,
		"adapter %d has no IPv4 address, which rdma_cm needs; give its interface one",
		MAX(adapter, 0));
}
