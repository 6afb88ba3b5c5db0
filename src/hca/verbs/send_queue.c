/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/send_queue.h"

#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/cq.h"
#include "hca/verbs/datagram.h"

#include <stdlib.h>
#include <string.h>

enum {
	RC = 1 << IBV_QPT_RC,
	CONNECTED = RC | 1 << IBV_QPT_UC,
	ANY = CONNECTED | 1 << IBV_QPT_UD,
};

const struct operation operations[] = {
	[IBV_WR_SEND] = { "send", ANY, PACKET_SEND, 0, IBV_WC_SEND, false, false },
	[IBV_WR_SEND_WITH_IMM] = { "send", ANY, PACKET_SEND, PACKET_IMMEDIATE, IBV_WC_SEND, false,
				   false },
	[IBV_WR_SEND_WITH_INV] = { "send with invalidate", CONNECTED, PACKET_SEND,
				   PACKET_INVALIDATE, IBV_WC_SEND, false, false },
	[IBV_WR_RDMA_WRITE] = { "RDMA write", CONNECTED, PACKET_WRITE, 0, IBV_WC_RDMA_WRITE, false,
				false },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { "RDMA write", CONNECTED, PACKET_WRITE, PACKET_IMMEDIATE,
					 IBV_WC_RDMA_WRITE, false, false },
	[IBV_WR_ATOMIC_WRITE] = { "atomic write", RC, PACKET_WRITE, 0, IBV_WC_ATOMIC_WRITE, false,
				  false },
	[IBV_WR_RDMA_READ] = { "RDMA read", RC, PACKET_READ, 0, IBV_WC_RDMA_READ, false, true },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { "compare and swap", RC, PACKET_COMPARE_SWAP, 0,
					IBV_WC_COMP_SWAP, false, true },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { "fetch and add", RC, PACKET_FETCH_ADD, 0,
					  IBV_WC_FETCH_ADD, false, true },
	[IBV_WR_BIND_MW] = { "window bind", CONNECTED, 0, 0, IBV_WC_BIND_MW, true, false },
	[IBV_WR_LOCAL_INV] = { "local invalidate", CONNECTED, 0, 0, IBV_WC_LOCAL_INV, true, false },
};

int send_queue_init(struct send_queue *queue, uint32_t wanted, uint32_t sge_max,
		    uint32_t inline_max, bool datagrams)
{
	size_t room = MAX(MAX(sge_max, 1) * sizeof(struct ibv_sge), inline_max);

	if (wanted > DEVICE_WORK_REQUESTS_MAX || sge_max > DEVICE_SGES_MAX ||
	    inline_max > DEVICE_INLINE_MAX)
		return refuse(-EINVAL,
			      "a send queue holds up to %d requests of %d buffers or %d inline "
			      "bytes, not %u of %u or %u",
			      DEVICE_WORK_REQUESTS_MAX, DEVICE_SGES_MAX, DEVICE_INLINE_MAX, wanted,
			      sge_max, inline_max);
	room = ROUND_UP(room, CACHE_LINE);
	*queue = (struct send_queue){
		.capacity = round_up_to_power_of_2(wanted),
		.stride = (uint16_t)(sizeof(struct send) + room + (datagrams ? CACHE_LINE : 0)),
		.sge_max = (uint8_t)MAX(sge_max, 1),
		.inline_max = (uint16_t)room,
	};
	static_assert(sizeof(struct send) == CACHE_LINE, "entries keep to cache lines");
	queue->entries = aligned_alloc(CACHE_LINE, (size_t)MAX(queue->capacity, 1) * queue->stride);
	return queue->entries ? 0 : -ENOMEM;
}

static bool will_report(const struct send_queue *queue)
{
	for (uint32_t i = queue->head; i != queue->tail; i++) {
		if (send_queue_at(queue, i)->flags & IBV_SEND_SIGNALED)
			return true;
	}
	return false;
}

