/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The commands that libibverbs writes to a uverbs device. Each returns 0 or a negative errno. */
#pragma once

#include "hca/verbs/object.h"

#include <errno.h>
#include <netinet/in.h> /* before the kernel's headers, which then leave its types out */
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_rxe.h>

struct command {
	struct context *context;
	bool extended;
	/* Copies, aligned and padded with zeros, so any structure of the ABI fits either. */
	const void *in;
	void *out;
	size_t out_size;  /* of the core's part of an extended response */
	void *driver_out; /* the provider's part of the response */
};

/*
 * What the provider is told to map for a queue that it never touches, because we take over the
 * calls that would. See hooks.c.
 */
#define UNUSED_QUEUE ((struct mminfo){ .size = 4096 })

/* Logs why a call fails, and gives `rc`. */
#define refuse(rc, ...) (hca_explain(__VA_ARGS__), (rc))

int command_get_context(struct command *command);
int command_query_device(struct command *command);
int command_query_port(struct command *command);
int command_create_channel(struct command *command);

int command_alloc_pd(struct command *command);
int command_dealloc_pd(struct command *command);
int command_reg_mr(struct command *command);
int command_dereg_mr(struct command *command);
int command_alloc_mw(struct command *command);
int command_dealloc_mw(struct command *command);

int command_create_cq(struct command *command);
int command_resize_cq(struct command *command);
int command_destroy_cq(struct command *command);
int command_arm_cq(struct command *command);

int command_create_srq(struct command *command);
int command_modify_srq(struct command *command);
int command_query_srq(struct command *command);
int command_destroy_srq(struct command *command);

int command_create_qp(struct command *command);
int command_modify_qp(struct command *command);
int command_query_qp(struct command *command);
int command_destroy_qp(struct command *command);

int command_create_ah(struct command *command);
int command_destroy_ah(struct command *command);
int command_attach_mcast(struct command *command);
int command_detach_mcast(struct command *command);
