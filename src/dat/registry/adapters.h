/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The open adapters, which programs know by small numbers. Any thread may call. */
#pragma once

#include "base/util.h"

#include <dat2/dat_registry.h>

enum {
	DAT_ADAPTERS_MAX = 4096 /* no object lies in a process's first page */
};

/* Whether a handle is null or an adapter's number, rather than the address of an object. */
static inline bool dat_is_number(DAT_HANDLE handle)
{
	return (uintptr_t)handle < DAT_ADAPTERS_MAX;
}

/* The provider's handle of an open adapter, given either form, or NULL. */
DAT_IA_HANDLE dat_adapter_object(DAT_IA_HANDLE ia);

/* The provider's form of a handle of any type, or NULL. */
static inline DAT_HANDLE dat_any_object(DAT_HANDLE handle)
{
	return dat_is_number(handle) ? dat_adapter_object(handle) : handle;
}
