/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every object has: a handle, a type and the consumer's context. */
#include "dat/core/ia.h"

#include <stdlib.h>

void *dapl_object_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, size_t size)
{
	struct dapl_object *object = calloc(1, size);

	if (!object)
		return NULL;
	object->ia = ia;
	if (dapl_handle_issue(object, type, &dapl_table)) {
		free(object);
		return NULL;
	}
	list_append(&ia->objects[type], &object->link);
	dapl_count(ia, MEM_ALLOC);
	ia->counters[DCNT_IA_MEM_ALLOC_DATA] += size;
	return object;
}

void dapl_object_destroy(struct dapl_object *object)
{
	dapl_count(object->ia, MEM_FREE);
	dapl_handle_retire(object);
	list_remove(&object->link);
	free(object);
}

DAT_RETURN dapl_resource_failed(const struct dapl_ia *ia, DAT_RETURN status, const char *action)
{
	struct error error;

	rdma_pinning_failed(&error, "%s", action);
	dapl_log(DAPL_LOG_ERROR, "%s: %s", ia->entry->info.ia_name, error.message);
	dapl_log_low_memory(ia->settings.low_memory_percent);
	return status;
}

static struct dapl_object *find_any(DAT_HANDLE handle)
{
	return dapl_handle_type(handle) == DAPL_HANDLE_FREED ? NULL : dapl_handle_object(handle);
}

/* Programs fetch a context for each completion, so these two do without the adapter's lock. */
DAT_RETURN dapl_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	struct dapl_object *object = find_any(handle);

	if (!object)
		return BAD_ANY_HANDLE;
	__atomic_store_n(&object->context.as_64, context.as_64, __ATOMIC_RELEASE);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	struct dapl_object *object = find_any(handle);

	if (!object)
		return BAD_ANY_HANDLE;
	if (!context)
		return BAD_ARGUMENT(2);
	context->as_64 = __atomic_load_n(&object->context.as_64, __ATOMIC_ACQUIRE);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	int found = dapl_handle_type(handle);

	if (found == DAPL_HANDLE_FREED)
		return BAD_ANY_HANDLE;
	if (!type)
		return BAD_ARGUMENT(2);
	*type = found;
	return DAT_SUCCESS;
}
