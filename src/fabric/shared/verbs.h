/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The requests of the service FABRIC_VERBS. None of them is on the path of a healthy message. */
#pragma once

#include "fabric/shared/ring.h"

enum verbs_op {
	VERBS_ATTACH,	    /* -> the descriptor of a new segment */
	VERBS_TAKE_QPNS,    /* -> uint32_t, the first number of a block */
	VERBS_OPEN_PEER,    /* uint32_t process -> verbs_peer, and the descriptor of its segment */
	VERBS_JOIN,	    /* verbs_group: one more queue pair listens */
	VERBS_LEAVE,	    /* verbs_group */
	VERBS_FIND_MEMBERS, /* verbs_group, from the sender's side -> verbs_member[] */
	/* The rest have no reply. */
	VERBS_SEND_MAD,		/* verbs_mad */
	VERBS_CAPTURE,		/* a packet, from its LRH through its VCRC */
	VERBS_REPORT_LOSS,	/* uint32_t, the port that a lost packet left */
	VERBS_REPORT_VIOLATION, /* verbs_violation */
};

struct verbs_peer {
	int32_t pid;
	uint32_t slot; /* the caller's ring in the peer's segment */
};

struct verbs_group {
	uint32_t port;
	uint16_t mlid, pkey;
};

struct verbs_member {
	uint32_t process, port;
};

/* A datagram to queue pair 1. */
struct verbs_mad {
	uint32_t port; /* the sender's */
	struct packet header;
	uint8_t payload[PACKET_GRH_SIZE + 256];
};

struct verbs_violation {
	uint32_t port;
	uint32_t key;
	uint32_t source_qpn, qpn;
	uint16_t slid, dlid;
	uint8_t sl;
	bool q_key; /* otherwise a P_Key */
};
