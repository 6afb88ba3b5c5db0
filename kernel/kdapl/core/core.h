/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef _KDAT_CORE_H
#define _KDAT_CORE_H

#include <linux/cleanup.h>

#include <kdat_provider.h>

/* For the kinds of handle that have no subtype of their own. */
#define DAT_BAD_FIRST_HANDLE	DAT_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1)

/* A call that may sleep. If @obj is set, its adapter is locked until the call's scope ends. */
struct dat_call {
	struct dat_object *obj;
	struct dat_adapter *ia;
};

struct dat_call dat_call_begin(const void *handle, enum dat_handle_type type);
void dat_call_end(struct dat_call call);

DEFINE_CLASS(dat_call, struct dat_call, dat_call_end(_T), dat_call_begin(handle, type),
	     const void *handle, enum dat_handle_type type)

/* Under RCU. */
struct dat_object *dat_object_lookup(const void *handle, enum dat_handle_type type);

/* With the adapter locked. */
void dat_object_remove(struct dat_object *obj);

u32 dat_object_free(const void *handle, enum dat_handle_type type, u32 invalid, u32 in_use);
void dat_adapter_put(struct dat_adapter *ia);

int dat_evd_init(void);
void dat_evd_exit(void);
bool dat_in_upcall(void);

/* With the adapter locked. dat_evd_find() also checks that it takes this kind of event. */
u32 dat_evd_new(struct dat_adapter *ia, int qlen, enum dat_evd_flags flags,
		struct dat_object **evd);
struct dat_object *dat_evd_find(struct dat_adapter *ia, struct dat_evd *handle,
				enum dat_evd_flags flag);

/*
 * Freeing has two steps, because an upcall may be waiting for the adapter's
 * lock: retire with it held, and reap without.
 */
void dat_evd_retire(struct dat_object *evd, struct list_head *retired);
void dat_evd_reap(struct list_head *retired);

#endif
