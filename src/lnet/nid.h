/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of a NID, and their names. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <weft/lnet.h>

enum net_type {
	NET_TCP = 2,
	NET_O2IB = 5,
	NET_LO = 9,
	NET_MX = 12,
};

#define NID_LO ((lnet_nid_t)NET_LO << 48)

/* A network is a type << 16 | a number. Addresses are in host byte order. */
static inline uint32_t nid_net(lnet_nid_t nid)
{
	return nid >> 32;
}

static inline uint32_t nid_address(lnet_nid_t nid)
{
	return (uint32_t)nid;
}

static inline unsigned net_type(uint32_t net)
{
	return net >> 16;
}

static inline lnet_nid_t nid_make(uint32_t net, uint32_t address)
{
	return (lnet_nid_t)net << 32 | address;
}

static inline struct sockaddr_in nid_socket_address(lnet_nid_t nid, unsigned port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = htonl(nid_address(nid)) };
}

static inline bool pid_is_client(uint32_t pid)
{
	return pid != LNET_PID_ANY && (pid & LNET_PID_CLIENT);
}

int net_parse(const char *text, uint32_t *net, struct error *error);
int nid_parse(const char *text, lnet_nid_t *nid, struct error *error);
const char *net_format(uint32_t net, char text[LNET_NID_TEXT_MAX]);
const char *address_format(uint32_t address, char text[LNET_NID_TEXT_MAX]);

/* For messages. The text lasts to the end of the enclosing block. */
#define NID_TEXT(nid)	  lnet_nid_format(nid, (char[LNET_NID_TEXT_MAX]){ 0 })
#define NET_TEXT(net)	  net_format(net, (char[LNET_NID_TEXT_MAX]){ 0 })
#define ADDRESS_TEXT(nid) address_format(nid_address(nid), (char[LNET_NID_TEXT_MAX]){ 0 })

/* What lnet_error() returns on this thread. */
struct error *lnet_thread_error(void);
