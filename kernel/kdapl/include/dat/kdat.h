/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * kDAPL 1.2: the DAT API for kernel code.
 *
 * Any thread may make any call, also from an upcall unless noted. Calls marked
 * "any context" neither sleep nor allocate; the others may sleep.
 */
#ifndef _DAT_KDAT_H
#define _DAT_KDAT_H

#include <dat/kdat_error.h>
#include <dat/kdat_fields.h>
#include <dat/kdat_types.h>

/* Any context. */
u32 dat_strerror(u32 status, const char **major, const char **minor);
u32 dat_set_consumer_context(void *handle, union dat_context context);
u32 dat_get_consumer_context(void *handle, union dat_context *context);
u32 dat_get_handle_type(void *handle, enum dat_handle_type *type);

/* Adapters */

/* With @max 0, *@count is the number of adapters; otherwise, of entries filled. */
u32 dat_registry_list_providers(int max, int *count, struct dat_provider_info *list[]);

/* *@async_evd must be NULL, and becomes a dispatcher that ends with the adapter. */
u32 dat_ia_openv(const char *name, int async_evd_qlen, struct dat_evd **async_evd,
		 struct dat_ia **ia, u32 major, u32 minor, bool thread_safe);

static inline u32 dat_ia_open(const char *name, int async_evd_qlen, struct dat_evd **async_evd,
			      struct dat_ia **ia)
{
	return dat_ia_openv(name, async_evd_qlen, async_evd, ia, DAT_VERSION_MAJOR,
			    DAT_VERSION_MINOR, true);
}

u32 dat_ia_query(struct dat_ia *ia, struct dat_evd **async_evd, u64 ia_mask,
		 struct dat_ia_attr *ia_attr, u64 provider_mask,
		 struct dat_provider_attr *provider_attr);

/* Waits for the adapter's upcalls, so not from an upcall. Abrupt frees all its objects. */
u32 dat_ia_close(struct dat_ia *ia, enum dat_close_flags flags);

/* Event dispatchers */

u32 dat_evd_kcreate(struct dat_ia *ia, int qlen, enum dat_upcall_policy policy,
		    const struct dat_upcall_object *upcall, enum dat_evd_flags flags,
		    struct dat_evd **evd);
u32 dat_evd_query(struct dat_evd *evd, u64 mask, struct dat_evd_param *param);
u32 dat_evd_resize(struct dat_evd *evd, int qlen);

/* Any context, except that DAT_UPCALL_TEARDOWN sleeps and is not for upcalls. */
u32 dat_evd_modify_upcall(struct dat_evd *evd, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall);

/* Any context. */
u32 dat_evd_post_se(struct dat_evd *evd, const struct dat_event *event);
u32 dat_evd_dequeue(struct dat_evd *evd, struct dat_event *event);

/* Waits for the dispatcher's upcalls, so not from an upcall. */
u32 dat_evd_free(struct dat_evd *evd);

/* Memory */

u32 dat_pz_create(struct dat_ia *ia, struct dat_pz **pz);
u32 dat_pz_query(struct dat_pz *pz, u64 mask, struct dat_pz_param *param);
u32 dat_pz_free(struct dat_pz *pz);

u32 dat_ia_memtype_hint(struct dat_ia *ia, enum dat_mem_type type, u64 length,
			enum dat_mem_optimize_flags optimize, u64 *preferred_length,
			u64 *preferred_alignment);

/*
 * The region is usable on return, by every endpoint of the zone. The memory must
 * outlive it. The last four results are optional.
 */
u32 dat_lmr_kcreate(struct dat_ia *ia, enum dat_mem_type type, union dat_region_description region,
		    u64 length, struct dat_pz *pz, enum dat_mem_priv_flags privileges,
		    enum dat_mem_optimize_flags optimize, struct dat_lmr **lmr, u32 *lmr_context,
		    u32 *rmr_context, u64 *registered_length, u64 *registered_address);

/* A region for local use in any zone, whose addresses are DMA addresses. */
u32 dat_ia_reserved_lmr(struct dat_ia *ia, struct dat_lmr **lmr, u32 *lmr_context);
u32 dat_lmr_query(struct dat_lmr *lmr, u64 mask, struct dat_lmr_param *param);
u32 dat_lmr_free(struct dat_lmr *lmr);

/*
 * Fast registration. An allocated region is empty. The other two calls fill it,
 * with the arguments of dat_lmr_kcreate(), and empty it, in order with the
 * endpoint's requests and with a completion like theirs. Until those have
 * completed it can be neither filled again nor freed. dat_lmr_query() gives its
 * address.
 */
u32 dat_lmr_allocate(struct dat_ia *ia, struct dat_pz *pz, int max_pages, enum dat_lmr_scope scope,
		     struct dat_lmr **lmr);
u32 dat_lmr_fmr(struct dat_lmr *lmr, enum dat_mem_type type, union dat_region_description region,
		u64 length, enum dat_mem_priv_flags privileges, struct dat_ep *ep,
		union dat_context cookie, enum dat_completion_flags flags, u32 *lmr_context,
		u32 *rmr_context);
u32 dat_lmr_invalidate(struct dat_lmr *lmr, struct dat_ep *ep, union dat_context cookie,
		       enum dat_completion_flags flags);

