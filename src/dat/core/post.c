/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posting work. The usual send, receive, read and write each have a short way of their own. */
#include "dat/core/ep.h"

#include <errno.h>
#include <stdlib.h>

static_assert(sizeof(DAT_LMR_TRIPLET) == sizeof(struct ibv_sge) &&
		      offsetof(DAT_LMR_TRIPLET, segment_length) ==
			      offsetof(struct ibv_sge, length) &&
		      offsetof(DAT_LMR_TRIPLET, lmr_context) == offsetof(struct ibv_sge, lkey),
	      "a consumer's segments go to the adapter as they are");

enum {
	KNOWN_FLAGS = 2 * DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG - 1
};

#define HOT  static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline, cold))

DAT_RETURN dapl_post_failure(int error)
{
	if (abs(error) == EOPNOTSUPP)
		return NOT_SUPPORTED;
	return abs(error) == ENOMEM ? OUT_OF(CREDITS) : FAILURE(INVALID_PARAMETER, NO_SUBTYPE);
}

HOT uint64_t total_bytes(const struct ibv_sge *segments, uint32_t count)
{
	uint64_t bytes = 0;

	if (likely(count == 1))
		return segments->length;
	while (count--)
		bytes += segments[count].length;
	return bytes;
}

HOT struct dapl_work *next_work(struct dapl_queue *queue, enum dapl_work_kind kind,
				DAT_DTOS operation, DAT_DTO_COOKIE cookie, uint64_t bytes)
{
	struct dapl_work *work = &queue->ring[queue->head & queue->mask];

	work->result.user_cookie = cookie;
	work->result.transfered_length = bytes;
	work->result.operation = operation;
	work->kind = kind;
	return work;
}

/* Whoever polls the completion may read the work from here on. */
HOT uintptr_t publish(struct dapl_queue *queue, struct dapl_work *work)
{
	atomic_store_explicit(&work->end, ++queue->head, memory_order_release);
	return (uintptr_t)work;
}

HOT void count_post(struct dapl_queue *queue, DAT_DTOS operation, uint64_t bytes)
{
	queue->posts[operation]++;
	queue->posted_bytes[operation] += bytes;
}

/* The adapter refused what was last published. */
COLD DAT_RETURN take_back(struct dapl_queue *queue, int error)
{
	const struct dapl_work *work = &queue->ring[--queue->head & queue->mask];

	if (work->kind == DAPL_WORK_HIDDEN) {
		queue->hidden--;
	} else {
		queue->posts[work->result.operation]--;
		queue->posted_bytes[work->result.operation] -= work->result.transfered_length;
	}
	return dapl_post_failure(error);
}

COLD DAT_RETURN take_back_and_unlock(struct dapl_queue *queue, int error)
{
	DAT_RETURN status = take_back(queue, error);

	dapl_unlock(&queue->lock);
	return status;
}

static bool has_room(const struct dapl_queue *queue)
{
	uint32_t outstanding = dapl_queue_outstanding(queue);

	return outstanding < queue->depth + queue->hidden &&
	       outstanding < queue->depth + DAPL_HIDDEN_MAX;
}

/* With the queue's lock. */
static DAT_RETURN admit(struct dapl_queue *queue, const struct ibv_sge *segments, DAT_COUNT count,
			uint64_t *bytes)
{
	struct dapl_ep *ep = queue->ep;

	if (!queue->open)
		return dapl_ep_bad_state(ep);
	if (!queue->depth)
		return queue == &ep->requests ? BAD_STATE(EP_EVD_REQUEST) : BAD_STATE(EP_EVD_RECV);
	if ((uint32_t)count > queue->max_segments)
		return BAD_ARGUMENT(2);
	if (count && !segments)
		return BAD_ARGUMENT(3);
	*bytes = total_bytes(segments, count);
	if (*bytes > queue->max_bytes)
		return FAILURE(LENGTH_ERROR, NO_SUBTYPE);
	if (!has_room(queue))
		dapl_evd_collect(queue->evd, UINT32_MAX);
	return has_room(queue) ? DAT_SUCCESS : OUT_OF(CREDITS);
}

