/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * ibv_wr_start() and its companions. Requests are built in a batch, without the engine's lock,
 * and join the send queue together or not at all.
 */
#include "base/array.h"
#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/datagram.h"
#include "hca/verbs/hooks.h"

#include <stdlib.h>
#include <string.h>

struct batch {
	pthread_spinlock_t lock; /* held from start to complete or abort */
	int rc;			 /* the first failure */
	char *entries;		 /* laid out as the send queue's */
	size_t count, capacity;	 /* the capacity is at least 1 */
	struct send *last;
};

static struct qp *qp_of(const struct ibv_qp_ex *handle)
{
	return (struct qp *)objects[handle->qp_base.handle];
}

static void note(struct batch *batch, int rc)
{
	if (unlikely(rc) && !batch->rc)
		batch->rc = rc;
}

static void start(struct ibv_qp_ex *handle)
{
	struct batch *batch = qp_of(handle)->batch;

	pthread_spin_lock(&batch->lock);
	batch->rc = 0;
	batch->count = 0;
	batch->last = (struct send *)batch->entries;
}

static void abort_batch(struct ibv_qp_ex *handle)
{
	pthread_spin_unlock(&qp_of(handle)->batch->lock);
}

static int complete(struct ibv_qp_ex *handle)
{
	struct qp *qp = qp_of(handle);
	int rc = qp_unless_inherited(qp) ? qp->batch->rc : -EINVAL;

	if (likely(!rc)) {
		engine_lock();
		rc = send_queue_post_built(qp, qp->batch->entries, (uint32_t)qp->batch->count);
		qp_ring_doorbell(qp);
		engine_unlock();
	}
	pthread_spin_unlock(&qp->batch->lock);
	return -rc;
}

/* After a failure, which dooms the batch, this goes on giving an entry that is safe to fill in. */
static struct send *add(struct ibv_qp_ex *handle, enum ibv_wr_opcode opcode)
{
	const struct qp *qp = qp_of(handle);
	struct batch *batch = qp->batch;
	size_t stride = qp->sends.stride;

	if (unlikely(batch->count == qp->sends.capacity))
		note(batch, -ENOMEM);
	else if (unlikely(batch->count == batch->capacity))
		note(batch, array_reserve_raw(&batch->entries, &batch->capacity, batch->count + 1,
					      stride));
	if (likely(!batch->rc))
		batch->last = (struct send *)(batch->entries + batch->count++ * stride);
	*batch->last = (struct send){
		.wr_id = handle->wr_id,
		.opcode = (uint8_t)opcode,
		.flags = send_flags(&qp->sends, handle->wr_flags & ~(unsigned)IBV_SEND_INLINE),
	};
	if (qp->type == IBV_QPT_UD)
		*send_address(&qp->sends, batch->last) = (struct address){ 0 };
	return batch->last;
}

static struct send *add_remote(struct ibv_qp_ex *handle, enum ibv_wr_opcode opcode, uint32_t key,
			       uint64_t address)
{
	struct send *send = add(handle, opcode);

	send->key = key;
	send->remote_address = address;
	return send;
}

static void add_send(struct ibv_qp_ex *handle)
{
	add(handle, IBV_WR_SEND);
}

static void add_send_immediate(struct ibv_qp_ex *handle, __be32 immediate)
{
	add(handle, IBV_WR_SEND_WITH_IMM)->immediate = immediate;
}

static void add_send_invalidate(struct ibv_qp_ex *handle, uint32_t key)
{
	add(handle, IBV_WR_SEND_WITH_INV)->immediate = key;
}

static void add_invalidate(struct ibv_qp_ex *handle, uint32_t key)
{
	add(handle, IBV_WR_LOCAL_INV)->immediate = key;
}

static void add_read(struct ibv_qp_ex *handle, uint32_t key, uint64_t address)
{
	add_remote(handle, IBV_WR_RDMA_READ, key, address);
}

static void add_write(struct ibv_qp_ex *handle, uint32_t key, uint64_t address)
{
	add_remote(handle, IBV_WR_RDMA_WRITE, key, address);
}

static void add_write_immediate(struct ibv_qp_ex *handle, uint32_t key, uint64_t address,
				__be32 immediate)
{
	add_remote(handle, IBV_WR_RDMA_WRITE_WITH_IMM, key, address)->immediate = immediate;
}

