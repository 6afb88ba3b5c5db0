// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls on protection zones and memory regions. */

#include <linux/export.h>
#include <linux/mm.h>

#include "core.h"

u32 dat_pz_create(struct dat_ia *ia, struct dat_pz **pz)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *obj;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (!pz)
		return DAT_BAD_ARG(2);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->pz_create(call.ia, &obj);
	if (!ret)
		*pz = dat_handle(obj);
	return ret;
}
EXPORT_SYMBOL(dat_pz_create);

u32 dat_pz_query(struct dat_pz *pz, u64 mask, struct dat_pz_param *param)
{
	CLASS(dat_call, call)(pz, DAT_HANDLE_TYPE_PZ);

	if (!call.obj)
		return DAT_BAD_HANDLE(PZ);
	if (mask & ~DAT_PZ_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	param->ia_handle = dat_handle(&call.ia->obj);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_pz_query);

u32 dat_pz_free(struct dat_pz *pz)
{
	return dat_object_free(pz, DAT_HANDLE_TYPE_PZ, DAT_BAD_HANDLE(PZ),
			       DAT_BAD_STATE(PZ_IN_USE));
}
EXPORT_SYMBOL(dat_pz_free);

static u32 check_mem_type(enum dat_mem_type type)
{
	switch (type) {
	case DAT_MEM_TYPE_VIRTUAL:
	case DAT_MEM_TYPE_LMR:
	case DAT_MEM_TYPE_PHYSICAL:
	case DAT_MEM_TYPE_PLATFORM:
	case DAT_MEM_TYPE_IA:
		return DAT_SUCCESS;
	case DAT_MEM_TYPE_BYPASS:
		return DAT_UNIMPLEMENTED;
	}
	return DAT_BAD_ARG(2);
}

/* A region exposes exactly the bytes that were asked for, which satisfies every hint. */
static bool optimize_valid(enum dat_mem_optimize_flags flags)
{
	return !(flags & ~(DAT_MEM_OPTIMIZE_IA | DAT_MEM_OPTIMIZE_MIN_EXPOSURE |
			   DAT_MEM_OPTIMIZE_EXACT_EXPOSURE));
}

u32 dat_ia_memtype_hint(struct dat_ia *ia, enum dat_mem_type type, u64 length,
			enum dat_mem_optimize_flags optimize, u64 *preferred_length,
			u64 *preferred_alignment)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	u32 ret = check_mem_type(type);
	u64 limit;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (ret)
		return ret;
	if (!optimize_valid(optimize))
		return DAT_BAD_ARG(4);
	if (!preferred_length)
		return DAT_BAD_ARG(5);
	if (!preferred_alignment)
		return DAT_BAD_ARG(6);

	limit = call.ia->attr.max_lmr_block_size;
	*preferred_length = min(length, type == DAT_MEM_TYPE_PHYSICAL ? limit / PAGE_SIZE : limit);
	*preferred_alignment = PAGE_SIZE;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_ia_memtype_hint);

u32 dat_lmr_kcreate(struct dat_ia *ia, enum dat_mem_type type, union dat_region_description region,
		    u64 length, struct dat_pz *pz, enum dat_mem_priv_flags privileges,
		    enum dat_mem_optimize_flags optimize, struct dat_lmr **lmr, u32 *lmr_context,
		    u32 *rmr_context, u64 *registered_length, u64 *registered_address)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_lmr_param param = {
		.mem_type = type,
		.region_desc = region,
		.length = length,
		.mem_priv = privileges,
	};
	struct dat_object *zone, *obj, *source = NULL;
	u32 ret = check_mem_type(type);

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (ret)
		return ret;
	if (type == DAT_MEM_TYPE_LMR) {
		source = dat_object_find(call.ia, region.for_lmr_handle, DAT_HANDLE_TYPE_LMR);
		if (!source || source == call.ia->reserved_lmr)
			return DAT_BAD_HANDLE(LMR);
	}
	zone = dat_object_find(call.ia, pz, DAT_HANDLE_TYPE_PZ);
	if (!zone)
		return DAT_BAD_HANDLE(PZ);
	if (privileges & ~DAT_MEM_PRIV_ALL_FLAG)
		return DAT_BAD_ARG(6);
	if (!optimize_valid(optimize))
		return DAT_BAD_ARG(7);
	if (!lmr)
		return DAT_BAD_ARG(8);
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->lmr_create(zone, source, &param, &obj);
	if (ret)
		return ret;
	*lmr = dat_handle(obj);
	if (lmr_context)
		*lmr_context = obj->id;
	if (rmr_context)
		*rmr_context = param.rmr_context;
	if (registered_length)
		*registered_length = param.registered_size;
	if (registered_address)
		*registered_address = param.registered_address;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_lmr_kcreate);

