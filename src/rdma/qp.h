/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state changes of queue pairs that are connected without rdma_cm. */
#pragma once

#include "rdma/port.h"

struct rdma_rc_link {
	struct rdma_path path;
	uint32_t peer_qpn;
	uint32_t send_psn, receive_psn;
	enum ibv_mtu mtu;
	uint8_t reads_in, reads_out;
	uint8_t ack_timer, ack_retries, rnr_timer, rnr_retries; /* as verbs encodes them */
};

/* From reset to INIT, with every remote access that the adapter has. */
int rdma_rc_init(struct ibv_qp *qp, const struct rdma_port *port);

/* From INIT to RTS. */
int rdma_rc_connect(struct ibv_qp *qp, const struct rdma_port *port,
		    const struct rdma_rc_link *link);

/* From reset to RTS. */
int rdma_ud_start(struct ibv_qp *qp, const struct rdma_port *port, uint32_t qkey);

/* To the error state, which flushes its work. */
int rdma_qp_flush(struct ibv_qp *qp);
