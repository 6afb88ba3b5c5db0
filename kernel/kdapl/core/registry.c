// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The registry of providers, and the adapters that are open on them. */

#include <linux/module.h>
#include <linux/string.h>

#include "core.h"

static DEFINE_MUTEX(registry_lock);
static LIST_HEAD(providers);

/* Each before whatever it may use. */
static const enum dat_handle_type teardown_order[] = {
	DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP, DAT_HANDLE_TYPE_CR, DAT_HANDLE_TYPE_EP,
	DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_PZ,
};

static struct dat_provider *find_provider(const char *name)
{
	struct dat_provider *provider;

	list_for_each_entry(provider, &providers, node)
		if (!strcmp(provider->name, name))
			return provider;
	return NULL;
}

int dat_registry_add_provider(struct dat_provider *provider, const char *name)
{
	guard(mutex)(&registry_lock);
	if (find_provider(name))
		return -EEXIST;
	strscpy(provider->name, name, sizeof(provider->name));
	INIT_LIST_HEAD(&provider->adapters);
	list_add_tail(&provider->node, &providers);
	return 0;
}
EXPORT_SYMBOL_NS(dat_registry_add_provider, KDAT_PROVIDER);

void dat_registry_rename_provider(struct dat_provider *provider, const char *name)
{
	guard(mutex)(&registry_lock);
	strscpy(provider->name, name, sizeof(provider->name));
}
EXPORT_SYMBOL_NS(dat_registry_rename_provider, KDAT_PROVIDER);

/* Leaves the device, with both mutexes held. */
static void adapter_stop(struct dat_adapter *ia)
{
	struct dat_object *obj;
	int i;

	if (ia->stopped)
		return;
	ia->stopped = true;
	list_del(&ia->node);
	for (i = 0; i < ARRAY_SIZE(teardown_order); i++)
		list_for_each_entry(obj, &ia->objects[teardown_order[i]], node)
			if (obj->ops->stop)
				obj->ops->stop(obj);
	ia->obj.ops->stop(&ia->obj);
}

void dat_registry_remove_provider(struct dat_provider *provider)
{
	struct dat_adapter *ia, *next;

	guard(mutex)(&registry_lock);
	list_del(&provider->node);
	list_for_each_entry_safe(ia, next, &provider->adapters, node) {
		mutex_lock(&ia->lock);
		dat_async_deliver(&ia->obj, DAT_ASYNC_ERROR_IA_CATASTROPHIC,
				  DAT_IA_CATASTROPHIC_ERROR);
		adapter_stop(ia);
		mutex_unlock(&ia->lock);
	}
}
EXPORT_SYMBOL_NS(dat_registry_remove_provider, KDAT_PROVIDER);

u32 dat_registry_list_providers(int max, int *count, struct dat_provider_info *list[])
{
	struct dat_provider *provider;
	int n = 0;

	if (max < 0)
		return DAT_BAD_ARG(1);
	if (!count)
		return DAT_BAD_ARG(2);

	guard(mutex)(&registry_lock);
	list_for_each_entry(provider, &providers, node) {
		if (max && n == max)
			break;
		if (max) {
			if (!list || !list[n])
				return DAT_BAD_ARG(3);
			strscpy(list[n]->ia_name, provider->name, DAT_NAME_MAX_LENGTH);
			list[n]->dapl_version_major = DAT_VERSION_MAJOR;
			list[n]->dapl_version_minor = DAT_VERSION_MINOR;
			list[n]->is_thread_safe = true;
		}
		n++;
	}
	*count = n;
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_registry_list_providers);

/* The first half of closing, with both mutexes held. */
static void adapter_empty(struct dat_adapter *ia, struct list_head *retired)
{
	struct dat_object *obj, *next;
	int i;

	/* The consumer has asked for silence, not for the events of the teardown. */
	list_for_each_entry_safe(obj, next, &ia->objects[DAT_HANDLE_TYPE_EVD], node)
		dat_evd_retire(obj, retired);
	adapter_stop(ia);
	for (i = 0; i < ARRAY_SIZE(teardown_order); i++)
		list_for_each_entry_safe(obj, next, &ia->objects[teardown_order[i]], node)
			dat_object_destroy(obj);
	dat_object_remove(&ia->obj);
}

/* The second half, with neither. */
static void adapter_finish(struct dat_adapter *ia, struct list_head *retired)
{
	dat_evd_reap(retired);
	ia->ops->ia_close(ia);
	/* A call for any context may still be running in the provider's code. */
	synchronize_rcu_expedited();
	module_put(ia->ops->owner);
	dat_adapter_put(ia);
}

static u32 adapter_populate(struct dat_adapter *ia, int async_evd_qlen)
{
	struct dat_object *evd;
	u32 ret;

	ret = dat_object_add(ia, ia->reserved_lmr, DAT_HANDLE_TYPE_LMR);
	if (ret) {
		dat_object_destroy(ia->reserved_lmr);
		return ret;
	}
	ret = dat_evd_new(ia, max(async_evd_qlen, 1), DAT_EVD_ASYNC_FLAG, &evd);
	if (ret)
		return ret;
	/* Pairs with dat_async_deliver(): the provider already listens to its device. */
	smp_store_release(&ia->async_evd, evd);
	return dat_object_add(ia, &ia->obj, DAT_HANDLE_TYPE_IA);
}