u32 dat_lmr_allocate(struct dat_ia *ia, struct dat_pz *pz, int max_pages, enum dat_lmr_scope scope,
		     struct dat_lmr **lmr)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *zone, *obj;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	zone = dat_object_find(call.ia, pz, DAT_HANDLE_TYPE_PZ);
	if (!zone)
		return DAT_BAD_HANDLE(PZ);
	if (max_pages < 1 || max_pages > call.ia->attr.max_lmr_block_size >> PAGE_SHIFT)
		return DAT_BAD_ARG(3);
	if (scope > DAT_LMR_SCOPE_ANY)
		return DAT_BAD_ARG(4);
	if (!lmr)
		return DAT_BAD_ARG(5);
	if (scope != DAT_LMR_SCOPE_PZ)
		return DAT_UNSUPPORTED;
	if (call.ia->stopped)
		return DAT_OUT_OF(DEVICE);

	ret = call.ia->ops->lmr_allocate(zone, max_pages, &obj);
	if (!ret)
		*lmr = dat_handle(obj);
	return ret;
}
EXPORT_SYMBOL(dat_lmr_allocate);

/* Finds the endpoint that is to carry a request on the call's region. */
static u32 find_carrier(struct dat_call call, struct dat_ep *handle, struct dat_object **ep)
{
	if (!call.obj)
		return DAT_BAD_HANDLE(LMR);
	*ep = dat_object_find(call.ia, handle, DAT_HANDLE_TYPE_EP);
	if (!*ep)
		return DAT_BAD_HANDLE(EP);
	if ((*ep)->uses[DAT_ROLE_PZ] != call.obj->uses[DAT_ROLE_PZ])
		return DAT_ERROR(DAT_PROTECTION_VIOLATION, DAT_NO_SUBTYPE);
	return call.ia->stopped ? DAT_OUT_OF(DEVICE) : DAT_SUCCESS;
}

u32 dat_lmr_fmr(struct dat_lmr *lmr, enum dat_mem_type type, union dat_region_description region,
		u64 length, enum dat_mem_priv_flags privileges, struct dat_ep *ep,
		union dat_context cookie, enum dat_completion_flags flags, u32 *lmr_context,
		u32 *rmr_context)
{
	CLASS(dat_call, call)(lmr, DAT_HANDLE_TYPE_LMR);
	struct dat_dto dto = { .op = DAT_OP_REGION, .cookie = cookie, .flags = flags };
	struct dat_lmr_param param = {
		.mem_type = type,
		.region_desc = region,
		.length = length,
		.mem_priv = privileges,
	};
	struct dat_object *carrier;
	u32 ret;

	ret = find_carrier(call, ep, &carrier) ?: check_mem_type(type);
	if (ret)
		return ret;
	if (type == DAT_MEM_TYPE_LMR)
		return DAT_UNSUPPORTED;
	if (privileges & ~DAT_MEM_PRIV_ALL_FLAG)
		return DAT_BAD_ARG(5);

	ret = call.ia->ops->lmr_fill(call.obj, &param, carrier, &dto);
	if (ret)
		return ret;
	if (lmr_context)
		*lmr_context = call.obj->id;
	if (rmr_context)
		*rmr_context = param.rmr_context;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_lmr_fmr);

