/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Handles. One is the address of a slot that is never unmapped, and that starts with a provider's
 * table as every registry expects. So a freed handle still leads to this provider, which refuses
 * it. A slot is not used again until DAPL_HANDLE_QUARANTINE others have been freed after it.
 */
#pragma once

#include "base/list.h"
#include "dat/core/lock.h"

#include <dat2/dat_registry.h>

enum {
	DAPL_HANDLES_MAX = 1 << 21,
	DAPL_HANDLE_QUARANTINE = 1 << 16,
	DAPL_HANDLE_TYPES = DAT_HANDLE_TYPE_EXTENSION_BASE,
	DAPL_HANDLE_FREED = -1,
};

/* The start of everything that has a handle. */
struct dapl_object {
	DAT_HANDLE handle;
	struct dapl_ia *ia;
	struct list link; /* among the adapter's objects of its type */
	DAT_CONTEXT context;
};

struct dapl_slot {
	const DAT_PROVIDER *provider;
	void *object;
	_Atomic int type;
	uint32_t next_free;
};

/* Keeps every handle from being retired, for a thread that is not sure of one. */
extern struct dapl_lock dapl_handles_lock;

int dapl_handle_issue(struct dapl_object *object, DAT_HANDLE_TYPE type,
		      const DAT_PROVIDER *provider);
/* Harmless the second time. */
void dapl_handle_retire(struct dapl_object *object);

/* Takes any value at all. DAPL_HANDLE_FREED unless it is a live handle of this library. */
int dapl_handle_type(DAT_HANDLE handle);

/* For a call's first handle, which is a slot or else the registry would not have come here. */
static inline bool dapl_handle_is(DAT_HANDLE handle, DAT_HANDLE_TYPE type)
{
	return atomic_load_explicit(&((struct dapl_slot *)handle)->type, memory_order_relaxed) ==
	       (int)type;
}

static inline void *dapl_handle_object(DAT_HANDLE handle)
{
	return ((struct dapl_slot *)handle)->object;
}

/* The object, or NULL. Takes any value at all. */
void *dapl_handle_find(DAT_HANDLE handle, DAT_HANDLE_TYPE type);

/* The same, for an object that must belong to `ia`. */
void *dapl_handle_find_in(const struct dapl_ia *ia, DAT_HANDLE handle, DAT_HANDLE_TYPE type);

#define dapl_find(kind, handle)	       dapl_handle_find(handle, DAT_HANDLE_TYPE_##kind)
#define dapl_find_in(ia, kind, handle) dapl_handle_find_in(ia, handle, DAT_HANDLE_TYPE_##kind)

/* Takes NULL too. */
static inline DAT_HANDLE dapl_handle_of(const void *object)
{
	return object ? ((const struct dapl_object *)object)->handle : DAT_HANDLE_NULL;
}
