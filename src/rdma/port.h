/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One port of an adapter, opened through libibverbs, and the way from it to a peer. */
#pragma once

#include "base/error.h"

#include <infiniband/verbs.h>

struct rdma_port {
	struct ibv_context *context; /* its async_fd does not block */
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t number;
	struct ibv_device_attr limits;
	struct ibv_port_attr attr;
	union ibv_gid gid;
	uint8_t gid_index;
	uint16_t pkey_index;
};

struct rdma_port_choice {
	const char *device; /* NULL for the first */
	uint8_t number;	    /* 0 for the first that is active, or else the first */
	uint8_t gid_index;
	uint16_t pkey; /* 0 for the table's first */
};

/* A destination, and how packets travel to it. */
struct rdma_path {
	union ibv_gid gid;
	uint16_t lid;
	uint8_t service_level, hop_limit, traffic_class;
	bool global; /* send a GRH; implied on Ethernet */
};

/* The port need not be active. */
int rdma_port_open(struct rdma_port *port, const struct rdma_port_choice *choice,
		   struct error *error);

/* Harmless on a port that is zeros or closed. */
void rdma_port_close(struct rdma_port *port);

/* Reads `attr` and `gid` again, after an event says that they changed. */
int rdma_port_refresh(struct rdma_port *port);

static inline bool rdma_port_is_ethernet(const struct rdma_port *port)
{
	return port->attr.link_layer == IBV_LINK_LAYER_ETHERNET;
}

static inline bool rdma_port_is_iwarp(const struct rdma_port *port)
{
	return port->context && port->context->device->transport_type == IBV_TRANSPORT_IWARP;
}

struct ibv_ah_attr rdma_path_address(const struct rdma_port *port, const struct rdma_path *path);

/* Tells destinations apart: the LID, or on Ethernet a hash of the GID. */
uint64_t rdma_path_key(const struct rdma_path *path);

/*
 * Words the failure of a call that pins memory, such as "register 4096 bytes", from errno. Names
 * the memlock limit where that can be the cause. Returns the negative errno.
 */
int rdma_pinning_failed(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

int rdma_set_nonblocking(int fd);
