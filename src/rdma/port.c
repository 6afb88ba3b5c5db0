/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rdma/port.h"

#include "base/random.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

enum {
	PKEY_NUMBER_MASK = 0x7fff
};

static int open_device(struct rdma_port *port, const char *name, struct error *error)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
	int rc = 0;

	while (device && *device && name && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!devices || !*devices) {
		rc = error_set(error, -ENODEV, "this host has no RDMA adapter");
	} else if (!*device) {
		rc = error_set(error, -ENODEV, "there is no adapter named %s; the first is %s",
			       name, ibv_get_device_name(*devices));
	} else {
		snprintf(port->device, sizeof(port->device), "%s", ibv_get_device_name(*device));
		port->context = ibv_open_device(*device);
		if (!port->context)
			rc = error_set(error, errno ? -errno : -EIO, "cannot open %s: %m",
				       port->device);
	}
	if (devices)
		ibv_free_device_list(devices);
	return rc;
}

static uint8_t first_active_port(const struct rdma_port *port)
{
	struct ibv_port_attr attr;

	for (unsigned number = 1; number <= port->limits.phys_port_cnt; number++)
		if (!ibv_query_port(port->context, number, &attr) && attr.state == IBV_PORT_ACTIVE)
			return number;
	return 1;
}

/* Takes the exact key if the table has it, or else the same partition with other membership. */
static int find_pkey(struct rdma_port *port, uint16_t wanted, struct error *error)
{
	int found = -1;

	for (int index = 0; index < port->attr.pkey_tbl_len; index++) {
		__be16 pkey;

		if (ibv_query_pkey(port->context, port->number, index, &pkey))
			break;
		if (((be16toh(pkey) ^ wanted) & PKEY_NUMBER_MASK) == 0)
			found = index;
		if (be16toh(pkey) == wanted)
			break;
	}
	if (found < 0)
		return error_set(error, -ENOENT, "%s port %u is not in partition %#x", port->device,
				 port->number, wanted);
	port->pkey_index = found;
	return 0;
}

static int select_port(struct rdma_port *port, const struct rdma_port_choice *choice,
		       struct error *error)
{
	int rc = -ibv_query_device(port->context, &port->limits);

	if (!rc)
		rc = rdma_set_nonblocking(port->context->async_fd);
	if (rc)
		return error_set(error, rc, "cannot query %s: %s", port->device, strerror(-rc));
	if (choice->number > port->limits.phys_port_cnt)
		return error_set(error, -ENODEV, "%s has no port %u; it has %u", port->device,
				 choice->number, port->limits.phys_port_cnt);
	port->number = choice->number ? choice->number : first_active_port(port);
	port->gid_index = choice->gid_index;
	rc = rdma_port_refresh(port);
	if (rc)
		return error_set(error, rc, "cannot query GID %u of %s port %u", port->gid_index,
				 port->device, port->number);
	return choice->pkey ? find_pkey(port, choice->pkey, error) : 0;
}

int rdma_port_open(struct rdma_port *port, const struct rdma_port_choice *choice,
		   struct error *error)
{
	int rc;

	memset(port, 0, sizeof(*port));
	rc = open_device(port, choice->device, error);
	if (!rc)
		rc = select_port(port, choice, error);
	if (rc)
		rdma_port_close(port);
	return rc;
}

void rdma_port_close(struct rdma_port *port)
{
	if (port->context)
		ibv_close_device(port->context);
	port->context = NULL;
}

int rdma_port_refresh(struct rdma_port *port)
{
	if (ibv_query_port(port->context, port->number, &port->attr) ||
	    ibv_query_gid(port->context, port->number, port->gid_index, &port->gid))
		return -EIO;
	return 0;
}

struct ibv_ah_attr rdma_path_address(const struct rdma_port *port, const struct rdma_path *path)
{
	struct ibv_ah_attr address = {
		.dlid = path->lid,
		.sl = path->service_level,
		.port_num = port->number,
	};

	if (path->global || rdma_port_is_ethernet(port)) {
		address.is_global = 1;
		address.grh = (struct ibv_global_route){
			.dgid = path->gid,
			.sgid_index = port->gid_index,
			.hop_limit = path->hop_limit ? path->hop_limit : UINT8_MAX,
			.traffic_class = path->traffic_class,
		};
	}
	return address;
}

uint64_t rdma_path_key(const struct rdma_path *path)
{
	if (path->lid)
		return path->lid;
	return random_mix(random_mix(path->gid.global.subnet_prefix) ^
			  path->gid.global.interface_id);
}

int rdma_pinning_failed(struct error *error, const char *format, ...)
{
	int number = errno ? errno : EIO;
	struct rlimit limit;
	char action[128];
	va_list args;

	va_start(args, format);
	vsnprintf(action, sizeof(action), format, args);
	va_end(args);
	if ((number == ENOMEM || number == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		return error_set(
			error, -ENOMEM,
			"cannot %s: %s; locked memory is limited to %llu KiB "
			"(RLIMIT_MEMLOCK), so raise memlock with 'ulimit -l' or in limits.conf",
			action, strerror(number), (unsigned long long)limit.rlim_cur / 1024);
	return error_set(error, -number, "cannot %s: %s", action, strerror(number));
}

int rdma_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) ? -errno : 0;
}
