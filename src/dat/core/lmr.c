/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Local memory regions. */
#include "dat/core/ep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	ALL_PRIVILEGES = DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC
};

unsigned dapl_access_of(const struct dapl_ia *ia, DAT_MEM_PRIV_FLAGS privileges)
{
	unsigned access = 0;

	if (privileges & DAT_MEM_PRIV_LOCAL_WRITE_FLAG)
		access |= IBV_ACCESS_LOCAL_WRITE;
	if (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
		access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
	if (privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG)
		access |= IBV_ACCESS_REMOTE_READ;
	if (privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC &&
	    ia->port.limits.atomic_cap != IBV_ATOMIC_NONE)
		access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	return access;
}

/* The kernel wants an address and its number to lie equally far into a page. */
bool dapl_can_be_zero_based(const void *memory)
{
	if (!((uintptr_t)memory % sysconf(_SC_PAGESIZE)))
		return true;
	dapl_log(DAPL_LOG_WARNING, "a zero-based region must start on a page, unless it is from "
				   "dat_rmr_create_for_ep()");
	return false;
}

/* Whether all of it is mapped with MAP_SHARED or shmat(). True if there is no telling. */
static bool is_shared(uintptr_t start, uint64_t length)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uintptr_t end = start + length, first, last;
	size_t capacity = 0;
	char *line = NULL, rights[5];

	if (!maps)
		return true;
	while (start < end && getline(&line, &capacity, maps) > 0)
		if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %4s", &first, &last, rights) == 3 &&
		    first <= start && start < last && rights[3] == 's')
			start = last;
	free(line);
	fclose(maps);
	return start >= end;
}

/* Finds the memory, and its length if that is another region's. */
static DAT_RETURN locate(DAT_LMR_PARAM *param, char **memory)
{
	const DAT_SHARED_MEMORY *shared = &param->region_desc.for_shared_memory;
	const struct dapl_lmr *model;

	if (param->mem_type == DAT_MEM_TYPE_LMR) {
		model = dapl_find(LMR, param->region_desc.for_lmr_handle);
		if (!model)
			return BAD_HANDLE(LMR);
		*memory = model->memory;
		param->length = model->param.length;
		return DAT_SUCCESS;
	}
	if (param->mem_type > DAT_MEM_TYPE_SHARED_VIRTUAL)
		return BAD_ARGUMENT(2);
	if (!param->length)
		return FAILURE(LENGTH_ERROR, NO_SUBTYPE);
	*memory = param->region_desc.for_va;
	if (!*memory || (uintptr_t)*memory + param->length < param->length)
		return *memory ? BAD_ARGUMENT(4) : BAD_ARGUMENT(3);
	if (param->mem_type == DAT_MEM_TYPE_VIRTUAL)
		return DAT_SUCCESS;
	if (!shared->shared_memory_id)
		return BAD_ARGUMENT(3);
	if (is_shared((uintptr_t)*memory, param->length))
		return DAT_SUCCESS;
	dapl_log(DAPL_LOG_WARNING, "a shared region must be mapped with MAP_SHARED or shmat()");
	return FAILURE(INVALID_STATE, NO_SUBTYPE);
}

static bool record_key(struct dapl_lmr *lmr)
{
	struct dapl_ia *ia = lmr->object.ia;
	DAPL_HOLD(&ia->keys_lock);

	return !map_put_pointer(&ia->lmr_keys, lmr->mr->rkey, lmr) &&
	       !map_put_pointer(&ia->lmr_keys, DAPL_LOCAL_KEY | lmr->mr->lkey, lmr);
}

static bool register_memory(struct dapl_lmr *lmr)
{
	struct dapl_ia *ia = lmr->object.ia;
	DAT_LMR_PARAM *param = &lmr->param;
	bool zero_based = param->va_type == DAT_VA_TYPE_ZB;
	unsigned access = dapl_access_of(ia, param->mem_priv);

	/* Binding needs the memory to be writable, and an ordinary address. */
	lmr->takes_windows =
		ia->port.limits.max_mw && !zero_based && access & IBV_ACCESS_LOCAL_WRITE;
	if (lmr->takes_windows)
		access |= IBV_ACCESS_MW_BIND;
	param->registered_address = zero_based ? 0 : (uintptr_t)lmr->memory;
	param->registered_size = param->length;
	lmr->mr = ia->device->reg_mr(lmr->pz->pd, lmr->memory, param->length,
				     param->registered_address, access);
	if (!lmr->mr)
		return false;
	param->lmr_context = lmr->mr->lkey;
	param->rmr_context = lmr->mr->rkey;
	if (zero_based && !lmr->pz->zero_based) {
		lmr->pz->zero_based = true;
		dapl_for_each (struct dapl_ep, ep, ia, EP)
			if (ep->pz == lmr->pz)
				dapl_ep_forbid_inline(ep);
	}
	return record_key(lmr);
}

