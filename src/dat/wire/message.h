/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The message with which scm and ucm describe a queue pair to a peer. */
#pragma once

#include "dat/core/manager.h"

#include <linux/types.h>

enum {
	DCM_VERSION_LEAST = 6,
	DCM_VERSION_READS = 7, /* the first to give its depth of reads */
	DCM_VERSION_SHORT = 8, /* before it, scm's header took two more bytes */
	DCM_VERSION = 9,       /* the first to give its MTU */
	DCM_HEADER_SIZE = 148,
	DCM_DATA_MAX = 68,
};

enum dcm_op {
	DCM_REQUEST = 1,
	DCM_REPLY,
	DCM_USER_REJECT,
	DCM_REFUSE,
	DCM_READY,
	DCM_DISCONNECT,
	DCM_DISCONNECTED,
};

/* It poses as a struct sockaddr_in6. */
union dcm_address {
	union rdma_address socket;
	struct {
		sa_family_t family;
		__be16 lid;
		__be32 qpn;
		uint8_t gid[16];
		__be16 port;
		uint8_t service_level, qp_type;
	};
};
static_assert(sizeof(union dcm_address) == 28, "an address takes 28 bytes");

struct dcm_message {
	__be16 version, op;
	__be16 source_port, target_port;
	__be32 source_qpn, target_qpn; /* of ucm's own queue pairs */
	__be16 data_size, reserved0;
	__be32 source_id, target_id;
	uint8_t reads_in, source_port_high, target_port_high, resends, mtu, reserved1[3];
	union dcm_address source, target, alternates[2];
	uint8_t data[DCM_DATA_MAX];
};
static_assert(offsetof(struct dcm_message, data) == DCM_HEADER_SIZE, "the header takes 148 bytes");

/* Of the message as it goes on the wire. */
static inline size_t dcm_size(const struct dcm_message *message)
{
	return DCM_HEADER_SIZE + ntohs(message->data_size);
}

static inline bool dcm_is_datagram(const struct dcm_message *message)
{
	return message->source.qp_type == IBV_QPT_UD;
}

/* Like dapl_ia_open_port(), but refuses iWARP, whose queue pairs only rdma_cm can connect. */
int dcm_open_port(struct dapl_ia *ia, const char *device, unsigned port, struct error *error);

/* The adapter's port, with no family and no queue pair. */
union dcm_address dcm_own_address(const struct dapl_ia *ia);

/* A request, a reply or a refusal, with the link's private data and its queue pair if it has one.
 */
void dcm_describe(struct dcm_message *message, enum dcm_op op, const struct dapl_link *link);

/* Whether a request or a reply names a queue pair that can be connected to. */
bool dcm_names_queue_pair(const struct dcm_message *message);

struct rdma_path dcm_path(const struct dapl_ia *ia, DAT_QOS qos, const union dcm_address *peer);

/* Readies the link's queue pair for the one in the peer's request or reply. */
int dcm_connect(struct dapl_link *link, const struct dcm_message *peer);

/* Tells the core that the handshake is done. A datagram link is released. */
void dcm_finish(struct dapl_link *link, const struct dcm_message *peer);
