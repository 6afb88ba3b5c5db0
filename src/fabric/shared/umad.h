/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The service FABRIC_MAD. An open umad file is a channel whose messages are each a
 * struct ib_user_mad_hdr and then the MAD.
 */
#pragma once

#include <stdint.h>

/* The kernel's header and libibumad's each define this name. Only libibumad's is wanted. */
#define ib_user_mad kernel_ib_user_mad
#include <rdma/ib_user_mad.h>
#undef ib_user_mad

enum {
	FABRIC_UMAD_AGENTS = 32, /* on one file */
	FABRIC_DEVICE_MAJOR = 231,
	FABRIC_ISSM_MINOR = 64, /* of issm0 */
	FABRIC_UVERBS_MINOR = 192,
	FABRIC_CM_MAJOR = 10, /* of rdma_cm */
	FABRIC_CM_MINOR = 58,
};

enum fabric_mad_op {
	FABRIC_UMAD_OPEN,	/* fabric_umad_open -> fabric_umad_opened and a channel */
	FABRIC_UMAD_REGISTER,	/* fabric_umad_agent -> the agent's id, a uint32_t */
	FABRIC_UMAD_UNREGISTER, /* fabric_umad_agent, of which only `file` and the id count */
	/* fabric_umad_open -> a socket, which gets a byte once it holds the port's IsSM bit */
	FABRIC_ISSM_OPEN,
};

struct fabric_umad_open {
	uint32_t number; /* of the device */
	uint32_t nonblocking;
};

struct fabric_umad_opened {
	uint32_t file;
	uint32_t port_number;
};

struct fabric_umad_agent {
	uint64_t file;
	struct ib_user_mad_reg_req2 request;
};
