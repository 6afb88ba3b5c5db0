/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* ibv_start_poll() and its companions. */
#include "hca/verbs/hooks.h"

#include <errno.h>

static struct cq *cq_of(const struct ibv_cq_ex *handle)
{
	return (struct cq *)objects[handle->handle];
}

static int next_poll(struct ibv_cq_ex *handle)
{
	struct cq *cq = cq_of(handle);

	if (!cq_poll(cq, 1, &cq->current))
		return ENOENT;
	handle->wr_id = cq->current.wr_id;
	handle->status = cq->current.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *handle)
{
	pthread_mutex_unlock(&cq_of(handle)->reader);
}

static int start_poll(struct ibv_cq_ex *handle, struct ibv_poll_cq_attr *attributes)
{
	int rc;

	if (attributes && attributes->comp_mask)
		return EINVAL;
	pthread_mutex_lock(&cq_of(handle)->reader);
	rc = next_poll(handle);
	if (rc)
		end_poll(handle);
	return rc;
}

#define READER(type, field)                                                                        \
	static type read_##field(struct ibv_cq_ex *handle)                                         \
	{                                                                                          \
		return (type)cq_of(handle)->current.field;                                         \
	}

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

void extended_cq_take(const struct cq *cq)
{
	struct ibv_cq_ex *handle = (struct ibv_cq_ex *)(uintptr_t)cq->object.user_handle;

	/* The provider allocates the extended structure, zeroed, for a plain queue too. */
	if (!handle->start_poll || handle->start_poll == start_poll)
		return;
	handle->read_opcode = read_opcode;
	handle->read_vendor_err = read_vendor_err;
	handle->read_byte_len = read_byte_len;
	handle->read_imm_data = read_imm_data;
	handle->read_qp_num = read_qp_num;
	handle->read_src_qp = read_src_qp;
	handle->read_wc_flags = read_wc_flags;
	handle->read_slid = read_slid;
	handle->read_sl = read_sl;
	handle->read_dlid_path_bits = read_dlid_path_bits;
	handle->next_poll = next_poll;
	handle->end_poll = end_poll;
	__atomic_store_n(&handle->start_poll, start_poll, __ATOMIC_RELEASE);
}
