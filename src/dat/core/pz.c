/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Protection zones. */
#include "dat/core/manager.h"

void dapl_pz_destroy(struct dapl_pz *pz)
{
	if (pz->state)
		dapl_manager.release_pz(pz);
	if (pz->pd)
		pz->object.ia->device->dealloc_pd(pz->pd);
	dapl_object_destroy(&pz->object);
}

DAT_RETURN dapl_pz_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_pz *pz;

	if (!ia)
		return BAD_HANDLE(IA);
	if (!handle)
		return BAD_ARGUMENT(2);
	DAPL_HOLD(&ia->lock);
	pz = dapl_object_create(ia, DAT_HANDLE_TYPE_PZ, sizeof(*pz));
	if (!pz)
		return OUT_OF(MEMORY);
	pz->pd = ia->device->alloc_pd(ia->port.context);
	if (!pz->pd) {
		dapl_pz_destroy(pz);
		return OUT_OF(PROTECTION_DOMAIN);
	}
	dapl_count(ia, PZ_CREATE);
	*handle = pz->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_pz_query(DAT_PZ_HANDLE handle, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM *param)
{
	const struct dapl_pz *pz = dapl_find(PZ, handle);

	if (!pz)
		return BAD_HANDLE(PZ);
	if (mask & ~DAT_PZ_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	param->ia_handle = dapl_ia_number(pz->object.ia);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_pz_free(DAT_PZ_HANDLE handle)
{
	struct dapl_pz *pz = dapl_find(PZ, handle);

	if (!pz)
		return BAD_HANDLE(PZ);
	DAPL_HOLD_IA(pz);
	if (pz->users)
		return BAD_STATE(PZ_IN_USE);
	dapl_count(pz->object.ia, PZ_FREE);
	dapl_pz_destroy(pz);
	return DAT_SUCCESS;
}