static bool can_be_inline(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_INV ||
	       opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static unsigned send_flags(const struct dapl_queue *queue, const struct dapl_post *post,
			   uint64_t bytes)
{
	unsigned flags = 0;

	/* Suppressed work has a completion now and then, or its room would never be known free. */
	if (!(post->flags & DAT_COMPLETION_SUPPRESS_FLAG) || !(~queue->head & queue->signal_mask))
		flags |= IBV_SEND_SIGNALED;
	if (post->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		flags |= IBV_SEND_SOLICITED;
	if (post->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG && !queue->ep->datagram)
		flags |= IBV_SEND_FENCE;
	if ((int64_t)bytes <= queue->inline_bytes && can_be_inline(post->request.opcode))
		flags |= IBV_SEND_INLINE;
	return flags;
}

static int submit(struct ibv_qp *qp, struct ibv_send_wr *request)
{
	struct ibv_send_wr *bad;
	struct ibv_mw_bind bind;

	if (request->opcode != IBV_WR_BIND_MW || request->bind_mw.mw->type != IBV_MW_TYPE_1)
		return ibv_post_send(qp, request, &bad);
	bind = (struct ibv_mw_bind){ request->wr_id, request->send_flags,
				     request->bind_mw.bind_info };
	return ibv_bind_mw(qp, request->bind_mw.mw, &bind);
}

DAT_RETURN dapl_ep_post(struct dapl_ep *ep, struct dapl_post *post)
{
	enum dapl_work_kind kind =
		post->operation < DAT_DTO_RECEIVE ? DAPL_WORK_REQUEST : DAPL_WORK_EXTENDED;
	struct dapl_queue *queue = &ep->requests;
	struct dapl_work *work;
	DAT_RETURN status;
	uint64_t bytes = 0;
	int error;

	if (post->flags & ~KNOWN_FLAGS)
		return BAD_ARGUMENT(5);
	DAPL_HOLD(&queue->lock);
	if (ep->datagram != ((int)post->operation == DAT_IB_DTO_SEND_UD))
		return BAD_HANDLE(EP);
	status = admit(queue, post->request.sg_list, post->request.num_sge, &bytes);
	if (status)
		return status;
	if (post->flags & DAT_COMPLETION_SUPPRESS_FLAG)
		kind = DAPL_WORK_SUPPRESSED;
	post->request.send_flags = send_flags(queue, post, bytes);
	work = next_work(queue, kind, post->operation, post->cookie, bytes);
	work->rmr = post->rmr;
	work->key = post->key;
	count_post(queue, post->operation, bytes);
	post->request.wr_id = publish(queue, work);
	error = submit(queue->qp, &post->request);
	return error ? take_back(queue, error) : DAT_SUCCESS;
}

int dapl_ep_post_hidden(struct dapl_ep *ep, struct ibv_send_wr *request)
{
	struct dapl_queue *queue = &ep->requests;
	DAPL_HOLD(&queue->lock);
	int error;

	if (queue->hidden == DAPL_HIDDEN_MAX)
		return -EAGAIN;
	queue->hidden++;
	request->send_flags = IBV_SEND_SIGNALED;
	request->wr_id = publish(queue, next_work(queue, DAPL_WORK_HIDDEN, DAT_DTO_RDMA_WRITE,
						  (DAT_DTO_COOKIE){ 0 }, 0));
	error = submit(queue->qp, request);
	if (error)
		take_back(queue, error);
	return -abs(error);
}

int dapl_ep_probe(struct dapl_ep *ep)
{
	return dapl_ep_post_hidden(ep, &(struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE });
}

static __attribute__((noinline)) DAT_RETURN
post_with_care(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
	       const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags, DAT_DTOS operation)
{
	struct dapl_post post = { .request = { .sg_list = (struct ibv_sge *)local,
					       .num_sge = count,
					       .opcode = IBV_WR_SEND },
				  .operation = operation,
				  .cookie = cookie,
				  .flags = flags };

	if (!dapl_handle_is(handle, DAT_HANDLE_TYPE_EP))
		return BAD_HANDLE(EP);
	if (operation != DAT_DTO_SEND) {
		if (!remote)
			return BAD_ARGUMENT(5);
		post.request.opcode =
			operation == DAT_DTO_RDMA_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
		post.request.wr.rdma.remote_addr = remote->virtual_address;
		post.request.wr.rdma.rkey = remote->rmr_context;
	}
	return dapl_ep_post(dapl_handle_object(handle), &post);
}

/* One segment, no flags and plenty of room. `operation` and `opcode` are constants. */
HOT DAT_RETURN post_request(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
			    DAT_COMPLETION_FLAGS flags, DAT_DTOS operation,
			    enum ibv_wr_opcode opcode)
{
	struct dapl_queue *queue = &((struct dapl_ep *)dapl_handle_object(handle))->requests;
	struct ibv_send_wr request, *bad;
	uint64_t bytes;
	int error;

	if (unlikely(!dapl_handle_is(handle, DAT_HANDLE_TYPE_EP) || count != 1 || flags || !local ||
		     (opcode != IBV_WR_SEND && !remote) || !dapl_try_lock(&queue->lock)))
		return post_with_care(handle, count, local, cookie, remote, flags, operation);
	bytes = local->segment_length;
	if (unlikely(dapl_queue_outstanding(queue) >= queue->limit || bytes > queue->max_bytes)) {
		dapl_unlock(&queue->lock);
		return post_with_care(handle, 1, local, cookie, remote, 0, operation);
	}
	request.next = NULL;
	request.sg_list = (struct ibv_sge *)local;
	request.num_sge = 1;
	request.opcode = opcode;
	request.send_flags = opcode != IBV_WR_RDMA_READ && (int64_t)bytes <= queue->inline_bytes
				     ? IBV_SEND_SIGNALED | IBV_SEND_INLINE
				     : IBV_SEND_SIGNALED;
	if (opcode != IBV_WR_SEND) {
		request.wr.rdma.remote_addr = remote->virtual_address;
		request.wr.rdma.rkey = remote->rmr_context;
	}
	count_post(queue, operation, bytes);
	request.wr_id =
		publish(queue, next_work(queue, DAPL_WORK_REQUEST, operation, cookie, bytes));
	error = ibv_post_send(queue->qp, &request, &bad);
	if (unlikely(error))
		return take_back_and_unlock(queue, error);
	dapl_unlock(&queue->lock);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return post_request(ep, count, local, cookie, NULL, flags, DAT_DTO_SEND, IBV_WR_SEND);
}

DAT_RETURN dapl_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
				   DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				   DAT_COMPLETION_FLAGS flags)
{
	return post_request(ep, count, local, cookie, remote, flags, DAT_DTO_RDMA_WRITE,
			    IBV_WR_RDMA_WRITE);
}

DAT_RETURN dapl_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	return post_request(ep, count, local, cookie, remote, flags, DAT_DTO_RDMA_READ,
			    IBV_WR_RDMA_READ);
}