u32 dat_lmr_invalidate(struct dat_lmr *lmr, struct dat_ep *ep, union dat_context cookie,
		       enum dat_completion_flags flags)
{
	CLASS(dat_call, call)(lmr, DAT_HANDLE_TYPE_LMR);
	struct dat_dto dto = { .op = DAT_OP_REGION, .cookie = cookie, .flags = flags };
	struct dat_object *carrier;

	return find_carrier(call, ep, &carrier) ?:
	       call.ia->ops->lmr_invalidate(call.obj, carrier, &dto);
}
EXPORT_SYMBOL(dat_lmr_invalidate);

u32 dat_ia_reserved_lmr(struct dat_ia *ia, struct dat_lmr **lmr, u32 *lmr_context)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (!lmr)
		return DAT_BAD_ARG(2);
	if (!lmr_context)
		return DAT_BAD_ARG(3);
	*lmr = dat_handle(call.ia->reserved_lmr);
	*lmr_context = call.ia->reserved_lmr->id;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_ia_reserved_lmr);

u32 dat_lmr_query(struct dat_lmr *lmr, u64 mask, struct dat_lmr_param *param)
{
	CLASS(dat_call, call)(lmr, DAT_HANDLE_TYPE_LMR);

	if (!call.obj)
		return DAT_BAD_HANDLE(LMR);
	if (mask & ~DAT_LMR_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);
	call.ia->ops->lmr_query(call.obj, param);
	param->ia_handle = dat_handle(&call.ia->obj);
	param->pz_handle = dat_handle(call.obj->uses[DAT_ROLE_PZ]);
	param->lmr_context = call.obj->id;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_lmr_query);

u32 dat_lmr_free(struct dat_lmr *lmr)
{
	return dat_object_free(lmr, DAT_HANDLE_TYPE_LMR, DAT_BAD_HANDLE(LMR),
			       DAT_BAD_STATE(LMR_IN_USE));
}
EXPORT_SYMBOL(dat_lmr_free);

u32 dat_lmr_sync_rdma_read(struct dat_ia *ia, const struct dat_lmr_triplet *segments, u64 count)
{
	struct dat_object *obj;
	u32 ret;
	u64 i;

	if (count && !segments)
		return DAT_BAD_ARG(2);

	rcu_read_lock();
	obj = dat_object_lookup(ia, DAT_HANDLE_TYPE_IA);
	ret = obj ? DAT_SUCCESS : DAT_BAD_HANDLE(IA);
	for (i = 0; i < count && !ret; i++)
		ret = obj->ia->ops->lmr_sync(obj->ia, &segments[i]);
	rcu_read_unlock();
	return ret;
}
EXPORT_SYMBOL(dat_lmr_sync_rdma_read);

u32 dat_lmr_sync_rdma_write(struct dat_ia *ia, const struct dat_lmr_triplet *segments, u64 count)
{
	return dat_lmr_sync_rdma_read(ia, segments, count);
}
EXPORT_SYMBOL(dat_lmr_sync_rdma_write);

/* Memory windows, which Linux does not offer to kernel code */

u32 dat_rmr_create(struct dat_pz *pz, struct dat_rmr **rmr)
{
	return DAT_UNIMPLEMENTED;
}
EXPORT_SYMBOL(dat_rmr_create);

u32 dat_rmr_query(struct dat_rmr *rmr, u64 mask, struct dat_rmr_param *param)
{
	return DAT_UNIMPLEMENTED;
}
EXPORT_SYMBOL(dat_rmr_query);

u32 dat_rmr_bind(struct dat_rmr *rmr, const struct dat_lmr_triplet *triplet,
		 enum dat_mem_priv_flags privileges, struct dat_ep *ep, union dat_context cookie,
		 enum dat_completion_flags flags, u32 *rmr_context)
{
	return DAT_UNIMPLEMENTED;
}
EXPORT_SYMBOL(dat_rmr_bind);

u32 dat_rmr_free(struct dat_rmr *rmr)
{
	return DAT_UNIMPLEMENTED;
}
EXPORT_SYMBOL(dat_rmr_free);
