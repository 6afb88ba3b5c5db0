/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/publish.h"

#include "fabric/shared/address.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	/* Hosts are 127.OCTET.x.y. Low octets are left to the system and its users. */
	OCTET_FIRST = 77,
	OCTET_LAST = 254,
};

/* The name of an abstract socket is held until its owner exits, however that happens. */
int publish_claim_addresses(int octet)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "weft/127.%d.0.0",
			      octet);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), rc;

	if (fd >= 0 &&
	    !bind(fd, (struct sockaddr *)&address,
		  (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)))
		return fd;
	rc = -errno;
	if (fd >= 0)
		close(fd);
	return rc;
}

static int claim_octet(struct fabric *fabric, struct error *error)
{
	int rc = -EADDRINUSE;

	for (int octet = OCTET_FIRST; rc == -EADDRINUSE && octet <= OCTET_LAST; octet++) {
		rc = publish_claim_addresses(octet);
		if (rc >= 0) {
			fabric->address_claim_fd = rc;
			return octet;
		}
	}
	if (rc != -EADDRINUSE)
		return error_set(error, rc, "cannot claim addresses for the hosts: %s",
				 strerror(-rc));
	return error_set(error, -EADDRINUSE,
			 "%d fabrics are running, which is the most on one machine; stop one",
			 OCTET_LAST - OCTET_FIRST + 1);
}

static int check_size(const struct fabric *fabric, struct error *error)
{
	const struct topo *topo = fabric->topo;
	uint32_t lids = 0;

	for (uint32_t node = 0; node < topo->node_count; node++) {
		unsigned cabled = 0;

		topo_for_each_port (port, topo, node)
			cabled += topo->ports[port].peer != TOPO_NONE;
		lids += topo_is_switch(topo, node) ? 1 : MAX(cabled, 1);
	}
	if (lids > IB_LID_UNICAST_MAX)
		return error_set(error, -E2BIG, "the topology needs %u LIDs, and a subnet has %d",
				 lids, IB_LID_UNICAST_MAX);
	if (!fabric->topo_hosts.count)
		return error_set(error, -EINVAL,
				 "the topology has no adapter, so nothing could run on it");
	return 0;
}

static void publish_nodes(struct fabric *fabric, uint64_t lft_offset)
{
	for (uint32_t i = 0; i < fabric->topo->node_count; i++) {
		const struct topo_node *node = &fabric->topo->nodes[i];

		fabric->nodes[i] = (struct fabric_node){
			.guid = node->guid,
			.system_guid = node->system_guid ?: node->guid,
			.first_port = node->first_port,
			.host = fabric->topo_hosts.host_of_node[i],
			.vendor_id = node->vendor_id,
			.device_id = node->device_id,
			.type = node->type,
			.port_count = node->port_count,
		};
		snprintf(fabric->nodes[i].description, sizeof(fabric->nodes[i].description), "%s",
			 node->description);
		if (node->type == IB_NODE_SWITCH) {
			fabric->nodes[i].lft_offset = lft_offset;
			lft_offset += FABRIC_LFT_SIZE;
		}
	}
}

static void publish_ports(struct fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->topo->port_count; i++) {
		const struct topo_port *from = &fabric->topo->ports[i];
		const struct fabric_node *node = &fabric->nodes[from->node];
		struct fabric_port *port = &fabric->ports[i];

		port->node = from->node;
		port->peer = from->peer;
		port->number = from->number;
		port->guids[0] = from->guid;
		if (!from->guid)
			port->guids[0] =
				node->guid + (node->type == IB_NODE_SWITCH ? 0 : from->number);
	}
}

static void publish_hosts(struct fabric *fabric, uint32_t octet)
{
	uint32_t address = 127U << 24 | octet << 16 | 1;

	for (uint32_t i = 0; i < fabric->topo_hosts.count; i++) {
		const struct topo_host *from = &fabric->topo_hosts.hosts[i];
		struct fabric_host *host = &fabric->hosts[i];

		memcpy(host->name, from->name, sizeof(from->name));
		host->first_adapter = from->adapters[0];
		host->address = address;
		host->interface_count = FABRIC_INTERFACES_MAX; /* which bounds the list */
		host->interface_count =
			fabric_list_interfaces(
				fabric->state, from->adapters,
				MIN(from->adapter_count, (uint32_t)FABRIC_VIEW_ADAPTERS_MAX))
				.count;
		address = fabric_address_after(address, host->interface_count);
	}
}

int publish_map(struct fabric *fabric, size_t size)
{
	void *memory;

	fabric->state_fd = memfd_create("weft-fabric", MFD_CLOEXEC);
	if (fabric->state_fd < 0 || ftruncate(fabric->state_fd, (off_t)size))
		return -errno;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fabric->state_fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	fabric->state = memory;
	fabric->state->size = size;
	return 0;
}

int publish_start(struct fabric *fabric, struct error *error)
{
	const struct topo *topo = fabric->topo;
	size_t nodes = ROUND_UP(sizeof(struct fabric_state), PAGE);
	size_t ports = nodes + topo->node_count * sizeof(struct fabric_node);
	size_t hosts = ports + topo->port_count * sizeof(struct fabric_port);
	size_t tables =
		ROUND_UP(hosts + fabric->topo_hosts.count * sizeof(struct fabric_host), PAGE);
	size_t size = tables;
	int rc = check_size(fabric, error);
	int octet = rc ?: claim_octet(fabric, error);

	if (octet < 0)
		return octet;
	for (uint32_t node = 0; node < topo->node_count; node++)
		size += topo_is_switch(topo, node) ? FABRIC_LFT_SIZE : 0;
	rc = publish_map(fabric, size);
	if (rc)
		return error_set(error, rc, "cannot make the fabric's shared memory: %s",
				 strerror(-rc));
	/* One call instead of a fault for each page. Kernels before 5.14 refuse it harmlessly. */
	madvise((char *)fabric->state + nodes, tables - nodes, MADV_POPULATE_WRITE);
	fabric->state->nodes_offset = nodes;
	fabric->state->ports_offset = ports;
	fabric->state->hosts_offset = hosts;
	fabric->state->node_count = topo->node_count;
	fabric->state->port_count = topo->port_count;
	fabric->state->host_count = fabric->topo_hosts.count;
	fabric->state->epoch = 1;
	fabric->nodes = fabric_nodes(fabric->state);
	fabric->ports = fabric_ports(fabric->state);
	fabric->hosts = fabric_hosts(fabric->state);
	publish_nodes(fabric, tables);
	publish_ports(fabric);
	publish_hosts(fabric, (uint32_t)octet);
	return 0;
}

void publish_stop(struct fabric *fabric)
{
	if (fabric->state)
		munmap(fabric->state, fabric->state->size);
	if (fabric->state_fd >= 0)
		close(fabric->state_fd);
	if (fabric->address_claim_fd >= 0)
		close(fabric->address_claim_fd);
}