static u32 adapter_new(const char *name, struct dat_adapter **result)
{
	struct dat_provider *provider = find_provider(name);
	struct dat_adapter *ia;
	u32 ret;
	int i;

	if (!provider || !try_module_get(provider->ops->owner))
		return DAT_ERROR(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
	ret = provider->ops->ia_open(provider, &ia);
	if (ret) {
		module_put(provider->ops->owner);
		return ret;
	}

	ia->ops = provider->ops;
	mutex_init(&ia->lock);
	kref_init(&ia->ref);
	for (i = 0; i < ARRAY_SIZE(ia->objects); i++)
		INIT_LIST_HEAD(&ia->objects[i]);
	strscpy(ia->attr.adapter_name, name, sizeof(ia->attr.adapter_name));
	ia->attr.max_evds = INT_MAX;
	ia->attr.max_evd_qlen = DAT_MAX_EVD_QLEN;
	list_add_tail(&ia->node, &provider->adapters);
	*result = ia;
	return DAT_SUCCESS;
}

u32 dat_ia_openv(const char *name, int async_evd_qlen, struct dat_evd **async_evd,
		 struct dat_ia **handle, u32 major, u32 minor, bool thread_safe)
{
	struct dat_adapter *ia = NULL;
	LIST_HEAD(retired);
	u32 ret;

	if (!name)
		return DAT_BAD_ARG(1);
	if (async_evd_qlen < 0 || async_evd_qlen > DAT_MAX_EVD_QLEN)
		return DAT_BAD_ARG(2);
	if (!async_evd)
		return DAT_BAD_ARG(3);
	if (*async_evd)
		return DAT_BAD_HANDLE(EVD_ASYNC);
	if (!handle)
		return DAT_BAD_ARG(4);
	if (major != DAT_VERSION_MAJOR)
		return DAT_ERROR(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
	if (minor > DAT_VERSION_MINOR)
		return DAT_ERROR(DAT_PROVIDER_NOT_FOUND, DAT_MINOR_NOT_FOUND);

	mutex_lock(&registry_lock);
	ret = adapter_new(name, &ia);
	if (!ret) {
		mutex_lock(&ia->lock);
		ret = adapter_populate(ia, async_evd_qlen);
		if (ret) {
			adapter_empty(ia, &retired);
		} else {
			*async_evd = dat_handle(ia->async_evd);
			*handle = dat_handle(&ia->obj);
		}
		mutex_unlock(&ia->lock);
	}
	mutex_unlock(&registry_lock);

	if (ret && ia)
		adapter_finish(ia, &retired);
	return ret;
}
EXPORT_SYMBOL(dat_ia_openv);

/* Whether anything is left that the consumer made. */
static bool adapter_in_use(struct dat_adapter *ia)
{
	struct dat_object *obj;
	int type;

	for (type = 0; type < ARRAY_SIZE(ia->objects); type++) {
		if (type == DAT_HANDLE_TYPE_IA || type == DAT_HANDLE_TYPE_CR)
			continue;
		list_for_each_entry(obj, &ia->objects[type], node)
			if (obj != ia->async_evd && obj != ia->reserved_lmr && !obj->provided)
				return true;
	}
	return false;
}

static u32 adapter_begin_close(struct dat_ia *handle, bool graceful, struct list_head *retired,
			       struct dat_adapter **ia)
{
	CLASS(dat_call, call)(handle, DAT_HANDLE_TYPE_IA);

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (dat_in_upcall() || (graceful && adapter_in_use(call.ia)))
		return DAT_BAD_STATE(IA_IN_USE);
	adapter_empty(call.ia, retired);
	*ia = call.ia;
	return DAT_SUCCESS;
}

u32 dat_ia_close(struct dat_ia *handle, enum dat_close_flags flags)
{
	struct dat_adapter *ia;
	LIST_HEAD(retired);
	u32 ret;

	if (flags > DAT_CLOSE_GRACEFUL_FLAG)
		return DAT_BAD_ARG(2);

	mutex_lock(&registry_lock);
	ret = adapter_begin_close(handle, flags == DAT_CLOSE_GRACEFUL_FLAG, &retired, &ia);
	mutex_unlock(&registry_lock);
	if (!ret)
		adapter_finish(ia, &retired);
	return ret;
}
EXPORT_SYMBOL(dat_ia_close);

u32 dat_ia_query(struct dat_ia *handle, struct dat_evd **async_evd, u64 ia_mask,
		 struct dat_ia_attr *ia_attr, u64 provider_mask,
		 struct dat_provider_attr *provider_attr)
{
	CLASS(dat_call, call)(handle, DAT_HANDLE_TYPE_IA);

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (ia_mask & ~DAT_IA_FIELD_ALL)
		return DAT_BAD_ARG(3);
	if (ia_mask && !ia_attr)
		return DAT_BAD_ARG(4);
	if (provider_mask & ~DAT_PROVIDER_FIELD_ALL)
		return DAT_BAD_ARG(5);
	if (provider_mask && !provider_attr)
		return DAT_BAD_ARG(6);

	if (async_evd)
		*async_evd = dat_handle(call.ia->async_evd);
	if (ia_mask)
		*ia_attr = call.ia->attr;
	if (provider_mask) {
		*provider_attr = *call.ia->ops->attr;
		provider_attr->srq_supported = call.ia->attr.max_srqs > 0;
		provider_attr->upcall_policy = DAT_UPCALL_MANY;
		memset(provider_attr->evd_stream_merging_supported, true,
		       sizeof(provider_attr->evd_stream_merging_supported));
	}
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_ia_query);

static int __init kdat_init(void)
{
	return dat_evd_init();
}

static void __exit kdat_exit(void)
{
	dat_evd_exit();
}

module_init(kdat_init);
module_exit(kdat_exit);

MODULE_DESCRIPTION("kDAPL 1.2 registry");
MODULE_LICENSE("Dual BSD/GPL");
