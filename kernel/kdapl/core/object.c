// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Handles, and the lives of the objects behind them. */

#include <linux/export.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "core.h"

/* Numbers are given out in a cycle, so a freed handle stays invalid for 2^31 more. */
static DEFINE_XARRAY_ALLOC1(objects);
static u32 next_id;

static struct dat_object *lookup_any(const void *handle)
{
	return xa_load(&objects, (uintptr_t)handle);
}

struct dat_object *dat_object_lookup(const void *handle, enum dat_handle_type type)
{
	struct dat_object *obj = lookup_any(handle);

	return obj && obj->type == type ? obj : NULL;
}

struct dat_object *dat_object_find(struct dat_adapter *ia, const void *handle,
				   enum dat_handle_type type)
{
	struct dat_object *obj;

	rcu_read_lock();
	obj = dat_object_lookup(handle, type);
	if (obj && obj->ia != ia)
		obj = NULL;
	rcu_read_unlock();
	return obj;
}
EXPORT_SYMBOL_NS(dat_object_find, KDAT_PROVIDER);

u32 dat_object_add(struct dat_adapter *ia, struct dat_object *obj, enum dat_handle_type type)
{
	lockdep_assert_held(&ia->lock);
	obj->ia = ia;
	obj->type = type;
	if (xa_alloc_cyclic(&objects, &obj->id, obj, xa_limit_31b, &next_id, GFP_KERNEL) < 0) {
		obj->id = 0;
		return DAT_OUT_OF(MEMORY);
	}
	list_add_tail(&obj->node, &ia->objects[type]);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL_NS(dat_object_add, KDAT_PROVIDER);

void dat_object_use(struct dat_object *obj, enum dat_role role, struct dat_object *used)
{
	if (used)
		used->users++;
	if (obj->uses[role])
		obj->uses[role]->users--;
	WRITE_ONCE(obj->uses[role], used);
}
EXPORT_SYMBOL_NS(dat_object_use, KDAT_PROVIDER);

void dat_object_remove(struct dat_object *obj)
{
	if (!obj->id)
		return;
	xa_erase(&objects, obj->id);
	list_del(&obj->node);
}

void dat_object_destroy(struct dat_object *obj)
{
	enum dat_role role;

	dat_object_remove(obj);
	if (obj->ops->stop)
		obj->ops->stop(obj);
	if (obj->ops->release)
		obj->ops->release(obj);
	for (role = 0; role < DAT_ROLES; role++)
		dat_object_use(obj, role, NULL);
	kfree_rcu(obj, rcu);
}
EXPORT_SYMBOL_NS(dat_object_destroy, KDAT_PROVIDER);

u32 dat_object_free(const void *handle, enum dat_handle_type type, u32 invalid, u32 in_use)
{
	CLASS(dat_call, call)(handle, type);

	if (!call.obj)
		return invalid;
	if (call.obj->users || atomic_read_acquire(&call.obj->posted) ||
	    call.obj == call.ia->reserved_lmr)
		return in_use;
	dat_object_destroy(call.obj);
	return DAT_SUCCESS;
}

static void adapter_release(struct kref *ref)
{
	struct dat_adapter *ia = container_of(ref, struct dat_adapter, ref);

	mutex_destroy(&ia->lock);
	kfree_rcu(ia, obj.rcu);
}

void dat_adapter_put(struct dat_adapter *ia)
{
	kref_put(&ia->ref, adapter_release);
}

struct dat_call dat_call_begin(const void *handle, enum dat_handle_type type)
{
	struct dat_call call = { };
	struct dat_object *obj;

	might_sleep();
	rcu_read_lock();
	obj = dat_object_lookup(handle, type);
	if (obj && kref_get_unless_zero(&obj->ia->ref))
		call.ia = obj->ia;
	rcu_read_unlock();

	if (call.ia) {
		mutex_lock(&call.ia->lock);
		/* It may have been freed while we waited. */
		call.obj = dat_object_find(call.ia, handle, type);
	}
	return call;
}

void dat_call_end(struct dat_call call)
{
	if (!call.ia)
		return;
	mutex_unlock(&call.ia->lock);
	dat_adapter_put(call.ia);
}

u32 dat_set_consumer_context(void *handle, union dat_context context)
{
	struct dat_object *obj;

	rcu_read_lock();
	obj = lookup_any(handle);
	if (obj)
		WRITE_ONCE(obj->context, context.as_64);
	rcu_read_unlock();
	return obj ? DAT_SUCCESS : DAT_BAD_FIRST_HANDLE;
}
EXPORT_SYMBOL(dat_set_consumer_context);

u32 dat_get_consumer_context(void *handle, union dat_context *context)
{
	struct dat_object *obj;

	if (!context)
		return DAT_BAD_ARG(2);
	rcu_read_lock();
	obj = lookup_any(handle);
	if (obj)
		context->as_64 = READ_ONCE(obj->context);
	rcu_read_unlock();
	return obj ? DAT_SUCCESS : DAT_BAD_FIRST_HANDLE;
}
EXPORT_SYMBOL(dat_get_consumer_context);

u32 dat_get_handle_type(void *handle, enum dat_handle_type *type)
{
	struct dat_object *obj;

	if (!type)
		return DAT_BAD_ARG(2);
	rcu_read_lock();
	obj = lookup_any(handle);
	if (obj)
		*type = obj->type;
	rcu_read_unlock();
	return obj ? DAT_SUCCESS : DAT_BAD_FIRST_HANDLE;
}
EXPORT_SYMBOL(dat_get_handle_type);
