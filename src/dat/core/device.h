/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the core needs of an adapter, in the words of libibverbs. A provider with no adapter of its
 * own fills in this table and a struct ibv_context. The core posts, polls, arms, and makes and
 * binds windows through that context's `ops`, as libibverbs' inline functions do; everything else
 * goes through the table. The objects are then the provider's own, and need hold only:
 *
 *	all		context
 *	ibv_context	ops; async_fd, which does not block, or -1
 *	ibv_mr		lkey, rkey
 *	ibv_comp_channel	fd
 *	ibv_cq		cqe
 *	ibv_qp		qp_num, unique among the adapter's, which its completions carry
 *
 * Calls on one queue of a queue pair, or on one completion queue, never overlap. A feature whose
 * limit in the port is 0 (max_srq, max_mw, max_ah) is never asked for.
 */
#pragma once

#include "rdma/port.h"

struct dapl_device {
	__typeof__(ibv_alloc_pd) *alloc_pd;
	__typeof__(ibv_dealloc_pd) *dealloc_pd;
	__typeof__(ibv_reg_mr_iova2) *reg_mr;
	__typeof__(ibv_dereg_mr) *dereg_mr;

	__typeof__(ibv_create_comp_channel) *create_comp_channel;
	__typeof__(ibv_destroy_comp_channel) *destroy_comp_channel;
	__typeof__(ibv_create_cq) *create_cq;
	__typeof__(ibv_resize_cq) *resize_cq; /* may fail, at the risk of an overflow */
	__typeof__(ibv_destroy_cq) *destroy_cq;
	/* Takes and acknowledges an event, without blocking. False if there was none. */
	bool (*take_cq_event)(struct ibv_comp_channel *channel);

	__typeof__(ibv_create_qp) *create_qp;
	/* Readies a new queue pair: RC to take receives, UD to send as well. */
	int (*start_qp)(struct ibv_qp *qp, const struct rdma_port *port);
	/* Fails its work, and any that is posted later. */
	int (*flush_qp)(struct ibv_qp *qp);
	__typeof__(ibv_destroy_qp) *destroy_qp;

	__typeof__(ibv_create_srq) *create_srq;
	__typeof__(ibv_modify_srq) *modify_srq;
	__typeof__(ibv_destroy_srq) *destroy_srq;
	__typeof__(ibv_create_ah) *create_ah;
	__typeof__(ibv_destroy_ah) *destroy_ah;

	__typeof__(ibv_get_async_event) *get_async_event;
	__typeof__(ibv_ack_async_event) *ack_async_event;
	int (*refresh_port)(struct rdma_port *port);
	void (*close_port)(struct rdma_port *port);
};

/* libibverbs itself. */
extern const struct dapl_device dapl_verbs;

enum {
	DAPL_UD_QKEY = 0x78654321
};
