/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For providers: the table through which the registry calls one. Every handle that a provider
 * gives out points at a pointer to its table.
 */
#ifndef _DAT_REDIRECTION_H_
#define _DAT_REDIRECTION_H_

#include <dat2/udat.h>
#include <stdarg.h>

/* clang-format off */
/* The members that have the type of the call that they serve, in the table's order. */
#define DAT_PROVIDER_CALLS(X) \
	X(IA_QUERY, ia_query) X(IA_CLOSE, ia_close) \
	X(SET_CONSUMER_CONTEXT, set_consumer_context) \
	X(GET_CONSUMER_CONTEXT, get_consumer_context) X(GET_HANDLE_TYPE, get_handle_type) \
	X(CNO_CREATE, cno_create) X(CNO_MODIFY_AGENT, cno_modify_agent) X(CNO_QUERY, cno_query) \
	X(CNO_FREE, cno_free) X(CNO_WAIT, cno_wait) \
	X(CR_QUERY, cr_query) X(CR_ACCEPT, cr_accept) X(CR_REJECT, cr_reject) \
	X(CR_HANDOFF, cr_handoff) \
	X(EVD_CREATE, evd_create) X(EVD_QUERY, evd_query) X(EVD_MODIFY_CNO, evd_modify_cno) \
	X(EVD_ENABLE, evd_enable) X(EVD_DISABLE, evd_disable) X(EVD_WAIT, evd_wait) \
	X(EVD_RESIZE, evd_resize) X(EVD_POST_SE, evd_post_se) X(EVD_DEQUEUE, evd_dequeue) \
	X(EVD_FREE, evd_free) \
	X(EP_CREATE, ep_create) X(EP_QUERY, ep_query) X(EP_MODIFY, ep_modify) \
	X(EP_CONNECT, ep_connect) X(EP_DUP_CONNECT, ep_dup_connect) \
	X(EP_DISCONNECT, ep_disconnect) X(EP_POST_SEND, ep_post_send) \
	X(EP_POST_RECV, ep_post_recv) X(EP_POST_RDMA_READ, ep_post_rdma_read) \
	X(EP_POST_RDMA_WRITE, ep_post_rdma_write) X(EP_GET_STATUS, ep_get_status) \
	X(EP_FREE, ep_free) \
	X(LMR_CREATE, lmr_create) X(LMR_QUERY, lmr_query) X(LMR_FREE, lmr_free) \
	X(RMR_CREATE, rmr_create) X(RMR_QUERY, rmr_query) X(RMR_BIND, rmr_bind) \
	X(RMR_FREE, rmr_free) \
	X(PSP_CREATE, psp_create) X(PSP_QUERY, psp_query) X(PSP_FREE, psp_free) \
	X(RSP_CREATE, rsp_create) X(RSP_QUERY, rsp_query) X(RSP_FREE, rsp_free) \
	X(PZ_CREATE, pz_create) X(PZ_QUERY, pz_query) X(PZ_FREE, pz_free) \
	X(PSP_CREATE_ANY, psp_create_any) X(EP_RESET, ep_reset) \
	X(EVD_SET_UNWAITABLE, evd_set_unwaitable) X(EVD_CLEAR_UNWAITABLE, evd_clear_unwaitable) \
	X(LMR_SYNC_RDMA_READ, lmr_sync_rdma_read) X(LMR_SYNC_RDMA_WRITE, lmr_sync_rdma_write) \
	X(EP_CREATE_WITH_SRQ, ep_create_with_srq) X(EP_RECV_QUERY, ep_recv_query) \
	X(EP_SET_WATERMARK, ep_set_watermark) \
	X(SRQ_CREATE, srq_create) X(SRQ_FREE, srq_free) X(SRQ_POST_RECV, srq_post_recv) \
	X(SRQ_QUERY, srq_query) X(SRQ_RESIZE, srq_resize) X(SRQ_SET_LW, srq_set_lw) \
	X(CSP_CREATE, csp_create) X(CSP_QUERY, csp_query) X(CSP_FREE, csp_free) \
	X(EP_COMMON_CONNECT, ep_common_connect) X(RMR_CREATE_FOR_EP, rmr_create_for_ep) \
	X(EP_POST_SEND_WITH_INVALIDATE, ep_post_send_with_invalidate) \
	X(EP_POST_RDMA_READ_TO_RMR, ep_post_rdma_read_to_rmr) \
	X(CNO_FD_CREATE, cno_fd_create) X(CNO_TRIGGER, cno_trigger)
/* clang-format on */

#define DAT_DEFINE_FUNC(NAME, name)   typedef __typeof__(dat_##name) *DAT_##NAME##_FUNC;
#define DAT_DEFINE_MEMBER(NAME, name) DAT_##NAME##_FUNC name##_func;

DAT_PROVIDER_CALLS(DAT_DEFINE_FUNC)
DAT_DEFINE_FUNC(IA_OPENV, ia_openv)

typedef DAT_RETURN (*DAT_IA_OPEN_FUNC)(DAT_NAME_PTR name, DAT_COUNT async_qlen,
				       DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *ia);
typedef DAT_RETURN (*DAT_IA_HA_RELATED_FUNC)(DAT_IA_HANDLE ia, DAT_NAME_PTR other,
					     DAT_BOOLEAN *related);
typedef DAT_RETURN (*DAT_HANDLE_EXTENDEDOP_FUNC)(DAT_HANDLE handle, DAT_EXTENDED_OP operation,
						 va_list arguments);

typedef struct dat_provider {
	const char *device_name;
	DAT_PVOID extension; /* the provider's own */
	DAT_IA_OPEN_FUNC ia_open_func;
	DAT_PROVIDER_CALLS(DAT_DEFINE_MEMBER)
	DAT_IA_HA_RELATED_FUNC ia_ha_related_func;
	DAT_HANDLE_EXTENDEDOP_FUNC handle_extendedop_func;
} DAT_PROVIDER;

#ifndef DAT_HANDLE_TO_PROVIDER
#define DAT_HANDLE_TO_PROVIDER(handle) (*(DAT_PROVIDER **)(handle))
#endif

#endif
