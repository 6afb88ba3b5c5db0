/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The host's place on the IP network: its name, its interfaces, and ports of its own. Every
 * host's address is in 127.0.0.0/8, so the machine's loopback carries the traffic.
 */
#pragma once

#include "hca/control.h"

#include <netinet/in.h>

/* This process's host, or NULL if no fabric answers. */
const struct fabric_host *net_own_host(void);

/* The host at an address, or NULL. Reaches the daemon only for an address that could be one. */
const struct fabric_host *net_host_at(struct in_addr address);

/* The IPv4 address in a socket address, which may be a v4-mapped one. False if there is none. */
bool net_ipv4_of(const struct sockaddr *address, socklen_t size, struct in_addr *ipv4);

/* Serves the interface ioctls that concern ours. False if the call is the kernel's after all. */
bool net_interface_ioctl(int fd, unsigned long request, void *argument, int *rc);