void dapl_lmr_destroy(struct dapl_lmr *lmr)
{
	struct dapl_ia *ia = lmr->object.ia;

	if (lmr->mr) {
		dapl_lock(&ia->keys_lock);
		map_remove(&ia->lmr_keys, lmr->mr->rkey);
		map_remove(&ia->lmr_keys, DAPL_LOCAL_KEY | lmr->mr->lkey);
		dapl_unlock(&ia->keys_lock);
		ia->device->dereg_mr(lmr->mr);
	}
	lmr->pz->users--;
	dapl_object_destroy(&lmr->object);
}

static DAT_RETURN create(struct dapl_pz *pz, DAT_LMR_PARAM *param, DAT_LMR_HANDLE *handle)
{
	struct dapl_ia *ia = pz->object.ia;
	struct dapl_lmr *lmr;
	char *memory, action[64];
	DAT_RETURN status = locate(param, &memory);

	if (status)
		return status;
	if (param->va_type == DAT_VA_TYPE_ZB && !dapl_can_be_zero_based(memory))
		return BAD_ARGUMENT(3);
	DAPL_HOLD(&ia->lock);
	lmr = dapl_object_create(ia, DAT_HANDLE_TYPE_LMR, sizeof(*lmr));
	if (!lmr)
		return OUT_OF(MEMORY);
	lmr->pz = pz;
	pz->users++;
	lmr->memory = memory;
	lmr->param = *param;
	list_init(&lmr->bound);
	if (param->mem_type == DAT_MEM_TYPE_SHARED_VIRTUAL)
		lmr->param.region_desc.for_shared_memory.shared_memory_id = memcpy(
			lmr->shared_id, param->region_desc.for_shared_memory.shared_memory_id,
			sizeof(lmr->shared_id));
	snprintf(action, sizeof(action), "register %" PRIu64 " bytes", param->length);
	if (!register_memory(lmr)) {
		status = dapl_resource_failed(ia, OUT_OF(MEMORY_REGION), action);
		dapl_lmr_destroy(lmr);
		return status;
	}
	dapl_count(ia, LMR_CREATE);
	*param = lmr->param;
	*handle = lmr->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_create(DAT_IA_HANDLE ia_handle, DAT_MEM_TYPE type,
			   DAT_REGION_DESCRIPTION region, DAT_VLEN length, DAT_PZ_HANDLE pz_handle,
			   DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type,
			   DAT_LMR_HANDLE *handle, DAT_LMR_CONTEXT *lmr_context,
			   DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_size,
			   DAT_VADDR *registered_address)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_pz *pz = dapl_find_in(ia, PZ, pz_handle);
	DAT_LMR_PARAM param = { .mem_type = type, region, length, pz_handle, privileges, va_type };
	DAT_RETURN status;

	if (!ia || !pz)
		return ia ? BAD_HANDLE(PZ) : BAD_HANDLE(IA);
	if (privileges & ~ALL_PRIVILEGES)
		return BAD_ARGUMENT(6);
	if (va_type > DAT_VA_TYPE_ZB || !handle)
		return handle ? BAD_ARGUMENT(7) : BAD_ARGUMENT(8);
	status = create(pz, &param, handle);
	if (status)
		return status;
	if (lmr_context)
		*lmr_context = param.lmr_context;
	if (rmr_context)
		*rmr_context = param.rmr_context;
	if (registered_size)
		*registered_size = param.registered_size;
	if (registered_address)
		*registered_address = param.registered_address;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_query(DAT_LMR_HANDLE handle, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM *param)
{
	const struct dapl_lmr *lmr = dapl_find(LMR, handle);

	if (!lmr)
		return BAD_HANDLE(LMR);
	if (mask & ~DAT_LMR_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	*param = lmr->param;
	param->ia_handle = dapl_ia_number(lmr->object.ia);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_free(DAT_LMR_HANDLE handle)
{
	struct dapl_lmr *lmr = dapl_find(LMR, handle);

	if (!lmr)
		return BAD_HANDLE(LMR);
	DAPL_HOLD_IA(lmr);
	dapl_rmr_reap(lmr);
	if (!list_empty(&lmr->bound))
		return BAD_STATE(LMR_IN_USE);
	dapl_count(lmr->object.ia, LMR_FREE);
	dapl_lmr_destroy(lmr);
	return DAT_SUCCESS;
}

/* Memory is coherent wherever libibverbs runs, so this only checks its arguments. */
DAT_RETURN dapl_lmr_sync_rdma_read(DAT_IA_HANDLE ia_handle, const DAT_LMR_TRIPLET *local,
				   DAT_VLEN count)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);

	if (!ia)
		return BAD_HANDLE(IA);
	if (count && !local)
		return BAD_ARGUMENT(2);
	DAPL_HOLD(&ia->keys_lock);
	for (; count--; local++) {
		const struct dapl_lmr *lmr =
			map_get_pointer(&ia->lmr_keys, DAPL_LOCAL_KEY | local->lmr_context);

		if (!lmr || !dapl_lmr_holds(lmr, local->virtual_address, local->segment_length))
			return BAD_ARGUMENT(2);
	}
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *local, DAT_VLEN count)
{
	return dapl_lmr_sync_rdma_read(ia, local, count);
}
