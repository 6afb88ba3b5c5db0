/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The provider's entry points: dapl_NAME() serves dat_NAME(), and has its type. */
#pragma once

#include "dat/status.h"

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#define DAPL_DECLARE_CALL(NAME, name) __typeof__(dat_##name) dapl_##name;
DAT_PROVIDER_CALLS(DAPL_DECLARE_CALL)

DAT_RETURN dapl_ia_open(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *handle);
DAT_RETURN dapl_ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR other, DAT_BOOLEAN *related);
__attribute__((visibility("default"))) DAT_RETURN
dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments);

/* The table of every object but an adapter. */
extern const DAT_PROVIDER dapl_table;
