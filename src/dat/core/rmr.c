/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Remote memory regions: parts of a local one that peers reach under keys of their own. */
#include "dat/core/ep.h"

enum {
	REMOTE_PRIVILEGES = DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG |
			    DAT_IB_MEM_PRIV_REMOTE_ATOMIC
};

/* A call's arguments. */
struct binding {
	struct dapl_lmr *lmr;
	DAT_LMR_TRIPLET range;
	DAT_MEM_PRIV_FLAGS privileges;
	DAT_VA_TYPE va_type;
};

static void release_keys(struct ibv_mw *window, struct ibv_mr *mr, const struct dapl_ia *ia)
{
	if (window)
		ibv_dealloc_mw(window);
	if (mr)
		ia->device->dereg_mr(mr);
}

/* At once, so that the old key never outlives the call. A bind that is still queued will fail. */
static void unbind(struct dapl_rmr *rmr)
{
	struct dapl_ia *ia = rmr->object.ia;

	dapl_lock(&ia->keys_lock);
	if (rmr->lmr)
		map_remove(&ia->rmr_keys, rmr->param.rmr_context);
	dapl_unlock(&ia->keys_lock);
	release_keys(rmr->window, rmr->mr, ia);
	list_remove(&rmr->binding);
	rmr->window = NULL;
	rmr->mr = NULL;
	rmr->lmr = NULL;
	rmr->invalidated = false;
	rmr->param = (DAT_RMR_PARAM){ .rmr_scope = rmr->param.rmr_scope };
}

void dapl_rmr_reap(struct dapl_lmr *lmr)
{
	list_for_each_safe (struct dapl_rmr, rmr, &lmr->bound, binding)
		if (rmr->invalidated)
			unbind(rmr);
}

void dapl_rmr_invalidated(struct dapl_ia *ia, DAT_RMR_CONTEXT key)
{
	DAPL_HOLD(&ia->keys_lock);
	struct dapl_rmr *rmr = map_get_pointer(&ia->rmr_keys, key);

	if (rmr)
		rmr->invalidated = true;
}

bool dapl_rmr_to_local(struct dapl_ia *ia, const DAT_RMR_TRIPLET *remote, DAT_LMR_TRIPLET *local)
{
	DAPL_HOLD(&ia->keys_lock);
	const struct dapl_rmr *rmr = map_get_pointer(&ia->rmr_keys, remote->rmr_context);
	const struct dapl_lmr *lmr = map_get_pointer(&ia->lmr_keys, remote->rmr_context);
	uint64_t address = remote->virtual_address;

	if (rmr) {
		if (rmr->invalidated || !(rmr->param.mem_priv & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) ||
		    !dapl_range_holds(rmr->base, rmr->param.lmr_triplet.segment_length, address,
				      remote->segment_length))
			return false;
		lmr = rmr->lmr;
		address += rmr->param.lmr_triplet.virtual_address - rmr->base;
	} else if (!lmr || !(lmr->param.mem_priv & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) ||
		   !dapl_lmr_holds(lmr, address, remote->segment_length)) {
		return false;
	}
	*local = (DAT_LMR_TRIPLET){ address, remote->segment_length, lmr->param.lmr_context };
	return true;
}

void dapl_rmr_destroy(struct dapl_rmr *rmr)
{
	unbind(rmr);
	rmr->pz->users--;
	dapl_object_destroy(&rmr->object);
}

static DAT_RETURN create(DAT_PZ_HANDLE pz_handle, DAT_RMR_SCOPE scope, DAT_RMR_HANDLE *handle)
{
	struct dapl_pz *pz = dapl_find(PZ, pz_handle);
	struct dapl_rmr *rmr;

	if (!pz)
		return BAD_HANDLE(PZ);
	if (!handle)
		return BAD_ARGUMENT(2);
	if (scope == DAT_RMR_SCOPE_EP && !dapl_ia_has_ep_windows(pz->object.ia))
		return NOT_SUPPORTED;
	DAPL_HOLD_IA(pz);
	rmr = dapl_object_create(pz->object.ia, DAT_HANDLE_TYPE_RMR, sizeof(*rmr));
	if (!rmr)
		return OUT_OF(MEMORY);
	rmr->pz = pz;
	pz->users++;
	rmr->param.rmr_scope = scope;
	list_init(&rmr->binding);
	dapl_count(pz->object.ia, RMR_CREATE);
	*handle = rmr->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *handle)
{
	return create(pz, DAT_RMR_SCOPE_PZ, handle);
}

