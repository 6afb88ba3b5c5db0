/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turning a work completion into an event, in every case but the plain one. */
#include "dat/core/ep.h"

static DAT_DTO_COMPLETION_STATUS status_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_SUCCESS:
		return DAT_DTO_SUCCESS;
	case IBV_WC_WR_FLUSH_ERR:
		return DAT_DTO_ERR_FLUSHED;
	case IBV_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IBV_WC_LOC_QP_OP_ERR:
		return DAT_DTO_ERR_LOCAL_EP;
	case IBV_WC_LOC_PROT_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		return DAT_DTO_ERR_LOCAL_PROTECTION;
	case IBV_WC_MW_BIND_ERR:
		return DAT_RMR_OPERATION_FAILED;
	case IBV_WC_BAD_RESP_ERR:
		return DAT_DTO_ERR_BAD_RESPONSE;
	case IBV_WC_REM_ACCESS_ERR:
		return DAT_DTO_ERR_REMOTE_ACCESS;
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_REM_INV_REQ_ERR:
		return DAT_DTO_ERR_REMOTE_RESPONDER;
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return DAT_DTO_ERR_RECEIVER_NOT_READY;
	default:
		return DAT_DTO_ERR_TRANSPORT;
	}
}

static void note_failure(struct dapl_ep *ep, const struct ibv_wc *completion)
{
	if (completion->status == IBV_WC_WR_FLUSH_ERR)
		return;
	dapl_log(DAPL_LOG_FAILED_WORK, "queue pair %#x: %s", completion->qp_num,
		 ibv_wc_status_str(completion->status));
	if (!ep->datagram)
		dapl_ep_alarm(ep, DAPL_ALARM_FAILED);
}

static void describe_arrival(struct dapl_ep *ep, const struct ibv_wc *completion, DAT_EVENT *event)
{
	DAT_DTO_COMPLETION_EVENT_DATA *result = &event->event_data.dto_completion_event_data;
	int operation = result->operation;

	result->transfered_length = completion->byte_len;
	if (completion->wc_flags & IBV_WC_WITH_INV) {
		result->operation = DAT_DTO_RECEIVE_WITH_INVALIDATE;
		result->rmr_context = completion->invalidated_rkey;
		dapl_rmr_invalidated(ep->object.ia, completion->invalidated_rkey);
	} else if (completion->wc_flags & IBV_WC_WITH_IMM) {
		if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
			operation = DAT_IB_DTO_RECV_IMMED;
		else if (!ep->datagram)
			operation = DAT_IB_DTO_RECV_MSG_IMMED;
		result->operation = operation;
		dapl_extension_data(event)->val.immed.data = completion->imm_data;
	}
	ep->receives.arrivals[operation]++;
	ep->receives.arrived_bytes[operation] += completion->byte_len;
}

static void describe_extension(DAT_EVENT *event)
{
	static const DAT_IB_EXT_TYPE types[] = {
		[DAT_IB_DTO_RDMA_WRITE_IMMED] = DAT_IB_RDMA_WRITE_IMMED,
		[DAT_IB_DTO_RECV_IMMED] = DAT_IB_RDMA_WRITE_IMMED_DATA,
		[DAT_IB_DTO_FETCH_ADD] = DAT_IB_FETCH_AND_ADD,
		[DAT_IB_DTO_CMP_SWAP] = DAT_IB_CMP_AND_SWAP,
		[DAT_IB_DTO_RECV_MSG_IMMED] = DAT_IB_RECV_IMMED_DATA,
		[DAT_IB_DTO_SEND_UD] = DAT_IB_UD_SEND,
		[DAT_IB_DTO_RECV_UD] = DAT_IB_UD_RECV,
	};
	const DAT_DTO_COMPLETION_EVENT_DATA *result = &event->event_data.dto_completion_event_data;

	event->event_number = (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT;
	dapl_extension_data(event)->type = types[result->operation];
	dapl_extension_data(event)->status = result->status ? DAT_IB_OP_ERR : DAT_OP_SUCCESS;
}

static void describe_bind(struct dapl_ep *ep, DAT_RMR_HANDLE rmr, DAT_RMR_CONTEXT key,
			  DAT_EVENT *event)
{
	DAT_DTO_COMPLETION_EVENT_DATA result = event->event_data.dto_completion_event_data;

	if (result.status)
		dapl_rmr_invalidated(ep->object.ia, key);
	event->event_number = DAT_RMR_BIND_COMPLETION_EVENT;
	event->event_data = (DAT_EVENT_DATA){ .rmr_completion_event_data = {
						      rmr, result.user_cookie, result.status } };
}

/* Frees the work. Returns its endpoint, or NULL if that has gone. */
static struct dapl_ep *retire(struct dapl_work *work, const struct ibv_wc *completion)
{
	struct dapl_queue *queue = work->queue;
	uint32_t end = work->end;

	if (work->kind == DAPL_WORK_SHARED)
		return dapl_srq_retire(work, completion->qp_num);
	if (work->kind == DAPL_WORK_HIDDEN) {
		queue->hidden_done += !completion->status;
		queue->hidden--;
	}
	atomic_store_explicit(&queue->tail, end, memory_order_release);
	return queue->ep;
}

bool dapl_complete(const struct ibv_wc *completion, struct dapl_event *out)
{
	struct dapl_work *work = (struct dapl_work *)(uintptr_t)completion->wr_id;
	DAT_EVENT *event = &out->event;
	DAT_DTO_COMPLETION_EVENT_DATA *result = &event->event_data.dto_completion_event_data;
	enum dapl_work_kind kind = work->kind;
	DAT_RMR_HANDLE rmr = work->rmr;
	DAT_RMR_CONTEXT key = work->key;
	struct dapl_ep *ep;

	*result = work->result;
	ep = retire(work, completion);
	if (ep && completion->status)
		note_failure(ep, completion);
	if (!ep || kind == DAPL_WORK_HIDDEN ||
	    (kind == DAPL_WORK_SUPPRESSED && !completion->status))
		return false;
	event->event_number = DAT_DTO_COMPLETION_EVENT;
	result->ep_handle = ep->object.handle;
	result->status = status_of(completion->status);
	if (kind == DAPL_WORK_SHARED) {
		result->operation = ep->datagram ? (DAT_DTOS)DAT_IB_DTO_RECV_UD : DAT_DTO_RECEIVE;
		out->holder = ep;
		ep->srq->held++;
		dapl_ep_check_watermarks(ep, ++ep->held);
	}
	if (result->status)
		result->transfered_length = 0;
	else if (result->operation == DAT_DTO_RECEIVE ||
		 (int)result->operation == DAT_IB_DTO_RECV_UD)
		describe_arrival(ep, completion, event);
	if (result->operation == DAT_DTO_BIND_MW)
		describe_bind(ep, rmr, key, event);
	else if (result->operation >= DAT_DTO_EXTENSION_BASE)
		describe_extension(event);
	return true;
}
