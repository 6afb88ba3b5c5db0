/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls of DAT 1.2 whose arguments need little or no translation. */
#include "dat/v1/layer.h"

enum {
	SEGMENTS_MAX = 64
};

#define PASS(name, arguments, ...)                                                                 \
	CALL(name, __VA_ARGS__)                                                                    \
	{                                                                                          \
		return dat1_result(dat2_##name arguments);                                         \
	}
#define PASS1(name)	     PASS(name, (handle), DAT_HANDLE handle)
#define PASS2(name, B)	     PASS(name, (handle, b), DAT_HANDLE handle, B b)
#define PASS3(name, B, C)    PASS(name, (handle, b, c), DAT_HANDLE handle, B b, C c)
#define PASS4(name, B, C, D) PASS(name, (handle, b, c, d), DAT_HANDLE handle, B b, C c, D d)
#define PASS5(name, B, C, D, E)                                                                    \
	PASS(name, (handle, b, c, d, e), DAT_HANDLE handle, B b, C c, D d, E e)

/* clang-format off */
PASS2(get_handle_type, DAT_HANDLE_TYPE *)
PASS2(set_consumer_context, DAT_CONTEXT)
PASS2(get_consumer_context, DAT_CONTEXT *)
PASS2(ia_close, DAT_CLOSE_FLAGS)

PASS2(pz_create, DAT_PZ_HANDLE *)
PASS3(pz_query, DAT_PZ_PARAM_MASK, DAT_PZ_PARAM *)
PASS1(pz_free)
PASS1(lmr_free)
PASS2(rmr_create, DAT_RMR_HANDLE *)
PASS1(rmr_free)

PASS4(ep_get_status, DAT_EP_STATE *, DAT_BOOLEAN *, DAT_BOOLEAN *)
PASS3(ep_recv_query, DAT_COUNT *, DAT_COUNT *)
PASS3(ep_set_watermark, DAT_COUNT, DAT_COUNT)
PASS2(ep_disconnect, DAT_CLOSE_FLAGS)
PASS1(ep_reset)
PASS1(ep_free)
PASS(ep_connect, (ep, address, qualifier, timeout, size, data, qos, flags), DAT_EP_HANDLE ep,
     DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout, DAT_COUNT size,
     DAT_PVOID data, DAT_QOS qos, DAT_CONNECT_FLAGS flags)
PASS(ep_dup_connect, (ep, model, timeout, size, data, qos), DAT_EP_HANDLE ep, DAT_EP_HANDLE model,
     DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos)

PASS4(srq_create, DAT_PZ_HANDLE, DAT_SRQ_ATTR *, DAT_SRQ_HANDLE *)
PASS2(srq_resize, DAT_COUNT)
PASS2(srq_set_lw, DAT_COUNT)
PASS1(srq_free)

PASS5(psp_create, DAT_CONN_QUAL, DAT_EVD_HANDLE, DAT_PSP_FLAGS, DAT_PSP_HANDLE *)
PASS5(psp_create_any, DAT_CONN_QUAL *, DAT_EVD_HANDLE, DAT_PSP_FLAGS, DAT_PSP_HANDLE *)
PASS3(psp_query, DAT_PSP_PARAM_MASK, DAT_PSP_PARAM *)
PASS1(psp_free)
PASS5(rsp_create, DAT_CONN_QUAL, DAT_EP_HANDLE, DAT_EVD_HANDLE, DAT_RSP_HANDLE *)
PASS3(rsp_query, DAT_RSP_PARAM_MASK, DAT_RSP_PARAM *)
PASS1(rsp_free)

PASS3(cr_query, DAT_CR_PARAM_MASK, DAT_CR_PARAM *)
PASS4(cr_accept, DAT_EP_HANDLE, DAT_COUNT, DAT_PVOID)
PASS2(cr_handoff, DAT_CONN_QUAL)
PASS(cr_reject, (cr, 0, NULL), DAT_CR_HANDLE cr)

PASS5(evd_create, DAT_COUNT, DAT_CNO_HANDLE, DAT_EVD_FLAGS, DAT_EVD_HANDLE *)
PASS3(evd_query, DAT_EVD_PARAM_MASK, DAT_EVD_PARAM *)
PASS2(evd_resize, DAT_COUNT)
PASS2(evd_modify_cno, DAT_CNO_HANDLE)
PASS1(evd_enable)
PASS1(evd_disable)
PASS1(evd_set_unwaitable)
PASS1(evd_clear_unwaitable)
PASS1(evd_free)

PASS3(cno_create, DAT_OS_WAIT_PROXY_AGENT, DAT_CNO_HANDLE *)
PASS2(cno_modify_agent, DAT_OS_WAIT_PROXY_AGENT)
PASS3(cno_wait, DAT_TIMEOUT, DAT_EVD_HANDLE *)
PASS1(cno_free)

PASS(lmr_create, (ia, type, region, length, pz, privileges, DAT_VA_TYPE_VA, lmr, lmr_context,
		  rmr_context, size, address),
     DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region, DAT_VLEN length,
     DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges, DAT_LMR_HANDLE *lmr,
     DAT_LMR_CONTEXT *lmr_context, DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *size, DAT_VADDR *address)
/* clang-format on */

/* For a call whose second and third arguments are a count and a list. */
static DAT_RETURN convert(DAT_LMR_TRIPLET *out, DAT_COUNT count, const struct dat1_lmr_triplet *in)
{
	if (count < 0 || count > SEGMENTS_MAX)
		return BAD_ARGUMENT(2);
	if (count && !in)
		return BAD_ARGUMENT(3);
	for (; count--; in++) {
		if (in->segment_length > UINT32_MAX)
			return FAILURE(LENGTH_ERROR, NO_SUBTYPE);
		*out++ = (DAT_LMR_TRIPLET){ in->virtual_address, in->segment_length,
					    in->lmr_context };
	}
	return DAT_SUCCESS;
}

#define REMOTE(old)                                                                                \
	((old) ? &(DAT_RMR_TRIPLET){ (old)->target_address,                                        \
				     MIN((old)->segment_length, UINT32_MAX), (old)->rmr_context }  \
	       : NULL)

#define POST(name, arguments, ...)                                                                 \
	CALL(name, DAT_HANDLE handle, DAT_COUNT count, const struct dat1_lmr_triplet *old,         \
	     DAT_DTO_COOKIE cookie, ##__VA_ARGS__)                                                 \
	{                                                                                          \
		DAT_LMR_TRIPLET local[SEGMENTS_MAX];                                               \
		DAT_RETURN status = convert(local, count, old);                                    \
                                                                                                   \
		return dat1_result(status ? status : dat2_##name arguments);                       \
	}

/* clang-format off */
POST(ep_post_send, (handle, count, local, cookie, flags), DAT_COMPLETION_FLAGS flags)
POST(ep_post_recv, (handle, count, local, cookie, flags), DAT_COMPLETION_FLAGS flags)
POST(ep_post_rdma_read, (handle, count, local, cookie, REMOTE(remote), flags),
     const struct dat1_rmr_triplet *remote, DAT_COMPLETION_FLAGS flags)
POST(ep_post_rdma_write, (handle, count, local, cookie, REMOTE(remote), flags),
     const struct dat1_rmr_triplet *remote, DAT_COMPLETION_FLAGS flags)
POST(srq_post_recv, (handle, count, local, cookie))
/* clang-format on */

static DAT_RETURN sync_each(__typeof__(dat_lmr_sync_rdma_read) *sync, DAT_IA_HANDLE ia,
			    const struct dat1_lmr_triplet *old, DAT_VLEN count)
{
	DAT_RETURN status = sync(ia, NULL, 0);
	DAT_LMR_TRIPLET local;

	for (; !status && count--; old++)
		status = convert(&local, 1, old) ? BAD_ARGUMENT(2) : sync(ia, &local, 1);
	return dat1_result(status);
}

CALL(lmr_sync_rdma_read, DAT_IA_HANDLE ia, const struct dat1_lmr_triplet *old, DAT_VLEN count)
{
	return sync_each(dat2_lmr_sync_rdma_read, ia, old, count);
}

CALL(lmr_sync_rdma_write, DAT_IA_HANDLE ia, const struct dat1_lmr_triplet *old, DAT_VLEN count)
{
	return sync_each(dat2_lmr_sync_rdma_write, ia, old, count);
}

/* Given no local region, Weft's providers find it by its key. */
CALL(rmr_bind, DAT_RMR_HANDLE rmr, const struct dat1_lmr_triplet *old,
     DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
     DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT *key)
{
	DAT_LMR_TRIPLET range;

	return dat1_result(convert(&range, 1, old)
				   ? BAD_ARGUMENT(2)
				   : dat2_rmr_bind(rmr, DAT_HANDLE_NULL, &range, privileges,
						   DAT_VA_TYPE_VA, ep, cookie, flags, key));
}