DAT_RETURN dapl_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *handle)
{
	return create(pz, DAT_RMR_SCOPE_EP, handle);
}

DAT_RETURN dapl_rmr_free(DAT_RMR_HANDLE handle)
{
	struct dapl_rmr *rmr = dapl_find(RMR, handle);

	if (!rmr)
		return BAD_HANDLE(RMR);
	DAPL_HOLD_IA(rmr);
	dapl_count(rmr->object.ia, RMR_FREE);
	dapl_rmr_destroy(rmr);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rmr_query(DAT_RMR_HANDLE handle, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM *param)
{
	struct dapl_rmr *rmr = dapl_find(RMR, handle);

	if (!rmr)
		return BAD_HANDLE(RMR);
	if (mask & ~DAT_RMR_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD_IA(rmr);
	if (rmr->invalidated)
		unbind(rmr);
	*param = rmr->param;
	param->ia_handle = dapl_ia_number(rmr->object.ia);
	param->pz_handle = rmr->pz->object.handle;
	return DAT_SUCCESS;
}

static char *memory_of(const struct binding *binding)
{
	const struct dapl_lmr *lmr = binding->lmr;

	return lmr->memory + (binding->range.virtual_address - lmr->param.registered_address);
}

static DAT_RETURN check(const struct dapl_rmr *rmr, const struct binding *binding)
{
	const struct dapl_lmr *lmr = binding->lmr;
	DAT_MEM_PRIV_FLAGS needed = 0;

	if (!lmr)
		return BAD_HANDLE(LMR);
	if (lmr->pz != rmr->pz)
		return FAILURE(PROTECTION_VIOLATION, NO_SUBTYPE);
	if (!dapl_lmr_holds(lmr, binding->range.virtual_address, binding->range.segment_length))
		return BAD_ARGUMENT(3);
	if (binding->va_type > DAT_VA_TYPE_ZB)
		return BAD_ARGUMENT(5);
	if (binding->privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG)
		needed |= DAT_MEM_PRIV_LOCAL_READ_FLAG;
	if (binding->privileges & (DAT_MEM_PRIV_REMOTE_WRITE_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC))
		needed |= DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	if (needed & ~lmr->param.mem_priv)
		return FAILURE(PRIVILEGES_VIOLATION, NO_SUBTYPE);
	if (rmr->param.rmr_scope == DAT_RMR_SCOPE_EP)
		return lmr->takes_windows ? DAT_SUCCESS : NOT_SUPPORTED;
	return binding->va_type == DAT_VA_TYPE_ZB && !dapl_can_be_zero_based(memory_of(binding))
		       ? BAD_ARGUMENT(3)
		       : DAT_SUCCESS;
}

/*
 * Makes a new key, and words the request that binds it. A registration needs no binding, and
 * leaves the empty write that gives its event a place in the queue.
 */
static bool prepare(const struct dapl_rmr *rmr, const struct binding *binding, uint64_t base,
		    struct ibv_mr **mr, struct dapl_post *post)
{
	const struct dapl_ia *ia = rmr->object.ia;
	const struct dapl_lmr *lmr = binding->lmr;
	bool for_ep = rmr->param.rmr_scope == DAT_RMR_SCOPE_EP;
	bool zero_based = binding->va_type == DAT_VA_TYPE_ZB;
	unsigned access = dapl_access_of(ia, binding->privileges & REMOTE_PRIVILEGES);
	struct ibv_mw *window = NULL;

	if (for_ep || (lmr->takes_windows && !zero_based))
		window = ibv_alloc_mw(rmr->pz->pd, for_ep ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
	if (window) {
		post->key = ibv_inc_rkey(window->rkey);
		post->request.opcode = IBV_WR_BIND_MW;
		post->request.bind_mw.mw = window;
		post->request.bind_mw.rkey = post->key;
		post->request.bind_mw.bind_info = (struct ibv_mw_bind_info){
			lmr->mr, binding->range.virtual_address, binding->range.segment_length,
			(access & ~IBV_ACCESS_LOCAL_WRITE) |
				(zero_based ? IBV_ACCESS_ZERO_BASED : 0)
		};
	} else if (!for_ep &&
		   (*mr = ia->device->reg_mr(rmr->pz->pd, memory_of(binding),
					     binding->range.segment_length, base, access))) {
		post->key = (*mr)->rkey;
	}
	return window || *mr;
}

static DAT_RETURN bind_anew(struct dapl_rmr *rmr, const struct binding *binding, struct dapl_ep *ep,
			    struct dapl_post *post)
{
	uint64_t base = binding->va_type == DAT_VA_TYPE_ZB ? 0 : binding->range.virtual_address;
	struct dapl_ia *ia = rmr->object.ia;
	DAT_RETURN status = check(rmr, binding);
	struct ibv_mr *mr = NULL;
	struct ibv_mw *window;

	if (status)
		return status;
	if (!prepare(rmr, binding, base, &mr, post))
		return dapl_resource_failed(ia, OUT_OF(MEMORY_REGION), "bind a remote region");
	window = post->request.bind_mw.mw;
	status = dapl_ep_post(ep, post);
	if (status) {
		release_keys(window, mr, ia);
		return status;
	}
	if (window && window->type == IBV_MW_TYPE_1)
		post->key = window->rkey;
	unbind(rmr);
	rmr->window = window;
	rmr->mr = mr;
	rmr->lmr = binding->lmr;
	rmr->base = base;
	rmr->param.lmr_triplet = binding->range;
	rmr->param.mem_priv = binding->privileges;
	rmr->param.rmr_context = post->key;
	rmr->param.va_type = binding->va_type;
	list_append(&rmr->lmr->bound, &rmr->binding);
	DAPL_HOLD(&ia->keys_lock);
	return map_put_pointer(&ia->rmr_keys, post->key, rmr) ? OUT_OF(MEMORY) : DAT_SUCCESS;
}

/* DAT 1.2 names the local region by its key alone. */
static struct dapl_lmr *find_lmr(struct dapl_ia *ia, DAT_LMR_HANDLE handle, DAT_LMR_CONTEXT key)
{
	DAPL_HOLD(&ia->keys_lock);

	return handle ? dapl_find_in(ia, LMR, handle)
		      : map_get_pointer(&ia->lmr_keys, DAPL_LOCAL_KEY | key);
}

DAT_RETURN dapl_rmr_bind(DAT_RMR_HANDLE handle, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET *range,
			 DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type,
			 DAT_EP_HANDLE ep_handle, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
			 DAT_RMR_CONTEXT *key)
{
	struct dapl_rmr *rmr = dapl_find(RMR, handle);
	struct dapl_ep *ep = rmr ? dapl_find_in(rmr->object.ia, EP, ep_handle) : NULL;
	struct dapl_post post = { .request.opcode = IBV_WR_RDMA_WRITE,
				  .operation = DAT_DTO_BIND_MW,
				  .cookie = cookie,
				  .flags = flags,
				  .rmr = handle };
	DAT_RETURN status;

	if (!ep)
		return rmr ? BAD_HANDLE(EP) : BAD_HANDLE(RMR);
	if (!range)
		return BAD_ARGUMENT(3);
	DAPL_HOLD_IA(rmr);
	if (ep->pz != rmr->pz)
		return FAILURE(PROTECTION_VIOLATION, NO_SUBTYPE);
	if (range->segment_length) {
		struct binding binding = { find_lmr(rmr->object.ia, lmr, range->lmr_context),
					   *range, privileges, va_type };

		status = bind_anew(rmr, &binding, ep, &post);
	} else if (!(status = dapl_ep_post(ep, &post))) {
		unbind(rmr);
	}
	/* The completion of a flushed bind may have come before the key was on record. */
	if (!status && ep->state == DAT_EP_STATE_DISCONNECTED)
		rmr->invalidated = rmr->lmr != NULL;
	if (!status && key)
		*key = post.key;
	return status;
}