static int check_room(const struct qp *qp, uint32_t count)
{
	const struct send_queue *queue = &qp->sends;

	if (unlikely(qp->state < IBV_QPS_RTS))
		return refuse(-EINVAL, "QP %#x: cannot send in state %s", qp->qpn,
			      qp_state_name(qp->state));
	if (likely(send_queue_room(queue) >= count))
		return 0;
	if (queue->capacity && !send_queue_room(queue) && !will_report(queue))
		hca_explain("QP %#x: the send queue is full for good, because none of its last %u "
			    "requests was signalled",
			    qp->qpn, queue->capacity);
	return -ENOMEM;
}

static int check_opcode(const struct qp *qp, unsigned opcode)
{
	if (unlikely(opcode >= ARRAY_SIZE(operations) || !operations[opcode].transports))
		return refuse(-EOPNOTSUPP, "QP %#x: opcode %u is not supported", qp->qpn, opcode);
	if (unlikely(!(operations[opcode].transports & 1U << qp->type)))
		return refuse(-EINVAL, "QP %#x: %s has no %s", qp->qpn, qp_type_name(qp->type),
			      operations[opcode].name);
	return 0;
}

int send_set_buffers(const struct qp *qp, struct send *send, const struct ibv_sge *sges,
		     size_t count)
{
	uint64_t size = 0;

	if (unlikely(count > qp->sends.sge_max))
		return refuse(-EINVAL, "QP %#x: a request has %d buffers, and max_send_sge is %u",
			      qp->qpn, (int)count, qp->sends.sge_max);
	for (size_t i = 0; i < count; i++) {
		send->sges[i] = sges[i];
		size += sges[i].length;
	}
	send->size = (uint32_t)MIN(size, UINT32_MAX);
	send->sge_count = (uint8_t)count;
	send->flags &= (uint8_t)~IBV_SEND_INLINE;
	return 0;
}

int send_add_inline(const struct qp *qp, struct send *send, const void *data, size_t size)
{
	if (unlikely(operations[send->opcode].fetches))
		return refuse(-EINVAL, "QP %#x: %s cannot be inline", qp->qpn,
			      operations[send->opcode].name);
	if (unlikely(size > qp->sends.inline_max - send->size))
		return refuse(-EINVAL, "QP %#x: %zu inline bytes are more than max_inline_data, %u",
			      qp->qpn, send->size + size, qp->sends.inline_max);
	/* The program's own thread reads this buffer, so a sanitizer may see it. */
	if (size)
		memcpy((char *)send->sges + send->size, data, size);
	send->size += (uint32_t)size;
	return 0;
}

void send_set_binding(struct send *send, const struct ibv_mw *window, uint32_t key,
		      const struct ibv_mw_bind_info *info)
{
	send->remote_address = info->addr;
	send->key = key;
	send->bind.size = info->length;
	send->bind.window_key = window ? window->rkey : 0;
	send->bind.region_key = info->mr ? info->mr->lkey : 0;
	send->bind.rights = info->mw_access_flags;
}

static int copy_buffers(const struct qp *qp, struct send *send, const struct ibv_send_wr *request)
{
	int rc = 0;

	/* Adapters ignore the flag where it can have no meaning. */
	if (!(send->flags & IBV_SEND_INLINE) || operations[send->opcode].fetches)
		return send_set_buffers(qp, send, request->sg_list, (size_t)request->num_sge);
	send->size = 0;
	for (int i = 0; !rc && i < request->num_sge; i++)
		rc = send_add_inline(qp, send, (const void *)(uintptr_t)request->sg_list[i].addr,
				     request->sg_list[i].length);
	return rc;
}

