/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/hooks.h"

#include "hca/control.h"
#include "hca/verbs/command.h"

#include <sys/mman.h>
#include <unistd.h>

/* The provider refuses a completion queue whose entries are smaller than this power of two. */
enum {
	UNUSED_ENTRY_LOG2 = 6
};

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
	return cq_poll((struct cq *)objects[cq->handle], room, completions);
}

static int notify_cq(struct ibv_cq *cq, int solicited_only)
{
	engine_lock();
	cq_arm((struct cq *)objects[cq->handle], solicited_only);
	engine_unlock();
	return 0;
}

static int post_send(struct ibv_qp *handle, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
	struct qp *qp = qp_unless_inherited((struct qp *)objects[handle->handle]);
	int rc = 0;

	if (unlikely(!qp)) {
		*bad = request;
		return EINVAL;
	}
	engine_lock();
	for (; request; request = request->next) {
		rc = send_queue_post(qp, request);
		if (unlikely(rc)) {
			*bad = request;
			break;
		}
	}
	qp_ring_doorbell(qp);
	engine_unlock();
	return -rc;
}

static int post_recv(struct ibv_qp *handle, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	struct qp *qp = qp_unless_inherited((struct qp *)objects[handle->handle]);
	int rc = -EINVAL;

	engine_lock();
	if (likely(qp && qp->state != IBV_QPS_RESET && !qp->srq)) {
		rc = receive_queue_post(&qp->own_receives, request, bad);
		if (unlikely(qp->state == IBV_QPS_ERR))
			qp_flush_receives(qp);
	} else {
		*bad = request;
		if (qp)
			hca_explain("QP %#x: cannot take a receive %s", qp->qpn,
				    qp->srq ? "of its own; post to its shared queue"
					    : "in state RESET");
	}
	engine_unlock();
	return -rc;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	int rc;

	engine_lock();
	rc = receive_queue_post(&((struct srq *)objects[srq->handle])->queue, request, bad);
	engine_unlock();
	return -rc;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *window, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad, request = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { window, ibv_inc_rkey(window->rkey), bind->bind_info },
	};
	int rc = bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED
			 ? refuse(EINVAL, "ibv_bind_mw: a type 1 window cannot be zero-based")
			 : post_send(qp, &request, &bad);

	if (rc)
		errno = rc;
	else
		window->rkey = request.bind_mw.rkey;
	return rc;
}

void hooks_take_context(struct ibv_context *context)
{
	struct ibv_context_ops *ops = &context->ops;

	/* Other threads may be calling through them by now. */
	if (ops->poll_cq == poll_cq)
		return;
	ops->poll_cq = poll_cq;
	ops->req_notify_cq = notify_cq;
	ops->post_send = post_send;
	ops->post_recv = post_recv;
	ops->post_srq_recv = post_srq_recv;
	ops->bind_mw = bind_mw;
}

int hooks_open_unused_queue(bool close_on_exec)
{
	const struct rxe_queue_buf queue = { .log2_elem_size = UNUSED_ENTRY_LOG2 };
	int fd = memfd_create("weft-uverbs", close_on_exec ? MFD_CLOEXEC : 0), rc;

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, UNUSED_QUEUE.size) && pwrite(fd, &queue, sizeof(queue), 0) > 0)
		return fd;
	rc = -errno;
	close(fd);
	return rc;
}
