// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Protection zones.
 *
 * DAT registers memory before there is any connection, but kernel code can
 * register only by posting to a queue pair that is ready to send. So each zone
 * has a registrar: a queue pair that is connected to itself and sends nothing.
 */

#include <rdma/ib_cache.h>

#include "kdapl_ib.h"

#define REGISTER_TIMEOUT	(30 * HZ)

struct kdapl_registrar {
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

static void registered(struct ib_cq *cq, struct ib_wc *wc)
{
	struct kdapl_registrar *registrar = container_of(wc->wr_cqe, struct kdapl_registrar, cqe);

	registrar->status = wc->status;
	complete(&registrar->done);
}

static int path_to_self(struct kdapl_ia *ia, struct rdma_ah_attr *path)
{
	struct ib_port_attr port;
	union ib_gid gid;
	int ret;

	ret = ib_query_port(ia->device, ia->port, &port);
	if (ret)
		return ret;
	path->type = rdma_ah_find_type(ia->device, ia->port);
	rdma_ah_set_port_num(path, ia->port);
	rdma_ah_set_dlid(path, port.lid);
	if (!rdma_protocol_roce(ia->device, ia->port) &&
	    !rdma_is_grh_required(ia->device, ia->port))
		return 0;

	ret = rdma_query_gid(ia->device, ia->port, ia->gid_index, &gid);
	if (!ret)
		rdma_ah_set_grh(path, &gid, 0, ia->gid_index, 1, 0);
	return ret;
}

static int connect_to_self(struct kdapl_ia *ia, struct ib_qp *qp)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = ia->port,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	int ret;

	ret = path_to_self(ia, &attr.ah_attr);
	if (ret)
		return ret;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_RTR;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			   IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr,
			    IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			    IB_QP_SQ_PSN | IB_QP_MAX_QP_RD_ATOMIC);
}

static void registrar_destroy(struct kdapl_pz *pz)
{
	struct kdapl_registrar *registrar = pz->registrar;

	if (!registrar)
		return;
	if (!IS_ERR_OR_NULL(registrar->qp)) {
		ib_destroy_qp(registrar->qp);
		kdapl_finish_notifications(to_ia(pz->obj.ia));
	}
	if (!IS_ERR(registrar->cq))
		ib_free_cq(registrar->cq);
	kfree(registrar);
	pz->registrar = NULL;
}

/* Leaves it to the caller to destroy what there is of a registrar that failed. */
static int registrar_create(struct kdapl_pz *pz)
{
	struct kdapl_ia *ia = to_ia(pz->obj.ia);
	struct ib_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
		.port_num = ia->port,
	};
	struct kdapl_registrar *registrar;

	registrar = kzalloc(sizeof(*registrar), GFP_KERNEL);
	if (!registrar)
		return -ENOMEM;
	pz->registrar = registrar;
	registrar->cqe.done = registered;
	init_completion(&registrar->done);

	registrar->cq = ib_alloc_cq_any(ia->device, NULL, 2, IB_POLL_WORKQUEUE);
	if (IS_ERR(registrar->cq))
		return PTR_ERR(registrar->cq);
	attr.send_cq = registrar->cq;
	attr.recv_cq = registrar->cq;
	registrar->qp = ib_create_qp(pz->pd, &attr);
	if (IS_ERR(registrar->qp))
		return PTR_ERR(registrar->qp);
	return connect_to_self(ia, registrar->qp);
}

static int registrar_run(struct kdapl_registrar *registrar, struct ib_mr *mr, int access)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.wr.wr_cqe = &registrar->cqe,
		.wr.send_flags = IB_SEND_SIGNALED,
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
	int ret;

	ret = ib_post_send(registrar->qp, &wr.wr, NULL);
	if (ret)
		return ret;
	if (!wait_for_completion_timeout(&registrar->done, REGISTER_TIMEOUT))
		return -ETIMEDOUT;
	return registrar->status == IB_WC_SUCCESS ? 0 : -EIO;
}

int kdapl_pz_register(struct kdapl_pz *pz, struct ib_mr *mr, int access)
{
	int ret = pz->registrar ? 0 : registrar_create(pz);

	if (!ret)
		ret = registrar_run(pz->registrar, mr, access);
	/* A queue pair that has failed stays failed, so the next region gets a new one. */
	if (ret)
		registrar_destroy(pz);
	return ret;
}

static void pz_stop(struct dat_object *obj)
{
	struct kdapl_pz *pz = to_pz(obj);

	registrar_destroy(pz);
	if (pz->pd)
		ib_dealloc_pd(pz->pd);
	pz->pd = NULL;
}

static const struct dat_object_ops pz_ops = {
	.stop = pz_stop,
};

u32 kdapl_pz_create(struct dat_adapter *ia, struct dat_object **result)
{
	struct kdapl_pz *pz = kdapl_object_new(ia, sizeof(*pz), &pz_ops);
	struct ib_pd *pd;

	if (!pz)
		return DAT_OUT_OF(MEMORY);
	pd = ib_alloc_pd(to_ia(ia)->device, 0);
	if (!IS_ERR(pd)) {
		pz->pd = pd;
		pz->dma_lkey = pd->local_dma_lkey;
	}
	return kdapl_object_finish(&pz->obj, DAT_HANDLE_TYPE_PZ,
				   pz->pd ? DAT_SUCCESS : DAT_OUT_OF(PROTECTION_DOMAIN), result);
}