static int copy_target(const struct qp *qp, struct send *send, const struct ibv_send_wr *request)
{
	bool swaps = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	if (qp->type == IBV_QPT_UD)
		return datagram_address(qp, send, request->wr.ud.ah, request->wr.ud.remote_qpn,
					request->wr.ud.remote_qkey);
	if (unlikely(swaps || request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)) {
		send->remote_address = request->wr.atomic.remote_addr;
		send->key = request->wr.atomic.rkey;
		send->atomic.compare = swaps ? request->wr.atomic.compare_add : 0;
		send->atomic.swap_add =
			swaps ? request->wr.atomic.swap : request->wr.atomic.compare_add;
	} else if (unlikely(request->opcode == IBV_WR_BIND_MW)) {
		send_set_binding(send, request->bind_mw.mw, request->bind_mw.rkey,
				 &request->bind_mw.bind_info);
	} else {
		send->remote_address = request->wr.rdma.remote_addr;
		send->key = request->wr.rdma.rkey;
	}
	return 0;
}

int send_queue_post(struct qp *qp, const struct ibv_send_wr *request)
{
	struct send *send = send_queue_at(&qp->sends, qp->sends.tail);
	int rc = check_opcode(qp, request->opcode);

	if (likely(!rc))
		rc = check_room(qp, 1);
	if (unlikely(rc))
		return rc;
	send->wr_id = request->wr_id;
	send->opcode = (uint8_t)request->opcode;
	send->flags = send_flags(&qp->sends, request->send_flags);
	send->status = IBV_WC_SUCCESS;
	send->immediate = request->imm_data;
	rc = copy_target(qp, send, request);
	if (likely(!rc))
		rc = copy_buffers(qp, send, request);
	qp->sends.tail += !rc;
	return rc;
}

int send_queue_post_built(struct qp *qp, const char *entries, uint32_t count)
{
	struct send_queue *queue = &qp->sends;
	int rc = check_room(qp, count);

	for (uint32_t i = 0; !rc && i < count; i++, entries += queue->stride) {
		const struct send *built = (const struct send *)entries;
		size_t used = built->flags & IBV_SEND_INLINE
				      ? built->size
				      : built->sge_count * sizeof(*built->sges);

		rc = check_opcode(qp, built->opcode);
		memcpy(send_queue_at(queue, queue->tail + i), built,
		       qp->type == IBV_QPT_UD ? queue->stride : sizeof(*built) + used);
	}
	if (likely(!rc))
		queue->tail += count;
	return rc;
}

void send_queue_complete(struct qp *qp, enum ibv_wc_status status)
{
	struct send_queue *queue = &qp->sends;
	const struct send *send = send_queue_at(queue, queue->head);

	if (queue->next == queue->head)
		queue->next++;
	if (queue->started == queue->head)
		queue->started++;
	queue->head++;
	queue->unreported++;
	if (status || (send->flags & IBV_SEND_SIGNALED)) {
		struct ibv_wc completion = {
			.wr_id = send->wr_id,
			.status = status,
			.opcode = operations[send->opcode].completion,
			.byte_len = status ? 0 : send->size,
			.qp_num = qp->qpn,
		};

		queue->unreported = 0;
		qp_complete(qp, qp->send_cq, &completion, false);
	}
	/* Starting over keeps a deep queue's use within a few cache lines. */
	if (queue->head == queue->tail)
		queue->head = queue->next = queue->started = queue->tail = 0;
}

void send_queue_flush(struct qp *qp)
{
	while (qp->sends.head != qp->sends.tail)
		send_queue_complete(qp, IBV_WC_WR_FLUSH_ERR);
}

int send_resolve(const struct qp *qp, const struct send *send, uint32_t offset, uint32_t size,
		 struct iovec *pieces)
{
	const struct operation *operation = &operations[send->opcode];
	struct buffers buffers = {
		.sges = send->sges,
		.count = send->sge_count,
		.domain = qp->domain_handle,
		.purpose = { operation->name, qp->qpn },
	};

	if (!(send->flags & IBV_SEND_INLINE))
		return buffers_resolve(&buffers, offset, size,
				       operation->fetches ? IBV_ACCESS_LOCAL_WRITE : 0, pieces);
	pieces[0] = (struct iovec){ (char *)send->sges + offset, size };
	return 1;
}