static void add_compare_swap(struct ibv_qp_ex *handle, uint32_t key, uint64_t address,
			     uint64_t compare, uint64_t swap)
{
	struct send *send = add_remote(handle, IBV_WR_ATOMIC_CMP_AND_SWP, key, address);

	send->atomic.compare = compare;
	send->atomic.swap_add = swap;
}

static void add_fetch_add(struct ibv_qp_ex *handle, uint32_t key, uint64_t address, uint64_t amount)
{
	add_remote(handle, IBV_WR_ATOMIC_FETCH_AND_ADD, key, address)->atomic.swap_add = amount;
}

static void add_bind(struct ibv_qp_ex *handle, struct ibv_mw *window, uint32_t key,
		     const struct ibv_mw_bind_info *info)
{
	send_set_binding(add(handle, IBV_WR_BIND_MW), window, key, info);
}

static void set_address(struct ibv_qp_ex *handle, struct ibv_ah *address, uint32_t qpn,
			uint32_t qkey)
{
	const struct qp *qp = qp_of(handle);

	note(qp->batch, qp->type == IBV_QPT_UD
				? datagram_address(qp, qp->batch->last, address, qpn, qkey)
				: -EINVAL);
}

static void set_inline_list(struct ibv_qp_ex *handle, size_t count,
			    const struct ibv_data_buf *buffers)
{
	const struct qp *qp = qp_of(handle);
	struct send *send = qp->batch->last;

	send->flags |= IBV_SEND_INLINE;
	send->size = 0;
	for (size_t i = 0; i < count; i++)
		note(qp->batch, send_add_inline(qp, send, buffers[i].addr, buffers[i].length));
}

static void set_inline(struct ibv_qp_ex *handle, void *data, size_t size)
{
	set_inline_list(handle, 1, &(struct ibv_data_buf){ data, size });
}

static void add_atomic_write(struct ibv_qp_ex *handle, uint32_t key, uint64_t address,
			     const void *word)
{
	add_remote(handle, IBV_WR_ATOMIC_WRITE, key, address);
	set_inline(handle, (void *)word, sizeof(uint64_t));
}

static void set_buffers(struct ibv_qp_ex *handle, size_t count, const struct ibv_sge *sges)
{
	const struct qp *qp = qp_of(handle);

	note(qp->batch, send_set_buffers(qp, qp->batch->last, sges, count));
}

static void set_buffer(struct ibv_qp_ex *handle, uint32_t key, uint64_t address, uint32_t size)
{
	set_buffers(handle, 1, &(struct ibv_sge){ address, size, key });
}

int extended_qp_take(struct qp *qp)
{
	struct ibv_qp_ex *handle = (struct ibv_qp_ex *)(uintptr_t)qp->object.user_handle;

	/* The provider allocates the extended structure, zeroed, for a plain queue pair too. */
	if (!handle->wr_start)
		return 0;
	qp->batch = calloc(1, sizeof(*qp->batch));
	if (!qp->batch ||
	    array_reserve_raw(&qp->batch->entries, &qp->batch->capacity, 1, qp->sends.stride))
		return -ENOMEM;
	pthread_spin_init(&qp->batch->lock, PTHREAD_PROCESS_PRIVATE);
	handle->wr_start = start;
	handle->wr_complete = complete;
	handle->wr_abort = abort_batch;
	handle->wr_send = add_send;
	handle->wr_send_imm = add_send_immediate;
	handle->wr_send_inv = add_send_invalidate;
	handle->wr_local_inv = add_invalidate;
	handle->wr_rdma_read = add_read;
	handle->wr_rdma_write = add_write;
	handle->wr_rdma_write_imm = add_write_immediate;
	handle->wr_atomic_cmp_swp = add_compare_swap;
	handle->wr_atomic_fetch_add = add_fetch_add;
	handle->wr_bind_mw = add_bind;
	handle->wr_set_ud_addr = set_address;
	handle->wr_set_inline_data = set_inline;
	handle->wr_set_inline_data_list = set_inline_list;
	handle->wr_set_sge = set_buffer;
	handle->wr_set_sge_list = set_buffers;
	handle->wr_atomic_write = add_atomic_write;
	return 0;
}

void extended_qp_release(struct qp *qp)
{
	if (qp->batch)
		free(qp->batch->entries);
	free(qp->batch);
}