/* Any context. */
u32 dat_lmr_sync_rdma_read(struct dat_ia *ia, const struct dat_lmr_triplet *segments, u64 count);
u32 dat_lmr_sync_rdma_write(struct dat_ia *ia, const struct dat_lmr_triplet *segments, u64 count);

/* Endpoints */

/* A NULL @attr gives defaults. A NULL zone or dispatcher can be set by dat_ep_modify(). */
u32 dat_ep_create(struct dat_ia *ia, struct dat_pz *pz, struct dat_evd *recv_evd,
		  struct dat_evd *request_evd, struct dat_evd *connect_evd,
		  const struct dat_ep_attr *attr, struct dat_ep **ep);
u32 dat_ep_create_with_srq(struct dat_ia *ia, struct dat_pz *pz, struct dat_evd *recv_evd,
			   struct dat_evd *request_evd, struct dat_evd *connect_evd,
			   struct dat_srq *srq, const struct dat_ep_attr *attr, struct dat_ep **ep);
u32 dat_ep_query(struct dat_ep *ep, u64 mask, struct dat_ep_param *param);
u32 dat_ep_modify(struct dat_ep *ep, u64 mask, const struct dat_ep_param *param);
u32 dat_ep_connect(struct dat_ep *ep, const struct sockaddr *address, u64 conn_qual, u32 timeout_us,
		   int private_data_size, const void *private_data, enum dat_qos qos,
		   enum dat_connect_flags flags);
u32 dat_ep_dup_connect(struct dat_ep *ep, struct dat_ep *original, u32 timeout_us,
		       int private_data_size, const void *private_data, enum dat_qos qos);
u32 dat_ep_disconnect(struct dat_ep *ep, enum dat_close_flags flags);
u32 dat_ep_reset(struct dat_ep *ep);
u32 dat_ep_free(struct dat_ep *ep);

/* Any context. The caller may reuse the triplets on return. */
u32 dat_ep_post_send(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
		     union dat_context cookie, enum dat_completion_flags flags);
u32 dat_ep_post_recv(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
		     union dat_context cookie, enum dat_completion_flags flags);
u32 dat_ep_post_rdma_read(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
			  union dat_context cookie, const struct dat_rmr_triplet *remote,
			  enum dat_completion_flags flags);
u32 dat_ep_post_rdma_write(struct dat_ep *ep, int count, const struct dat_lmr_triplet *iov,
			   union dat_context cookie, const struct dat_rmr_triplet *remote,
			   enum dat_completion_flags flags);
u32 dat_ep_get_status(struct dat_ep *ep, enum dat_ep_state *state, bool *recv_idle,
		      bool *request_idle);
u32 dat_ep_recv_query(struct dat_ep *ep, int *allocated, int *span);

/* Shared receive queues */

u32 dat_srq_create(struct dat_ia *ia, struct dat_pz *pz, const struct dat_srq_attr *attr,
		   struct dat_srq **srq);
u32 dat_srq_query(struct dat_srq *srq, u64 mask, struct dat_srq_param *param);
u32 dat_srq_resize(struct dat_srq *srq, int max_recv_dtos);
u32 dat_srq_set_lw(struct dat_srq *srq, int low_watermark);
u32 dat_srq_free(struct dat_srq *srq);

/* Any context. */
u32 dat_srq_post_recv(struct dat_srq *srq, int count, const struct dat_lmr_triplet *iov,
		      union dat_context cookie);

/* Service points and connection requests */

u32 dat_psp_create(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd, enum dat_psp_flags flags,
		   struct dat_psp **psp);
u32 dat_psp_create_any(struct dat_ia *ia, u64 *conn_qual, struct dat_evd *evd,
		       enum dat_psp_flags flags, struct dat_psp **psp);
u32 dat_psp_query(struct dat_psp *psp, u64 mask, struct dat_psp_param *param);
u32 dat_psp_free(struct dat_psp *psp);

u32 dat_rsp_create(struct dat_ia *ia, u64 conn_qual, struct dat_ep *ep, struct dat_evd *evd,
		   struct dat_rsp **rsp);
u32 dat_rsp_query(struct dat_rsp *rsp, u64 mask, struct dat_rsp_param *param);
u32 dat_rsp_free(struct dat_rsp *rsp);

u32 dat_cr_query(struct dat_cr *cr, u64 mask, struct dat_cr_param *param);

/* On success, each of these three ends the request's handle. */
u32 dat_cr_accept(struct dat_cr *cr, struct dat_ep *ep, int private_data_size,
		  const void *private_data);
u32 dat_cr_reject(struct dat_cr *cr);
u32 dat_cr_handoff(struct dat_cr *cr, u64 conn_qual);

/*
 * Linux gives kernel code no memory windows, and no count of the shared buffers
 * that one queue pair holds. These return DAT_NOT_IMPLEMENTED.
 */

u32 dat_rmr_create(struct dat_pz *pz, struct dat_rmr **rmr);
u32 dat_rmr_query(struct dat_rmr *rmr, u64 mask, struct dat_rmr_param *param);
u32 dat_rmr_bind(struct dat_rmr *rmr, const struct dat_lmr_triplet *triplet,
		 enum dat_mem_priv_flags privileges, struct dat_ep *ep, union dat_context cookie,
		 enum dat_completion_flags flags, u32 *rmr_context);
u32 dat_rmr_free(struct dat_rmr *rmr);
u32 dat_ep_set_watermark(struct dat_ep *ep, int soft_high_watermark, int hard_high_watermark);

#endif
