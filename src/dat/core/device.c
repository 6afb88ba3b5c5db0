/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/device.h"

#include "rdma/cq.h"
#include "rdma/qp.h"

static bool take_cq_event(struct ibv_comp_channel *channel)
{
	return rdma_cq_take_event(channel);
}

static int start_qp(struct ibv_qp *qp, const struct rdma_port *port)
{
	return qp->qp_type == IBV_QPT_UD ? rdma_ud_start(qp, port, DAPL_UD_QKEY)
					 : rdma_rc_init(qp, port);
}

const struct dapl_device dapl_verbs = {
	.alloc_pd = ibv_alloc_pd,
	.dealloc_pd = ibv_dealloc_pd,
	.reg_mr = ibv_reg_mr_iova2,
	.dereg_mr = ibv_dereg_mr,
	.create_comp_channel = ibv_create_comp_channel,
	.destroy_comp_channel = ibv_destroy_comp_channel,
	.create_cq = ibv_create_cq,
	.resize_cq = ibv_resize_cq,
	.destroy_cq = ibv_destroy_cq,
	.take_cq_event = take_cq_event,
	.create_qp = ibv_create_qp,
	.start_qp = start_qp,
	.flush_qp = rdma_qp_flush,
	.destroy_qp = ibv_destroy_qp,
	.create_srq = ibv_create_srq,
	.modify_srq = ibv_modify_srq,
	.destroy_srq = ibv_destroy_srq,
	.create_ah = ibv_create_ah,
	.destroy_ah = ibv_destroy_ah,
	.get_async_event = ibv_get_async_event,
	.ack_async_event = ibv_ack_async_event,
	.refresh_port = rdma_port_refresh,
	.close_port = rdma_port_close,
};