DAT_RETURN dapl_ep_post_send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count,
					     DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
					     DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
					     DAT_RMR_CONTEXT key)
{
	struct dapl_ep *ep = dapl_find(EP, handle);
	struct dapl_post post = { .request = { .sg_list = (struct ibv_sge *)local,
					       .num_sge = count,
					       .opcode = invalidate ? IBV_WR_SEND_WITH_INV
								    : IBV_WR_SEND,
					       .invalidate_rkey = key },
				  .operation = DAT_DTO_SEND,
				  .cookie = cookie,
				  .flags = flags };

	return ep ? dapl_ep_post(ep, &post) : BAD_HANDLE(EP);
}

DAT_RETURN dapl_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET *target,
					 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					 DAT_COMPLETION_FLAGS flags)
{
	struct dapl_ep *ep = dapl_find(EP, handle);
	DAT_LMR_TRIPLET local;

	if (!ep)
		return BAD_HANDLE(EP);
	if (!target)
		return BAD_ARGUMENT(2);
	if (!dapl_rmr_to_local(ep->object.ia, target, &local))
		return FAILURE(PRIVILEGES_VIOLATION, PRIVILEGES_RDMA_WRITE);
	return dapl_ep_post_rdma_read(handle, 1, &local, cookie, remote, flags);
}

/* Lets go of the queue's lock. */
HOT DAT_RETURN submit_receive(struct dapl_queue *queue, enum dapl_work_kind kind,
			      DAT_DTOS operation, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			      DAT_DTO_COOKIE cookie, uint64_t bytes)
{
	struct ibv_recv_wr *bad, request = { .sg_list = (struct ibv_sge *)local, .num_sge = count };
	int error;

	count_post(queue, operation, bytes);
	request.wr_id = publish(queue, next_work(queue, kind, operation, cookie, bytes));
	error = ibv_post_recv(queue->qp, &request, &bad);
	if (unlikely(error))
		return take_back_and_unlock(queue, error);
	dapl_unlock(&queue->lock);
	return DAT_SUCCESS;
}

static __attribute__((noinline)) DAT_RETURN receive_with_care(DAT_EP_HANDLE handle, DAT_COUNT count,
							      DAT_LMR_TRIPLET *local,
							      DAT_DTO_COOKIE cookie,
							      DAT_COMPLETION_FLAGS flags)
{
	struct dapl_ep *ep = dapl_find(EP, handle);
	DAT_RETURN status;
	uint64_t bytes = 0;

	if (!ep)
		return BAD_HANDLE(EP);
	if (flags & ~KNOWN_FLAGS)
		return BAD_ARGUMENT(5);
	if (ep->srq)
		return BAD_STATE(SRQ_IN_USE);
	dapl_lock(&ep->receives.lock);
	status = admit(&ep->receives, (struct ibv_sge *)local, count, &bytes);
	if (status) {
		dapl_unlock(&ep->receives.lock);
		return status;
	}
	if (dapl_ep_has_watermarks(ep)) {
		dapl_evd_collect(ep->receives.evd, UINT32_MAX);
		dapl_ep_check_watermarks(ep, dapl_queue_outstanding(&ep->receives) + 1);
	}
	return submit_receive(&ep->receives, ep->datagram ? DAPL_WORK_EXTENDED : DAPL_WORK_RECEIVE,
			      ep->datagram ? (DAT_DTOS)DAT_IB_DTO_RECV_UD : DAT_DTO_RECEIVE, count,
			      local, cookie, bytes);
}

DAT_RETURN dapl_ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	struct dapl_queue *queue = &((struct dapl_ep *)dapl_handle_object(handle))->receives;

	if (unlikely(!dapl_handle_is(handle, DAT_HANDLE_TYPE_EP) || count != 1 || flags || !local ||
		     !dapl_try_lock(&queue->lock)))
		return receive_with_care(handle, count, local, cookie, flags);
	if (unlikely(dapl_queue_outstanding(queue) >= queue->limit)) {
		dapl_unlock(&queue->lock);
		return receive_with_care(handle, 1, local, cookie, 0);
	}
	return submit_receive(queue, DAPL_WORK_RECEIVE, DAT_DTO_RECEIVE, 1, local, cookie,
			      local->segment_length);
}
